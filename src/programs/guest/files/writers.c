#include "programs/guest/files/writers.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "archive/locks.h"
#include "base/cleanup.h"
#include "programs/guest/core/proc.h"

/* These are the ways in which processes have a file open. */
struct openers {
    bool read;
    bool append;
    bool write_at_position;
};

static void note_descriptor(struct openers *found, pid_t pid, const char *number)
{
    char name[32];
    char text[256];
    snprintf(name, sizeof(name), "fdinfo/%.20s", number);
    const char *line =
        proc_read_file(pid, name, text, sizeof(text)) ? strstr(text, "flags:") : NULL;
    if (!line)
        return;
    unsigned long flags = strtoul(line + strlen("flags:"), NULL, 8);
    if (!(flags & (O_WRONLY | O_RDWR)))
        found->read = true;
    else if (flags & O_APPEND)
        found->append = true;
    else
        found->write_at_position = true;
}

static void search_process(struct openers *found, pid_t pid, const struct stat *file)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return;
    for (const struct dirent *entry = readdir(descriptors); entry; entry = readdir(descriptors)) {
        struct stat status;
        if (fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
            status.st_dev == file->st_dev && status.st_ino == file->st_ino)
            note_descriptor(found, pid, entry->d_name);
    }
    closedir(descriptors);
}

/* A file worker cannot use proc_each(). That function closes two descriptors that it reserved in
 * the guest, and in a worker the same numbers may belong to other files. */
static struct openers search_processes(const struct stat *file)
{
    struct openers found = { 0 };
    DIR *processes = opendir("/proc");
    /* If /proc cannot be read, the worst case is assumed. */
    if (!processes)
        return (struct openers){ .write_at_position = true };
    for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid())
            search_process(&found, pid, file);
    }
    closedir(processes);
    return found;
}

enum writers writers_find(int directory, const char *name)
{
    struct stat file;
    HUTCH_AUTO_CLOSE int fd = hutch__open_after_lease(directory, name, O_RDONLY | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &file) < 0)
        return WRITERS_OTHER;
    /* The kernel grants a read lease only if no process has the file open for writing. */
    enum hutch__lock_result lease = hutch__lease_take(fd, F_RDLCK);
    if (lease == HUTCH_LOCK_TAKEN)
        return WRITERS_NONE;
    struct openers found = search_processes(&file);
    if (found.write_at_position)
        return WRITERS_OTHER;
    if (found.append)
        return WRITERS_APPENDING;
    /* If the lease was refused, there is a writer that /proc does not show. */
    return lease == HUTCH_LOCK_BUSY ? WRITERS_OTHER : WRITERS_NONE;
}

bool writers_are_visible(const struct stat *file)
{
    struct openers found = search_processes(file);
    return found.append || found.write_at_position;
}

bool only_readers_are_visible(const struct stat *file)
{
    struct openers found = search_processes(file);
    return found.read && !found.append && !found.write_at_position;
}
