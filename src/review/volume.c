#include "review/volume.h"

#include <fcntl.h>
#include <string.h>

int hutch__volume_open(struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path upper = hutch__path("%s/upper", volume->directory.text);
    volume->upper = hutch__enter(AT_FDCWD, upper.text);
    if (volume->upper < 0 && errno != ENOENT)
        return hutch__fail_errno(err, "cannot open '%s'", upper.text);
    volume->host = hutch__enter(AT_FDCWD, volume->source);
    if (volume->host < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the review volume '%s' cannot be opened (%s); it must be a directory "
                           "that you can read",
                           volume->source, strerror(errno));
    return (volume->wanted = json_object()) ? 0 : hutch__fail_memory(err);
}

void hutch__volume_clear(struct hutch__volume *volume)
{
    hutch__close(&volume->host);
    hutch__close(&volume->upper);
    json_decref(HUTCH_TAKE(volume->wanted));
}

int hutch__volume_want(struct hutch__volume *volume, const char *path, hutch_error **err)
{
    int r = json_object_set_nocheck(volume->wanted, path, json_true());
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (!json_object_getn(volume->wanted, path, (size_t)(slash - path)))
            r |= json_object_setn_nocheck(volume->wanted, path, (size_t)(slash - path),
                                          json_false());
    return r < 0 ? hutch__fail_memory(err) : 0;
}

bool hutch__volume_covers(const struct hutch__volume *volume, const char *path)
{
    for (size_t end = 0;; end += 1 + strcspn(path + end + 1, "/")) {
        if (json_is_true(json_object_getn(volume->wanted, path, end)))
            return true;
        if (!path[end])
            return false;
    }
}

int hutch__enter(int directory, const char *name)
{
    errno = ENOENT;
    return directory == -1
               ? -1
               : openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int hutch__enter_parent(int root, const char *path, const char **name)
{
    int fd = hutch__enter(root, ".");
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        if (fd < 0)
            continue;
        HUTCH_AUTO_CLOSE int parent = fd;
        fd = hutch__enter(parent, hutch__path("%.*s", (int)(slash - path), path).text);
    }
    *name = path;
    return fd;
}

int hutch__look(int directory, const char *name, struct stat *status)
{
    if (directory >= 0 && fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    *status = (struct stat){ 0 };
    return directory < 0 || errno == ENOENT ? 0 : -1;
}

static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **one, const struct dirent **other)
{
    return strcmp((*one)->d_name, (*other)->d_name);
}

bool hutch__names_read(int directory, struct hutch__listing *out)
{
    int count = directory < 0 ? 0
                              : scandir(hutch__path("/proc/self/fd/%d", directory).text,
                                        &out->entries, is_entry, by_bytes);
    out->count = count < 0 ? 0 : count;
    return count >= 0;
}

size_t hutch__trail_push(struct hutch__buf *trail, const char *name)
{
    size_t length = trail->length;
    hutch__buf_printf(trail, "%s%s", length ? "/" : "", name);
    return length;
}

void hutch__trail_pop(struct hutch__buf *trail, size_t length)
{
    if (trail->failed)
        return;
    trail->length = length;
    hutch__buf_commit(trail, 0);
}

struct hutch__leeway hutch__leeway_take(int directory)
{
    int cause = errno;
    struct stat status = { 0 };
    bool is_taken = geteuid() != 0 && fstat(directory, &status) == 0 &&
                    !(status.st_mode & S_IWUSR) &&
                    fchmod(directory, (status.st_mode & 07777) | S_IWUSR) == 0;
    errno = cause;
    return (struct hutch__leeway){ is_taken ? directory : -1, status.st_mode & 07777 };
}

void hutch__leeway_end(struct hutch__leeway *leeway)
{
    int cause = errno;
    if (leeway->directory >= 0)
        fchmod(leeway->directory, leeway->mode);
    errno = cause;
}
