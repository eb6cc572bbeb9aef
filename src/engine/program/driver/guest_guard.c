#include "engine/program/driver/guest_guard.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/review_ops.h"

int hutch__guest_guard_check(const struct hutch__call *call, const char *container_name,
                             hutch_error **err)
{
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        const char *source = mount->source;
        struct hutch__path clone;
        if (mount->kind == HUTCH_MOUNT_REVIEW) {
            clone = hutch__review_clone_path(call, container_name, mount->target);
            source = clone.text;
        }
        struct stat status;
        if (!source || lstat(hutch__path("%s/guest", source).text, &status) < 0)
            continue;
        if (!S_ISDIR(status.st_mode) && status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))
            return hutch__fail(
                err, HUTCH_EINVALID,
                "the volume '%s' holds a program or link named 'guest', which could "
                "take the place of the one that fences the sandbox's network; rename "
                "it, or take away its permission to be run%s",
                mount->source,
                source == mount->source ? ""
                                        : ", or drop the sandbox's with `hutch discard ID guest`");
    }
    return 0;
}

/* A mount directly below "/" stays where it is, since a command cannot rename a mount point. */
static bool is_fixed_directory(const struct hutch__mount *mount)
{
    struct stat status;
    bool is_hosts = mount->kind == HUTCH_MOUNT_BIND || mount->kind == HUTCH_MOUNT_REVIEW;
    return is_hosts && !strchr(mount->target + 1, '/') && stat(mount->source, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

bool hutch__guest_guard_is_uncertain(const struct hutch__run_command *command)
{
    const struct hutch__mount_list *mounts = &command->call->spec->mounts;
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].kind != HUTCH_MOUNT_TMPFS && !is_fixed_directory(&mounts->items[i]))
            return true;
    return json_object_size(json_object_get(command->image_config, "Volumes")) > 0;
}
