/* Creating a sandbox's container. */
#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/review_changes.h"
#include "config/checks.h"
#include "config/secrets.h"
#include "config/stored.h"
#include "egress/fence.h"
#include "egress/files.h"
#include "egress/gateway.h"
#include "sandbox/mounts/state_guard.h"
#include "sandbox/owner_lock.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/review/reviews.h"
#include "sandbox/review/stored.h"
#include "sandbox/start/steps.h"
#include "sandbox/volumes.h"
#include "state/cover.h"

/* A checkpoint may be replaced while its review changes are copied. */
enum { CREATION_ATTEMPTS = 3 };

/* Refuses to create a container if one with this id exists under another name or in another
 * namespace. `hutch exec ID` could not tell which of them was meant. */
static int refuse_second_name(struct hutch__start *start, hutch_error **err)
{
    const char *id = hutch_sandbox_id(start->sandbox);
    const struct hutch__call *call = &start->call;
    struct hutch__hex digest = hutch__sha256(id, strlen(id));
    char lock_name[sizeof("_id-") + sizeof(digest.text)];
    snprintf(lock_name, sizeof(lock_name), "_id-%s", digest.text);
    HUTCH_TRY(hutch__call_lock(call, &start->id_lock, lock_name, err));
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_read(call->home.text, id, &record, err));
    if (!hutch__record_has_engine(&record, call->engine->name))
        return 0;
    HUTCH_AUTO(hutch__spec) recorded_spec = NULL;
    HUTCH_TRY(hutch__spec_with_location(call->spec, record.spec, &recorded_spec, err));
    struct hutch__call recorded_call = *call;
    recorded_call.spec = recorded_spec;
    HUTCH_AUTO_CONTAINER(other);
    HUTCH_TRY(call->engine->find(&recorded_call, record.container_name, &other, err));
    const char *other_id = hutch__container_sandbox_id(&other);
    if (!other_id || strcmp(other_id, id) != 0)
        return 0;
    if (!hutch__spec_same_location(record.spec, call->spec))
        return hutch__fail(
            err, HUTCH_ECONFIG_MISMATCH,
            "it exists in another namespace or context; give those that `hutch info` "
            "shows, or choose another id");
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "it exists with the name '%s'; `hutch start %s` starts it as it is, and to "
                       "rename it you must destroy it and create it again",
                       other.name, other.name);
}

/* After a cancel or a timeout, the engine may still create the container. */
static bool may_yet_appear(const struct hutch__call *call, int code)
{
    return (code == HUTCH_ECANCELLED || code == HUTCH_EDEADLINE) &&
           !(call->engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES);
}

/* The record and the owner's lock file are made before the container. If this process is killed,
 * the engine may still create the container, and prune needs both files to see that it was
 * abandoned. */
static int create_ephemeral(struct hutch__start *start, const struct hutch__call *call,
                            const struct hutch__create_request *request, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    const char *id = hutch_sandbox_id(sandbox);
    HUTCH_AUTO_RECORD(earlier);
    HUTCH_TRY(hutch__record_read(call->home.text, id, &earlier, err));
    int r = hutch__record_create(sandbox, call, err);
    if (r == 0)
        r = hutch__owner_become(sandbox, call, err);
    if (r == 0)
        r = hutch__checkpoint_create_container(call, request, &start->container, err);
    if (r == 0)
        return 0;
    hutch__close(&sandbox->owner_lock);
    /* The record then stays, so that prune can remove both. */
    if (may_yet_appear(call, r) && !earlier.document)
        return r;
    hutch__record_remove(call, id, sandbox->container_name);
    /* The earlier record may belong to a sandbox with the same id on another engine. */
    if (earlier.document)
        hutch__record_save(call->home.text, id, earlier.document, NULL);
    return r;
}

