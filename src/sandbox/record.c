#include "sandbox/record.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "config/stored.h"
#include "sandbox/owner_lock.h"
#include "sandbox/ownership.h"

struct hutch__path hutch__record_path(const char *home, const char *id)
{
    return hutch__path("%s/records/%s.json", home, hutch__sha256(id, strlen(id)).text);
}

void hutch__record_clear(struct hutch__record *record)
{
    json_decref(record->document);
    hutch__spec_free(record->spec);
    *record = (struct hutch__record){ 0 };
}

static int load_document(const char *home, const char *id, json_t **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = hutch__json_load_if_intact(hutch__record_path(home, id).text, out, &cause);
    if (r == 0)
        return 0;
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    return hutch__fail(
        err, r,
        "cannot read the record of sandbox '%.200s': %s. If this persists, delete the file. "
        "The sandbox keeps its files, but you may have to give its engine and options such as "
        "`timeout` again",
        id, hutch_error_message(cause));
}

int hutch__record_read(const char *home, const char *id, struct hutch__record *out,
                       hutch_error **err)
{
    HUTCH_TRY(load_document(home, id, &out->document, err));
    out->engine = hutch__json_string(out->document, "engine");
    out->container_name = hutch__json_string(out->document, "containerName");
    const json_t *options = json_object_get(out->document, "options");
    int r = HUTCH_ESTATE;
    if (out->engine && out->container_name && json_is_object(options))
        r = hutch__spec_from_record(options, &out->spec, NULL);
    if (r < 0)
        hutch__record_clear(out);
    return r == HUTCH_ENOMEM ? hutch__fail_memory(err) : 0;
}

bool hutch__record_has_engine(const struct hutch__record *record, const char *engine)
{
    return record->document && strcmp(record->engine, engine) == 0;
}

static bool is_record_of_container(const struct hutch__record *record,
                                   const struct hutch__call *call, const char *container_name)
{
    return hutch__record_has_engine(record, call->engine->name) &&
           hutch__spec_same_location(record->spec, call->spec) &&
           strcmp(record->container_name, container_name) == 0;
}

int hutch__record_of(const struct hutch__call *call, const char *id, const char *container_name,
                     struct hutch__record *out, hutch_error **err)
{
    HUTCH_TRY(hutch__record_read(call->home.text, id, out, err));
    if (!is_record_of_container(out, call, container_name))
        hutch__record_clear(out);
    return 0;
}

/* A record may be left over from an earlier, ephemeral container of this name, so the container
 * must also have the ephemeral label. */
static bool may_be_ephemeral(const struct hutch__container *container)
{
    return hutch__container_sandbox_id(container) &&
           hutch__container_has_ephemeral_label(container);
}

static bool is_ephemeral(const struct hutch__call *call, const struct hutch__container *container,
                         const struct hutch__record *record)
{
    if (!may_be_ephemeral(container))
        return false;
    /* A lost record may have said that the sandbox is permanent, so the sandbox is kept. The label
     * alone is trusted only if the engine removes it when a sandbox becomes permanent. */
    if (!record->document)
        return call->engine->capabilities & HUTCH_ENGINE_REMOVES_LABELS;
    /* A record that hutch 0.1.0 wrote lacks the field, and then the label decides. */
    return !json_is_false(json_object_get(record->document, "ephemeral"));
}

int hutch__record_read_ephemeral(const struct hutch__call *call,
                                 const struct hutch__container *container, bool *out,
                                 hutch_error **err)
{
    HUTCH_AUTO_RECORD(record);
    if (may_be_ephemeral(container))
        HUTCH_TRY(hutch__record_of(call, hutch__container_sandbox_id(container), container->name,
                                   &record, err));
    *out = is_ephemeral(call, container, &record);
    return 0;
}

bool hutch__record_says_ephemeral(const struct hutch__call *call,
                                  const struct hutch__container *container)
{
    bool answer;
    return hutch__record_read_ephemeral(call, container, &answer, NULL) == 0 && answer;
}

int hutch__record_idle_timeout_ms(const struct hutch__call *call, const char *container_name,
                                  uint64_t *out, hutch_error **err)
{
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_of(call, call->spec->id, container_name, &record, err));
    *out = record.document ? record.spec->idle_timeout_ms : call->spec->idle_timeout_ms;
    return 0;
}

/* Only a sandbox that was created as ephemeral has the member "ephemeral". For any other,
 * `ephemeral` is NULL. */
static json_t *make_document(const hutch_sandbox *sandbox, json_t *ephemeral)
{
    return json_pack("{ss ss ss so sO*}", "id", hutch_sandbox_id(sandbox), "engine",
                     sandbox->engine->name, "containerName", sandbox->container_name, "options",
                     hutch__spec_record_options(sandbox->spec), "ephemeral", ephemeral);
}

