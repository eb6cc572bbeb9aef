#include "engine/embedded/diff/root.h"

#include "engine/embedded/diff/reader.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/host/layer.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "wire/attach.h"
#include "wire/gateway.h"
#include "wire/requests.h"
#include "wire/shim.h"

enum { PAUSE_ATTEMPTS = 3 };

static const char *const own_mounts[] = { "/proc", "/dev", "/sys", HUTCH_GUEST_MOUNT,
                                          HUTCH_TRUST_MOUNT };

struct reading {
    const struct hutch__call *call;
    const struct hutch__container *container;
    struct hutch__identity identity;
    struct hutch__words steps;
    struct hutch__spec *spec; /* the container's, which the mounts point into */
    struct hutch__root_mount *mounts;
    size_t mount_count;
    hutch__root_fn read;
    void *context;
    hutch_error *failure; /* of the last call of `read` */
};

static void reading_clear(struct reading *reading)
{
    hutch__words_clear(&reading->steps);
    hutch__spec_free(reading->spec);
    free(reading->mounts);
    hutch__error_clear(&reading->failure);
}

/* Owners are not compared, so the layers as they were written serve every user. */
static size_t add_layers(struct reading *reading, const struct hutch__stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        hutch__words_add(&reading->steps, "layer=%s",
                         hutch__layer_original(reading->call, &stack->items[i]).text);
    return stack->count;
}

static int add_image(struct reading *reading, hutch_error **err)
{
    const struct hutch__call *call = reading->call;
    const char *image = hutch__json_string(reading->container->document, "image");
    struct hutch__host_layer host;
    if (!image)
        HUTCH_TRY(hutch__host_layer_ensure(call, &host, err));
    struct hutch__path path =
        image ? hutch__image_path(call, image, "rootfs") : hutch__host_layer_path(call, host.name);
    hutch__words_add(&reading->steps, "layer=%s", path.text);
    return 0;
}

/* The layers are in the order of store/layers/stack.h. */
static int write_step(struct reading *reading, hutch_error **err)
{
    const json_t *document = reading->container->document;
    struct hutch__words *steps = &reading->steps;
    bool has_fork_layer = hutch__fork_layer_exists(reading->call, reading->container->name);
    hutch__words_split(steps, HUTCH_SHIM_READ_LAYERS " layer=upper");
    hutch__words_add(steps, "xattr_prefix=%s", reading->identity.xattr_prefix);
    struct hutch__stack stack = hutch__stack_of_sealed(document);
    size_t sealed_count = add_layers(reading, &stack);
    hutch__words_add(steps, "own_count=%zu", 1 + sealed_count);
    hutch__words_add(steps, "has_fork_layer=%d", has_fork_layer);
    if (has_fork_layer)
        hutch__words_add(steps, "layer=" HUTCH_FORK_LAYER);
    stack = hutch__stack_of_checkpoint(document);
    add_layers(reading, &stack);
    hutch__words_add(steps, "layer=" HUTCH_BASE_LAYER);
    return add_image(reading, err);
}

static void add_mount(struct reading *reading, const char *target, enum hutch__root_mount_kind kind)
{
    reading->mounts[reading->mount_count++] = (struct hutch__root_mount){ target, kind };
}

static int list_mounts(struct reading *reading, hutch_error **err)
{
    HUTCH_TRY(hutch__container_spec(reading->container, &reading->spec, err));
    const struct hutch__mount_list *requested = &reading->spec->mounts;
    const char *host_paths[HUTCH_HOST_IMAGE_PATHS_MAX];
    size_t host_count = 0;
    if (!json_object_get(reading->container->document, "image"))
        host_count = hutch__host_image_paths(host_paths);
    reading->mounts =
        calloc(requested->count + HUTCH_COUNT(own_mounts) + host_count, sizeof(*reading->mounts));
    if (!reading->mounts)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < requested->count; i++) {
        const struct hutch__mount *mount = &requested->items[i];
        if (mount->kind == HUTCH_MOUNT_BIND)
            add_mount(reading, mount->target, HUTCH_ROOT_VOLUME);
        else if (mount->kind == HUTCH_MOUNT_REVIEW)
            add_mount(reading, mount->target, HUTCH_ROOT_REVIEW_VOLUME);
        else if (mount->kind == HUTCH_MOUNT_TMPFS)
            add_mount(reading, mount->target, HUTCH_ROOT_TMPFS);
    }
    for (size_t i = 0; i < HUTCH_COUNT(own_mounts); i++)
        add_mount(reading, own_mounts[i], HUTCH_ROOT_ENGINE_MOUNT);
    for (size_t i = 0; i < host_count; i++)
        add_mount(reading, host_paths[i], HUTCH_ROOT_ENGINE_MOUNT);
    return 0;
}

