#include "review/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"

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
    cursor->parent = hutch__enter_parent(cursor->root, path, name);
    return cursor->parent;
}

void hutch__cursor_clear(struct hutch__cursor *cursor)
{
    hutch__close(&cursor->parent);
    hutch__buf_clear(&cursor->path);
}

static int by_bytes(const void *one, const void *other)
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
    errno = ENOMEM;
    if (names->bytes.failed || !(names->items = calloc(names->count + 1, sizeof(*names->items))))
        return false;
    const char *name = names->bytes.data;
    for (size_t i = 0; i < names->count; i++) {
        names->items[i] = name;
        name += strlen(name) + 1;
    }
    qsort(names->items, names->count, sizeof(*names->items), by_bytes);
    return true;
}

bool hutch__names_read(int directory, struct hutch__names *out)
{
    if (directory < 0)
        return true;
    /* A descriptor of its own, because the stream takes it over and moves its position. */
    HUTCH_AUTO_CLOSE int fd = hutch__enter(directory, ".");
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

void hutch__names_clear(struct hutch__names *names)
{
    int cause = errno;
    free(names->items);
    hutch__buf_clear(&names->bytes);
    *names = (struct hutch__names){ 0 };
    errno = cause;
}

static bool is_git_name(const char *name)
{
    static const char *const spellings[] = { ".git", "git~1" };
    for (size_t i = 0; i < HUTCH_COUNT(spellings); i++) {
        size_t length = strlen(spellings[i]);
        if (strncasecmp(name, spellings[i], length) != 0)
            continue;
        /* Windows ignores dots and spaces at the end of a name. */
        char next = name[length + strspn(name + length, ". ")];
        return next == '/' || next == '\0';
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

size_t hutch__trail_push(struct hutch__buf *trail, const char *name)
{
    size_t length = trail->length;
    hutch__buf_printf(trail, "%s%s", length ? "/" : "", name);
    return length;
}

void hutch__trail_pop(struct hutch__buf *trail, size_t length)
{
    if (trail->failed || trail->length == length)
        return;
    trail->length = length;
    hutch__buf_commit(trail, 0);
}

struct hutch__write_access hutch__write_access_take(int directory)
{
    int cause = errno;
    struct stat status = { 0 };
    bool is_taken = geteuid() != 0 && fstat(directory, &status) == 0 &&
                    !(status.st_mode & S_IWUSR) &&
                    fchmod(directory, (status.st_mode & 07777) | S_IWUSR) == 0;
    errno = cause;
    return (struct hutch__write_access){ is_taken ? directory : -1, status.st_mode & 07777 };
}

void hutch__write_access_end(struct hutch__write_access *writable)
{
    int cause = errno;
    if (writable->directory >= 0)
        fchmod(writable->directory, writable->mode);
    errno = cause;
}
