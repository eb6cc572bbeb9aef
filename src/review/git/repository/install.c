#include "review/git/repository/install.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/cancel.h"
#include "base/fd.h"
#include "base/text.h"
#include "review/clone/file_copy.h"
#include "review/git/repository/files.h"

void hutch__install_clear(struct hutch__install *install)
{
    for (size_t end = install->made.length; end;) {
        size_t start = end - 1;
        while (start && install->made.data[start - 1])
            start--;
        const char *name;
        HUTCH_AUTO_CLOSE int parent =
            hutch__open_parent(install->repository, install->made.data + start, &name);
        if (parent >= 0 && unlinkat(parent, name, 0) < 0)
            unlinkat(parent, name, AT_REMOVEDIR);
        end = start;
    }
    hutch__buf_clear(&install->made);
}

/* This comes before a path is made, so that remember() cannot fail afterwards. */
static bool reserve(struct hutch__install *install, const char *path)
{
    if (hutch__buf_reserve(&install->made, strlen(path) + 1))
        return true;
    errno = ENOMEM;
    return false;
}

static void remember(struct hutch__install *install, const char *path, size_t length)
{
    hutch__buf_append(&install->made, path, length);
    hutch__buf_append(&install->made, "", 1);
}

/* The directory's mode shows whether the repository is shared with a group. A file system that has
 * no modes refuses to set one, which does no harm. */
static bool inherit(int fd, int directory, mode_t mask)
{
    struct stat parent;
    if (fstat(directory, &parent) < 0 ||
        (geteuid() == 0 && fchown(fd, parent.st_uid, parent.st_gid) < 0))
        return false;
    fchmod(fd, parent.st_mode & mask);
    return true;
}

/* Works like hutch__open_parent(), but makes the directories that are missing. */
static int make_parent(struct hutch__install *install, const char *path, const char **name)
{
    int fd = hutch__open_directory(install->repository, ".");
    *name = path;
    for (const char *slash; fd >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
        HUTCH_AUTO_CLOSE int parent = fd;
        HUTCH_AUTO_FREE char *part = strndup(*name, (size_t)(slash - *name));
        if (!part || !reserve(install, path))
            return -1;
        bool is_new = mkdirat(parent, part, 0700) == 0;
        if (!is_new && errno != EEXIST)
            return -1;
        if (is_new)
            remember(install, path, (size_t)(slash - path));
        fd = hutch__open_directory(parent, part);
        if (fd >= 0 && is_new && !inherit(fd, parent, 02777))
            hutch__close(&fd);
    }
    return fd;
}

int hutch__install_file(struct hutch__install *install, int from, const char *path,
                        hutch_error **err)
{
    if (hutch__git_has_entry(install->repository, path))
        return 0;
    /* `git gc` removes files with this prefix that a killed program has left among the packs. */
    struct hutch__hex random;
    HUTCH_TRY(hutch__random_hex(&random, 12, err));
    char draft[32];
    snprintf(draft, sizeof(draft), "tmp_hutch_%.12s", random.text);
    const char *name;
    HUTCH_AUTO_CLOSE int parent = make_parent(install, path, &name);
    struct stat status;
    if (parent < 0 || fstat(from, &status) < 0 || !reserve(install, path))
        return hutch__git_fail_file("write", path, err);
    struct hutch__file_copy copy = { from, &status, parent, draft, install->cancel };
    HUTCH_AUTO_CLOSE int fd = hutch__file_copy(&copy);
    if (fd < 0 || !inherit(fd, parent, 0444) || fsync(fd) < 0 ||
        renameat(parent, draft, parent, name) < 0) {
        int r = hutch__git_fail_file("write", path, err);
        unlinkat(parent, draft, 0);
        return r;
    }
    remember(install, path, strlen(path));
    /* The name should be on the disk before a branch needs it, but not every file system can sync a
     * directory. */
    fsync(parent);
    return 0;
}

int hutch__install_lock_branch(struct hutch__install *install, const char *name, const char *id,
                               hutch_error **err)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s.lock", name);
    HUTCH_AUTO_FREE char *line = hutch__text_format("%s\n", id);
    if (!path || !line)
        return hutch__fail_memory(err);
    const char *lock;
    HUTCH_AUTO_CLOSE int parent = make_parent(install, path, &lock);
    if (parent < 0 || !reserve(install, path))
        return hutch__git_fail_file("write", name, err);
    HUTCH_AUTO_CLOSE int fd = openat(parent, lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return hutch__fail(err, HUTCH_EIN_USE,
                           "git is changing that branch; if no git is running, delete '%s' in the "
                           "repository",
                           path);
    if (fd < 0)
        return hutch__git_fail_file("write", name, err);
    remember(install, path, strlen(path));
    if (!inherit(fd, parent, 0666) || hutch__write_all(fd, line, strlen(line)) < 0 || fsync(fd) < 0)
        return hutch__git_fail_file("write", name, err);
    return 0;
}

/* The branch is in place by now, and git works without its reflog, so a failure is ignored. */
static void append_to_reflog(struct hutch__install *install, const char *name, const char *old_id,
                             const char *id)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("logs/%s", name);
    HUTCH_AUTO_FREE char *line = hutch__text_format(
        "%s %s hutch <sandbox@hutch.invalid> %lld +0000\thutch: the commits of a sandbox\n",
        *old_id ? old_id : "0000000000000000000000000000000000000000", id, (long long)time(NULL));
    if (!path || !line || !hutch__git_has_entry(install->repository, "logs"))
        return;
    const char *file;
    HUTCH_AUTO_CLOSE int parent = make_parent(install, path, &file);
    if (parent < 0)
        return;
    int flags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    HUTCH_AUTO_CLOSE int fd = openat(parent, file, flags | O_CREAT | O_EXCL, 0600);
    if (fd >= 0)
        inherit(fd, parent, 0666);
    else
        fd = openat(parent, file, flags);
    if (fd >= 0)
        hutch__write_all(fd, line, strlen(line));
}

int hutch__install_set_branch(struct hutch__install *install, const char *name, const char *old_id,
                              const char *id, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(install->cancel, err));
    const char *file;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(install->repository, name, &file);
    if (parent < 0)
        return hutch__git_fail_file("write", name, err);
    HUTCH_AUTO_FREE char *lock = hutch__text_format("%s.lock", file);
    if (!lock)
        return hutch__fail_memory(err);
    /* A branch that was deleted or packed may have left an empty directory of this name. */
    unlinkat(parent, file, AT_REMOVEDIR);
    if (renameat(parent, lock, parent, file) < 0)
        return hutch__git_fail_file("write", name, err);
    fsync(parent);
    append_to_reflog(install, name, old_id, id);
    hutch__buf_clear(&install->made);
    return 0;
}
