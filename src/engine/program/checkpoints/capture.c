#include "engine/program/checkpoints/capture.h"

#include <fcntl.h>
#include <string.h>

#include "base/cancel.h"
#include "base/text.h"
#include "engine/program/checkpoints/archive.h"
#include "engine/program/checkpoints/origin.h"
#include "engine/program/checkpoints/step.h"
#include "engine/program/driver/images.h"

#define ROOT_FILE "root.tar"
#define IMAGE_FILE "image.tar"

/* Docker cannot run an image of 125 layers. */
enum { LAYERS_MAX = 100 };

struct capture {
    const struct hutch__call *call;
    struct hutch__draft_parts *draft;
    struct hutch__origin origin;
    struct hutch__own_name name; /* of the snapshot */
    json_t *oci_image;
    uint64_t size_bytes;
};

static void capture_clear(struct capture *capture)
{
    hutch__origin_clear(&capture->origin);
    json_decref(capture->oci_image);
}

/* ---- Archives ---- */

static int create_file(const struct capture *capture, const char *name, int *out, hutch_error **err)
{
    struct hutch__path path = hutch__draft_file(capture->call, capture->draft, name);
    *out = open(path.text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *out < 0 ? hutch__fail_errno(err, "cannot create '%s'", path.text) : 0;
}

/* Runs `verb`, whose last word is a flag that takes the draft's file `name`. `fd` is that file. */
static int run_with_file(const struct capture *capture, const char *verb, const char *name, int fd,
                         const char *operand, hutch_error **err)
{
    const struct hutch__call *call = capture->call;
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    if (lseek(fd, 0, SEEK_SET) < 0)
        return hutch__fail_errno(err, "cannot rewind an archive");
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    if (hutch__checkpoint_dialect(call)->refuses_colon_in_path)
        hutch__words_add(&words, "/dev/fd/3");
    else
        hutch__words_add(&words, "%s", hutch__draft_file(call, capture->draft, name).text);
    if (operand) {
        hutch__words_add(&words, "--");
        hutch__words_add(&words, "%s", operand);
    }
    return hutch__step_run(call, &capture->draft->lock, &words, fd, err);
}

static int load(const struct capture *capture, int fd, hutch_error **err)
{
    return run_with_file(capture, "image load --input", IMAGE_FILE, fd, NULL, err);
}

/* Makes a snapshot of one layer, with all of that container's files. */
static int export_and_load(struct capture *capture, const char *container, hutch_error **err)
{
    const struct hutch__call *call = capture->call;
    HUTCH_AUTO_CLOSE int root = -1;
    HUTCH_TRY(create_file(capture, ROOT_FILE, &root, err));
    HUTCH_TRY(run_with_file(capture, "export --output", ROOT_FILE, root, container, err));
    hutch__close(&root);
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));

    struct hutch__path root_path = hutch__draft_file(call, capture->draft, ROOT_FILE);
    HUTCH_AUTO_CLOSE int archive = -1;
    HUTCH_TRY(create_file(capture, IMAGE_FILE, &archive, err));
    HUTCH_TRY(hutch__image_archive_of_one_layer(archive, capture->name.text, capture->oci_image,
                                                root_path.text, &capture->size_bytes, err));
    unlink(root_path.text);
    return load(capture, archive, err);
}

/* ---- Docker and Podman ---- */

static int commit(struct capture *capture, const char *draft_name, hutch_error **err)
{
    const struct hutch__call *call = capture->call;
    const struct hutch__container *container = &capture->origin.container;
    HUTCH_AUTO_FREE char *lock_name = hutch__text_format(HUTCH_PAUSE_LOCK, container->name);
    if (!lock_name)
        return hutch__fail_memory(err);
    HUTCH_AUTO_LOCK(pause_lock);
    HUTCH_TRY(hutch__call_lock(call, &pause_lock, lock_name, err));
    capture->draft->may_have_image = true;
    int r = hutch__step_call(call, &capture->draft->lock, hutch__checkpoint_dialect(call)->commit,
                             container->id, draft_name, err);
    if (r == 0 || !container->running)
        return r;
    /* Podman's program does the pausing itself, and may have been killed. */
    hutch__step_call(call, &capture->draft->lock, "unpause", container->id, NULL, NULL);
    if (err && strstr(hutch_error_message(*err), "pausing container"))
        return hutch__error_add_remedy(err, r, "stop the sandbox first");
    return r;
}

