/* What an engine supplies for review volumes. It mounts each one's clone as an ordinary volume. All
 * the rest is the same for every engine, and lives in review/. */
#pragma once

#include "base/process/words.h"
#include "engine/engine.h"
#include "review/root/root.h"
#include "review/volume.h"

/* The file in a review's directory that is written last and deleted first. Without it, the
 * directory holds nothing that has to be kept. sandbox/review/stored.h describes its content. */
#define HUTCH_REVIEW_SANDBOX_FILE "sandbox.json"

typedef int (*hutch__root_fn)(void *context, const struct hutch__root *root, hutch_error **err);

struct hutch__review_ops {
    /* Deletes a tree in the review of that container, whoever owns its files. It succeeds if the
     * tree is missing. The path can be used again at once, but the deletion may be left to a
     * background process. */
    int (*delete_tree)(const struct hutch__call *call, const char *container_name, const char *path,
                       hutch_error **err);
    /* Returns the disk space that a tree takes, or 0 if that cannot be measured. */
    uint64_t (*measure_tree)(const struct hutch__call *call, const char *path);
    /* See struct hutch__review. The container may be running, stopped or gone. */
    int (*take_over)(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err);
    /* Optional: makes the clone writable for the sandbox's user again, if this call has taken it
     * over or has written to it. */
    int (*give_back)(const struct hutch__call *call, const struct hutch__volume *volume,
                     bool has_written, hutch_error **err);
    /* Optional: if the disk is full, frees the space that the engine has set aside, so that an
     * apply or a discard can run. */
    void (*release_reserve)(const struct hutch__call *call);
    /* Optional: calls `read` with the container's own files and those of its base, and returns its
     * result. The caller holds the container's lock, and the engine pauses a running container
     * meanwhile. If the files may have changed anyway, `read` is called again. */
    int (*read_root)(const struct hutch__call *call, const struct hutch__container *container,
                     hutch__root_fn read, void *context, hutch_error **err);

    /* Optional, for an engine on which hutch 0.1.0 kept a review volume as an overlay; see
     * sandbox/review/conversion.h. `play_overlay` writes its changes into the volume's new clone,
     * and lists the paths among them that the host has changed too.
     */
    bool (*has_overlay)(const struct hutch__call *call, const struct hutch__volume *volume);
    int (*play_overlay)(const struct hutch__call *call, const struct hutch__container *container,
                        const struct hutch__volume *volume, struct hutch__words *contested,
                        hutch_error **err);
    int (*delete_overlay)(const struct hutch__call *call, const struct hutch__volume *volume,
                          hutch_error **err);
};

/* The directory of a container's review, which holds its clones and its history. */
struct hutch__path hutch__review_directory(const struct hutch__call *call,
                                           const char *container_name);
/* The directory that is to be mounted for the review volume at `target`. */
struct hutch__path hutch__review_clone_path(const struct hutch__call *call,
                                            const char *container_name, const char *target);

/* Fills `out` with the review volumes of `spec`, and opens nothing. There may be none. `sources` is
 * the manifest's member of that name, or NULL to resolve each volume's path now. `call` must
 * outlive `out`. The caller clears `out`, also after a failure. */
int hutch__review_from_spec(const struct hutch__call *call, const struct hutch__spec *spec,
                            const char *container_name, const json_t *sources,
                            struct hutch__review *out, hutch_error **err);
/* The same for the spec that a container was created with. */
int hutch__review_from_container(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 struct hutch__review *out, hutch_error **err);
const char *hutch__review_container_name(const struct hutch__review *review);
/* Whether the sandbox's changes are still kept in the overlays of hutch 0.1.0. */
bool hutch__review_has_overlays(const struct hutch__review *review);
/* Whether the sandbox's changes are kept in clones, and each is one of its volume's project. */
bool hutch__review_has_clones(const struct hutch__review *review);
/* For a call that has read the sandbox's .git and has returned `code`. If another user's file may
 * be the cause, this takes the clones over, clears *err, and returns that the call can be repeated.
 */
bool hutch__review_take_over_after(const struct hutch__review *review, int code, hutch_error **err);
/* Clears a review that has been used while its sandbox may be running, and leaves the clones
 * writable for that sandbox. A failure to do so is a warning. */
void hutch__review_end(struct hutch__review *review, bool has_written);
