/* The driver's operations on images. */
#include "engine/program/driver/images.h"

#include <string.h>

#include "config/values.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/inspect.h"

int hutch__driver_find_image(const struct hutch__call *call, const char *reference, json_t **out,
                             hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__driver_inspect_images(call, reference, &found, err));
    *out = json_incref(json_array_get(found, 0));
    return 0;
}

/* Podman has several registries to search for a short name, and wants to ask the user which one is
 * meant. This tells whether Docker Hub is among the choices that it would offer. */
static bool searches_docker_hub(const struct hutch__call *call)
{
    HUTCH_AUTO_BUF struct hutch__buf printed = { 0 };
    if (hutch__engine_program_call(call, "info --format={{.Registries.search}}", NULL, &printed,
                                   NULL) < 0)
        return false;
    char *rest = printed.data;
    while (rest)
        if (strcmp(strsep(&rest, "[] \n"), "docker.io") == 0)
            return true;
    return false;
}

/* A name without a registry means Docker Hub on the other engines. Podman resolves it by its own
 * settings, which come first, but by default those cover only a few names. Once the image is
 * stored, Podman finds it by the short name. */
static int pull_short_or_full_name(const struct hutch__call *call, const char *reference,
                                   hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__driver_run_pull(call, reference, NULL, &error) == 0)
        return 0;
    const char *message = hutch_error_message(error);
    bool tries_docker_hub = strstr(message, "did not resolve to an alias") != NULL;
    if (strstr(message, "short-name resolution enforced")) {
        /* Anyone can publish a name with a slash there, and it may be meant for another registry.
         */
        tries_docker_hub = !strchr(reference, '/') && searches_docker_hub(call);
        if (!tries_docker_hub)
            return hutch__fail(err, HUTCH_EIMAGE, "%s; put the registry before the image's name",
                               message);
    }
    if (!tries_docker_hub || hutch__image_names_registry(reference))
        return hutch__error_copy(err, error);
    HUTCH_AUTO_FREE char *full_name = hutch__image_full_name(reference);
    if (!full_name)
        return hutch__fail_memory(err);
    return hutch__driver_run_pull(call, full_name, NULL, err);
}

static int pull(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    const struct hutch__image_operations *own = call->engine->program->images;
    return own ? own->pull(call, reference, err) : pull_short_or_full_name(call, reference, err);
}

int hutch__driver_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err)
{
    HUTCH_TRY(hutch__engine_program_check_image(call, reference, err));
    HUTCH_TRY(pull(call, reference, err));
    if (!visit)
        return 0;
    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(call, reference, &image, err));
    if (image)
        call->engine->dialect->read_image(image, reference, visit, call->user_data);
    return 0;
}

int hutch__driver_ensure_image(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    const char *reference = call->spec->image.reference;
    HUTCH_TRY(hutch__engine_program_check_image(call, reference, err));
    if (call->engine->program->images)
        return call->engine->program->images->ensure(call, out, err);
    HUTCH_TRY(hutch__driver_find_image(call, reference, out, err));
    if (*out)
        return 0;
    HUTCH_TRY(pull(call, reference, err));
    return hutch__driver_find_image(call, reference, out, err);
}

int hutch__driver_prefetch(const struct hutch__call *call, hutch_error **err)
{
    json_auto_t *image = NULL;
    return hutch__driver_ensure_image(call, &image, err);
}

static bool repeats_earlier_element(const json_t *array, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (json_equal(json_array_get(array, i), json_array_get(array, index)))
            return true;
    return false;
}

int hutch__driver_list_images(const struct hutch__call *call, hutch_image_fn visit,
                              hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, dialect->list_images, NULL, &names, err));
    json_auto_t *images = NULL;
    HUTCH_TRY(hutch__driver_inspect_images(call, hutch__buf_text(&names), &images, err));
    /* The program lists an image once for each of its names, but one call of read_image() reports
     * all of those names. So the repeats are skipped. */
    for (size_t i = 0; i < json_array_size(images); i++)
        if (!repeats_earlier_element(images, i))
            dialect->read_image(json_array_get(images, i), NULL, visit, call->user_data);
    return 0;
}

int hutch__driver_remove_image(const struct hutch__call *call, const char *reference,
                               hutch_error **err)
{
    int r = hutch__engine_program_call(call, "image rm", reference, NULL, err);
    /* Apple's program has one message for a missing image and for every other failure. */
    json_auto_t *image = NULL;
    if (r == HUTCH_EENGINE_FAILED && hutch__driver_find_image(call, reference, &image, NULL) == 0 &&
        !image)
        r = HUTCH_EIMAGE;
    if (r == HUTCH_EIMAGE)
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_IMAGE,
                                   "there is no image '%s'; `hutch images` lists them", reference);
    return r;
}
