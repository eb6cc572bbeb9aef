/* hutch_prune() removes ephemeral sandboxes whose owners have gone, and the ephemeral records and
 * the clones that have no container. It then lets the engine remove whatever else no sandbox needs.
 */
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/failures.h"
#include "base/file.h"
#include "base/text.h"
#include "egress/files.h"
#include "sandbox/owner_lock.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/review/orphans.h"
#include "sandbox/review/reviews.h"
#include "sandbox/review/unapplied.h"

/* An engine may still create a container after the client that asked for it was killed. After this
 * many seconds, prune assumes that it no longer will. */
enum { LATE_CREATION_MAX_S = 3600 };

struct pruning {
    struct hutch__call call;
    hutch_pruned_fn visit;
    json_t *names; /* of the ephemeral containers */
    struct hutch__failures failures;
};

static void pruning_clear(struct pruning *pruning)
{
    json_decref(pruning->names);
    hutch__failures_clear(&pruning->failures);
}

static int collect_ephemeral(void *context, const struct hutch__container *container,
                             hutch_error **err)
{
    struct pruning *pruning = context;
    if (container->error) {
        int r = hutch__error_copy(err, container->error);
        return hutch__failures_defer(&pruning->failures, r, err);
    }
    if (hutch__record_says_ephemeral(&pruning->call, container) &&
        json_array_append_new(pruning->names, json_string(container->name)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static bool is_abandoned(const struct hutch__call *call, const struct hutch__container *container)
{
    if (!hutch__record_says_ephemeral(call, container))
        return false;
    const char *id = hutch__container_sandbox_id(container);
    enum hutch__owner_state owner =
        hutch__owner_state(call, id, hutch__record_path(call->home.text, id).text);
    /* A container that runs without an owner was restarted by someone who still wants it, or it
     * belongs to another machine. */
    if (container->running || container->pending)
        return owner == HUTCH_OWNER_GONE;
    return owner != HUTCH_OWNER_ALIVE;
}

static int remove_abandoned(const struct pruning *pruning, const char *name, hutch_error **err)
{
    const struct hutch__call *call = &pruning->call;
    const struct hutch__engine *engine = call->engine;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, name, err));
    if (!lock.is_held)
        return 0;
    HUTCH_TRY(engine->find(call, name, &container, err));
    if (!is_abandoned(call, &container) || hutch__refuse_if_unapplied(call, &container, NULL) < 0)
        return 0;
    HUTCH_TRY(engine->stop(call, &container, 0, err));
    /* A command may have changed a review volume between the check above and the stop. */
    if (container.running && hutch__refuse_if_unapplied(call, &container, NULL) < 0)
        return 0;
    hutch_pruned pruned = { .kind = "sandbox",
                            .name = hutch__container_sandbox_id(&container),
                            .size_bytes = engine->disk_usage ? engine->disk_usage(call, name) : 0 };
    pruned.size_bytes += hutch__reviews_measure(call, name);
    hutch__reviews_remove(call, name);
    HUTCH_TRY(engine->remove(call, &container, err));
    hutch__record_remove(call, pruned.name, name);
    hutch__egress_remove_files(call, name);
    pruning->visit(call->user_data, &pruned);
    return 0;
}

/* Whether it is too late for the container of the record at `record_path` to appear. */
static bool creation_is_over(const struct hutch__call *call, const char *record_path)
{
    struct stat status;
    if (call->engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES)
        return true;
    return stat(record_path, &status) == 0 && time(NULL) - status.st_mtime > LATE_CREATION_MAX_S;
}

/* An ephemeral sandbox's record is written before its container is created. A start that is killed
 * in between leaves a record with no container, which this removes. */
static void remove_record_without_container(const struct hutch__call *call, const char *path)
{
    json_auto_t *document = NULL;
    hutch__json_load(path, &document, NULL);
    const char *id = hutch__json_string(document, "id");
    const char *name = hutch__json_string(document, "containerName");
    if (!id || !name || !hutch__json_flag(document, "ephemeral") || !creation_is_over(call, path))
        return;
    HUTCH_AUTO_RECORD(record);
    if (hutch__record_of(call, id, name, &record, NULL) < 0 || !record.document)
        return;
    struct hutch__container_name valid = hutch__container_name(call->engine, name);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    if (hutch__lock_take_if_free(&lock, call->home.text, valid.text, NULL) < 0 || !lock.is_held)
        return;
    if (call->engine->find(call, valid.text, &container, NULL) == 0 &&
        !hutch__container_exists(&container))
        hutch__record_remove(call, id, name);
}

static int remove_records_without_containers(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_AUTO_FREE char *records = hutch__text_format("%s/records", call->home.text);
    if (!records)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__listing_read(&listing, records, err));
    for (int i = 0; i < listing.count; i++) {
        HUTCH_AUTO_FREE char *path =
            hutch__text_format("%s/%s", records, listing.entries[i]->d_name);
        if (!path)
            return hutch__fail_memory(err);
        remove_record_without_container(call, path);
    }
    return 0;
}

static void ignore_pruned(void *user_data, const hutch_pruned *pruned)
{
    (void)user_data;
    (void)pruned;
}

int hutch_prune(const hutch_config *config, hutch_pruned_fn visit, void *user_data,
                hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_CLEANUP(pruning_clear)
    struct pruning pruning = { .visit = visit ? visit : ignore_pruned, .names = json_array() };
    struct hutch__call *call = &pruning.call;
    struct hutch__failures *failures = &pruning.failures;
    HUTCH_TRY(hutch__config_call(config, &spec, call, err));
    call->cancel = cancel;
    call->user_data = user_data;
    HUTCH_TRY(call->engine->list(call, collect_ephemeral, &pruning, err));
    for (size_t i = 0; i < json_array_size(pruning.names); i++) {
        const char *name = json_string_value(json_array_get(pruning.names, i));
        int r = remove_abandoned(&pruning, name, err);
        if (r < 0)
            r = hutch__wrap(err, r, "cannot prune container '%s'", name);
        HUTCH_TRY(hutch__failures_defer(failures, r, err));
    }
    HUTCH_TRY(hutch__failures_defer(failures, remove_records_without_containers(call, err), err));
    HUTCH_TRY(hutch__orphans_prune(call, pruning.visit, failures, err));
    if (call->engine->prune)
        HUTCH_TRY(
            hutch__failures_defer(failures, call->engine->prune(call, pruning.visit, err), err));
    return hutch__failures_report(failures, err);
}
