#include "review/root/contents.h"

#include <string.h>

#include "base/text.h"
#include "review/scan/stamp.h"

#define READ_MAX_BYTES (UINT64_C(16) << 30)

enum { KEPT_MAX_BYTES = 256 << 20 };

static bool is_unread(const struct hutch__side *side)
{
    return S_ISREG(side->mode) && !hutch__side_is_hashed(side);
}

/* Binary files have a limit of their own. Beyond it a diff goes on, and shows them as too large. */
static bool may_keep_binary(const struct hutch__root_contents *contents, uint64_t size)
{
    return !(contents->volume->review->options->flags & HUTCH_DIFF_NO_BINARY) &&
           contents->kept_binary_bytes + size <= KEPT_MAX_BYTES;
}

static void count_kept(struct hutch__root_contents *contents, const struct hutch__side *side,
                       const char *content)
{
    if (content && side->is_binary)
        contents->kept_binary_bytes += side->size;
    else if (content)
        contents->kept_bytes += side->size;
}

/* Hashes one side of a change, and gives its content if the patch needs that. If `out` is NULL,
 * even a large file is read. */
static int read_side(struct hutch__root_contents *contents, const char *relative_path,
                     enum hutch__root_tree tree, struct hutch__side *side, char **out,
                     hutch_error **err)
{
    if (!hutch__side_has_content(side))
        return 0;
    const struct hutch__root *root = contents->root;
    HUTCH_AUTO_FREE char *path =
        hutch__text_format("%s/%s", contents->volume->target, relative_path);
    if (!path)
        return hutch__fail_memory(err);
    HUTCH_AUTO_ROOT_FILE(file);
    HUTCH_TRY(root->open(root->context, tree, path, &file, err));
    struct stat status = { .st_mode = file.mode };
    errno = ESTALE;
    if ((file.fd >= 0 && fstat(file.fd, &status) < 0) || hutch__side_of(&status).mode != side->mode)
        return hutch__fail_to_read(path, err);
    if (out && status.st_size > HUTCH_TEXT_MAX) {
        side->size = (uint64_t)status.st_size;
        side->is_binary = true;
        hutch__side_mark_unread(side, hutch__stamp_of(&status).modified_ns);
        return 0;
    }
    contents->read_bytes += (uint64_t)status.st_size;
    if (contents->read_bytes > READ_MAX_BYTES)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the files to compare, up to '%.300s', have more than 16 GiB; name "
                           "fewer paths, or leave some out with --exclude",
                           path);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct hutch__read_request request = {
        .fd = file.fd,
        .target = &file.target,
        .cancel = contents->volume->review->cancel,
        .text = &text,
        .keeps_binary = out && may_keep_binary(contents, (uint64_t)status.st_size),
        .copy_fd = -1
    };
    if (!hutch__side_read(side, &request))
        return hutch__fail_to_read(path, err);
    if (!out || (side->is_binary && !request.keeps_binary))
        return 0;
    *out = malloc(text.length + 1);
    if (!*out)
        return hutch__fail_memory(err);
    memcpy(*out, hutch__buf_text(&text), text.length + 1);
    return 0;
}

int hutch__root_compare(struct hutch__root_contents *contents, const char *path, mode_t old,
                        mode_t new, hutch_error **err)
{
    struct hutch__change change = {
        .volume = contents->volume, .old.mode = old, .new.mode = new, .has_texts = true
    };
    HUTCH_AUTO_FREE char *old_text = NULL;
    HUTCH_AUTO_FREE char *new_text = NULL;
    HUTCH_TRY(read_side(contents, path, HUTCH_ROOT_OLD, &change.old, &old_text, err));
    HUTCH_TRY(read_side(contents, path, HUTCH_ROOT_NEW, &change.new, &new_text, err));
    if (is_unread(&change.old) && change.old.size == change.new.size) {
        HUTCH_TRY(read_side(contents, path, HUTCH_ROOT_OLD, &change.old, NULL, err));
        HUTCH_TRY(read_side(contents, path, HUTCH_ROOT_NEW, &change.new, NULL, err));
    }
    if (hutch__sides_equal(&change.old, &change.new))
        return 0;
    struct hutch__changes *changes = contents->changes;
    HUTCH_TRY(hutch__changes_append(changes, change, path, err));
    if (hutch__sides_have_same_content(&change.old, &change.new))
        return 0;
    count_kept(contents, &change.old, old_text);
    count_kept(contents, &change.new, new_text);
    changes->items[changes->count - 1].old_text = HUTCH_TAKE(old_text);
    changes->items[changes->count - 1].new_text = HUTCH_TAKE(new_text);
    if (contents->kept_bytes > KEPT_MAX_BYTES)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the changed texts, up to '%.300s', have more than 256 MiB; name fewer "
                           "paths, or leave some out with --exclude",
                           path);
    return 0;
}

static int hash_additions_like(struct hutch__root_contents *contents, struct hutch__change *deleted,
                               hutch_error **err)
{
    for (size_t i = 0; i < contents->changes->count; i++) {
        struct hutch__change *added = &contents->changes->items[i];
        if (added->old.mode || added->new.size != deleted->old.size)
            continue;
        if (is_unread(&deleted->old))
            HUTCH_TRY(read_side(contents, deleted->path, HUTCH_ROOT_OLD, &deleted->old, NULL, err));
        if (is_unread(&added->new))
            HUTCH_TRY(read_side(contents, added->path, HUTCH_ROOT_NEW, &added->new, NULL, err));
    }
    return 0;
}

int hutch__root_hash_possible_renames(struct hutch__root_contents *contents, hutch_error **err)
{
    for (size_t i = 0; i < contents->changes->count; i++) {
        struct hutch__change *change = &contents->changes->items[i];
        if (!change->new.mode && is_unread(&change->old))
            HUTCH_TRY(hash_additions_like(contents, change, err));
    }
    return 0;
}