static int make_manifest(const struct hutch__start *start, json_t **out, hutch_error **err)
{
    const struct hutch__spec *spec = start->call.spec;
    json_auto_t *sources = NULL;
    json_auto_t *cover = NULL;
    HUTCH_TRY(hutch__volumes_resolve(&start->call, &sources, err));
    HUTCH_TRY(
        hutch__state_guard_plan(&start->call, start->sandbox->home.text, sources, &cover, err));
    const char *seed = NULL;
    if (start->call.engine->checkpoints)
        seed = spec->seed_checkpoint_name ? spec->seed_checkpoint_name : "";
    *out = json_pack("{so sO sO* sO*}", "config", hutch__spec_manifest_options(spec), "sources",
                     sources, "restrictions", start->restrictions, HUTCH_COVER_MEMBER, cover);
    hutch__json_set_text(out, "seed", seed);
    hutch__reviews_extend_manifest(&start->call, out);
    if (hutch__spec_needs_fence(spec))
        hutch__json_merge(out, json_pack("{s{}}", "fence"));
    if (spec->secrets.host_count)
        return hutch__gateway_client_extend_manifest(&start->sandbox->gateway, &start->call, out,
                                                     err);
    return *out ? 0 : hutch__fail_memory(err);
}

static int ask_engine_to_create(struct hutch__start *start,
                                const struct hutch__create_request *request, hutch_error **err)
{
    struct hutch__call call = start->call;
    HUTCH_AUTO(hutch__spec) with_placeholders = NULL;
    if (call.spec->secrets.host_count) {
        const char *salt = hutch__json_string(request->manifest, "secretSalt");
        HUTCH_TRY(hutch__spec_with_placeholders(call.spec, salt, &with_placeholders, err));
        call.spec = with_placeholders;
        HUTCH_TRY(hutch__gateway_write_trust(&call, request->name, err));
    }
    if (hutch__sandbox_makes_permanent(start->sandbox))
        return hutch__checkpoint_create_container(&call, request, &start->container, err);
    return create_ephemeral(start, &call, request, err);
}

static int create_with_clones(struct hutch__start *start,
                              const struct hutch__create_request *request, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    /* An earlier container of this name may have been deleted without hutch. */
    hutch__egress_remove_files(call, request->name);
    HUTCH_TRY(hutch__reviews_prepare_creation(call, hutch_sandbox_id(start->sandbox), request,
                                              &start->has_made_clones, err));
    int r = ask_engine_to_create(start, request, err);
    if (r == 0)
        return 0;
    hutch__egress_remove_files(call, request->name);
    if (start->has_made_clones && !may_yet_appear(call, r))
        hutch__reviews_remove(call, request->name);
    return r;
}

static int try_to_create(struct hutch__start *start, hutch_error **err)
{
    const char *name = start->sandbox->container_name;
    const struct hutch__call *call = &start->call;
    json_auto_t *manifest = NULL;
    HUTCH_TRY(make_manifest(start, &manifest, err));
    json_auto_t *labels = hutch__ownership_labels(start->sandbox);
    if (!labels)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__checkpoint_use_review_changes(call, name, &manifest, err));
    struct hutch__create_request request = { .name = name,
                                             .labels = labels,
                                             .manifest = manifest,
                                             .guest_cannot_run = start->guest_cannot_run };
    int r = create_with_clones(start, &request, err);
    const char *changes = hutch__review_changes_id(manifest);
    if (r < 0 && changes && !may_yet_appear(call, r))
        hutch__review_changes_leave(call, name, changes);
    return r;
}

static int check_may_create(const hutch_sandbox *sandbox, hutch_error **err)
{
    uint64_t flags = sandbox->callbacks.flags;
    const char *problem = NULL;
    if (sandbox->opened)
        problem = "it no longer exists; create it with `hutch start`";
    else if (sandbox->has_started && flags & (HUTCH_SANDBOX_CREATE_ONCE | HUTCH_SANDBOX_NO_CREATE))
        problem = "it has been destroyed; make a new one";
    else if (flags & HUTCH_SANDBOX_NO_CREATE)
        problem = "it has been destroyed, or was never started; make a new one";
    if (!problem)
        return 0;
    return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX, "%s", problem);
}

int hutch__start_create(struct hutch__start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    HUTCH_TRY(check_may_create(start->sandbox, err));
    HUTCH_TRY(refuse_second_name(start, err));
    HUTCH_TRY(hutch__spec_check_creation(call->spec, call->engine->name, err));
    HUTCH_TRY(hutch__fence_check(call, err));
    int r = HUTCH_ECONFLICT;
    for (int attempt = 0; r == HUTCH_ECONFLICT && attempt < CREATION_ATTEMPTS; attempt++) {
        hutch__error_clear(err);
        r = try_to_create(start, err);
    }
    if (r == 0)
        start->outcome = HUTCH_CREATED;
    return r;
}
