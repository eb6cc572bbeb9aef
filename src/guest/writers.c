#include "guest/writers.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "archive/locks.h"
#include "base/cleanup.h"
#include "guest/processes.h"

static enum writers classify_descriptor(pid_t pid, const char *number)
{
    char name[32];
    char text[256];
    snprintf(name, sizeof(name), "fdinfo/%.20s", number);
    const char *line = process_read(pid, name, text, sizeof(text)) ? strstr(text, "flags:") : NULL;
    if (!line)
        return WRITERS_NONE;
    unsigned long flags = strtoul(line + strlen("flags:"), NULL, 8);
    if (!(flags & (O_WRONLY | O_RDWR)))
        return WRITERS_NONE;
    return flags & O_APPEND ? WRITERS_APPENDING : WRITERS_OTHER;
}

static enum writers search_process(pid_t pid, const struct stat *file)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return WRITERS_NONE;
    enum writers found = WRITERS_NONE;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        struct stat status;
        if (fstatat(dirfd(descriptors), entry->d_name, &status, 0) < 0 ||
            status.st_dev != file->st_dev || status.st_ino != file->st_ino)
            continue;
        enum writers kind = classify_descriptor(pid, entry->d_name);
        if (kind > found)
            found = kind;
    }
    closedir(descriptors);
    return found;
}

/* processes_each() cannot be used in a worker: it would close descriptors that it holds back in the
 * guest, whose numbers are the worker's own files here. */
static enum writers search_processes(const struct stat *file)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return WRITERS_OTHER;
    enum writers found = WRITERS_NONE;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        enum writers kind = pid > 0 ? search_process(pid, file) : WRITERS_NONE;
        if (kind > found)
            found = kind;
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
    enum hutch__lock_result lease = hutch__lease_take(fd, F_RDLCK);
    if (lease == HUTCH_LOCK_TAKEN)
        return WRITERS_NONE;
    enum writers visible = search_processes(&file);
    return lease == HUTCH_LOCK_BUSY && visible == WRITERS_NONE ? WRITERS_OTHER : visible;
}

bool writers_are_visible(const struct stat *file)
{
    return search_processes(file) != WRITERS_NONE;
}
