#include "sandbox/record.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"

static struct hutch__path record_path(const char *home, const char *id)
{
    return hutch__path("%s/records/%s.json", home, hutch__sha256(id, strlen(id)).text);
}

json_t *hutch__record_read(const char *home, const char *id)
{
    json_auto_t *record = NULL;
    hutch__json_load(record_path(home, id).text, &record, NULL);
    bool whole = hutch__json_string(record, "engine") &&
                 hutch__json_string(record, "containerName") &&
                 json_is_object(json_object_get(record, "options"));
    return whole ? HUTCH_TAKE(record) : NULL;
}

static json_t *compose(const hutch_sandbox *sandbox)
{
    return json_pack("{ssssssso}", "id", hutch_sandbox_id(sandbox), "engine", sandbox->engine->name,
                     "containerName", sandbox->container_name, "options",
                     hutch__options_with(sandbox->options, HUTCH_OPTION_RECORDED));
}

bool hutch__record_is_current(const hutch_sandbox *sandbox, const char *home)
{
    /* A passing caller's options must not become the sandbox's. */
    if (sandbox->opened)
        return true;
    json_auto_t *stored = hutch__record_read(home, hutch_sandbox_id(sandbox));
    if (sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL)
        return stored;
    json_auto_t *wanted = compose(sandbox);
    return json_equal(stored, wanted);
}

int hutch__record_save(const hutch_sandbox *sandbox, const char *home, hutch_error **err)
{
    json_auto_t *record = compose(sandbox);
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/records", home).text, err));
    return hutch__json_save(record_path(home, hutch_sandbox_id(sandbox)).text, record, err);
}

void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name)
{
    json_auto_t *record = hutch__record_read(call->home.text, id);
    if (!record || (strcmp(hutch__json_string(record, "engine"), call->engine->name) == 0 &&
                    strcmp(hutch__json_string(record, "containerName"), container_name) == 0))
        hutch__file_remove(record_path(call->home.text, id).text);
}