static uint64_t size_of(const json_t *image)
{
    return (uint64_t)json_integer_value(json_object_get(image, "Size"));
}

static int load_same_layers(struct capture *capture, const json_t *draft_image, json_t *layer_ids,
                            hutch_error **err)
{
    HUTCH_AUTO_CLOSE int archive = -1;
    HUTCH_TRY(create_file(capture, IMAGE_FILE, &archive, err));
    HUTCH_TRY(hutch__image_archive_of_stored_layers(
        archive, capture->name.text, capture->oci_image, layer_ids,
        hutch__checkpoint_dialect(capture->call)->wants_every_layer_file, err));
    uint64_t size = size_of(draft_image);
    capture->size_bytes = size - HUTCH_MIN(size, size_of(capture->origin.image));
    return load(capture, archive, err);
}

/* The sandbox itself may be running again, so the files are exported from a container of the draft,
 * which is never started. Its label keeps it from being listed as a sandbox. */
static int flatten(struct capture *capture, const char *draft_name, hutch_error **err)
{
    struct hutch__own_name container = hutch__draft_container(capture->draft);
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(
        capture->call, "create --pull=never --network=none --label=mastra.sandbox=false", &words,
        err));
    hutch__words_add(&words, "--name=%s", container.text);
    hutch__words_add(&words, "%s", draft_name);
    capture->draft->may_have_container = true;
    HUTCH_TRY(hutch__step_run(capture->call, &capture->draft->lock, &words, -1, err));
    return export_and_load(capture, container.text, err);
}

static int commit_and_load(struct capture *capture, hutch_error **err)
{
    struct hutch__own_name draft_name =
        hutch__draft_name(&capture->draft->key, capture->draft->id.text);
    HUTCH_TRY(commit(capture, draft_name.text, err));
    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(capture->call, draft_name.text, &image, err));
    json_t *layer_ids = json_object_get(json_object_get(image, "RootFS"), "Layers");
    if (json_array_size(layer_ids) > 0 && json_array_size(layer_ids) <= LAYERS_MAX) {
        /* Docker's containerd store refuses an archive that lacks its layers. */
        int r = load_same_layers(capture, image, layer_ids, err);
        if (r != HUTCH_EENGINE_FAILED)
            return r;
        hutch__error_clear(err);
    }
    return flatten(capture, draft_name.text, err);
}

/* ---- Every engine ---- */

static int refuse_image_volume(const struct capture *capture, hutch_error **err)
{
    const char *path = hutch__origin_image_volume(capture->call, &capture->origin);
    if (!path)
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "its image declares '%.200s' a VOLUME, and the %s engine would leave out "
                       "the files there; use an image without that line, or mount a volume or a "
                       "tmpfs there if those files need not be saved",
                       path, capture->call->engine->name);
}

/* Docker can print a failed load on stdout, and exit with 0. */
static int check_loaded(const struct capture *capture, hutch_error **err)
{
    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(capture->call, capture->name.text, &image, err));
    if (image)
        return 0;
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the %s engine does not have the image that it has just loaded; check that "
                       "it has disk space, and try again",
                       capture->call->engine->name);
}

int hutch__capture_snapshot(const struct hutch__call *call,
                            const struct hutch__container *container,
                            struct hutch__draft_parts *draft, uint64_t *size_bytes,
                            hutch_error **err)
{
    const struct hutch__checkpoint_dialect *dialect = hutch__checkpoint_dialect(call);
    if (dialect->check_capture)
        HUTCH_TRY(dialect->check_capture(call, container, err));
    HUTCH_CLEANUP(capture_clear)
    struct capture capture = { .call = call,
                               .draft = draft,
                               .name = hutch__snapshot_name(&draft->key, draft->id.text) };
    HUTCH_TRY(hutch__origin_read(call, container->name, &capture.origin, err));
    HUTCH_TRY(refuse_image_volume(&capture, err));
    capture.oci_image = dialect->read_oci_image(capture.origin.image, capture.origin.spec);
    if (!capture.oci_image)
        return hutch__fail_memory(err);
    if (dialect->commit)
        HUTCH_TRY(commit_and_load(&capture, err));
    else
        HUTCH_TRY(export_and_load(&capture, container->id, err));
    *size_bytes = capture.size_bytes;
    return check_loaded(&capture, err);
}
