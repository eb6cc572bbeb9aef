#include "engine/embedded/checkpoints.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "config/options.h"
#include "engine/embedded/containers.h"
#include "engine/embedded/layout.h"
#include "engine/embedded/scratch.h"
#include "engine/embedded/shim.h"

/* Copying may take this many ordinary deadlines. */
enum { COPY_PATIENCE = 60 };

static struct hutch__path layer_path(const struct hutch__call *call, const char *layer)
{
    return hutch__path("%s/embedded/layers/%s", call->home.text, layer);
}

static struct hutch__path names_directory(const struct hutch__call *call)
{
    return hutch__path("%s/embedded/checkpoints", call->home.text);
}

static struct hutch__path name_path(const struct hutch__call *call, const char *name)
{
    return hutch__path("%s/%s.json", names_directory(call).text,
                       hutch__sha256(name, strlen(name)).text);
}

static int lock_all(const struct hutch__call *call, struct hutch__lock *lock, hutch_error **err)
{
    return hutch__lock_take(lock, call->home.text, "_checkpoints", call->cancel, err);
}

/* A missing one is a success with no document. */
static int load(const char *path, json_t **out, hutch_error **err)
{
    int r = hutch__json_load(path, out, err);
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    if (r == HUTCH_ESTATE ||
        (r == 0 &&
         json_unpack(*out, "{ss ss ss ss}", "name", &(char *){ 0 }, "layer", &(char *){ 0 },
                     "reference", &(char *){ 0 }, "createdAt", &(char *){ 0 }) < 0))
        return hutch__fail(err, HUTCH_ESTATE, "the checkpoint in '%s' is damaged; delete that file",
                           path);
    return r;
}

static int load_all(const struct hutch__call *call, json_t *documents, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    struct hutch__path directory = names_directory(call);
    HUTCH_TRY(hutch__listing_read(&listing, directory.text, err));
    for (int i = 0; i < listing.count; i++) {
        const char *file = listing.entries[i]->d_name;
        json_auto_t *document = NULL;
        if (strcmp(file + strcspn(file, "."), ".json") == 0)
            HUTCH_TRY(load(hutch__path("%s/%s", directory.text, file).text, &document, err));
        size_t place = 0;
        while (document && place < json_array_size(documents) &&
               strcmp(hutch__json_string(json_array_get(documents, place), "createdAt"),
                      hutch__json_string(document, "createdAt")) < 0)
            place++;
        if (document && json_array_insert(documents, place, document) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

static int fail_missing(const char *name, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "there is no checkpoint '%.200s'; `hutch checkpoints` lists them", name);
}

int hutch__checkpoints_choose(const struct hutch__call *call, struct hutch__lock *lock,
                              json_t **out, hutch_error **err)
{
    const char *own = hutch__json_string(call->options, "checkpointName");
    const char *seed = hutch__json_string(call->options, "seedCheckpointName");
    if (!own && !seed)
        return 0;
    HUTCH_TRY(lock_all(call, lock, err));
    if (own)
        HUTCH_TRY(load(name_path(call, own).text, out, err));
    if (!*out && seed)
        HUTCH_TRY(load(name_path(call, seed).text, out, err));
    if (!*out) {
        hutch__lock_release(lock);
        return seed ? fail_missing(seed, err) : 0;
    }
    const struct hutch__option *option;
    HUTCH_TRY(hutch__option_find("image", &option, err));
    const json_t *image = json_object_get(call->options, "image");
    if (!hutch__option_is_idle(option, image) &&
        !json_equal(image, json_object_get(*out, "reference")))
        return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                           "the checkpoint '%.200s' has the image '%s'; give that `image` or none, "
                           "or remove the checkpoint",
                           hutch__json_string(*out, "name"), hutch__json_string(*out, "reference"));
    return 0;
}

static int run_as_root(const struct hutch__call *call, const char *directory,
                       const struct hutch__words *steps, const char *const *argv, hutch_error **err)
{
    struct hutch__shim_job job = {
        .process = { .name = "copying files",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * COPY_PATIENCE,
                     .cancel = call->cancel },
        .directory = directory,
        .as_root = true,
        .steps = steps,
    };
    return hutch__shim_run(call, &job, err);
}

/* Layers do not stack, since an overlay takes only so many: a new one gets hard links to what it
 * keeps of the one below. */
static int underlay(const struct hutch__call *call, const char *directory, const char *layer,
                    hutch_error **err)
{
    HUTCH_AUTO_WORDS(steps);
    hutch__words_split(&steps, "underlay layer below");
    hutch__words_add(&steps, "%s.overlay.opaque", geteuid() ? "user" : "trusted");
    struct hutch__path below = layer_path(call, layer);
    HUTCH_TRY(run_as_root(call, directory, NULL,
                          (const char *[]){ "cp", "-al", "--", below.text, "below", NULL }, err));
    return run_as_root(call, directory, &steps, (const char *[]){ "rm", "-rf", "below", NULL },
                       err);
}

static void show(const struct hutch__call *call, hutch_checkpoint_fn visit, const json_t *document)
{
    visit(call->user_data,
          &(hutch_checkpoint){ hutch__json_string(document, "name"),
                               hutch__json_string(document, "reference"),
                               hutch__json_string(document, "createdAt"),
                               (uint64_t)json_integer_value(json_object_get(document, "size")) });
}

static int note_layer(void *used, const struct hutch__container *container, hutch_error **err)
{
    const char *layer = hutch__json_string_or(container->document, "layer", "");
    return json_object_set(used, container->document ? layer : "unknown", json_true()) < 0
               ? hutch__fail_memory(err)
               : 0;
}

static int collect_locked(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    json_auto_t *documents = json_array();
    json_auto_t *used = json_object();
    HUTCH_TRY(load_all(call, documents, err));
    for (size_t i = 0; i < json_array_size(documents); i++)
        HUTCH_TRY(
            note_layer(used, &(struct hutch__container){ json_array_get(documents, i) }, err));
    HUTCH_TRY(hutch__containers_list(call, note_layer, used, err));
    HUTCH_AUTO_LISTING struct hutch__listing layers = { 0 };
    HUTCH_TRY(hutch__listing_read(&layers, layer_path(call, "").text, err));
    /* What a damaged container was made from is not known. */
    for (int i = 0; i < layers.count && !json_object_get(used, "unknown"); i++) {
        struct hutch__path path = layer_path(call, layers.entries[i]->d_name);
        if (json_object_get(used, layers.entries[i]->d_name))
            continue;
        uint64_t bytes = visit ? hutch__scratch_measure(call, path.text) : 0;
        HUTCH_TRY(hutch__scratch_discard(call, path.text, err));
        if (visit)
            visit(call->user_data, &(hutch_pruned){ "leftover", path.text, bytes });
    }
    return 0;
}

int hutch__checkpoints_collect(const struct hutch__call *call, hutch_pruned_fn visit,
                               hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_all(call, &lock, err));
    return collect_locked(call, visit, err);
}

