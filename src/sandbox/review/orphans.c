#include "sandbox/review/orphans.h"

#include <string.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "checkpoint/review_changes.h"
#include "sandbox/review/clones.h"
#include "sandbox/review/drafts.h"
#include "sandbox/review/stored.h"
#include "sandbox/review/unapplied.h"

static int prune_if_orphan(const struct hutch__call *call, const char *name, hutch_pruned_fn visit,
                           hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, name, err));
    if (!lock.is_held)
        return 0;
    /* A container that cannot be looked up may well exist. */
    HUTCH_AUTO_CONTAINER(container);
    if (call->engine->find(call, name, &container, NULL) < 0 || hutch__container_exists(&container))
        return 0;
    container.name = name;
    HUTCH_TRY(hutch__refuse_if_unapplied(call, &container, err));
    struct hutch__path directory = hutch__review_directory(call, name);
    if (access(directory.text, F_OK) < 0)
        return 0;
    hutch_pruned pruned = { .kind = "leftover",
                            .name = directory.text,
                            .size_bytes =
                                call->engine->review->measure_tree(call, directory.text) };
    HUTCH_TRY(hutch__clones_delete(call, name, err));
    visit(call->user_data, &pruned);
    return 0;
}

static bool names_changes(const struct hutch__container *container, const char *id)
{
    const char *own = hutch__review_changes_id(container->manifest);
    return own && strcmp(own, id) == 0;
}

static bool may_need_changes(const struct hutch__call *call, const char *name, const char *id)
{
    HUTCH_AUTO_CONTAINER(container);
    return call->engine->find(call, name, &container, NULL) < 0 || names_changes(&container, id);
}

int hutch__orphans_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                         struct hutch__failures *failures, hutch_error **err)
{
    if (!call->engine->review)
        return 0;
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    int r = hutch__listing_read(&listing, hutch__review_directory(call, "").text, err);
    HUTCH_TRY(hutch__failures_defer(failures, r, err));
    for (int i = 0; i < listing.count; i++) {
        if (strcmp(listing.entries[i]->d_name, HUTCH_DRAFTS_NAME) == 0)
            continue;
        r = prune_if_orphan(call, listing.entries[i]->d_name, visit, err);
        HUTCH_TRY(hutch__failures_defer(failures, r, err));
    }
    r = hutch__drafts_prune(call, visit, err);
    HUTCH_TRY(hutch__failures_defer(failures, r, err));
    r = hutch__review_changes_prune(call, may_need_changes, visit, err);
    return hutch__failures_defer(failures, r, err);
}

static bool find_in_engine(const char *reviews, const char *engine_name, const char *id,
                           struct hutch__buf *remedy)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, hutch__path("%s/%s", reviews, engine_name).text, NULL);
    for (int i = 0; i < listing.count; i++) {
        HUTCH_AUTO_CONTAINER(gone);
        struct hutch__path directory =
            hutch__path("%s/%s/%s", reviews, engine_name, listing.entries[i]->d_name);
        if (hutch__stored_review_load_from(directory.text, &gone, NULL) == 0 && gone.id &&
            strcmp(gone.id, id) == 0) {
            hutch__stored_review_describe_remedy(engine_name, &gone, remedy);
            return true;
        }
    }
    return false;
}

/* The sandbox's record goes with its container, so its engine is not known any more. */
bool hutch__orphans_find(const struct hutch__call *call, const char *id, struct hutch__buf *remedy)
{
    HUTCH_AUTO_FREE char *reviews = hutch__text_format("%s/reviews", call->home.text);
    HUTCH_AUTO_LISTING struct hutch__listing engines = { 0 };
    if (!reviews || hutch__listing_read(&engines, reviews, NULL) < 0)
        return false;
    for (int i = 0; i < engines.count; i++)
        if (find_in_engine(reviews, engines.entries[i]->d_name, id, remedy))
            return true;
    return false;
}
