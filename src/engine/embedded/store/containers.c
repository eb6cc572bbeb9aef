#include "engine/embedded/store/containers.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "engine/main_process.h"
#include "state/checkpoint_files.h"
#include "wire/setup.h"

#define DOCUMENT_FILE "container.json"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { ID_DIGITS = 32 };

/* Points the container's fields into its document, and returns whether the document is complete. */
static bool read_fields(struct hutch__container *container)
{
    const json_t *document = container->document;
    container->name = hutch__json_string(document, "name");
    container->id = hutch__json_string(document, "id");
    container->created_at = hutch__json_string(document, "createdAt");
    container->labels = json_object_get(document, "labels");
    container->manifest = json_object_get(document, "manifest");
    return container->name && container->id && container->created_at &&
           json_is_object(container->manifest) &&
           json_is_object(json_object_get(document, "process")) && hutch__stack_is_valid(document);
}

/* Whether a sandbox's files, which are in its overlay's directory "upper", exist without their
 * container.json. No lock is held here, so another process may create or remove the whole container
 * between any two of these checks. */
static bool has_lost_its_document(const struct hutch__call *call, const char *name)
{
    if (!hutch__container_has_file(call, name, "upper"))
        return false;
    /* The container may have been created since the caller failed to read its document. */
    if (hutch__container_has_file(call, name, DOCUMENT_FILE))
        return false;
    /* The document may be missing only because the container has just been removed. */
    return hutch__container_has_file(call, name, "upper");
}

static int fail_damaged(const char *path, const char *name, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESTATE,
                       "'%s' is damaged; `hutch destroy --force %s` deletes the sandbox", path,
                       name);
}

int hutch__containers_find(const struct hutch__call *call, const char *name,
                           struct hutch__container *out, hutch_error **err)
{
    struct hutch__path path = hutch__container_path(call, name, DOCUMENT_FILE);
    int r = hutch__json_load(path.text, &out->document, err);
    if (r == HUTCH_ENOT_FOUND && !has_lost_its_document(call, name)) {
        hutch__error_clear(err);
        return 0;
    }
    if (r == HUTCH_ENOT_FOUND || r == HUTCH_ESTATE)
        return fail_damaged(path.text, name, err);
    if (r < 0)
        return r;
    if (!read_fields(out) || strcmp(out->name, name) != 0)
        return fail_damaged(path.text, name, err);
    return hutch__liveness_check(call, name, &out->running, err);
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
        } else if (r == 0 && hutch__container_exists(&container)) {
            r = visit(context, &container, err);
        }
        HUTCH_TRY(r);
    }
    return 0;
}

/* In the main_process_*() functions, `image_config` is the OCI "config" of the image, and NULL for
 * the `host` image. Those that return JSON return NULL if memory runs out. */

/* A later entry overrides an earlier one of the same name. */
static json_t *main_process_env(const struct hutch__spec *spec, const json_t *image_config)
{
    json_auto_t *env = json_pack("[s]", "PATH=" DEFAULT_PATH);
    json_t *from_image = json_object_get(image_config, "Env");
    if (json_is_array(from_image) && json_array_extend(env, from_image) < 0)
        return NULL;
    if (spec->ssh &&
        json_array_append_new(env, json_string("SSH_AUTH_SOCK=" HUTCH_AGENT_SOCKET)) < 0)
        return NULL;
    for (size_t i = 0; i < spec->env.count; i++) {
        const struct hutch__pair *variable = &spec->env.items[i];
        if (json_array_append_new(env, json_sprintf("%s=%s", variable->name, variable->value)) < 0)
            return NULL;
    }
    return HUTCH_TAKE(env);
}

static const char *main_process_user(const struct hutch__spec *spec, const json_t *image_config)
{
    if (spec->user.text)
        return spec->user.text;
    const char *image_user = hutch__json_string_or(image_config, "User", "");
    return *image_user ? image_user : "0";
}

/* Returns the content of container.json, or NULL if memory runs out. */
static json_t *make_document(const struct hutch__spec *spec,
                             const struct hutch__create_request *request, const char *id,
                             const struct hutch__identity *identity,
                             const struct hutch__image *image)
{
    const json_t *image_config = json_object_get(image->document, "config");
    const char *directory = spec->working_dir;
    if (hutch__main_process_starts_in_image(spec, image_config))
        directory = hutch__image_working_dir(image_config);
    json_t *process = json_pack("{so so ss ss}", "env", main_process_env(spec, image_config),
                                "argv", hutch__main_process_argv(spec, image_config), "user",
                                main_process_user(spec, image_config), "cwd", directory);
    json_auto_t *document = json_pack("{ss ss ss sO sO so so}", "name", request->name, "id", id,
                                      "createdAt", hutch__timestamp_now().text, "labels",
                                      request->labels, "manifest", request->manifest, "identity",
                                      hutch__identity_to_json(identity), "process", process);

    json_t *digest = json_object_get(image->document, "digest");
    if (digest && json_object_set(document, "image", digest) < 0)
        return NULL;
    if (request->checkpoint && !hutch__stack_inherit(document, request->checkpoint->document))
        return NULL;
    return HUTCH_TAKE(document);
}

