#include "sandbox/review/drafts.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "review/directory.h"
#include "sandbox/review/clones.h"

/* The caller frees it. It is NULL if memory runs out. */
static char *draft_directory(const struct hutch__call *call, const char *container_name)
{
    return hutch__text_format("%s/%s", hutch__review_directory(call, HUTCH_DRAFTS_NAME).text,
                              container_name);
}

int hutch__draft_describe(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__review *out, hutch_error **err)
{
    HUTCH_TRY(hutch__review_from_container(call, container, out, err));
    free(out->directory);
    out->directory = draft_directory(call, container->name);
    if (!out->directory)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < out->count; i++) {
        struct hutch__volume *volume = &out->volumes[i];
        free(volume->state_directory);
        volume->state_directory = hutch__text_format("%s/%s", out->directory, volume->key.text);
        if (!volume->state_directory)
            return hutch__fail_memory(err);
    }
    return 0;
}

int hutch__draft_put_in_place(const struct hutch__call *call, const char *container_name,
                              hutch_error **err)
{
    HUTCH_AUTO_FREE char *draft = draft_directory(call, container_name);
    if (!draft)
        return hutch__fail_memory(err);
    struct hutch__path review = hutch__review_directory(call, container_name);
    if (hutch__exchange_names(AT_FDCWD, draft, AT_FDCWD, review.text))
        return 0;
    /* On such a file system, a kill may leave the sandbox without clones until its next start. */
    if (errno == EOPNOTSUPP) {
        HUTCH_TRY(hutch__clones_delete_at(call, review.text, err));
        if (rename(draft, review.text) == 0)
            return 0;
    }
    return hutch__fail_errno(err, "cannot replace '%s'", review.text);
}

void hutch__draft_delete(const struct hutch__call *call, const char *container_name)
{
    HUTCH_AUTO_FREE char *directory = draft_directory(call, container_name);
    if (directory)
        hutch__clones_delete_at(call, directory, NULL);
}

static int prune_if_unused(const struct hutch__call *call, const char *container_name,
                           hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, container_name, err));
    HUTCH_AUTO_FREE char *directory = draft_directory(call, container_name);
    if (!directory)
        return hutch__fail_memory(err);
    if (!lock.is_held || access(directory, F_OK) < 0)
        return 0;
    hutch_pruned pruned = { .kind = "leftover",
                            .name = directory,
                            .size_bytes = call->engine->review->measure_tree(call, directory) };
    HUTCH_TRY(hutch__clones_delete_at(call, directory, err));
    visit(call->user_data, &pruned);
    return 0;
}

int hutch__drafts_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(
        hutch__listing_read(&listing, hutch__review_directory(call, HUTCH_DRAFTS_NAME).text, err));
    for (int i = 0; i < listing.count; i++)
        HUTCH_TRY(prune_if_unused(call, listing.entries[i]->d_name, visit, err));
    return 0;
}
