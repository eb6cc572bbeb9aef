#include "engine/embedded/store/checkpoints.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "config/options.h"
#include "config/values.h"
#include "engine/embedded/run/runtime.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/checkpoint_names.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"
#include "programs/shim/pause.h"

/* Copying may take this many ordinary deadlines. */
enum { COPY_DEADLINES = 60 };

static int lock_all(const struct hutch__call *call, struct hutch__lock *lock, hutch_error **err)
{
    return hutch__call_lock(call, lock, "_checkpoints", err);
}

static int fail_missing(const char *name, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "there is no checkpoint '%.200s'; `hutch checkpoints` lists them", name);
}

/* Leaves *out NULL if the options name no checkpoint that exists. */
static int read_chosen(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    const char *own = hutch__json_string(call->options, "checkpointName");
    const char *seed = hutch__json_string(call->options, "seedCheckpointName");
    if (own)
        HUTCH_TRY(hutch__checkpoint_name_read(call, own, out, err));
    if (!*out && seed)
        HUTCH_TRY(hutch__checkpoint_name_read(call, seed, out, err));
    return 0;
}

int hutch__checkpoints_restrictions(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    json_auto_t *document = NULL;
    /* This takes no lock, so a save may have just replaced the file and removed its layer. */
    if (read_chosen(call, &document, NULL) < 0)
        HUTCH_TRY(read_chosen(call, &document, err));
    *out = json_incref(json_object_get(document, "restrictions"));
    return 0;
}

int hutch__checkpoints_choose(const struct hutch__call *call, struct hutch__lock *lock,
                              json_t **out, hutch_error **err)
{
    const char *seed = hutch__json_string(call->options, "seedCheckpointName");
    if (!hutch__names_a_checkpoint(call->options))
        return 0;
    HUTCH_TRY(lock_all(call, lock, err));
    HUTCH_TRY(read_chosen(call, out, err));
    if (!*out) {
        hutch__lock_release(lock);
        return seed ? fail_missing(seed, err) : 0;
    }
    const struct hutch__option *option;
    HUTCH_TRY(hutch__option_find("image", &option, err));
    const json_t *image = json_object_get(call->options, "image");
    if (!hutch__option_is_default(option, image) &&
        !json_equal(image, json_object_get(*out, "reference")))
        return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                           "the checkpoint '%.200s' has the image '%s'; give that `image` or none, "
                           "or remove the checkpoint",
                           hutch__json_string(*out, "name"), hutch__json_string(*out, "reference"));
    return 0;
}

static struct hutch__shim_job copying_job(const struct hutch__call *call, const char *directory,
                                          const char *const *argv)
{
    return (struct hutch__shim_job){
        .process = { .name = "copying files",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * COPY_DEADLINES,
                     .cancel = call->cancel },
        .directory = directory,
        .as_root = true,
    };
}

static int run_as_root(const struct hutch__call *call, const char *directory,
                       const struct hutch__words *steps, const char *const *argv, hutch_error **err)
{
    struct hutch__shim_job job = copying_job(call, directory, argv);
    job.steps = steps;
    return hutch__shim_run(call, &job, err);
}

static int run_while_paused(const struct hutch__call *call,
                            const struct hutch__container *container, struct hutch__shim_job job,
                            hutch_error **err)
{
    struct hutch__transport transport = { HUTCH_NO_CHILD };
    HUTCH_TRY(hutch__runtime_connect(call, container, 0, &transport, err));
    HUTCH_AUTO_CLOSE int link = transport.relay.out;
    HUTCH_AUTO_WORDS(steps);
    hutch__words_add(&steps, "pause");
    hutch__words_add(&steps, "%d", (int)HUTCH_MIN(call->timeout_ms, INT_MAX));
    job.steps = &steps;
    job.process.fds = &link;
    job.process.fd_count = 1;

    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__shim_run(call, &job, &problem);
    if (r == 0)
        return 0;
    if (hutch_error_exit_code(problem) == HUTCH_PAUSE_EXIT_STOPPED)
        r = HUTCH_ELINK_LOST;
    else if (hutch_error_exit_code(problem) == HUTCH_PAUSE_EXIT_BROKEN)
        r = HUTCH_EIN_USE;
    hutch__error_set(err, r, 0, "%s", hutch_error_message(problem));
    hutch__error_set_exit_code(err, hutch_error_exit_code(problem));
    return r;
}

