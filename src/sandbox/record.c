#include "sandbox/record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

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
    if (!record || (hutch__record_is_of(record, call) &&
                    strcmp(hutch__json_string(record, "containerName"), container_name) == 0))
        hutch__file_remove(record_path(call->home.text, id).text);
}

int hutch__record_hold(const char *home, const char *id)
{
    HUTCH_AUTO_CLOSE int fd = open(record_path(home, id).text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 ? hutch__take_fd(&fd) : -1;
}

bool hutch__record_is_held(const char *home, const char *id)
{
    HUTCH_AUTO_CLOSE int fd = open(record_path(home, id).text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}
