#include "sandbox/review/conversion.h"

#include <string.h>

#include "base/file.h"
#include "review/clone/copy.h"
#include "review/directory.h"
#include "review/record.h"
#include "review/store/history.h"
#include "sandbox/ownership.h"
#include "sandbox/review/clones.h"
#include "sandbox/review/stored.h"

/* The directory itself stays, because other calls may be waiting for its lock. So do the stored
 * versions of files, which are named by their content. */
static int delete_earlier_attempt(const struct hutch__call *call, struct hutch__review *review,
                                  hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, review->directory, err));
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        struct hutch__path path = hutch__path("%s/%s", review->directory, name);
        if (strcmp(name, "objects") != 0 && unlink(path.text) < 0)
            HUTCH_TRY(call->engine->review->delete_tree(call, hutch__review_container_name(review),
                                                        path.text, err));
    }
    return 0;
}

static int mark_lost(struct hutch__volume *volume, const struct hutch__words *contested,
                     hutch_error **err)
{
    HUTCH_AUTO_FREE const char **paths = hutch__words_array(contested);
    if (!paths)
        return hutch__fail_memory(err);
    size_t count = 0;
    while (paths[count])
        count++;
    return hutch__base_mark_lost(volume, paths, count, err);
}

static int play_overlay(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__volume *volume, hutch_error **err)
{
    HUTCH_AUTO_WORDS(contested);
    HUTCH_TRY(call->engine->review->play_overlay(call, container, volume, &contested, err));
    /* The step comes first. It leads from the host's present files to the sandbox's, so after the
     * marking it would show that the sandbox has built on the host's edits. */
    HUTCH_TRY(hutch__record_step(volume->review, HUTCH_STEP_BACKGROUND,
                                 "changes under an earlier hutch", NULL, err));
    return mark_lost(volume, &contested, err);
}

static int make_lasting(const struct hutch__container *container, struct hutch__review *review,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__stored_review_save(review, hutch__container_sandbox_id(container),
                                        container->manifest, err));
    if (!hutch__sync_file_system(review->lock))
        return hutch__fail_errno(err, "cannot sync '%s'", review->directory);
    return 0;
}

static int fill_clones(const struct hutch__call *call, const struct hutch__container *container,
                       struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(delete_earlier_attempt(call, review, err));
    HUTCH_TRY(hutch__clones_make(call, review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(play_overlay(call, container, &review->volumes[i], err));
    return container->running ? 0 : make_lasting(container, review, err);
}

int hutch__conversion_run(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(review->directory, err));
    HUTCH_TRY(hutch__review_lock(review, err));
    int r = fill_clones(call, container, review, err);
    if (r < 0) {
        /* A full disk must not stay full. */
        delete_earlier_attempt(call, review, NULL);
        return hutch__wrap(err, r, "cannot convert the review volumes of an earlier hutch");
    }
    return container->running ? 0 : hutch__conversion_finish(call, review, err);
}

int hutch__conversion_finish(const struct hutch__call *call, const struct hutch__review *review,
                             hutch_error **err)
{
    const struct hutch__review_ops *ops = call->engine->review;
    for (size_t i = 0; ops->has_overlay && i < review->count; i++)
        if (ops->has_overlay(call, &review->volumes[i]))
            HUTCH_TRY(ops->delete_overlay(call, &review->volumes[i], err));
    return 0;
}
