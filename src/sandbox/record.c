#include "sandbox/record.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "sandbox/owner.h"
#include "sandbox/ownership.h"

struct hutch__path hutch__record_path(const char *home, const char *id)
{
    return hutch__path("%s/records/%s.json", home, hutch__sha256(id, strlen(id)).text);
}

json_t *hutch__record_read(const char *home, const char *id)
{
    json_auto_t *record = NULL;
    hutch__json_load(hutch__record_path(home, id).text, &record, NULL);
    bool whole = hutch__json_string(record, "engine") &&
                 hutch__json_string(record, "containerName") &&
                 json_is_object(json_object_get(record, "options"));
    return whole ? HUTCH_TAKE(record) : NULL;
}

static const char *const place_keys[] = { "namespace", "context" };

bool hutch__record_is_of(const json_t *record, const struct hutch__call *call)
{
    for (size_t i = 0; i < HUTCH_COUNT(place_keys); i++)
        if (strcmp(hutch__json_string_or(json_object_get(record, "options"), place_keys[i], ""),
                   hutch__json_string_or(call->options, place_keys[i], "")) != 0)
            return false;
    return strcmp(hutch__json_string(record, "engine"), call->engine->name) == 0;
}

json_t *hutch__record_place(const json_t *record, const json_t *options)
{
    json_auto_t *placed = hutch__json_copy(options);
    for (size_t i = 0; i < HUTCH_COUNT(place_keys); i++) {
        json_t *value = json_object_get(json_object_get(record, "options"), place_keys[i]);
        json_object_del(placed, place_keys[i]);
        if (value && json_object_set(placed, place_keys[i], value) < 0)
            return NULL;
    }
    return HUTCH_TAKE(placed);
}

static bool is_about(const json_t *record, const struct hutch__call *call,
                     const char *container_name)
{
    return hutch__record_is_of(record, call) &&
           strcmp(hutch__json_string(record, "containerName"), container_name) == 0;
}

json_t *hutch__record_of(const struct hutch__call *call, const char *id, const char *container_name)
{
    json_auto_t *record = hutch__record_read(call->home.text, id);
    return record && is_about(record, call, container_name) ? HUTCH_TAKE(record) : NULL;
}

bool hutch__record_says_ephemeral(const struct hutch__call *call,
                                  const struct hutch__container *container)
{
    /* The label guards against a record that has outlived an earlier container of this name. */
    const char *id = hutch__container_owner(container);
    if (!id || !hutch__container_has_ephemeral_label(container))
        return false;
    json_auto_t *record = hutch__record_of(call, id, container->name);
    /* A record that has been lost may have said "permanent", so the sandbox is kept. Only where
     * the engine removes the label of a permanent sandbox can the label be believed alone. */
    if (!record)
        return call->engine->capabilities & HUTCH_ENGINE_REMOVES_LABELS;
    /* A record of 0.1.0 lacks the field, and then the label decides, as it did there. */
    return !json_is_false(json_object_get(record, "ephemeral"));
}

uint64_t hutch__record_idle_timeout(const struct hutch__call *call, const char *container_name)
{
    json_auto_t *record =
        hutch__record_of(call, hutch__json_string(call->options, "id"), container_name);
    const json_t *options = record ? json_object_get(record, "options") : call->options;
    return (uint64_t)json_integer_value(json_object_get(options, "idleTimeout"));
}

/* Only a sandbox that was created as ephemeral has that field, so `ephemeral` may be NULL. */
static json_t *compose(const hutch_sandbox *sandbox, json_t *ephemeral)
{
    return json_pack("{ss ss ss so sO*}", "id", hutch_sandbox_id(sandbox), "engine",
                     sandbox->engine->name, "containerName", sandbox->container_name, "options",
                     hutch__options_with(sandbox->options, HUTCH_OPTION_RECORDED), "ephemeral",
                     ephemeral);
}

/* The record as a start by this object leaves it. `stored` may be NULL. */
static json_t *after_start(const hutch_sandbox *sandbox, const struct hutch__call *call,
                           const struct hutch__container *container, const json_t *stored)
{
    bool has_label = hutch__container_has_ephemeral_label(container);
    if (hutch__sandbox_makes_permanent(sandbox))
        return compose(sandbox, has_label ? json_false() : NULL);
    if (!stored) {
        bool is_ephemeral = hutch__record_says_ephemeral(call, container);
        return compose(sandbox, has_label ? json_boolean(is_ephemeral) : NULL);
    }
    /* An ephemeral object in a sandbox that exists keeps its options to itself. The exception is an
     * idle timeout that it was given, since a sandbox can have only one. */
    json_auto_t *record = json_deep_copy(stored);
    json_t *idle_timeout = json_object_get(sandbox->options, "idleTimeout");
    if (idle_timeout &&
        json_object_set(json_object_get(record, "options"), "idleTimeout", idle_timeout) < 0)
        return NULL;
    return HUTCH_TAKE(record);
}

bool hutch__record_is_current(const hutch_sandbox *sandbox, const struct hutch__call *call,
                              const struct hutch__container *container)
{
    /* The options of a caller that only opened the sandbox must not become the sandbox's. */
    if (sandbox->opened && !hutch__sandbox_makes_permanent(sandbox))
        return true;
    json_auto_t *stored = hutch__record_of(call, hutch_sandbox_id(sandbox), container->name);
    json_auto_t *wanted = after_start(sandbox, call, container, stored);
    return json_equal(stored, wanted);
}

int hutch__record_save(const char *home, const char *id, const json_t *record, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/records", home).text, err));
    return hutch__json_save(hutch__record_path(home, id).text, record, err);
}

int hutch__record_update(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, hutch_error **err)
{
    if (hutch__record_is_current(sandbox, call, container))
        return 0;
    const char *home = call->home.text;
    const char *id = hutch_sandbox_id(sandbox);
    json_auto_t *stored = hutch__record_of(call, id, container->name);
    json_auto_t *wanted = after_start(sandbox, call, container, stored);
    HUTCH_TRY(hutch__record_save(home, id, wanted, err));
    if (!json_is_false(json_object_get(wanted, "ephemeral")))
        return 0;
    /* Otherwise a power cut could bring back the record that lets prune delete the sandbox. */
    HUTCH_TRY(hutch__file_sync(hutch__record_path(home, id).text, err));
    return hutch__file_sync(hutch__path("%s/records", home).text, err);
}

int hutch__record_create(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         hutch_error **err)
{
    json_auto_t *record = compose(sandbox, json_true());
    return hutch__record_save(call->home.text, hutch_sandbox_id(sandbox), record, err);
}

void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name)
{
    json_auto_t *record = hutch__record_read(call->home.text, id);
    if (record && !is_about(record, call, container_name))
        return;
    hutch__owner_forget(call, id);
    hutch__file_remove(hutch__record_path(call->home.text, id).text);
}
