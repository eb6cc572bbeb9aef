#include "review/git/repository/quarantine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "review/clone/file_copy.h"
#include "review/git/call.h"
#include "review/git/repository/files.h"

enum { MAX_GIB = 16, FILES_MAX = 2000000, PASSES_MAX = 3, LOCK_RETRY_MS = 20 };

/* One pass over the clone's objects. The descriptors are those of the directories "objects". */
struct pass {
    struct hutch__quarantine *quarantine;
    int clone;
    int host;
    bool has_missed_a_file;
};

static bool empty(int directory)
{
    HUTCH_AUTO_NAMES(names);
    bool is_empty = hutch__names_read(directory, &names);
    for (size_t i = 0; is_empty && i < names.count; i++)
        is_empty = hutch__git_remove(directory, names.items[i]);
    return is_empty;
}

void hutch__quarantine_clear(struct hutch__quarantine *quarantine)
{
    empty(quarantine->fd);
    hutch__close(&quarantine->fd);
    free(quarantine->path);
}

static int take_directory(struct hutch__quarantine *quarantine, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(quarantine->path, err));
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(AT_FDCWD, quarantine->path);
    if (fd < 0)
        return hutch__git_fail_file("open", quarantine->path, err);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return hutch__git_fail_file("lock", quarantine->path, err);
        HUTCH_TRY(hutch__cancel_sleep(quarantine->cancel, LOCK_RETRY_MS, err));
    }
    quarantine->fd = hutch__take_fd(&fd);
    /* A call that was killed has left its copies. */
    return empty(quarantine->fd) ? 0 : hutch__git_fail_file("empty", quarantine->path, err);
}

static int copy_file(struct hutch__quarantine *quarantine, const struct hutch__file_copy *copy,
                     int *out, hutch_error **err)
{
    quarantine->bytes += (uint64_t)copy->status->st_size;
    if (quarantine->bytes > (uint64_t)MAX_GIB << 30 || ++quarantine->file_count > FILES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the sandbox's repository has more than %d GiB or %d files that the "
                           "host's lacks",
                           MAX_GIB, FILES_MAX);
    *out = hutch__file_copy(copy);
    if (*out < 0 || fchmod(*out, 0400) < 0)
        return hutch__git_fail_file("copy an object to", quarantine->path, err);
    return 0;
}

int hutch__quarantine_add(struct hutch__quarantine *quarantine, int git_dir, const char *path,
                          int *out, hutch_error **err)
{
    struct stat status;
    HUTCH_AUTO_CLOSE int from = hutch__git_open_file(git_dir, path, &status);
    if (from < 0)
        return errno == ENOENT ? 0 : hutch__git_fail_file("read", path, err);
    struct hutch__file_copy copy = { from, &status, quarantine->fd, hutch__path_last_name(path),
                                     quarantine->cancel };
    return copy_file(quarantine, &copy, out, err);
}

/* A name is a hash of the content, so the host has the same file if it has that name. */
static bool is_wanted(const char *name, bool is_in_packs, int host)
{
    if (!is_in_packs)
        return hutch__text_consists_of(name, HUTCH_HEX_DIGITS, 38, 38) &&
               !hutch__git_has_entry(host, name);
    if (!hutch__text_ends_with(name, ".pack") && !hutch__text_ends_with(name, ".idx"))
        return false;
    int stem_length = (int)(strrchr(name, '.') - name);
    return !hutch__git_has_entry(host, hutch__path("%.*s.pack", stem_length, name).text) ||
           !hutch__git_has_entry(host, hutch__path("%.*s.idx", stem_length, name).text);
}

static int copy_directory(struct pass *pass, const char *directory, hutch_error **err)
{
    struct hutch__quarantine *quarantine = pass->quarantine;
    HUTCH_AUTO_CLOSE int from = hutch__open_directory(pass->clone, directory);
    HUTCH_AUTO_NAMES(names);
    if (from < 0 || !hutch__names_read(from, &names))
        return errno == ENOENT ? 0 : hutch__git_fail_file("read the objects in", directory, err);
    HUTCH_AUTO_CLOSE int host = hutch__open_directory(pass->host, directory);
    HUTCH_AUTO_CLOSE int to = hutch__open_directory(quarantine->fd, directory);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        HUTCH_TRY(hutch__cancel_check(quarantine->cancel, err));
        if (!is_wanted(name, strcmp(directory, "pack") == 0, host) ||
            hutch__git_has_entry(to, name))
            continue;
        struct stat status;
        HUTCH_AUTO_CLOSE int file = hutch__git_open_file(from, name, &status);
        if (file < 0 && errno == ENOENT) {
            pass->has_missed_a_file = true;
            continue;
        }
        if (file < 0)
            return hutch__git_fail_file("read the object file", name, err);
        if (to < 0 && mkdirat(quarantine->fd, directory, 0700) == 0)
            to = hutch__open_directory(quarantine->fd, directory);
        if (to < 0)
            return hutch__git_fail_file("copy an object to", quarantine->path, err);
        struct hutch__file_copy copy = { file, &status, to, name, quarantine->cancel };
        HUTCH_AUTO_CLOSE int copied = -1;
        HUTCH_TRY(copy_file(quarantine, &copy, &copied, err));
    }
    return 0;
}

/* `git gc` writes a pack before it deletes the objects that the pack holds, so packs come last. */
static int copy_objects(struct pass *pass, hutch_error **err)
{
    for (size_t i = 0; i < 256; i++) {
        static const char digits[] = HUTCH_HEX_DIGITS;
        const char name[] = { digits[i / 16], digits[i % 16], '\0' };
        HUTCH_TRY(copy_directory(pass, name, err));
    }
    return copy_directory(pass, "pack", err);
}

int hutch__quarantine_fill(struct hutch__quarantine *quarantine,
                           const struct hutch__repository *repository, int git_dir,
                           const struct hutch__git_location *host, hutch_error **err)
{
    quarantine->cancel = hutch__git_cancel(repository->git);
    quarantine->path = hutch__text_format("%s/quarantine", repository->state_directory);
    if (!quarantine->path)
        return hutch__fail_memory(err);
    HUTCH_TRY(take_directory(quarantine, err));
    HUTCH_AUTO_CLOSE int clone_objects = hutch__open_directory(git_dir, "objects");
    if (clone_objects < 0)
        return hutch__git_fail_file("read", "objects", err);
    HUTCH_AUTO_CLOSE int host_objects = hutch__open_directory(host->common_fd, "objects");
    for (int i = 0; i < PASSES_MAX; i++) {
        struct pass pass = { quarantine, clone_objects, host_objects, false };
        HUTCH_TRY(copy_objects(&pass, err));
        if (!pass.has_missed_a_file)
            break;
    }
    return 0;
}

int hutch__git_write_stores(struct hutch__buf *fields, const struct hutch__git_location *host,
                            const struct hutch__quarantine *quarantine, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf shallow = { 0 };
    HUTCH_TRY(hutch__git_read_file(host->common_fd, "shallow", &shallow, err));
    hutch__write_string(fields,
                        host->common_dir ? hutch__path("%s/objects", host->common_dir).text : "");
    hutch__write_string(fields, quarantine ? quarantine->path : "");
    hutch__write_string(fields, hutch__buf_text(&shallow));
    return 0;
}
