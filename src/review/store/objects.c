#include "review/store/objects.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "review/clone/file_copy.h"
#include "review/directory.h"

#define DRAFT_NAME "draft"

static bool copy_into_store(const struct hutch__review *review, int directory, const char *name,
                            const struct hutch__side *side, const char *stored_name)
{
    if (S_ISLNK(side->mode))
        return hutch__link_copy(directory, name, review->objects, stored_name);
    struct stat status;
    HUTCH_AUTO_CLOSE int from = hutch__open_file(directory, name, &status);
    if (from < 0)
        return false;
    struct hutch__file_copy copy = { .from = from,
                                     .status = &status,
                                     .directory = review->objects,
                                     .name = stored_name,
                                     .cancel = review->cancel };
    HUTCH_AUTO_CLOSE int to = hutch__file_copy(&copy);
    return to >= 0;
}

static bool finish_draft(const struct hutch__review *review, bool is_complete,
                         const struct hutch__side *side)
{
    /* A rename over a file would make ext4 write the draft out at once. */
    bool is_duplicate = is_complete && hutch__object_exists(review, side);
    if (is_complete && !is_duplicate &&
        renameat(review->objects, DRAFT_NAME, review->objects, side->hash.text) == 0)
        return true;
    int cause = errno;
    unlinkat(review->objects, DRAFT_NAME, 0);
    errno = cause;
    return is_duplicate;
}

bool hutch__object_store(const struct hutch__review *review, int directory, const char *name,
                         struct hutch__side *side)
{
    bool is_copied = copy_into_store(review, directory, name, side, DRAFT_NAME);
    /* A call that was killed may have left its draft. */
    if (!is_copied && errno == EEXIST && unlinkat(review->objects, DRAFT_NAME, 0) == 0)
        is_copied = copy_into_store(review, directory, name, side, DRAFT_NAME);
    if (!is_copied)
        return false;
    /* The copy is hashed, and not the original, which may be changing. */
    struct hutch__read_request request = {
        .directory = review->objects, .name = DRAFT_NAME, .cancel = review->cancel, .copy_fd = -1
    };
    return finish_draft(review, hutch__side_read(side, &request), side);
}

bool hutch__object_store_link(const struct hutch__review *review, int directory, const char *name,
                              struct hutch__side *side)
{
    if (linkat(directory, name, review->objects, DRAFT_NAME, 0) < 0)
        return false;
    struct hutch__read_request request = {
        .directory = review->objects, .name = DRAFT_NAME, .cancel = review->cancel, .copy_fd = -1
    };
    return finish_draft(review, hutch__side_read(side, &request), side);
}

bool hutch__object_store_initial(const struct hutch__review *review, int directory,
                                 const char *name, struct hutch__side *side)
{
    struct hutch__read_request request = {
        .directory = directory, .name = name, .cancel = review->cancel, .copy_fd = -1
    };
    return hutch__side_read(side, &request) &&
           (copy_into_store(review, directory, name, side, side->hash.text) || errno == EEXIST);
}

bool hutch__object_store_text(const struct hutch__review *review, const struct hutch__side *side,
                              const struct hutch__buf *text)
{
    unlinkat(review->objects, DRAFT_NAME, 0);
    HUTCH_AUTO_CLOSE int fd =
        openat(review->objects, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && hutch__write_all(fd, hutch__buf_text(text), text->length) == 0;
    return finish_draft(review, is_written, side);
}

bool hutch__object_exists(const struct hutch__review *review, const struct hutch__side *side)
{
    struct stat status;
    return hutch__side_is_hashed(side) &&
           fstatat(review->objects, side->hash.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (uint64_t)status.st_size == side->size;
}

/* Sets errno for a version that was looked for at its path, and returns false. */
static bool fail_at_path(bool was_read)
{
    if (was_read || hutch__errno_means_changed())
        errno = EAGAIN;
    return false;
}

bool hutch__version_read(const struct hutch__version *version, struct hutch__buf *text, int copy_fd)
{
    const struct hutch__review *review = version->volume->review;
    struct hutch__read_request request = { .directory = review->objects,
                                           .name = version->side->hash.text,
                                           .cancel = review->cancel,
                                           .text = text,
                                           .copy_fd = copy_fd };
    bool is_stored = hutch__object_exists(review, version->side);
    HUTCH_AUTO_CLOSE int parent = -1;
    if (!is_stored) {
        parent = hutch__open_parent(hutch__volume_root(version->volume, version->tree),
                                    version->path, &request.name);
        if (parent < 0)
            return fail_at_path(false);
        request.directory = parent;
    }
    struct hutch__side found = *version->side;
    bool was_read = hutch__side_read(&found, &request);
    if (was_read && hutch__sides_have_same_content(&found, version->side)) {
        version->side->is_binary = found.is_binary;
        return true;
    }
    if (!is_stored)
        return fail_at_path(was_read);
    if (was_read)
        errno = EBADMSG;
    return false;
}

bool hutch__version_keep(const struct hutch__version *version)
{
    const struct hutch__review *review = version->volume->review;
    if (!hutch__side_has_content(version->side) || hutch__object_exists(review, version->side))
        return true;
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(
        hutch__volume_root(version->volume, version->tree), version->path, &name);
    struct hutch__side found = *version->side;
    bool was_read = parent >= 0 && hutch__object_store(review, parent, name, &found);
    return (was_read && hutch__sides_have_same_content(&found, version->side)) ||
           fail_at_path(was_read);
}