/* A failure of `read` is only kept here. It may be due to a failure of the shim or of the pause,
 * which the shim's exit will tell. */
static int converse(void *context, struct hutch__child *shim, hutch_error **err)
{
    struct reading *reading = context;
    struct hutch__layer_reader reader = { .call = reading->call, .shim = shim };
    struct hutch__root root = { .open = hutch__layer_reader_open,
                                .list = hutch__layer_reader_list,
                                .context = &reader,
                                .mounts = reading->mounts,
                                .mount_count = reading->mount_count,
                                .working_directory = reading->call->spec->working_dir };
    hutch__error_clear(&reading->failure);
    reading->read(reading->context, &root, &reading->failure);
    HUTCH_AUTO(hutch_error) failure = reader.failure;
    if (!failure)
        return 0;
    if (hutch_error_code(failure) != HUTCH_EENGINE_FAILED)
        return hutch__error_copy(err, failure);
    hutch__error_copy(&reading->failure, failure);
    return 0;
}

/* The shim runs as the container's root, who can read all its files. */
static int run_shim(struct reading *reading, bool pauses, hutch_error **err)
{
    const struct hutch__call *call = reading->call;
    HUTCH_AUTO_CLOSE int link = -1;
    if (pauses)
        HUTCH_TRY(hutch__liveness_connect(call, reading->container->name, &link, err));
    struct hutch__shim_pause pause = { .link = link };
    struct hutch__path directory = hutch__container_path(call, reading->container->name, "");
    struct hutch__shim_job job = {
        .process = { .name = "reading the sandbox's files",
                     .timeout_ms = call->timeout_ms,
                     .cancel = call->cancel },
        .directory = directory.text,
        .identity = &reading->identity,
        .as_root = true,
        .pause = pauses ? &pause : NULL,
        .last_steps = &reading->steps,
        .converse = converse,
        .context = reading,
    };
    return hutch__shim_run(call, &job, err);
}

static int read_while_paused(struct reading *reading, hutch_error **err)
{
    const struct hutch__call *call = reading->call;
    int r = HUTCH_EIN_USE;
    for (int attempt = 0; r == HUTCH_EIN_USE && attempt < PAUSE_ATTEMPTS; attempt++) {
        hutch__error_clear(err);
        r = run_shim(reading, true, err);
    }
    if (r != HUTCH_ELINK_LOST)
        return r;
    /* The container is stopping by itself, and may write until it has exited. */
    hutch__error_clear(err);
    HUTCH_TRY(call->engine->stop(call, reading->container, HUTCH_STOP_GRACE_MS, err));
    return run_shim(reading, false, err);
}

int hutch__embedded_read_root(const struct hutch__call *call,
                              const struct hutch__container *container, hutch__root_fn read,
                              void *context, hutch_error **err)
{
    HUTCH_CLEANUP(reading_clear)
    struct reading reading = {
        .call = call, .container = container, .read = read, .context = context
    };
    HUTCH_TRY(hutch__identity_for_access(container->document, &reading.identity, err));
    HUTCH_TRY(write_step(&reading, err));
    HUTCH_TRY(list_mounts(&reading, err));
    if (container->running)
        HUTCH_TRY(read_while_paused(&reading, err));
    else
        HUTCH_TRY(run_shim(&reading, false, err));
    return reading.failure ? hutch__error_copy(err, reading.failure) : 0;
}
