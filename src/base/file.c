#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/path.h"

int hutch__file_read(const char *path, size_t max_bytes, struct hutch__buf *out, hutch_error **err)
{
    enum { CHUNK = 4096 };
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_FILE,
                                   "'%s' does not exist; check the path", path);
    if (fd < 0)
        return hutch__fail_errno(err, "cannot open '%s'", path);
    for (;;) {
        char *room = hutch__buf_reserve(out, CHUNK);
        if (!room)
            return hutch__fail_memory(err);
        ssize_t got = read(fd, room, CHUNK);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return hutch__fail_errno(err, "cannot read '%s'", path);
        hutch__buf_commit(out, got > 0 ? (size_t)got : 0);
        if (out->length > max_bytes)
            return hutch__fail(err, HUTCH_ELIMIT, "'%s' is larger than the limit of %zu KiB", path,
                               max_bytes / 1024);
    }
}

int hutch__file_write(const char *path, const void *bytes, size_t length, mode_t mode,
                      hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    if (fd < 0 || fchmod(fd, mode) < 0 || hutch__write_all(fd, bytes, length) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", path);
    return 0;
}

/* The temporary file has a fixed name, so that the next write reuses the file that a killed writer
 * left behind. The leading dot keeps it out of listings. */
static struct hutch__path temporary_path(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    return hutch__path("%.*s.%s.new", (int)(name - path), path, name);
}

int hutch__file_open_unlinked(const char *directory, const void *bytes, size_t length, int *out,
                              hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/.env-XXXXXX", directory);
    *out = mkostemp(path.text, O_CLOEXEC);
    if (*out < 0 || unlink(path.text) < 0 || hutch__write_all(*out, bytes, length) < 0 ||
        lseek(*out, 0, SEEK_SET) < 0)
        return hutch__fail_errno(err, "cannot write a file in '%s'", directory);
    return 0;
}

int hutch__file_sync(const char *path, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? hutch__fail_errno(err, "cannot sync '%s'", path) : 0;
}

void hutch__file_remove(const char *path)
{
    unlink(temporary_path(path).text);
    unlink(path);
}

int hutch__file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                        hutch_error **err)
{
    struct hutch__path temporary = temporary_path(path);
    int r = hutch__file_write(temporary.text, bytes, length, mode, err);
    if (r == 0 && rename(temporary.text, path) < 0)
        r = hutch__fail_errno(err, "cannot replace '%s'", path);
    if (r < 0)
        unlink(temporary.text);
    return r;
}

bool hutch__file_is_stale_socket(const char *path)
{
    struct stat status;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof(address.sun_path) || lstat(path, &status) < 0 ||
        !S_ISSOCK(status.st_mode))
        return false;
    memcpy(address.sun_path, path, strlen(path));
    HUTCH_AUTO_CLOSE int probe = hutch__stream_socket(AF_UNIX);
    /* A blocking connect would wait for a server whose queue is full. */
    if (probe < 0 || hutch__set_nonblocking(probe) < 0)
        return false;
    return connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 &&
           errno == ECONNREFUSED;
}

int hutch__directory_make(const char *path, mode_t mode, hutch_error **err)
{
    bool is_new = mkdir(path, mode) == 0;
    if (!is_new && errno == EEXIST)
        return 0;
    /* mkdir() has removed the bits of the umask from `mode`, so chmod() sets the exact mode. */
    if (!is_new || chmod(path, mode) < 0)
        return hutch__fail_errno(err, "cannot make the directory '%s'", path);
    return 0;
}

int hutch__directory_make_all(const char *path, hutch_error **err)
{
    if (access(path, F_OK) == 0)
        return 0;
    struct hutch__path parent = hutch__path("%s", path);
    for (char *slash = strchr(parent.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        HUTCH_TRY(hutch__directory_make(parent.text, 0700, err));
        *slash = '/';
    }
    return hutch__directory_make(path, 0700, err);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

int hutch__listing_read(struct hutch__listing *listing, const char *path, hutch_error **err)
{
    int count = scandir(path, &listing->entries, is_visible, alphasort);
    if (count < 0)
        return errno == ENOENT ? 0 : hutch__fail_errno(err, "cannot list '%s'", path);
    listing->count = count;
    return 0;
}

void hutch__listing_clear(struct hutch__listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
    *listing = (struct hutch__listing){ 0 };
}