/* Only the manifest of a fork has restrictions; see sandbox/fork.h. */
static json_t *make_permanent_document(const hutch_sandbox *sandbox,
                                       const struct hutch__container *container)
{
    bool has_label = hutch__container_has_ephemeral_label(container);
    json_t *document = make_document(sandbox, has_label ? json_false() : NULL);
    if (json_object_get(container->manifest, "restrictions"))
        hutch__json_merge(&document, json_pack("{sb}", "fork", true));
    return document;
}

static json_t *document_with_idle_timeout(const struct hutch__record *record, uint64_t timeout_ms)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    json_auto_t *document = hutch__json_copy(record->document);
    if (hutch__spec_with_number(record->spec, &record->spec->idle_timeout_ms, timeout_ms, &spec,
                                NULL) < 0 ||
        json_object_set_new(document, "options", hutch__spec_record_options(spec)) < 0)
        return NULL;
    return HUTCH_TAKE(document);
}

/* Returns what the record should hold after a start by this object, or NULL if memory runs out. */
static json_t *document_after_start(const hutch_sandbox *sandbox, const struct hutch__call *call,
                                    const struct hutch__container *container,
                                    const struct hutch__record *stored)
{
    bool has_label = hutch__container_has_ephemeral_label(container);
    if (hutch__sandbox_makes_permanent(sandbox))
        return make_permanent_document(sandbox, container);
    if (!stored->document) {
        json_t *ephemeral = json_boolean(is_ephemeral(call, container, stored));
        return make_document(sandbox, has_label ? ephemeral : NULL);
    }
    /* An object with HUTCH_SANDBOX_EPHEMERAL does not store its options in an existing record. The
     * exception is an idle timeout that it was given, since all clients of a sandbox share one. */
    const struct hutch__spec *spec = sandbox->spec;
    if (hutch__spec_was_given(spec, &spec->idle_timeout_ms) &&
        spec->idle_timeout_ms != stored->spec->idle_timeout_ms)
        return document_with_idle_timeout(stored, spec->idle_timeout_ms);
    return json_incref(stored->document);
}

/* The options of a caller that only opened the sandbox must not become the sandbox's. */
static bool updates_record(const hutch_sandbox *sandbox)
{
    return !sandbox->opened || hutch__sandbox_makes_permanent(sandbox);
}

bool hutch__record_is_current(const hutch_sandbox *sandbox, const struct hutch__call *call,
                              const struct hutch__container *container)
{
    if (!updates_record(sandbox))
        return true;
    HUTCH_AUTO_RECORD(stored);
    if (hutch__record_of(call, hutch_sandbox_id(sandbox), container->name, &stored, NULL) < 0)
        return false;
    json_auto_t *wanted = document_after_start(sandbox, call, container, &stored);
    return json_equal(stored.document, wanted);
}

int hutch__record_save(const char *home, const char *id, const json_t *document, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/records", home).text, err));
    return hutch__json_save(hutch__record_path(home, id).text, document, err);
}

int hutch__record_update(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, hutch_error **err)
{
    if (!updates_record(sandbox))
        return 0;
    const char *home = call->home.text;
    const char *id = hutch_sandbox_id(sandbox);
    HUTCH_AUTO_RECORD(stored);
    HUTCH_TRY(hutch__record_of(call, id, container->name, &stored, err));
    json_auto_t *wanted = document_after_start(sandbox, call, container, &stored);
    if (json_equal(stored.document, wanted))
        return 0;
    HUTCH_TRY(hutch__record_save(home, id, wanted, err));
    if (!json_is_false(json_object_get(wanted, "ephemeral")))
        return 0;
    /* The sandbox has been made permanent. Without a sync, a power cut could bring back the old
     * record, which says that it is ephemeral and lets prune delete it. */
    HUTCH_TRY(hutch__file_sync(hutch__record_path(home, id).text, err));
    return hutch__file_sync(hutch__path("%s/records", home).text, err);
}

int hutch__record_create(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         hutch_error **err)
{
    json_auto_t *document = make_document(sandbox, json_true());
    return hutch__record_save(call->home.text, hutch_sandbox_id(sandbox), document, err);
}

void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name)
{
    HUTCH_AUTO_RECORD(record);
    if (hutch__record_read(call->home.text, id, &record, NULL) < 0)
        return;
    if (record.document && !is_record_of_container(&record, call, container_name))
        return;
    hutch__owner_forget(call, id);
    hutch__file_remove(hutch__record_path(call->home.text, id).text);
}
