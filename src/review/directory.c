#include "review/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"

#ifdef __APPLE__
#define renameat2 renameatx_np
#define RENAME_EXCHANGE RENAME_SWAP
#define RENAME_NOREPLACE RENAME_EXCL
#endif

int hutch__open_directory(int directory, const char *name)
{
    /* -1 stands for an empty directory. AT_FDCWD is negative too, but is valid here. */
    if (directory == -1) {
        errno = ENOENT;
        return -1;
    }
    return openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int hutch__open_parent(int root, const char *path, const char **name)
{
    const char *last_slash = strrchr(path, '/');
    *name = last_slash ? last_slash + 1 : path;
    if (!last_slash)
        return hutch__open_directory(root, ".");
    int fd = -1;
    do {
        size_t length = strcspn(path, "/");
        HUTCH_AUTO_CLOSE int parent = fd;
        fd = hutch__open_directory(parent < 0 ? root : parent,
                                   hutch__path("%.*s", (int)length, path).text);
        path += length + 1;
    } while (fd >= 0 && path < *name);
    return fd;
}

int hutch__open_file(int directory, const char *name, struct stat *status)
{
    HUTCH_AUTO_CLOSE int fd =
        openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    if (S_ISREG(status->st_mode))
        return hutch__take_fd(&fd);
    errno = ESTALE;
    return -1;
}

bool hutch__errno_means_changed(void)
{
    /* readlink() gives EINVAL for what is not a link, and open() gives ENXIO for a socket. */
    return errno == ESTALE || errno == ENOENT || errno == ELOOP || errno == ENOTDIR ||
           errno == EINVAL || errno == ENXIO;
}

bool hutch__link_copy(int directory, const char *name, int to_directory, const char *to_name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(directory, name, target, sizeof(target) - 1);
    if (length < 0)
        return false;
    target[length] = '\0';
    return symlinkat(target, to_directory, to_name) == 0;
}

bool hutch__set_owner(int directory, const char *name, const struct stat *owner)
{
    if (owner->st_uid == geteuid() && owner->st_gid == getegid())
        return true;
    return fchownat(directory, name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno == EPERM || errno == EINVAL;
}

bool hutch__stat_entry(int directory, const char *name, struct stat *status)
{
    if (directory >= 0 && fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    *status = (struct stat){ 0 };
    return directory < 0 || errno == ENOENT;
}

bool hutch__is_mount_point(int directory, const char *name)
{
#ifdef __APPLE__
    /* macOS has no bind mounts, so a mount always brings another device. */
    struct stat parent;
    struct stat entry;
    return fstat(directory, &parent) == 0 &&
           fstatat(directory, name, &entry, AT_SYMLINK_NOFOLLOW) == 0 &&
           entry.st_dev != parent.st_dev;
#else
    struct statx status;
    return statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
#endif
}

/* Some file systems, such as NFS, take no flags for a rename. */
static bool means_unsupported_flag(int cause)
{
    return cause == EINVAL || cause == ENOTSUP || cause == ENOSYS;
}

bool hutch__exchange_names(int directory, const char *one, int other_directory, const char *other)
{
    if (renameat2(directory, one, other_directory, other, RENAME_EXCHANGE) == 0)
        return true;
    if (means_unsupported_flag(errno))
        errno = EOPNOTSUPP;
    return false;
}

bool hutch__move_to_free_name(int directory, const char *from, int to_directory, const char *to)
{
    if (renameat2(directory, from, to_directory, to, RENAME_NOREPLACE) == 0)
        return true;
    struct stat status;
    if (!means_unsupported_flag(errno) || !hutch__stat_entry(to_directory, to, &status))
        return false;
    if (status.st_mode) {
        errno = EEXIST;
        return false;
    }
    return renameat(directory, from, to_directory, to) == 0;
}

bool hutch__rename_to_free_name(int directory, const char *from, const char *to)
{
    return hutch__move_to_free_name(directory, from, directory, to);
}

bool hutch__sync_file_system(int fd)
{
#ifdef __APPLE__
    errno = fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
    return errno == 0;
#else
    return syncfs(fd) == 0;
#endif
}

int hutch__cursor_parent(struct hutch__cursor *cursor, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) : 0;
    *name = slash ? slash + 1 : path;
    if (cursor->parent >= 0 && !cursor->path.failed && cursor->path.length == length &&
        memcmp(hutch__buf_text(&cursor->path), path, length) == 0)
        return cursor->parent;
    hutch__cursor_clear(cursor);
    hutch__buf_append(&cursor->path, path, length);
    cursor->parent = hutch__open_parent(cursor->root, path, name);
    return cursor->parent;
}

void hutch__cursor_clear(struct hutch__cursor *cursor)
{
    hutch__close(&cursor->parent);
    hutch__buf_clear(&cursor->path);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* Appends each name with its NUL. */
static bool collect_names(DIR *stream, struct hutch__names *out)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return errno == 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        hutch__buf_append(&out->bytes, entry->d_name, strlen(entry->d_name) + 1);
        out->count++;
    }
}

static bool sort_names(struct hutch__names *names)
{
    names->items = calloc(names->count + 1, sizeof(*names->items));
    if (names->bytes.failed || !names->items) {
        errno = ENOMEM;
        return false;
    }
    const char *name = names->bytes.data;
    for (size_t i = 0; i < names->count; i++) {
        names->items[i] = name;
        name += strlen(name) + 1;
    }
    qsort(names->items, names->count, sizeof(*names->items), compare_names);
    return true;
}

bool hutch__names_read(int directory, struct hutch__names *out)
{
    if (directory < 0)
        return true;
    /* fdopendir() takes ownership of its descriptor and moves its offset, so open a new one. */
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(directory, ".");
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return false;
    hutch__take_fd(&fd);
    bool is_read = collect_names(stream, out) && sort_names(out);
    int cause = errno;
    closedir(stream);
    if (!is_read)
        hutch__names_clear(out);
    errno = cause;
    return is_read;
}

bool hutch__names_find(const struct hutch__names *names, const char *name, size_t *index)
{
    if (!names->count)
        return false;
    const char **found =
        bsearch(&name, names->items, names->count, sizeof(*names->items), compare_names);
    if (found)
        *index = (size_t)(found - names->items);
    return found != NULL;
}

void hutch__names_clear(struct hutch__names *names)
{
    int cause = errno;
    free(names->items);
    hutch__buf_clear(&names->bytes);
    *names = (struct hutch__names){ 0 };
    errno = cause;
}

size_t hutch__path_push(struct hutch__buf *path, const char *name)
{
    size_t length = path->length;
    if (length)
        hutch__buf_append(path, "/", 1);
    hutch__buf_append(path, name, strlen(name));
    return length;
}

void hutch__path_pop(struct hutch__buf *path, size_t length)
{
    if (path->failed || path->length == length)
        return;
    path->length = length;
    /* hutch__buf_commit() with no bytes only writes the NUL at the new end. */
    hutch__buf_commit(path, 0);
}

const char *hutch__path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

unsigned hutch__path_depth(const char *path)
{
    unsigned depth = 0;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        depth++;
    return depth;
}

bool hutch__path_is_in_tree(const char *path, const char *tree)
{
    return !*tree || hutch__path_within(path, tree);
}

bool hutch__path_is_plain(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

/* The end of a path sorts first, then the slash, and then all other bytes. */
static int rank_in_walk_order(char byte)
{
    if (byte == '\0')
        return 0;
    if (byte == '/')
        return 1;
    return (unsigned char)byte + 1;
}

int hutch__compare_prefix_in_walk_order(const char *one, size_t one_length, const char *other)
{
    size_t i = 0;
    while (i < one_length && one[i] && one[i] == other[i])
        i++;
    int one_rank = i < one_length ? rank_in_walk_order(one[i]) : 0;
    return one_rank - rank_in_walk_order(other[i]);
}

int hutch__compare_in_walk_order(const char *one, const char *other)
{
    return hutch__compare_prefix_in_walk_order(one, SIZE_MAX, other);
}

/* `name` ends at the next slash. */
static bool is_git_name(const char *name)
{
    static const char *const spellings[] = { ".git", "git~1" };
    for (size_t i = 0; i < HUTCH_COUNT(spellings); i++) {
        size_t length = strlen(spellings[i]);
        if (strncasecmp(name, spellings[i], length) != 0)
            continue;
        /* Windows ignores dots and spaces at the end of a name. */
        const char *rest = name + length;
        rest += strspn(rest, ". ");
        return *rest == '/' || *rest == '\0';
    }
    return false;
}

bool hutch__is_under_git(const char *path)
{
    while (!is_git_name(path)) {
        const char *slash = strchr(path, '/');
        if (!slash)
            return false;
        path = slash + 1;
    }
    return true;
}

struct hutch__write_access hutch__write_access_take(int fd)
{
    struct hutch__write_access writable = { .fd = -1 };
    /* Root may write whatever the mode says. */
    if (geteuid() == 0)
        return writable;
    int cause = errno;
    struct stat status;
    if (fstat(fd, &status) == 0 && !(status.st_mode & S_IWUSR)) {
        writable.original_mode = status.st_mode & 07777;
        if (fchmod(fd, writable.original_mode | S_IWUSR) == 0)
            writable.fd = fd;
    }
    errno = cause;
    return writable;
}

void hutch__write_access_end(struct hutch__write_access *writable)
{
    int cause = errno;
    if (writable->fd >= 0)
        fchmod(writable->fd, writable->original_mode);
    errno = cause;
}
