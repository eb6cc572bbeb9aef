/* What an engine's program prints about a container or an image, read by every engine. */
#include "engine/kubernetes/status.h"
#include "engine/program/labels.h"
#include "engine/registry.h"
#include "fuzz/fuzz.h"
#include "sandbox/open.h"
#include "sandbox/ownership.h"

static void use(const struct hutch__engine *engine, const struct hutch__container *container)
{
    struct hutch__call call = { engine, hutch__path("%s/none", scratch()) };
    const char *owner = hutch__container_sandbox_id(container);
    HUTCH_AUTO(hutch__spec) spec = NULL;
    if (hutch__spec_of_container(&call, container, owner ? owner : "x", NULL, &spec, NULL) == 0)
        require(!spec->container_binary && !spec->runtime && !spec->kubernetes.context &&
                !spec->network.allowed_hosts.count);
    require(strlen(container->name) + strlen(container->id) + strlen(container->created_at) <
            1 << 20);
}

static void see_image(__attribute__((unused)) void *unused, const hutch_image *image)
{
    require(strlen(image->digest) + strlen(image->pulled_at) < 1 << 20);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *reply = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    const struct hutch__engine *engine;
    for (size_t i = 0; reply && (engine = hutch__engine_at(i)); i++) {
        const struct hutch__dialect *dialect = engine->dialect;
        json_auto_t *element = json_deep_copy(reply);
        HUTCH_AUTO_CONTAINER(container);
        struct hutch__inspect_result seen = { 0 };
        hutch_error *error = NULL;
        if (!dialect)
            continue;
        int r = dialect->read_container
                    ? dialect->read_container(element, &seen, &error)
                    : hutch__kube_container(element, json_object_get(element, "pod"), &container,
                                            &error);
        if (r == 0 && seen.name && seen.id)
            r = hutch__container_from(&seen, &container, &error);
        check_outcome(r, &error);
        if (container.document)
            use(engine, &container);
        if (dialect->read_image)
            dialect->read_image(element, NULL, see_image, NULL);
        if (dialect->read_image_user)
            dialect->read_image_user(element);
    }
    return 0;
}
