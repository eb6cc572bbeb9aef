#include "engine/embedded/store/containers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/failures.h"
#include "base/file.h"
#include "config/values.h"
#include "engine/embedded/run/launch.h"
#include "engine/embedded/run/oci_spec.h"
#include "engine/embedded/run/runtime.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/checkpoints.h"
#include "engine/embedded/store/fork_layer.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/reviews.h"
#include "engine/embedded/store/scratch.h"
#include "state/lock.h"
#include "wire/setup.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static bool describe(struct hutch__container *container)
{
    const json_t *document = container->document;
    container->name = hutch__json_string(document, "name");
    container->id = hutch__json_string(document, "id");
    container->created_at = hutch__json_string(document, "createdAt");
    container->labels = json_object_get(document, "labels");
    container->manifest = json_object_get(document, "manifest");
    return container->name && container->id && container->created_at &&
           json_is_object(container->manifest) &&
           json_is_object(json_object_get(document, "process"));
}

int hutch__containers_find(const struct hutch__call *call, const char *name,
                           struct hutch__container *out, hutch_error **err)
{
    struct hutch__path path = hutch__container_path(call, name, "container.json");
    int r = hutch__json_load(path.text, &out->document, err);
    /* Files without their account are no absent container. A whole one may come or go between two
     * looks. */
    if (r == HUTCH_ENOT_FOUND &&
        access(hutch__container_path(call, name, "upper").text, F_OK) == 0 &&
        access(path.text, F_OK) < 0 &&
        access(hutch__container_path(call, name, "upper").text, F_OK) == 0)
        r = HUTCH_ESTATE;
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    if (r == 0 && (!describe(out) || strcmp(out->name, name) != 0))
        r = hutch__fail(err, HUTCH_ESTATE, "'%s' is damaged", path.text);
    if (r == HUTCH_ESTATE)
        return hutch__fail(err, r,
                           "'%s' is damaged; `hutch destroy --force %s` deletes the sandbox",
                           path.text, name);
    return r < 0 ? r : hutch__runtime_is_running(call, name, &out->running, err);
}

int hutch__containers_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                           hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__container_path(call, "", "").text, err));
    for (int i = 0; i < listing.count; i++) {
        HUTCH_AUTO_CONTAINER(container);
        const char *name = listing.entries[i]->d_name;
        int r = hutch__containers_find(call, name, &container, err);
        if (r == HUTCH_ESTATE) {
            /* One damaged container must not hide the others. */
            hutch__error_clear(err);
            r = visit(context, &(struct hutch__container){ .name = name }, err);
        } else if (r == 0 && container.document) {
            r = visit(context, &container, err);
        }
        HUTCH_TRY(r);
    }
    return 0;
}

static json_t *process_env(const json_t *options, const json_t *image_config)
{
    json_auto_t *env = json_pack("[s]", "PATH=" DEFAULT_PATH);
    json_t *from_image = json_object_get(image_config, "Env");
    if (json_is_array(from_image) && json_array_extend(env, from_image) < 0)
        return NULL;
    if (hutch__json_flag(options, "ssh") &&
        json_array_append_new(env, json_string("SSH_AUTH_SOCK=" HUTCH_AGENT_SOCKET)) < 0)
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(options, "env"), name, value) {
        if (json_array_append_new(env, json_sprintf("%s=%s", name, json_string_value(value))) < 0)
            return NULL;
    }
    return HUTCH_TAKE(env);
}

/* Empty when the guest only has to idle, which needs no `sleep` in the image. */
static json_t *process_argv(const json_t *options, const json_t *image_config)
{
    json_t *command = json_object_get(options, "command");
    json_t *entrypoint = json_object_get(image_config, "Entrypoint");
    if (!json_array_size(entrypoint) && hutch__main_process_idles(options))
        return json_array();
    json_t *words = json_array_size(command) ? command : json_object_get(image_config, "Cmd");
    json_auto_t *argv = json_is_array(entrypoint) ? hutch__json_copy(entrypoint) : json_array();
    return !json_is_array(words) || json_array_extend(argv, words) == 0 ? HUTCH_TAKE(argv) : NULL;
}

static json_t *compose(const struct hutch__call *call,
                       const struct hutch__create_request *blueprint, const char *id,
                       const struct hutch__image *image, const char *layer)
{
    const json_t *config = json_object_get(image->document, "config");
    const char *user =
        hutch__json_string_or(call->options, "user", hutch__json_string_or(config, "User", ""));
    return json_pack("{ss ss ss sO sO ss* ss* s{so so ss}}", "name", blueprint->name, "id", id,
                     "createdAt", hutch__timestamp_now().text, "labels", blueprint->labels,
                     "manifest", blueprint->manifest, "image",
                     hutch__json_string(image->document, "digest"), "layer", layer, "process",
                     "env", process_env(call->options, config), "argv",
                     process_argv(call->options, config), "user", *user ? user : "0");
}

static int lay_out(const char *directory, const json_t *document, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make(directory, 0700, err));
    /* The upper directory's mode becomes that of the sandbox's root. */
    HUTCH_TRY(hutch__directory_make(hutch__path("%s/upper", directory).text, 0755, err));
    HUTCH_TRY(hutch__directory_make(hutch__path("%s/rootfs", directory).text, 0755, err));
    HUTCH_TRY(hutch__base_layer_make(hutch__path("%s/base", directory).text, document, err));
    return hutch__json_save(hutch__path("%s/container.json", directory).text, document, err);
}

