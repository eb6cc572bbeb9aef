#include "programs/shim/stage/overlay.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

#include "base/buf.h"
#include "programs/shim/kernel.h"
#include "programs/shim/stage/stage.h"
#include "wire/shim.h"

/* Appends the path by which the overlay is to find `directory`. An idmapped copy has to be attached
 * somewhere for that, before Linux 6.15. This returns false and sets errno if it fails. */
static bool append_layer(struct hutch__buf *options, const char *directory, int mapping)
{
    static unsigned count;
    if (mapping < 0) {
        hutch__buf_printf(options, "%s", directory);
        return true;
    }
    char name[32];
    snprintf(name, sizeof(name), "layer-%u", count++);
    hutch__buf_printf(options, HUTCH_SHIM_STAGE_DIRECTORY "/%s", name);
    HUTCH_AUTO_CLOSE int place = path_open(AT_FDCWD, directory, 0);
    HUTCH_AUTO_CLOSE int tree = place < 0 ? -1 : tree_copy(place, TOP_MOUNT);
    if (tree < 0)
        return false;
    if (tree_map_ids(tree, mapping, TOP_MOUNT) < 0) {
        const char *cause = strerror(errno);
        const char *path = realpath(directory, NULL);
        die("cannot use '%s', because its file system has no idmapped mounts "
            "(%s); " STAGE_ID_MAPPING_REMEDY,
            path ? path : directory, cause);
    }
    return stage_attach(tree, name);
}

static bool write_options(struct hutch__buf *options, const struct step *step)
{
    HUTCH_AUTO_CLOSE int mapping = stage_id_mapping(step);
    HUTCH_AUTO_BUF struct hutch__buf directory = { 0 };
    if (!append_layer(&directory, step_text(step, "directory"), mapping))
        return false;
    hutch__buf_printf(options,
                      "%s,upperdir=%s/upper,workdir=%s/work,lowerdir=", step_text(step, "options"),
                      hutch__buf_text(&directory), hutch__buf_text(&directory));
    HUTCH_AUTO_FREE char **lower = step_list(step, "lower");
    for (size_t i = 0; lower[i]; i++) {
        if (i > 0)
            hutch__buf_printf(options, ":");
        if (!append_layer(options, lower[i], mapping))
            return false;
    }
    if (directory.failed || options->failed)
        die("out of memory");
    return true;
}

static bool mount_overlay(const struct step *step, unsigned long flags)
{
    HUTCH_AUTO_BUF struct hutch__buf options = { 0 };
    if (!write_options(&options, step))
        return false;
    HUTCH_AUTO_CLOSE int place = stage_make_directory(step_text(step, "name"));
    /* The overlay writes with the ids of whoever mounted it. If an idmapped upper directory did not
     * have those, the overlay would silently be read-only. */
    stage_act_as_container_root();
    if (mount("overlay", path_of(place).text, "overlay", flags, options.data) < 0)
        return false;
    stage_act_as_caller();
    return true;
}

void stage_root(const struct step *step)
{
    if (!mount_overlay(step, MS_NODEV | (step_number(step, "setuid") ? 0 : MS_NOSUID)))
        die("cannot mount the overlay root (%s); it needs Linux 5.12, or 5.19 when hutch runs as "
            "root, and HUTCH_HOME on a local file system such as ext4, xfs or btrfs",
            strerror(errno));
}
