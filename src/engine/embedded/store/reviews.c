#include "engine/embedded/store/reviews.h"

#include <fcntl.h>
#include <stdio.h>

#include "engine/embedded/diff/root.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"
#include "overlay/replay.h"
#include "review/directory.h"

/* The tree cannot be moved away if it is on another file system than the engine's own state. */
static int delete_tree(const struct hutch__call *call, const char *container_name, const char *path,
                       hutch_error **err)
{
    (void)container_name;
    if (hutch__scratch_delete_later(call, path, NULL) == 0)
        return 0;
    return hutch__scratch_delete(call, path, err);
}

static int take_over(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err)
{
    if (!hutch__identity_current().is_rootless)
        return 0;
    return hutch__shim_give_to_caller(call, hutch__volume_state_file(volume, HUTCH_CLONE_NAME).text,
                                      err);
}

/* ---- The overlays of hutch 0.1.0. Each has a directory in that of its container, with the
 * sandbox's changes in "upper", and with the files of overlay/baseline.h. ---- */

static struct hutch__path overlay_path(const struct hutch__call *call,
                                       const struct hutch__volume *volume, const char *file)
{
    char name[sizeof("review-/upper") + sizeof(volume->key.text)];
    snprintf(name, sizeof(name), "review-%s%s", volume->key.text, file);
    return hutch__container_path(call, hutch__review_container_name(volume->review), name);
}

static bool has_overlay(const struct hutch__call *call, const struct hutch__volume *volume)
{
    return access(overlay_path(call, volume, "").text, F_OK) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

/* A second replay writes over all that the first one has written. */
static int replay_with_rights(const struct hutch__call *call, const struct hutch__replay *replay,
                              const struct hutch__volume *volume, struct hutch__words *contested,
                              hutch_error **err)
{
    int r = hutch__overlay_replay(replay, contested, err);
    if (r == HUTCH_EDENIED && hutch__identity_current().is_rootless) {
        hutch__error_clear(err);
        HUTCH_TRY(hutch__shim_give_to_caller(call, overlay_path(call, volume, "/upper").text, err));
        r = hutch__overlay_replay(replay, contested, err);
    }
    return r;
}

static int play_overlay(const struct hutch__call *call, const struct hutch__container *container,
                        const struct hutch__volume *volume, struct hutch__words *contested,
                        hutch_error **err)
{
    struct hutch__identity identity;
    HUTCH_TRY(hutch__identity_for_access(container->document, &identity, err));
    struct hutch__path upper = overlay_path(call, volume, "/upper");
    HUTCH_AUTO_CLOSE int layer = hutch__open_directory(AT_FDCWD, upper.text);
    /* A sandbox whose changes have all been applied has none until its next start. */
    if (layer < 0)
        return errno == ENOENT ? 0 : hutch__fail_errno(err, "cannot open '%s'", upper.text);
    HUTCH_CLEANUP(hutch__overlay_baseline_clear) struct hutch__overlay_baseline baseline = { 0 };
    HUTCH_TRY(hutch__overlay_baseline_read(&baseline, overlay_path(call, volume, "").text, err));
    struct hutch__replay replay = { .layer = layer,
                                    .copy = volume->clone,
                                    .project = volume->project,
                                    .xattr_prefix = identity.xattr_prefix,
                                    .baseline = &baseline,
                                    .cancel = call->cancel };
    return replay_with_rights(call, &replay, volume, contested, err);
}

static int delete_overlay(const struct hutch__call *call, const struct hutch__volume *volume,
                          hutch_error **err)
{
    return hutch__scratch_delete_later(call, overlay_path(call, volume, "").text, err);
}

const struct hutch__review_ops hutch__embedded_review = {
    .delete_tree = delete_tree,
    .measure_tree = hutch__scratch_measure,
    .take_over = take_over,
    .release_reserve = hutch__reserve_release_if_full,
    .read_root = hutch__embedded_read_root,
    .has_overlay = has_overlay,
    .play_overlay = play_overlay,
    .delete_overlay = delete_overlay,
};
