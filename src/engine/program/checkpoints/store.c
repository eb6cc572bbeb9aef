#include "engine/program/checkpoints/store.h"

#include <string.h>

#include "config/values.h"
#include "engine/program/checkpoints/capture.h"
#include "engine/program/checkpoints/dialect.h"
#include "engine/program/checkpoints/step.h"
#include "engine/program/checkpoints/unused.h"
#include "engine/program/driver/inspect.h"

#define MISSING                                                                                    \
    "the %s engine does not have the image '%s' of the checkpoint '%.200s', which was deleted "    \
    "without hutch, or is in another daemon; save the checkpoint again, or remove it with `hutch " \
    "checkpoints rm`"

/* The `engine_data` of a snapshot. The draft's lock keeps the snapshot until it has a name. */
struct save {
    struct hutch__call *call; /* it cannot be cancelled */
    struct hutch__draft_parts draft;
    bool is_kept;
};

/* ---- Saving ---- */

static void end_capture(struct hutch__snapshot *snapshot)
{
    struct save *save = snapshot->engine_data;
    struct hutch__own_name name = hutch__snapshot_name(&save->draft.key, save->draft.id.text);
    if (!save->is_kept && save->draft.lock.is_held)
        hutch__step_call(save->call, &save->draft.lock,
                         hutch__checkpoint_dialect(save->call)->remove_image, name.text, NULL,
                         NULL);
    hutch__draft_parts_clear(&save->draft);
    free(save->call);
    free(save);
    json_decref(snapshot->reference);
    *snapshot = (struct hutch__snapshot){ 0 };
}

/* The draft has the values of the sandbox's variables, so a save fails if it cannot delete that. */
static int capture_and_delete_draft(const struct hutch__call *call,
                                    const struct hutch__container *container,
                                    struct hutch__snapshot *out, hutch_error **err)
{
    struct hutch__draft_parts *draft = &((struct save *)out->engine_data)->draft;
    HUTCH_TRY(hutch__draft_parts_begin(call, draft, err));
    int r = hutch__capture_snapshot(call, container, draft, &out->size_bytes, err);
    int deleted = hutch__draft_parts_delete(call, draft, r < 0 ? NULL : err);
    if (r < 0 || deleted < 0)
        return r < 0 ? r : deleted;
    out->reference = json_pack("{ss}", HUTCH_SNAPSHOT_MEMBER,
                               hutch__snapshot_name(&draft->key, draft->id.text).text);
    return out->reference ? 0 : hutch__fail_memory(err);
}

static int capture(const struct hutch__call *call, const struct hutch__container *container,
                   struct hutch__snapshot *out, hutch_error **err)
{
    HUTCH_AUTO_FREE struct hutch__call *uncancelled = hutch__call_without_cancel(call);
    struct save *save = uncancelled ? calloc(1, sizeof(*save)) : NULL;
    if (!save)
        return hutch__fail_memory(err);
    save->call = HUTCH_TAKE(uncancelled);
    *out = (struct hutch__snapshot){ .engine_data = save };
    int r = capture_and_delete_draft(call, container, out, err);
    if (r < 0)
        end_capture(out);
    return r;
}

/* The snapshot has its permanent name from the start. */
static int keep(const struct hutch__call *call, struct hutch__snapshot *snapshot, hutch_error **err)
{
    (void)call;
    (void)err;
    struct save *save = snapshot->engine_data;
    save->is_kept = true;
    return 0;
}

/* ---- Checking ---- */

static const char *find_damage(const struct hutch__call *call,
                               const struct hutch__checkpoint *checkpoint)
{
    (void)call;
    return hutch__is_snapshot_name(hutch__checkpoint_snapshot(checkpoint))
               ? NULL
               : "a field is missing or invalid";
}

int hutch__fail_missing_snapshot(const struct hutch__call *call,
                                 const struct hutch__checkpoint *checkpoint, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESTATE, MISSING, call->engine->name,
                       hutch__checkpoint_snapshot(checkpoint), checkpoint->name);
}

/* A listing takes no lock, so a save may have just replaced the checkpoint. */
static bool is_still_current(const struct hutch__call *call,
                             const struct hutch__checkpoint *checkpoint)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT(current);
    return hutch__checkpoint_file_read(&files, checkpoint->name, &current, NULL) < 0 ||
           json_equal(current.document, checkpoint->document);
}

static int mark_missing(const struct hutch__call *call, struct hutch__checkpoint *checkpoint,
                        hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    hutch__fail_missing_snapshot(call, checkpoint, &error);
    const char *message = hutch_error_message(error);
    if (json_object_set_new(checkpoint->document, "error",
                            hutch__json_text(message, strlen(message))) < 0)
        return hutch__fail_memory(err);
    checkpoint->error = hutch__json_string(checkpoint->document, "error");
    return 0;
}

static int find_missing(const struct hutch__call *call, struct hutch__checkpoint_list *checkpoints,
                        hutch_error **err)
{
    json_auto_t *stored = NULL;
    if (checkpoints->count)
        HUTCH_TRY(hutch__list_snapshots(call, &stored, err));
    for (size_t i = 0; i < checkpoints->count; i++) {
        struct hutch__checkpoint *checkpoint = &checkpoints->items[i];
        if (!checkpoint->error &&
            !json_object_get(stored, hutch__checkpoint_snapshot(checkpoint)) &&
            is_still_current(call, checkpoint))
            HUTCH_TRY(mark_missing(call, checkpoint, err));
    }
    return 0;
}

int hutch__refuse_image_of_checkpoint(const struct hutch__call *call, const char *reference,
                                      hutch_error **err)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    HUTCH_AUTO_FREE char *wanted = hutch__image_full_name(reference);
    for (size_t i = 0; i < checkpoints.count; i++) {
        const struct hutch__checkpoint *checkpoint = &checkpoints.items[i];
        if (checkpoint->error)
            continue;
        HUTCH_AUTO_FREE char *image = hutch__image_full_name(checkpoint->image);
        if (!wanted || !image)
            return hutch__fail_memory(err);
        if (strcmp(image, wanted) == 0 ||
            strcmp(hutch__checkpoint_snapshot(checkpoint), reference) == 0)
            return hutch__fail(err, HUTCH_EIN_USE,
                               "the checkpoint '%.200s' uses the image '%s'; remove it first",
                               checkpoint->name, reference);
    }
    return 0;
}

static int release_unused(const struct hutch__call *call,
                          const struct hutch__checkpoint_list *checkpoints, hutch_error **err)
{
    return hutch__release_unused_snapshots(call, checkpoints, NULL, err);
}

const struct hutch__checkpoint_store hutch__program_checkpoints = {
    .capture = capture,
    .commit = keep,
    .end_capture = end_capture,
    .find_damage = find_damage,
    .find_missing = find_missing,
    .release_unused = release_unused,
};
