/* A reset builds the container's directory again in a scratch directory, without its sealed layers
 * and with a new upper directory. One rename then exchanges the two. */
#include "engine/embedded/store/reset.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layers/unused.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"

/* They cannot be generated again, since they depend on options that the manifest does not hold.
 * Hard links, unlike copies, need no sync to survive a power cut. */
static int copy_generated_layers(const struct hutch__call *call, const char *name,
                                 const struct hutch__identity *identity, const char *directory,
                                 hutch_error **err)
{
    const char *fork_layer = hutch__fork_layer_exists(call, name) ? HUTCH_FORK_LAYER : NULL;
    const char *const argv[] = { "cp", "-al", "-t", directory, HUTCH_BASE_LAYER, fork_layer, NULL };
    struct hutch__path old_directory = hutch__container_path(call, name, "");
    struct hutch__shim_job job = {
        .process = { .name = "copying files",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms,
                     .cancel = call->cancel },
        .directory = old_directory.text,
        .as_root = true,
        .identity = identity,
    };
    return hutch__shim_run(call, &job, err);
}

static int fill_directory(const struct hutch__call *call, const struct hutch__container *container,
                          const char *directory, hutch_error **err)
{
    struct hutch__identity identity;
    HUTCH_TRY(hutch__identity_for_access(container->document, &identity, err));
    HUTCH_TRY(copy_generated_layers(call, container->name, &identity, directory, err));
    HUTCH_TRY(hutch__upper_directory_make(call, container, &identity, directory, err));

    json_auto_t *document = hutch__json_copy(container->document);
    if (!document)
        return hutch__fail_memory(err);
    json_object_del(document, HUTCH_SEALED_LAYERS);
    return hutch__containers_write_document(directory, document, err);
}

static int exchange_directories(const struct hutch__call *call, const char *name,
                                const char *directory, hutch_error **err)
{
    struct hutch__path path = hutch__container_path(call, name, "");
    if (renameat2(AT_FDCWD, directory, AT_FDCWD, path.text, RENAME_EXCHANGE) < 0)
        return hutch__fail_errno(err, "cannot replace '%s'", path.text);
    return 0;
}

int hutch__embedded_reset(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err)
{
    /* The sandbox may have filled the disk. */
    hutch__reserve_release_if_full(call);
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_TRY(fill_directory(call, container, scratch.path.text, err));
    HUTCH_TRY(exchange_directories(call, container->name, scratch.path.text, err));
    /* The scratch directory now has the old files, and its lock is on the container's directory. */
    hutch__close(&scratch.lock);
    hutch__scratch_delete_later(call, scratch.path.text, NULL);

    /* The old document, which lists the sealed layers, must not come back after a power cut. */
    if (json_object_get(container->document, HUTCH_SEALED_LAYERS) &&
        hutch__file_sync(hutch__container_path(call, "", "").text, NULL) == 0)
        hutch__layers_release(call, container->document);
    return 0;
}
