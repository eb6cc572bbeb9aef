#include "engine/embedded/run/mounts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "egress/files.h"
#include "engine/embedded/store/generated_layers.h"
#include "state/programs.h"
#include "wire/attach.h"
#include "wire/gateway.h"
#include "wire/setup.h"

/* Each tmpfs size is capped at this value when the sizes are added, so the sum cannot overflow. */
#define TMPFS_COUNTED_MAX_BYTES (UINT64_C(1) << 50)

enum {
    SHARED_MEMORY_MAX_BYTES = 64 << 20,

    NOSUID_NODEV = HUTCH_MOUNT_FLAG_NOSUID | HUTCH_MOUNT_FLAG_NODEV,
    NOSUID_NODEV_NOEXEC = NOSUID_NODEV | HUTCH_MOUNT_FLAG_NOEXEC,
    NO_LINKS = HUTCH_MOUNT_FLAG_NO_LINKS,
    READ_ONLY = HUTCH_MOUNT_FLAG_READ_ONLY,
    READ_ONLY_TREE = READ_ONLY | HUTCH_MOUNT_FLAG_READ_ONLY_BELOW,
};

static const struct {
    const char *target;
    const char *type;
    unsigned flags;
    const char *data;
} fixed_mounts[] = {
    { "/proc", "proc", NOSUID_NODEV_NOEXEC, "" },
    { "/dev", "tmpfs", HUTCH_MOUNT_FLAG_NOSUID | HUTCH_MOUNT_FLAG_STRICTATIME, "mode=755,size=4m" },
    { "/dev/pts", "devpts", HUTCH_MOUNT_FLAG_NOSUID | HUTCH_MOUNT_FLAG_NOEXEC,
      "newinstance,ptmxmode=0666,mode=0620" },
    { "/dev/mqueue", "mqueue", NOSUID_NODEV_NOEXEC, "" },
};

/* The sum of the tmpfs sizes that the options give. A tmpfs without a size adds nothing. */
static uint64_t given_tmpfs_bytes(const struct hutch__spec *spec)
{
    uint64_t total = 0;
    for (size_t i = 0; i < spec->mounts.count; i++)
        total += HUTCH_MIN(spec->mounts.items[i].size_bytes, TMPFS_COUNTED_MAX_BYTES);
    return total;
}

static int check_host_image(const struct hutch__call *call, hutch_error **err)
{
    if (hutch__path_within(call->home.text, "/usr"))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the host image shows /usr, which holds HUTCH_HOME; move HUTCH_HOME");
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const char *target = call->spec->mounts.items[i].target;
        if (target && hutch__path_within(target, "/usr") && access(target, F_OK) < 0)
            return hutch__fail(err, HUTCH_EINVALID,
                               "'%s' cannot be made, because the host image's /usr is read-only; "
                               "mount at another path, such as /workspace",
                               target);
    }
    return 0;
}

/* People mount a part of a project read-only to protect it. A mount point cannot be renamed or
 * removed, but that holds only within its own mount namespace. */
static int check_nested(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__mount_list *mounts = &call->spec->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct hutch__mount *inner = &mounts->items[i];
        if (inner->kind != HUTCH_MOUNT_BIND || !inner->read_only)
            continue;
        for (size_t k = 0; k < mounts->count; k++) {
            const struct hutch__mount *outer = &mounts->items[k];
            if (outer->kind == HUTCH_MOUNT_BIND && !outer->read_only &&
                hutch__path_within(inner->target, outer->target))
                return hutch__engine_refuse(
                    call, err, "nested",
                    "a command could replace '%s', which is read-only, through the writable volume "
                    "'%s'; make that a review volume",
                    inner->target, outer->target);
        }
    }
    return 0;
}

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err)
{
    uint64_t memory_bytes = call->spec->limits.memory_bytes;
    if (memory_bytes && given_tmpfs_bytes(call->spec) > memory_bytes / 2)
        return hutch__engine_refuse(call, err, "mounts",
                                    "a full tmpfs would leave commands no memory; keep their sizes "
                                    "together to half of `memory`");
    if (call->spec->nested)
        HUTCH_TRY(check_nested(call, err));
    return call->spec->image.is_host ? check_host_image(call, err) : 0;
}

/* Appends a mount, with a copy of its source. */
static int add_mount(struct hutch__mount_plan *plan, struct hutch__planned_mount mount,
                     const char *source, hutch_error **err)
{
    struct hutch__planned_mount *grown =
        realloc(plan->inside, (plan->inside_count + 1) * sizeof(*grown));
    if (!grown)
        return hutch__fail_memory(err);
    plan->inside = grown;
    mount.source = strdup(source);
    plan->inside[plan->inside_count++] = mount;
    return mount.source ? 0 : hutch__fail_memory(err);
}