static int publish(const struct hutch__call *call, const char *files, const json_t *document,
                   hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(call->home.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0)
        return hutch__fail_errno(err, "cannot flush '%s'", files);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_all(call, &lock, err));
    HUTCH_TRY(hutch__directory_make_all(layer_path(call, "").text, err));
    HUTCH_TRY(hutch__directory_make_all(names_directory(call).text, err));
    /* To move a directory, a normal user must be able to write to it. */
    chmod(files, 0755);
    if (rename(files, layer_path(call, hutch__json_string(document, "layer")).text) < 0)
        return hutch__fail_errno(err, "cannot move '%s'", files);
    HUTCH_TRY(hutch__json_save(name_path(call, hutch__json_string(document, "name")).text, document,
                               err));
    collect_locked(call, NULL, NULL);
    return 0;
}

int hutch__checkpoints_save(const struct hutch__call *call,
                            const struct hutch__container *container,
                            const struct hutch__saving *saving, hutch_error **err)
{
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    struct hutch__path upper = hutch__container_path(call, container->name, "upper");
    int r = run_as_root(
        call, scratch.path.text, NULL,
        (const char *[]){ "cp", "-a", "--reflink=auto", "--", upper.text, "layer", NULL }, err);
    saving->on_copied(saving->context);
    HUTCH_TRY(r);
    if (hutch__json_string(container->document, "layer"))
        HUTCH_TRY(underlay(call, scratch.path.text,
                           hutch__json_string(container->document, "layer"), err));

    struct hutch__hex layer;
    HUTCH_TRY(hutch__random_hex(&layer, 32, err));
    struct hutch__path files = hutch__path("%s/layer", scratch.path.text);
    json_auto_t *document = json_pack(
        "{ss ss ss ss* ss sI}", "name", saving->name, "layer", layer.text, "reference",
        hutch__json_string(json_object_get(container->manifest, "config"), "image"), "image",
        hutch__json_string(container->document, "image"), "createdAt", hutch__timestamp_now().text,
        "size", (json_int_t)hutch__scratch_measure(call, files.text));
    HUTCH_TRY(document ? publish(call, files.text, document, err) : hutch__fail_memory(err));
    if (saving->visit)
        show(call, saving->visit, document);
    return 0;
}

int hutch__checkpoints_list(const struct hutch__call *call, hutch_checkpoint_fn visit,
                            hutch_error **err)
{
    json_auto_t *documents = json_array();
    HUTCH_TRY(load_all(call, documents, err));
    for (size_t i = 0; i < json_array_size(documents); i++)
        show(call, visit, json_array_get(documents, i));
    return 0;
}

int hutch__checkpoints_remove(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_all(call, &lock, err));
    struct hutch__path path = name_path(call, name);
    if (unlink(path.text) < 0)
        return errno == ENOENT ? fail_missing(name, err)
                               : hutch__fail_errno(err, "cannot delete '%s'", path.text);
    collect_locked(call, NULL, NULL);
    return 0;
}

int hutch__checkpoints_spare_image(const struct hutch__call *call, const char *digest,
                                   hutch_error **err)
{
    json_auto_t *documents = json_array();
    HUTCH_TRY(load_all(call, documents, err));
    size_t i;
    json_t *document;
    json_array_foreach(documents, i, document) {
        if (strcmp(hutch__image_directory_name(hutch__json_string_or(document, "image", "")),
                   hutch__image_directory_name(digest)) == 0)
            return hutch__fail(err, HUTCH_EIN_USE,
                               "the checkpoint '%.200s' uses this image; remove it first",
                               hutch__json_string(document, "name"));
    }
    return 0;
}
