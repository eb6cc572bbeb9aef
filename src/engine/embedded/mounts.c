#include "engine/embedded/mounts.h"

#include <string.h>

#include "config/specs.h"
#include "engine/embedded/base_layer.h"
#include "state/programs.h"

/* Every tmpfs has a size: filling an unsized one gets the guest killed for memory. */
#define TMPFS_OPTIONS "nosuid,nodev,mode=1777,size=25%"
#define SEALED "nosuid,noexec,nodev"
#define WRITABLE "rbind,rprivate,nosuid,nodev"
/* rro reaches the mounts below the source too. */
#define READ_ONLY WRITABLE ",ro,rro"

static const struct {
    const char *target;
    const char *type;
    const char *options;
} system_mounts[] = {
    { "/proc", "proc", SEALED },
    { "/dev", "tmpfs", "nosuid,strictatime,mode=755,size=4m" },
    { "/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620" },
    { "/dev/shm", "tmpfs", SEALED ",mode=1777,size=64m" },
    { "/dev/mqueue", "mqueue", SEALED },
    { "/sys", "sysfs", SEALED ",ro" },
};

static int check_host_target(const json_t *value, hutch_error **err)
{
    struct hutch__path target = hutch__volume_target(json_string_value(value)).path;
    if (hutch__path_within(target.text, "/usr") && access(target.text, F_OK) < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' cannot be made, because the host image's /usr is read-only; mount "
                           "at another path, such as /workspace",
                           target.text);
    return 0;
}

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err)
{
    if (strcmp(hutch__json_string(call->options, "image"), HUTCH_HOST_IMAGE) != 0)
        return 0;
    if (hutch__path_within(call->home.text, "/usr"))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the host image shows /usr, which holds HUTCH_HOME; move HUTCH_HOME");
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "volumes"), source, value)
        HUTCH_TRY(check_host_target(value, err));
    size_t i;
    json_array_foreach(json_object_get(call->options, "tmpfs"), i, value)
        HUTCH_TRY(check_host_target(value, err));
    return 0;
}

/* These return 0, or -1 without memory. */
static int add(json_t *mounts, const char *target, const char *type, const char *source,
               const char *options)
{
    json_t *words = json_array();
    int r = 0;
    while (*options) {
        size_t length = strcspn(options, ",");
        r |= json_array_append_new(words, json_stringn(options, length));
        options += length + (options[length] ? 1 : 0);
    }
    return r | json_array_append_new(mounts, json_pack("{ssssssso}", "destination", target, "type",
                                                       type, "source", source, "options", words));
}

static int add_host_image(json_t *mounts)
{
    json_auto_t *parts = json_array();
    int r = hutch__host_image_parts(parts);
    size_t i;
    json_t *part;
    json_array_foreach(parts, i, part)
        r |= add(mounts, json_string_value(part), "bind", json_string_value(part), READ_ONLY);
    return r;
}

static const char *target_at(const json_t *mounts, size_t index)
{
    return hutch__json_string(json_array_get(mounts, index), "destination");
}

/* In order of target, so that a mount inside another is not hidden by it. */
static int move_sorted(json_t *mounts, json_t *unsorted)
{
    int r = unsorted ? 0 : -1;
    while (json_array_size(unsorted)) {
        size_t least = 0;
        for (size_t i = 1; i < json_array_size(unsorted); i++)
            least = strcmp(target_at(unsorted, i), target_at(unsorted, least)) < 0 ? i : least;
        r |= json_array_append(mounts, json_array_get(unsorted, least));
        json_array_remove(unsorted, least);
    }
    return r;
}

static int add_requested(json_t *mounts, const json_t *manifest)
{
    const json_t *config = json_object_get(manifest, "config");
    json_auto_t *requested = json_array();
    int r = 0;
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(config, "volumes"), source, value) {
        struct hutch__volume_target target = hutch__volume_target(json_string_value(value));
        r |= add(requested, target.path.text, "bind",
                 hutch__json_string(json_object_get(manifest, "sources"), source),
                 target.read_only ? READ_ONLY : WRITABLE);
    }
    size_t i;
    json_array_foreach(json_object_get(config, "tmpfs"), i, value)
        r |= add(requested, hutch__volume_target(json_string_value(value)).path.text, "tmpfs",
                 "tmpfs", TMPFS_OPTIONS);
    return r | move_sorted(mounts, requested);
}

int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err)
{
    struct hutch__path guest;
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &guest, err));
    json_auto_t *mounts = json_array();
    int r = 0;
    for (size_t i = 0; i < HUTCH_COUNT(system_mounts); i++)
        r |= add(mounts, system_mounts[i].target, system_mounts[i].type, system_mounts[i].type,
                 system_mounts[i].options);
    /* Without one of its own, this would show the caller's. */
    if (has_cgroup)
        r |= add(mounts, "/sys/fs/cgroup", "cgroup", "cgroup", SEALED ",ro");
    if (!json_object_get(container->document, "image"))
        r |= add_host_image(mounts);
    r |= add_requested(mounts, container->manifest);
    /* Relative to the container's directory, since HUTCH_HOME need not be UTF-8. */
    r |= add(mounts, HUTCH_GUEST_MOUNT, "bind",
             hutch__path("../../..%s", guest.text + strlen(call->home.text)).text, READ_ONLY);
    if (r < 0)
        return hutch__fail_memory(err);
    *out = HUTCH_TAKE(mounts);
    return 0;
}
