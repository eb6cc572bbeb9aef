#include "programs/shim/trees/seal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "programs/shim/kernel.h"
#include "programs/shim/trees/attributes.h"

static void check(bool has_succeeded)
{
    if (!has_succeeded)
        die("cannot turn the sandbox's files into a layer: %s", strerror(errno));
}

void seal_layer(const struct step *step)
{
    const char *upper_path = step_text(step, "upper");
    const char *layer_path = step_text(step, "layer");
    HUTCH_AUTO_CLOSE int files = open(upper_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(files >= 0);
    HUTCH_AUTO_CLOSE int empty = open(layer_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(empty >= 0);

    /* The upper directory alone decides what the container's root directory looks like. The
     * overlay's own attributes describe the old directory, and the next mount writes new ones. */
    check(copy_attributes(files, empty, WITHOUT_OVERLAY_ATTRIBUTES));
    check(paths_exchange(upper_path, layer_path) == 0);
    /* The caller has to read the layer, and to move it when it is deleted. */
    check(fchown(files, 0, 0) == 0 && fchmod(files, 0755) == 0);
}