/* A fork finds its image by the digest in its checkpoint, because the image's name may refer to
 * another image by now. */
static int hold_image(const struct hutch__call *call, const struct hutch__checkpoint *checkpoint,
                      struct hutch__image *out, hutch_error **err)
{
    if (call->spec->image.is_host)
        return 0;
    if (!checkpoint)
        return hutch__images_hold(call, call->spec->image.reference, out, err);
    const char *digest = hutch__json_string_or(checkpoint->document, "image", "");
    return hutch__images_hold_digest(call, digest, out, err);
}

static int fill_directory(const struct hutch__call *call, struct hutch__container *container,
                          const struct hutch__identity *identity, const char *directory,
                          hutch_error **err)
{
    HUTCH_TRY(hutch__base_layer_make(call->spec, container->name, directory, err));
    HUTCH_TRY(hutch__owners_decide(call, container, identity, directory, err));
    HUTCH_TRY(hutch__json_save(hutch__path("%s/" DOCUMENT_FILE, directory).text,
                               container->document, err));
    HUTCH_TRY(hutch__fork_layer_make(call, container, directory, err));
    return hutch__upper_directory_make(call, container, identity, directory, err);
}

static int move_into_place(const struct hutch__call *call, struct hutch__scratch *draft,
                           const char *name, hutch_error **err)
{
    HUTCH_TRY(hutch__layout_make_directory(call, "containers", err));
    struct hutch__path destination = hutch__container_path(call, name, "");
    /* A directory of this name that has no "upper" is not a container. It holds only mount points
     * that a killed runtime left, so it can be deleted. */
    if (!hutch__container_has_file(call, name, "upper"))
        HUTCH_TRY(hutch__scratch_delete_atomically(call, destination.text, err));
    if (hutch__scratch_keep(draft, destination.text) < 0)
        return hutch__fail_errno(err, "cannot create '%s'; move away what is there",
                                 destination.text);
    return 0;
}

int hutch__containers_create(const struct hutch__call *call,
                             const struct hutch__create_request *request,
                             struct hutch__container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__platform_check(call, err));
    hutch__scratch_sweep(call);
    HUTCH_AUTO_IMAGE(image);
    HUTCH_TRY(hold_image(call, request->checkpoint, &image, err));

    /* A checkpoint's layer can only be read with the identity that wrote it. */
    struct hutch__identity identity = hutch__identity_current();
    if (request->checkpoint)
        HUTCH_TRY(hutch__identity_of_document(request->checkpoint->document, &identity, err));
    struct hutch__hex id;
    HUTCH_TRY(hutch__random_hex(&id, ID_DIGITS, err));
    out->document = make_document(call->spec, request, id.text, &identity, &image);
    if (!read_fields(out))
        return hutch__fail_memory(err);

    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_TRY(fill_directory(call, out, &identity, scratch.path.text, err));
    return move_into_place(call, &scratch, request->name, err);
}

/* An ephemeral container's root may be mounted with overlayfs's option `volatile`, which ignores
 * every fsync. So this writes its files to the disk, now that they are to be kept. */
int hutch__containers_make_permanent(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err)
{
    (void)container;
    return hutch__layout_flush(call, err);
}

int hutch__containers_write_document(const char *directory, const json_t *document,
                                     hutch_error **err)
{
    struct hutch__path draft = hutch__path("%s/" DOCUMENT_FILE ".draft", directory);
    HUTCH_TRY(hutch__json_save(draft.text, document, err));
    HUTCH_TRY(hutch__file_sync(draft.text, err));
    if (rename(draft.text, hutch__path("%s/" DOCUMENT_FILE, directory).text) < 0)
        return hutch__fail_errno(err, "cannot rename '%s'", draft.text);
    return hutch__file_sync(directory, err);
}

int hutch__containers_set_sealed(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 const struct hutch__stack *sealed, hutch_error **err)
{
    json_auto_t *document = hutch__json_copy(container->document);
    json_auto_t *list = hutch__stack_to_json(sealed);
    if (json_object_set(document, HUTCH_SEALED_LAYERS, list) < 0)
        return hutch__fail_memory(err);
    struct hutch__path directory = hutch__container_path(call, container->name, "");
    HUTCH_TRY(hutch__containers_write_document(directory.text, document, err));
    if (json_object_set(container->document, HUTCH_SEALED_LAYERS, list) < 0)
        return hutch__fail_memory(err);
    return 0;
}

uint64_t hutch__containers_measure(const struct hutch__call *call, const char *name)
{
    HUTCH_AUTO_CONTAINER(container);
    hutch__containers_find(call, name, &container, NULL);
    struct hutch__stack sealed = hutch__stack_of_sealed(container.document);
    return hutch__scratch_measure(call, hutch__container_path(call, name, "").text) +
           hutch__stack_measure(call, &sealed);
}
