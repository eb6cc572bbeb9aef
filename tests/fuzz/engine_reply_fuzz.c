/* Feeds every engine with what its program might print about a container or an image. */
#include "engine/kubernetes/kubernetes.h"
#include "engine/kubernetes/status.h"
#include "engine/program/driver/dialect.h"
#include "engine/registry.h"
#include "fuzz/fuzz.h"
#include "sandbox/open.h"
#include "sandbox/ownership.h"

static void check_container(const struct hutch__engine *engine,
                            const struct hutch__container *container)
{
    struct hutch__call call = { .engine = engine, .home = hutch__path("%s/none", scratch()) };
    const char *owner = hutch__container_sandbox_id(container);
    HUTCH_AUTO(hutch__spec) spec = NULL;
    /* A container's labels must never choose a host program, a cluster or a host to connect to. */
    const struct hutch__record no_record = { 0 };
    if (hutch__spec_of_container(&call, container, owner ? owner : "x", &no_record, NULL, &spec,
                                 NULL) == 0)
        require(!spec->container_binary && !spec->runtime && !spec->kubernetes.context &&
                !spec->network.allowed_hosts.count);
    require(strlen(container->name) + strlen(container->id) + strlen(container->created_at) <
            1 << 20);
}

static void check_image(__attribute__((unused)) void *unused, const hutch_image *image)
{
    require(strlen(image->digest) + strlen(image->pulled_at) < 1 << 20);
}

static void read_with_dialect(const struct hutch__engine *engine, const json_t *reply)
{
    const struct hutch__dialect *dialect = engine->dialect;
    json_auto_t *element = json_deep_copy(reply);
    HUTCH_AUTO_CONTAINER(container);
    struct hutch__inspect_result result = { 0 };
    hutch_error *error = NULL;
    int r = dialect->read_container(element, &result, &error);
    if (r == 0 && result.name && result.id)
        r = hutch__container_from_inspect(&result, &container, &error);
    check_outcome(r, &error);
    if (container.document)
        check_container(engine, &container);
    dialect->read_image(element, NULL, check_image, NULL);
    static const struct hutch__spec any_platform;
    dialect->read_image_config(element, &any_platform);
}

/* The reply is taken as a StatefulSet, and its member "pod" as the pod. */
static void read_with_kubernetes(const json_t *reply)
{
    json_auto_t *set = json_deep_copy(reply);
    HUTCH_AUTO_CONTAINER(container);
    hutch_error *error = NULL;
    int r =
        hutch__kube_container_from_objects(set, json_object_get(set, "pod"), &container, &error);
    check_outcome(r, &error);
    if (container.document)
        check_container(&hutch__engine_kubernetes, &container);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *reply = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    if (!reply)
        return 0;
    for (size_t i = 0; hutch__engine_at(i); i++)
        if (hutch__engine_at(i)->dialect)
            read_with_dialect(hutch__engine_at(i), reply);
    read_with_kubernetes(reply);
    return 0;
}