/* Copies what the container has written to "layer" in `directory`. */
static int copy_upper(const struct hutch__call *call, const struct hutch__container *container,
                      const char *directory, hutch_error **err)
{
    struct hutch__path upper = hutch__container_path(call, container->name, "upper");
    const char *const argv[] = { "cp", "-a", "--reflink=auto", "--", upper.text, "layer", NULL };
    struct hutch__shim_job job = copying_job(call, directory, argv);
    return container->running ? run_while_paused(call, container, job, err)
                              : hutch__shim_run(call, &job, err);
}

/* Layers do not stack, since an overlay takes only so many: a new one gets hard links to what it
 * keeps of the one below. */
static int underlay(const struct hutch__call *call, const char *directory, const char *layer,
                    hutch_error **err)
{
    HUTCH_AUTO_WORDS(steps);
    hutch__words_split(&steps, "underlay layer below");
    hutch__words_add(&steps, "%s.overlay.opaque", geteuid() ? "user" : "trusted");
    struct hutch__path below = hutch__layer_path(call, layer);
    HUTCH_TRY(run_as_root(call, directory, NULL,
                          (const char *[]){ "cp", "-al", "--", below.text, "below", NULL }, err));
    return run_as_root(call, directory, &steps, (const char *[]){ "rm", "-rf", "below", NULL },
                       err);
}

static void show(const json_t *document, hutch_checkpoint_fn visit, void *user_data)
{
    hutch_checkpoint checkpoint = {
        .name = hutch__json_string(document, "name"),
        .image = hutch__json_string_or(document, "reference", ""),
        .created_at = hutch__json_string_or(document, "createdAt", ""),
        .size_bytes = (uint64_t)json_integer_value(json_object_get(document, "size")),
        .error = hutch__json_string(document, "error"),
    };
    visit(user_data, &checkpoint);
}

static bool is_damaged(const json_t *document)
{
    return !document || json_object_get(document, "error");
}

struct layer_users {
    json_t *layers;   /* a set */
    bool any_damaged; /* which layer a damaged checkpoint or container has is not known */
};

