#include "engine/embedded/store/fork_layer.h"

#include <sys/stat.h>

#include "base/file.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/checkpoint_names.h"
#include "engine/embedded/store/layout.h"

/* The topmost directory gives /etc its owner and mode, and those must stay the checkpoint's. They
 * go on the upper directory's, because hutch itself has to write in this layer's. */
static int keep_owner_and_mode(const struct hutch__call *call, const char *directory,
                               const char *saved_etc, hutch_error **err)
{
    static const char *const programs[] = { "chown", "chmod" };
    HUTCH_TRY(hutch__directory_make(hutch__path("%s/upper/etc", directory).text, 0755, err));
    for (size_t i = 0; i < HUTCH_COUNT(programs); i++) {
        const char *const argv[] = { programs[i], "--reference", saved_etc, "upper/etc", NULL };
        struct hutch__shim_job job = {
            .process = { .name = programs[i],
                         .argv = argv,
                         .timeout_ms = call->timeout_ms,
                         .cancel = call->cancel },
            .directory = directory,
            .as_root = true,
        };
        HUTCH_TRY(hutch__shim_run(call, &job, err));
    }
    return 0;
}

int hutch__fork_layer_make(const struct hutch__call *call, const char *directory,
                           const json_t *container, hutch_error **err)
{
    const char *layer = hutch__json_string(container, "layer");
    if (!layer)
        return 0;
    struct hutch__path saved_etc = hutch__path("%s/etc", hutch__layer_path(call, layer).text);
    struct stat saved = { 0 };
    lstat(saved_etc.text, &saved);
    /* A directory here would hide the link, and with it all of the checkpoint's /etc. */
    if (S_ISLNK(saved.st_mode))
        return 0;

    struct hutch__path top = hutch__path("%s/" HUTCH_FORK_LAYER, directory);
    HUTCH_TRY(hutch__base_layer_write_names(top.text, hutch__json_string(container, "name"), err));
    if (!S_ISDIR(saved.st_mode))
        return 0;
    /* A start replaces this file, unless the sandbox is to have no name servers. */
    struct stat resolver;
    if (lstat(hutch__path("%s/resolv.conf", saved_etc.text).text, &resolver) == 0 ||
        errno != ENOENT)
        HUTCH_TRY(
            hutch__file_write(hutch__path("%s/etc/resolv.conf", top.text).text, "", 0, 0644, err));
    bool is_ordinary =
        (saved.st_mode & 07777) == 0755 && saved.st_uid == geteuid() && saved.st_gid == getegid();
    return is_ordinary ? 0 : keep_owner_and_mode(call, directory, saved_etc.text, err);
}

bool hutch__fork_layer_exists(const struct hutch__call *call, const char *container_name)
{
    return access(hutch__container_path(call, container_name, HUTCH_FORK_LAYER).text, F_OK) == 0;
}
