#include "engine/program/checkpoints/recreate.h"

#include <string.h>

#include "base/text.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/fence.h"

static bool contains(const json_t *array, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return true;
    return false;
}

/* A container also has the variables of its image, and Podman adds a few that depend on the
 * container. The new one gets both kinds by itself. */
static bool was_given(const struct hutch__origin *origin, const char *name, const json_t *entry)
{
    const json_t *options = json_object_get(origin->container.manifest, "config");
    if (json_object_get(json_object_get(options, "env"), name))
        return true;
    return !contains(json_object_get(origin->image_config, "Env"), entry) &&
           !hutch__text_is_one_of(name, "HOSTNAME", "HOME", "TERM", "container", NULL);
}

/* Gives an object with the variables that hutch gave the container. */
static int read_variables(const struct hutch__origin *origin, json_t **out, hutch_error **err)
{
    json_auto_t *variables = json_object();
    for (size_t i = 0; i < json_array_size(origin->details.env); i++) {
        const json_t *entry = json_array_get(origin->details.env, i);
        const char *text = json_string_value(entry);
        const char *equals = text ? strchr(text, '=') : NULL;
        if (!equals)
            continue;
        HUTCH_AUTO_FREE char *name = strndup(text, (size_t)(equals - text));
        if (!name)
            return hutch__fail_memory(err);
        if (was_given(origin, name, entry))
            hutch__json_set_text(&variables, name, equals + 1);
    }
    *out = HUTCH_TAKE(variables);
    return *out ? 0 : hutch__fail_memory(err);
}

/* The pairs point into `object`. The caller frees the result, which is NULL if memory runs out. */
static struct hutch__pair *pairs_of(json_t *object)
{
    struct hutch__pair *pairs = calloc(json_object_size(object) + 1, sizeof(*pairs));
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach(pairs ? object : NULL, name, value) {
        pairs[count++] = (struct hutch__pair){ .name = name, .value = json_string_value(value) };
    }
    return pairs;
}

/* Docker and Podman add the image's labels again. */
static json_t *own_labels(const struct hutch__call *call, const struct hutch__origin *origin)
{
    json_t *labels = hutch__json_copy(origin->container.labels);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(origin->image_config, "Labels"), name, value) {
        if (hutch__checkpoint_dialect(call)->commit &&
            json_equal(json_object_get(labels, name), value))
            json_object_del(labels, name);
    }
    return labels;
}

int hutch__recreate(const struct hutch__call *call, const struct hutch__origin *origin,
                    const char *container_name, const char *new_name,
                    const struct hutch__lock *lock, hutch_error **err)
{
    json_auto_t *variables = NULL;
    HUTCH_TRY(read_variables(origin, &variables, err));
    HUTCH_AUTO_FREE struct hutch__pair *pairs = pairs_of(variables);
    json_auto_t *labels = own_labels(call, origin);
    json_auto_t *manifest = hutch__json_copy(origin->container.manifest);
    hutch__json_merge(&manifest, json_pack("{sb}", HUTCH_RESET_MEMBER, true));
    HUTCH_AUTO_FREE struct hutch__call *new_call = hutch__call_without_cancel(call);
    if (!pairs || !labels || !manifest || !new_call)
        return hutch__fail_memory(err);

    struct hutch__spec spec = *origin->spec;
    spec.env = (struct hutch__pair_list){ .items = pairs, .count = json_object_size(variables) };
    spec.wants_exec_transport = false;
    spec.delete_on_destroy = true;
    new_call->spec = &spec;
    const char *program = origin->details.program;
    struct hutch__create_request request = {
        .name = container_name,
        .labels = labels,
        .manifest = manifest,
        .guest_cannot_run = !program || strcmp(program, HUTCH_MOUNTED_GUEST) != 0,
    };
    struct hutch__recreation recreation = {
        .name = new_name,
        .image_config = origin->image_config,
        .mounts_guest = origin->container.mounted_guests > 0,
        .wants_default_pids_limit = origin->details.has_default_pids_limit && !spec.limits.pids,
        .wants_ping_for_all = origin->details.has_ping_for_all,
        .lock_fd = lock->fd,
    };
    return hutch__driver_create_again(new_call, &request, &recreation, err);
}