static int note_user(struct layer_users *users, const json_t *document, hutch_error **err)
{
    const char *layer = hutch__json_string(document, "layer");
    users->any_damaged |= is_damaged(document);
    if (layer && json_object_set(users->layers, layer, json_true()) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int note_container(void *users, const struct hutch__container *container, hutch_error **err)
{
    return note_user(users, container->document, err);
}

static int collect_locked(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    json_auto_t *documents = json_array();
    json_auto_t *used = json_object();
    struct layer_users users = { .layers = used };
    HUTCH_TRY(hutch__checkpoint_names_read(call, documents, err));
    for (size_t i = 0; i < json_array_size(documents); i++)
        HUTCH_TRY(note_user(&users, json_array_get(documents, i), err));
    HUTCH_TRY(hutch__containers_list(call, note_container, &users, err));
    if (users.any_damaged)
        return 0;
    HUTCH_AUTO_LISTING struct hutch__listing layers = { 0 };
    HUTCH_TRY(hutch__listing_read(&layers, hutch__layer_path(call, "").text, err));
    for (int i = 0; i < layers.count; i++) {
        struct hutch__path path = hutch__layer_path(call, layers.entries[i]->d_name);
        if (json_object_get(used, layers.entries[i]->d_name))
            continue;
        HUTCH_TRY(hutch__checkpoint_names_sync(call, err));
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

/* Each step reaches the disk before the next: the files, their new place, the name, and only then
 * the removal of the layer that the name had. A power cut leaves the old checkpoint or the new. */
static int publish(const struct hutch__call *call, const char *files, const json_t *document,
                   hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(call->home.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0)
        return hutch__fail_errno(err, "cannot flush '%s'", files);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_all(call, &lock, err));
    HUTCH_TRY(hutch__directory_make_all(hutch__layer_path(call, "").text, err));
    /* To move a directory, a normal user must be able to write to it. */
    chmod(files, 0755);
    if (rename(files, hutch__layer_path(call, hutch__json_string(document, "layer")).text) < 0)
        return hutch__fail_errno(err, "cannot move '%s'", files);
    HUTCH_TRY(hutch__checkpoint_name_write(call, document, err));
    collect_locked(call, NULL, NULL);
    return 0;
}

int hutch__checkpoints_save(const struct hutch__call *call,
                            const struct hutch__container *container,
                            const struct hutch__saving *saving, hutch_error **err)
{
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_TRY(copy_upper(call, container, scratch.path.text, err));
    if (hutch__json_string(container->document, "layer"))
        HUTCH_TRY(underlay(call, scratch.path.text,
                           hutch__json_string(container->document, "layer"), err));

    struct hutch__hex layer;
    HUTCH_TRY(hutch__random_hex(&layer, 32, err));
    struct hutch__path files = hutch__path("%s/layer", scratch.path.text);
    json_auto_t *document = json_pack(
        "{ss sO ss ss ss* ss sI}", "name", saving->name, "restrictions", saving->restrictions,
        "layer", layer.text, "reference",
        hutch__json_string(json_object_get(container->manifest, "config"), "image"), "image",
        hutch__json_string(container->document, "image"), "createdAt", hutch__timestamp_now().text,
        "size", (json_int_t)hutch__scratch_measure(call, files.text));
    HUTCH_TRY(document ? publish(call, files.text, document, err) : hutch__fail_memory(err));
    if (saving->visit)
        show(document, saving->visit, saving->user_data);
    return 0;
}

int hutch__checkpoints_list(const struct hutch__call *call, hutch_checkpoint_fn visit,
                            hutch_error **err)
{
    json_auto_t *documents = json_array();
    HUTCH_TRY(hutch__checkpoint_names_read(call, documents, err));
    for (size_t i = 0; i < json_array_size(documents); i++)
        show(json_array_get(documents, i), visit, call->user_data);
    return 0;
}

int hutch__checkpoints_remove(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_all(call, &lock, err));
    int r = hutch__checkpoint_name_remove(call, name, err);
    if (r < 0)
        return r == HUTCH_ENOT_FOUND ? fail_missing(name, err) : r;
    collect_locked(call, NULL, NULL);
    return 0;
}

int hutch__checkpoints_spare_image(const struct hutch__call *call, const char *digest,
                                   bool counts_damaged, hutch_error **err)
{
    json_auto_t *documents = json_array();
    HUTCH_TRY(hutch__checkpoint_names_read(call, documents, err));
    size_t i;
    json_t *document;
    json_array_foreach(documents, i, document) {
        if (counts_damaged && is_damaged(document))
            return hutch__fail(err, HUTCH_EIN_USE, "%s", hutch__json_string(document, "error"));
        if (strcmp(hutch__image_directory_name(hutch__json_string_or(document, "image", "")),
                   hutch__image_directory_name(digest)) == 0)
            return hutch__fail(err, HUTCH_EIN_USE,
                               "the checkpoint '%.200s' uses this image; remove it first",
                               hutch__json_string(document, "name"));
    }
    return 0;
}

const struct hutch__checkpoint_store hutch__embedded_checkpoints = {
    .save = hutch__checkpoints_save,
    .restrictions = hutch__checkpoints_restrictions,
    .list = hutch__checkpoints_list,
    .remove = hutch__checkpoints_remove,
};