/* `checkpoint` may be NULL. */
static int create_from(const struct hutch__call *call,
                       const struct hutch__create_request *blueprint, const json_t *checkpoint,
                       struct hutch__container *out, hutch_error **err)
{
    struct hutch__runtimes runtimes;
    HUTCH_TRY(hutch__runtimes_find(call, &runtimes, err));
    HUTCH_TRY(hutch__platform_check(call, err));
    HUTCH_TRY(hutch__oci_spec_check(call, err));
    HUTCH_TRY(hutch__launch_check(call, call->options, err));
    hutch__scratch_sweep(call);

    HUTCH_AUTO_IMAGE(image);
    const char *reference = hutch__json_string(call->options, "image");
    if (strcmp(reference, HUTCH_HOST_IMAGE) != 0)
        HUTCH_TRY(checkpoint
                      ? hutch__images_hold_digest(
                            call, hutch__json_string_or(checkpoint, "image", ""), &image, err)
                      : hutch__images_hold(call, reference, &image, err));

    struct hutch__hex id;
    HUTCH_TRY(hutch__random_hex(&id, 32, err));
    out->document =
        compose(call, blueprint, id.text, &image, hutch__json_string(checkpoint, "layer"));
    if (!describe(out))
        return hutch__fail_memory(err);

    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    struct hutch__path draft = hutch__path("%s/container", scratch.path.text);
    struct hutch__path final = hutch__container_path(call, blueprint->name, "");
    HUTCH_TRY(lay_out(draft.text, out->document, err));
    HUTCH_TRY(hutch__fork_layer_make(call, draft.text, out->document, err));
    HUTCH_TRY(hutch__reviews_begin(call, out, draft.text, err));
    HUTCH_TRY(hutch__directory_make_all(hutch__container_path(call, "", "").text, err));
    /* With no files of a sandbox in it, what is there is a killed runtime's mount points. */
    if (access(hutch__container_path(call, blueprint->name, "upper").text, F_OK) < 0)
        HUTCH_TRY(hutch__scratch_discard(call, final.text, err));
    if (rename(draft.text, final.text) < 0)
        return hutch__fail_errno(err, "cannot create '%s'; move away what is there", final.text);
    return 0;
}

/* The blueprint was made before the checkpoint was locked. */
static int check_restrictions(const struct hutch__call *call,
                              const struct hutch__create_request *blueprint,
                              const json_t *checkpoint, hutch_error **err)
{
    const json_t *stored = json_object_get(checkpoint, "restrictions");
    const json_t *inherited = json_object_get(blueprint->manifest, "restrictions");
    if ((stored || inherited) && !json_equal(stored, inherited))
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "its checkpoint was replaced or removed just now; try again");
    if (checkpoint && !stored && !json_object_get(call->options, "network") && call->on_warning)
        call->on_warning(call->warning_data,
                         "an earlier hutch saved this checkpoint without its sandbox's "
                         "restrictions, so the new sandbox has the default network; set `network` "
                         "or `allowHosts` to choose");
    return 0;
}

int hutch__containers_create(const struct hutch__call *call,
                             const struct hutch__create_request *blueprint,
                             struct hutch__container *out, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    json_auto_t *checkpoint = NULL;
    HUTCH_TRY(hutch__checkpoints_choose(call, &lock, &checkpoint, err));
    HUTCH_TRY(check_restrictions(call, blueprint, checkpoint, err));
    if (!checkpoint)
        return create_from(call, blueprint, NULL, out, err);
    json_t *reference = json_object_get(checkpoint, "reference");
    json_auto_t *options = hutch__json_copy(call->options);
    if (json_object_set(options, "image", reference) < 0 ||
        json_object_set(json_object_get(blueprint->manifest, "config"), "image", reference) < 0)
        return hutch__fail_memory(err);
    struct hutch__call seeded = *call;
    seeded.options = options;
    return create_from(&seeded, blueprint, checkpoint, out, err);
}

int hutch__containers_remove(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err)
{
    HUTCH_TRY(
        hutch__scratch_discard(call, hutch__container_path(call, container->name, "").text, err));
    if (json_object_get(container->document, "layer"))
        hutch__checkpoints_collect(call, NULL, NULL);
    return 0;
}

/* While its overlay is volatile, no fsync in the container has reached the disk. */
int hutch__containers_make_permanent(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err)
{
    struct hutch__path path = hutch__container_path(call, container->name, "");
    HUTCH_AUTO_CLOSE int directory = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || syncfs(directory) < 0)
        return hutch__fail_errno(err, "cannot sync '%s'", path.text);
    return 0;
}

uint64_t hutch__containers_measure(const struct hutch__call *call, const char *name)
{
    return hutch__scratch_measure(call, hutch__container_path(call, name, "").text);
}

static int prune_one(const struct hutch__call *call, const char *name, hutch_pruned_fn visit,
                     hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, name, err));
    if (!lock.is_held)
        return 0;
    struct hutch__path directory = hutch__container_path(call, name, "");
    if (hutch__containers_find(call, name, &container, NULL) < 0 || container.running)
        return 0;
    /* One that ended by itself has left its runtime's state and its cgroups. */
    if (container.document)
        return hutch__runtime_stop(call, &container, 0, err);
    if (access(directory.text, F_OK) < 0)
        return 0;
    uint64_t bytes = hutch__containers_measure(call, name);
    HUTCH_TRY(hutch__scratch_discard(call, directory.text, err));
    visit(call->user_data, &(hutch_pruned){ "leftover", directory.text, bytes });
    return 0;
}

int hutch__containers_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                            hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__container_path(call, "", "").text, err));
    HUTCH_AUTO_FAILURES(failures);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        int r = prune_one(call, name, visit, err);
        if (r < 0)
            r = hutch__wrap(err, r, "cannot prune container '%s'", name);
        HUTCH_TRY(hutch__failures_defer(&failures, r, err));
    }
    return hutch__failures_report(&failures, err);
}
