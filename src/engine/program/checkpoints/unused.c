#include "engine/program/checkpoints/unused.h"

#include <stdio.h>
#include <string.h>

#include "base/failures.h"
#include "base/text.h"
#include "engine/program/checkpoints/dialect.h"
#include "engine/program/checkpoints/draft.h"
#include "engine/program/checkpoints/step.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/inspect.h"

struct release {
    const struct hutch__call *call;
    const struct hutch__checkpoint_list *checkpoints;
    hutch_pruned_fn visit;
    struct hutch__hex key;
    json_t *stored; /* see hutch__list_snapshots() */
    json_t *used;   /* likewise, for the images of containers; NULL until it is needed */
    struct hutch__failures failures;
};

static void release_clear(struct release *release)
{
    json_decref(release->stored);
    json_decref(release->used);
    hutch__failures_clear(&release->failures);
}

int hutch__list_snapshots(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, hutch__checkpoint_dialect(call)->list_snapshots,
                                         NULL, &names, err));
    json_t *found = json_object();
    char *rest = names.data;
    for (char *name = hutch__next_line(&rest); name; name = hutch__next_line(&rest))
        if (hutch__is_snapshot_name(name))
            hutch__json_set_text(&found, name, "");
    *out = found;
    return found ? 0 : hutch__fail_memory(err);
}

static void report(const struct release *release, const char *name)
{
    if (release->visit)
        release->visit(release->call->user_data,
                       &(hutch_pruned){ .kind = "leftover", .name = name });
}

/* ---- Drafts ---- */

static int delete_draft(const struct release *release, const char *id, hutch_error **err)
{
    HUTCH_CLEANUP(hutch__draft_parts_clear)
    struct hutch__draft_parts draft = { .key = release->key };
    snprintf(draft.id.text, sizeof(draft.id.text), "%.*s", HUTCH_NAME_PART_DIGITS, id);
    HUTCH_TRY(hutch__draft_parts_claim(release->call, &draft, err));
    if (!draft.lock.is_held)
        return 0;
    HUTCH_TRY(hutch__draft_parts_delete(release->call, &draft, err));
    report(release, hutch__draft_name(&release->key, id).text);
    return 0;
}

static int delete_drafts_with_directories(struct release *release, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing ids = { 0 };
    HUTCH_TRY(hutch__draft_ids(release->call, &ids, err));
    for (int i = 0; i < ids.count; i++) {
        const char *id = ids.entries[i]->d_name;
        if (hutch__text_consists_of(id, HUTCH_HEX_DIGITS, HUTCH_NAME_PART_DIGITS,
                                    HUTCH_NAME_PART_DIGITS))
            HUTCH_TRY(
                hutch__failures_defer(&release->failures, delete_draft(release, id, err), err));
    }
    return 0;
}

/* ---- Snapshots ---- */

static bool has_checkpoint(const struct hutch__checkpoint_list *checkpoints, const char *name)
{
    if (checkpoints->any_damaged)
        return true;
    for (size_t i = 0; i < checkpoints->count; i++)
        if (strcmp(hutch__checkpoint_snapshot(&checkpoints->items[i]), name) == 0)
            return true;
    return false;
}

bool hutch__snapshot_has_checkpoint(const struct hutch__call *call, const char *name)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    return hutch__checkpoint_files_read(&files, &checkpoints, NULL) < 0 ||
           has_checkpoint(&checkpoints, name);
}

static int note_image(void *context, const struct hutch__container *container, hutch_error **err)
{
    json_t **used = context;
    if (container->error)
        return hutch__error_copy(err, container->error);
    if (container->image)
        hutch__json_set_text(used, container->image, "");
    return *used ? 0 : hutch__fail_memory(err);
}

static int list_used_images(struct release *release, hutch_error **err)
{
    json_auto_t *used = json_object();
    HUTCH_TRY(hutch__driver_list(release->call, note_image, &used, err));
    release->used = HUTCH_TAKE(used);
    return 0;
}

static int delete_snapshot(struct release *release, const struct hutch__hex *id, const char *name,
                           hutch_error **err)
{
    const struct hutch__call *call = release->call;
    const struct hutch__checkpoint_dialect *dialect = hutch__checkpoint_dialect(call);
    HUTCH_CLEANUP(hutch__draft_parts_clear) struct hutch__draft_parts draft = { .id = *id };
    HUTCH_TRY(hutch__draft_parts_claim(call, &draft, err));
    if (!draft.lock.is_held)
        return 0;
    HUTCH_TRY(hutch__call_await_forks(call, err));
    if (dialect->removes_used_images && !release->used)
        HUTCH_TRY(list_used_images(release, err));
    if (json_object_get(release->used, name))
        return 0;
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_TRY(hutch__checkpoint_files_sync(&files, err));
    int r = hutch__step_call(call, &draft.lock, dialect->remove_image, name, NULL, err);
    if (r == 0)
        report(release, name);
    return hutch__ignore_error(HUTCH_EIMAGE, hutch__ignore_error(HUTCH_EIN_USE, r, err), err);
}

/* A daemon can finish a commit after the draft's directory has been deleted. */
static int delete_if_unused(struct release *release, const char *name, hutch_error **err)
{
    struct hutch__hex id;
    if (!hutch__snapshot_id(&release->key, name, &id))
        return 0;
    if (strcmp(name, hutch__draft_name(&release->key, id.text).text) == 0)
        return delete_draft(release, id.text, err);
    return has_checkpoint(release->checkpoints, name) ? 0
                                                      : delete_snapshot(release, &id, name, err);
}

int hutch__release_unused_snapshots(const struct hutch__call *call,
                                    const struct hutch__checkpoint_list *checkpoints,
                                    hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_CLEANUP(release_clear)
    struct release release = { .call = call, .checkpoints = checkpoints, .visit = visit };
    HUTCH_TRY(hutch__home_key_read(call, &release.key, err));
    if (!*release.key.text)
        return 0;
    /* Drafts go first, because Docker keeps an image that is the parent of another. */
    HUTCH_TRY(delete_drafts_with_directories(&release, err));
    HUTCH_TRY(hutch__list_snapshots(call, &release.stored, err));
    const char *name;
    json_t *value;
    json_object_foreach(release.stored, name, value) {
        int r = delete_if_unused(&release, name, err);
        HUTCH_TRY(hutch__failures_defer(&release.failures, r, err));
    }
    return hutch__failures_report(&release.failures, err);
}

int hutch__prune_snapshots(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    return hutch__release_unused_snapshots(call, &checkpoints, visit, err);
}
