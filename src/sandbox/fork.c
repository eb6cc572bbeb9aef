#include "sandbox/fork.h"

#include <string.h>

#include "checkpoint/checkpoint.h"
#include "config/restrictions.h"
#include "config/values.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"

/* Whether the spec names a different seed from the one that the container was created with. A
 * manifest that hutch 0.1.0 wrote does not name its seed, and the answer is then false. */
static bool names_another_seed(const struct hutch__spec *spec,
                               const struct hutch__container *container)
{
    const char *named = spec->seed_checkpoint_name;
    const char *original = hutch__json_string(container->manifest, "seed");
    return named && original && strcmp(named, original) != 0;
}

void hutch__fork_warn_of_unused_seed(const struct hutch__call *call,
                                     const struct hutch__container *container)
{
    if (call->on_warning && names_another_seed(call->spec, container))
        call->on_warning(call->warning_data,
                         "the sandbox exists already, and keeps its own files; to start from that "
                         "checkpoint, choose another id");
}

/* The image of a container that exists counts, since its checkpoint may have been replaced. */
static int remember_image(hutch_sandbox *sandbox, const struct hutch__container *container,
                          const char *checkpoint_image, hutch_error **err)
{
    const char *image = checkpoint_image;
    if (hutch__container_exists(container))
        image = hutch__json_string(json_object_get(container->manifest, "config"), "image");
    /* A caller who has chosen an image gets that one or an error. */
    bool is_inherited = image && sandbox->own_spec->image.is_default && hutch__is_image(image);
    char *copy = is_inherited ? strdup(image) : NULL;
    if (is_inherited && !copy)
        return hutch__fail_memory(err);
    pthread_mutex_lock(&sandbox->mutex);
    free(sandbox->fork_image);
    sandbox->fork_image = copy;
    pthread_mutex_unlock(&sandbox->mutex);
    return 0;
}

int hutch__fork_spec_with_image(hutch_sandbox *sandbox, struct hutch__spec **out, hutch_error **err)
{
    const struct hutch__spec *spec = sandbox->spec;
    int r = 0;
    pthread_mutex_lock(&sandbox->mutex);
    if (sandbox->fork_image)
        r = hutch__spec_with_text(spec, &spec->image.reference, sandbox->fork_image, out, err);
    pthread_mutex_unlock(&sandbox->mutex);
    return r;
}

int hutch__fork_inherit(hutch_sandbox *sandbox, const struct hutch__call *call,
                        const struct hutch__container *container, json_t **restrictions,
                        hutch_error **err)
{
    /* An object from hutch_sandbox_open() already has its options from the container. */
    if (sandbox->opened || !sandbox->engine->checkpoints)
        return 0;
    json_auto_t *found = NULL;
    HUTCH_AUTO_FREE char *image = NULL;
    /* A caller who names another checkpoint expects that checkpoint's restrictions. If the
     * container lacks them, the start then refuses it, as it refuses any container with other
     * options. */
    if (!hutch__container_exists(container) || names_another_seed(sandbox->spec, container))
        HUTCH_TRY(hutch__checkpoint_inheritance(call, &found, &image, err));
    HUTCH_TRY(remember_image(sandbox, container, image, err));
    if (!found)
        found = json_incref(json_object_get(container->manifest, "restrictions"));
    if (found) {
        struct hutch__spec *inherited = NULL;
        HUTCH_TRY(hutch__spec_inherit(sandbox->own_spec, found, &inherited, err));
        HUTCH_TRY(hutch__sandbox_adopt_spec(sandbox, inherited, err));
    } else {
        sandbox->spec = sandbox->own_spec;
    }
    if (restrictions)
        *restrictions = HUTCH_TAKE(found);
    return 0;
}

/* A caller can reconnect to a fork without naming its checkpoint. The record tells, so that no
 * other sandbox pays for a call to the engine. */
static bool may_be_fork(const hutch_sandbox *sandbox)
{
    if (hutch__spec_names_checkpoint(sandbox->spec))
        return true;
    HUTCH_AUTO_RECORD(record);
    return hutch__record_read(sandbox->home.text, hutch_sandbox_id(sandbox), &record, NULL) == 0 &&
           hutch__json_flag(record.document, "fork");
}

void hutch__fork_inherit_before_start(hutch_sandbox *sandbox)
{
    if (!may_be_fork(sandbox))
        return;
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    if (hutch__sandbox_call(sandbox, NULL, &call, NULL) == 0 &&
        hutch__sandbox_find_container(sandbox, &call, &container, NULL) == 0)
        hutch__fork_inherit(sandbox, &call, &container, NULL, NULL);
}
