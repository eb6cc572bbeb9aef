#include "archive/pack.h"

#include <fcntl.h>
#include <string.h>

void hutch__packer_init(struct hutch__packer *packer, const char *source, const char *marker)
{
    *packer = (struct hutch__packer){ .walk.marker = marker, .source = source, .file = -1 };
    hutch__buf_append(&packer->walk.path, source, strlen(source));
}

void hutch__packer_clear(struct hutch__packer *packer)
{
    while (packer->depth)
        closedir(packer->directories[--packer->depth]);
    hutch__close(&packer->file);
    hutch__buf_clear(&packer->chunk);
    hutch__buf_clear(&packer->walk.path);
}

static void end_entry(struct hutch__packer *packer, struct hutch__buf *out)
{
    hutch__frame_write(out, 0, HUTCH_FRAME_END, 0, NULL, 0);
    hutch__walk_leave(&packer->walk);
    packer->walk.finished = !packer->depth;
}

static bool open_directory(struct hutch__packer *packer, int parent, const char *name, int flags)
{
    if (!hutch__walk_check_depth(&packer->walk, packer->depth))
        return false;
    HUTCH_AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return hutch__walk_fail(&packer->walk, "read");
    hutch__take_fd(&fd);
    packer->directories[packer->depth++] = directory;
    return true;
}

static bool refuse_own_copy(struct hutch__packer *packer)
{
    return hutch__walk_refuse(
        &packer->walk, HUTCH_FAILURE_INVALID,
        "is where the copy is going; choose a destination outside the source");
}

static bool open_entry(struct hutch__packer *packer, int parent, const char *name,
                       struct stat *status)
{
    struct hutch__walk *walk = &packer->walk;
    bool is_source = !packer->depth;
    int flags = is_source ? 0 : O_NOFOLLOW;
    if (fstatat(parent, name, status, is_source ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return hutch__walk_fail(walk, "read");
    if (S_ISDIR(status->st_mode)) {
        if (!open_directory(packer, parent, name, flags))
            return false;
        int directory = dirfd(packer->directories[packer->depth - 1]);
        if (faccessat(directory, walk->marker, F_OK, 0) == 0)
            return refuse_own_copy(packer);
    } else if (S_ISREG(status->st_mode) || is_source) {
        packer->file = hutch__tree_open_file(walk, parent, name, flags);
        return packer->file >= 0;
    }
    return true;
}

static bool begin_entry(struct hutch__packer *packer, int parent, const char *name,
                        struct hutch__buf *out)
{
    struct hutch__walk *walk = &packer->walk;
    struct stat status;
    bool has_begun = open_entry(packer, parent, name, &status);
    if (has_begun && !hutch__tree_describe(out, parent, name, &status))
        has_begun = hutch__walk_fail(walk, "read");
    if (!has_begun) {
        hutch__walk_leave(walk);
        /* Another process may delete an entry after it has been listed. Such an entry is skipped,
         * but a missing source, at depth 0, is an error. */
        return packer->depth && walk->error.failure == HUTCH_FAILURE_NOT_FOUND;
    }
    /* This adds no bytes, but reports the new entry's path as progress. */
    hutch__walk_advance(walk, 0);
    if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
        return true;
    if (!S_ISLNK(status.st_mode) && walk->on_skipped)
        walk->on_skipped(walk->context, hutch__buf_text(&walk->path));
    end_entry(packer, out);
    return true;
}

static bool continue_file(struct hutch__packer *packer, struct hutch__buf *out)
{
    char *room = hutch__buf_reserve(&packer->chunk, HUTCH_TREE_CHUNK);
    ssize_t got = room ? read(packer->file, room, HUTCH_TREE_CHUNK) : -1;
    if (got < 0 && errno == EINTR)
        return true;
    if (got < 0)
        return hutch__walk_fail(&packer->walk, "read");
    if (got) {
        hutch__frame_write(out, 0, HUTCH_FRAME_DATA, 0, room, (size_t)got);
        hutch__walk_advance(&packer->walk, (size_t)got);
    } else {
        hutch__close(&packer->file);
        end_entry(packer, out);
    }
    return true;
}

static bool continue_directory(struct hutch__packer *packer, struct hutch__buf *out)
{
    DIR *directory = packer->directories[packer->depth - 1];
    errno = 0;
    const struct dirent *entry = readdir(directory);
    if (!entry && errno)
        return hutch__walk_fail(&packer->walk, "read");
    if (!entry) {
        closedir(directory);
        packer->depth--;
        end_entry(packer, out);
    } else if (strcmp(entry->d_name, packer->walk.marker) == 0) {
        return refuse_own_copy(packer);
    } else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
        hutch__walk_enter(&packer->walk, entry->d_name);
        return begin_entry(packer, dirfd(directory), entry->d_name, out);
    }
    return true;
}

bool hutch__pack(struct hutch__packer *packer, struct hutch__buf *out)
{
    if (!packer->begun) {
        packer->begun = true;
        if (!begin_entry(packer, AT_FDCWD, packer->source, out))
            return false;
    }
    while (!packer->walk.finished && out->length < HUTCH_TREE_CHUNK && !out->failed) {
        bool succeeded =
            packer->file >= 0 ? continue_file(packer, out) : continue_directory(packer, out);
        if (!succeeded)
            return false;
    }
    if (out->failed) {
        errno = ENOMEM;
        return hutch__walk_fail(&packer->walk, "read");
    }
    return true;
}