static int add_file_system(struct hutch__mount_plan *plan, const char *target, const char *type,
                           unsigned flags, const char *data, hutch_error **err)
{
    struct hutch__planned_mount mount = { .target = target,
                                          .type = type,
                                          .flags = flags | NO_LINKS };
    snprintf(mount.data, sizeof(mount.data), "%s", data);
    return add_mount(plan, mount, type, err);
}

static int add_bind(struct hutch__mount_plan *plan, const char *target, const char *source,
                    unsigned flags, hutch_error **err)
{
    struct hutch__planned_mount mount = { .target = target,
                                          .type = "bind",
                                          .flags = HUTCH_MOUNT_FLAG_BIND | NOSUID_NODEV | flags };
    return add_mount(plan, mount, source, err);
}

/* The shim has already set the flags of a staged mount. */
static int add_staged(struct hutch__mount_plan *plan, const char *target,
                      struct hutch__staged_name name, unsigned flags, hutch_error **err)
{
    struct hutch__planned_mount mount = { .target = target,
                                          .type = "bind",
                                          .flags = HUTCH_MOUNT_FLAG_BIND | flags };
    return add_mount(plan, mount, name.text, err);
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* A file has no mounts below it, and crun 1.8 fails if it is asked to make those read-only. */
static unsigned read_only_flags(const char *host_path)
{
    return is_file(host_path) ? READ_ONLY : READ_ONLY_TREE;
}

static int add_shared_memory(struct hutch__mount_plan *plan, const struct hutch__spec *spec,
                             hutch_error **err)
{
    uint64_t bytes = SHARED_MEMORY_MAX_BYTES;
    if (spec->limits.memory_bytes)
        bytes = HUTCH_MIN(spec->limits.memory_bytes / 4, bytes);
    char data[sizeof(plan->inside->data)];
    snprintf(data, sizeof(data), "mode=1777,size=%" PRIu64, bytes);
    return add_file_system(plan, "/dev/shm", "tmpfs", NOSUID_NODEV_NOEXEC, data, err);
}

static int add_sys(struct hutch__mount_plan *plan, const struct hutch__mount_inputs *inputs,
                   hutch_error **err)
{
    /* Mounting sysfs needs privilege over the network namespace. A user namespace has none over the
     * host's network, so the host's /sys is bind-mounted in that case. */
    bool binds_host_sys = inputs->spec->network.kind == HUTCH_NETWORK_KIND_HOST;
    if (binds_host_sys)
        HUTCH_TRY(
            add_bind(plan, "/sys", "/sys", NOSUID_NODEV_NOEXEC | READ_ONLY_TREE | NO_LINKS, err));
    else
        HUTCH_TRY(add_file_system(plan, "/sys", "sysfs", NOSUID_NODEV_NOEXEC | READ_ONLY, "", err));

    /* A container without a cgroup of its own must not see the caller's. A bind mount of the host's
     * /sys would show it, so an empty tmpfs covers it there. */
    if (inputs->has_cgroup)
        return add_file_system(plan, HUTCH_CGROUP_ROOT, "cgroup", NOSUID_NODEV_NOEXEC | READ_ONLY,
                               "", err);
    if (binds_host_sys)
        return add_file_system(plan, HUTCH_CGROUP_ROOT, "tmpfs", NOSUID_NODEV_NOEXEC | READ_ONLY,
                               "size=4k", err);
    return 0;
}

static int add_system_mounts(struct hutch__mount_plan *plan,
                             const struct hutch__mount_inputs *inputs, hutch_error **err)
{
    for (size_t i = 0; i < HUTCH_COUNT(fixed_mounts); i++)
        HUTCH_TRY(add_file_system(plan, fixed_mounts[i].target, fixed_mounts[i].type,
                                  fixed_mounts[i].flags, fixed_mounts[i].data, err));
    HUTCH_TRY(add_shared_memory(plan, inputs->spec, err));
    HUTCH_TRY(add_sys(plan, inputs, err));
    if (!inputs->spec->virtualization)
        return 0;
    return add_staged(plan, HUTCH_KVM_DEVICE, hutch__stage_device(&plan->stage, HUTCH_KVM_DEVICE),
                      NO_LINKS, err);
}

static int add_host_image(struct hutch__mount_plan *plan, hutch_error **err)
{
    const char *paths[HUTCH_HOST_IMAGE_PATHS_MAX];
    size_t count = hutch__host_image_paths(paths);
    for (size_t i = 0; i < count; i++)
        HUTCH_TRY(add_bind(plan, paths[i], paths[i], read_only_flags(paths[i]), err));
    return 0;
}

/* Returns the size for a tmpfs that was given none, or 0 if memory has no limit. A tmpfs counts
 * against `memory`, and filling it must not get the guest killed. So the tmpfs mounts in the
 * options together get half of `memory`, and those without a size share the remainder equally. */
static uint64_t default_tmpfs_bytes(const struct hutch__spec *spec)
{
    size_t unsized_count = 0;
    for (size_t i = 0; i < spec->mounts.count; i++)
        if (spec->mounts.items[i].kind == HUTCH_MOUNT_TMPFS && !spec->mounts.items[i].size_bytes)
            unsized_count++;
    if (!spec->limits.memory_bytes || !unsized_count)
        return 0;
    uint64_t left_bytes = spec->limits.memory_bytes / 2 - given_tmpfs_bytes(spec);
    /* To the kernel, a size of 0 means no limit. */
    if (left_bytes < unsized_count)
        return 1;
    return left_bytes / unsized_count;
}

static int add_tmpfs(struct hutch__mount_plan *plan, const struct hutch__spec *spec,
                     const struct hutch__mount *mount, hutch_error **err)
{
    struct hutch__planned_mount tmpfs = { .target = mount->target,
                                          .type = "tmpfs",
                                          .flags = NOSUID_NODEV };
    if (mount->read_only)
        tmpfs.flags |= READ_ONLY;
    uint64_t bytes = mount->size_bytes ? mount->size_bytes : default_tmpfs_bytes(spec);
    if (bytes)
        snprintf(tmpfs.data, sizeof(tmpfs.data), "mode=%o,size=%" PRIu64, mount->mode, bytes);
    else
        snprintf(tmpfs.data, sizeof(tmpfs.data), "mode=%o,size=25%%", mount->mode);
    return add_mount(plan, tmpfs, HUTCH_TMPFS_SOURCE, err);
}

static int add_requested_mount(struct hutch__mount_plan *plan,
                               const struct hutch__mount_inputs *inputs,
                               const struct hutch__mount *mount, hutch_error **err)
{
    switch (mount->kind) {
    case HUTCH_MOUNT_BIND:
    case HUTCH_MOUNT_REVIEW:
        return add_staged(plan, mount->target, hutch__stage_volume(&plan->stage, inputs, mount), 0,
                          err);
    case HUTCH_MOUNT_TMPFS:
        return add_tmpfs(plan, inputs->spec, mount, err);
    default:
        /* Creation refuses every other kind of mount, so the stored spec must be damaged. */
        return hutch__fail(err, HUTCH_ESTATE,
                           "its stored mount '%s' is damaged; destroy the sandbox, and create it "
                           "again",
                           mount->text);
    }
}

static int compare_targets(const void *left, const void *right)
{
    const struct hutch__planned_mount *one = left;
    const struct hutch__planned_mount *other = right;
    return strcmp(one->target, other->target);
}

static int add_requested_mounts(struct hutch__mount_plan *plan,
                                const struct hutch__mount_inputs *inputs, hutch_error **err)
{
    const struct hutch__mount_list *requested = &inputs->spec->mounts;
    if (!requested->count)
        return 0;
    size_t first = plan->inside_count;
    for (size_t i = 0; i < requested->count; i++)
        HUTCH_TRY(add_requested_mount(plan, inputs, &requested->items[i], err));
    /* Sorted by target, a mount comes after the one that contains it, and is not hidden by it. */
    qsort(plan->inside + first, requested->count, sizeof(*plan->inside), compare_targets);
    return 0;
}

static int add_own_directory(struct hutch__mount_plan *plan, const char *target, const char *path,
                             hutch_error **err)
{
    return add_staged(plan, target, hutch__stage_own_directory(&plan->stage, path), NO_LINKS, err);
}

/* The guest comes last, so that no other mount can cover it. */
static int add_own_mounts(struct hutch__mount_plan *plan, const struct hutch__mount_inputs *inputs,
                          hutch_error **err)
{
    struct hutch__path directory;
    if (inputs->spec->secrets.host_count) {
        directory = hutch__egress_path(inputs->call, inputs->container->name, HUTCH_EGRESS_TRUST);
        HUTCH_TRY(add_own_directory(plan, HUTCH_TRUST_MOUNT, directory.text, err));
    }
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], inputs->call->home.text, &directory, err));
    return add_own_directory(plan, HUTCH_GUEST_MOUNT, directory.text, err);
}

int hutch__mount_plan_init(struct hutch__mount_plan *out, const struct hutch__mount_inputs *inputs,
                           hutch_error **err)
{
    *out = (struct hutch__mount_plan){ 0 };
    hutch__stage_begin(&out->stage, inputs);
    HUTCH_TRY(add_system_mounts(out, inputs, err));
    bool has_host_image = !json_object_get(inputs->container->document, "image");
    if (has_host_image)
        HUTCH_TRY(add_host_image(out, err));
    HUTCH_TRY(add_requested_mounts(out, inputs, err));
    HUTCH_TRY(add_own_mounts(out, inputs, err));
    return out->stage.steps.bytes.failed ? hutch__fail_memory(err) : 0;
}

void hutch__mount_plan_clear(struct hutch__mount_plan *plan)
{
    hutch__words_clear(&plan->stage.steps);
    for (size_t i = 0; i < plan->inside_count; i++)
        free(plan->inside[i].source);
    free(plan->inside);
    *plan = (struct hutch__mount_plan){ 0 };
}
