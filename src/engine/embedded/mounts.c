#include "engine/embedded/mounts.h"

#include <string.h>
#include <sys/stat.h>

#include "config/mount.h"
#include "config/specs.h"
#include "engine/embedded/base_layer.h"
#include "engine/embedded/network.h"
#include "engine/embedded/reviews.h"
#include "engine/embedded/sockets.h"
#include "state/programs.h"
#include "wire/attach.h"
#include "wire/setup.h"

#define SEALED "nosuid,noexec,nodev"
#define WRITABLE "rbind,rprivate,nosuid,nodev"
/* rro reaches the mounts below the source too. crun 1.8 fails if it is given for a file. */
#define READ_ONLY_FILE WRITABLE ",ro"
#define READ_ONLY READ_ONLY_FILE ",rro"

static const struct {
    const char *target;
    const char *type;
    const char *options;
} system_mounts[] = {
    { "/proc", "proc", SEALED },
    { "/dev", "tmpfs", "nosuid,strictatime,mode=755,size=4m" },
    { "/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620" },
    { "/dev/mqueue", "mqueue", SEALED },
};

enum { SHARED_MEMORY_BYTES = 64 << 20 };

size_t hutch__mounts_count(const json_t *config)
{
    return json_array_size(json_object_get(config, "tmpfs")) +
           json_array_size(json_object_get(config, "mounts"));
}

struct hutch__mount hutch__mounts_at(const json_t *config, size_t index)
{
    const json_t *tmpfs = json_object_get(config, "tmpfs");
    struct hutch__mount mount = { .mode = 01777 };
    if (index < json_array_size(tmpfs))
        mount.target = hutch__volume_target(json_string_value(json_array_get(tmpfs, index))).path;
    else
        hutch__mount_parse(json_string_value(json_array_get(json_object_get(config, "mounts"),
                                                            index - json_array_size(tmpfs))),
                           &mount, NULL);
    return mount;
}

static unsigned long long sized_bytes(const json_t *config)
{
    unsigned long long total = 0;
    for (size_t i = 0; i < hutch__mounts_count(config); i++)
        total += HUTCH_MIN(hutch__mounts_at(config, i).size_bytes, 1ULL << 50);
    return total;
}

static int check_host_target(const char *value, hutch_error **err)
{
    struct hutch__path target = hutch__volume_target(value).path;
    if (hutch__path_within(target.text, "/usr") && access(target.text, F_OK) < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' cannot be made, because the host image's /usr is read-only; mount "
                           "at another path, such as /workspace",
                           target.text);
    return 0;
}

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err)
{
    unsigned long long memory = hutch__size_bytes(json_object_get(call->options, "memory"));
    if (memory && sized_bytes(call->options) > memory / 2)
        return hutch__refuse(call, "mounts",
                             "a full tmpfs would leave commands no memory; keep their sizes "
                             "together to half of `memory`",
                             err);
    if (strcmp(hutch__json_string(call->options, "image"), HUTCH_HOST_IMAGE) != 0)
        return 0;
    if (hutch__path_within(call->home.text, "/usr"))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the host image shows /usr, which holds HUTCH_HOME; move HUTCH_HOME");
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "volumes"), source, value)
        HUTCH_TRY(check_host_target(json_string_value(value), err));
    json_object_foreach(json_object_get(call->options, "reviewVolumes"), source, value)
        HUTCH_TRY(check_host_target(json_string_value(value), err));
    for (size_t i = 0; i < hutch__mounts_count(call->options); i++)
        HUTCH_TRY(check_host_target(hutch__mounts_at(call->options, i).target.text, err));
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

static int add_bind(json_t *mounts, const char *target, const char *source, bool read_only)
{
    struct stat status;
    bool is_file = source && stat(source, &status) == 0 && !S_ISDIR(status.st_mode);
    return add(mounts, target, "bind", source,
               !read_only ? WRITABLE
               : is_file  ? READ_ONLY_FILE
                          : READ_ONLY);
}

static int add_host_image(json_t *mounts)
{
    json_auto_t *parts = json_array();
    int r = hutch__host_image_parts(parts);
    size_t i;
    json_t *part;
    json_array_foreach(parts, i, part)
        r |= add_bind(mounts, json_string_value(part), json_string_value(part), true);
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

/* Every tmpfs has a size, and by default all of them fit in `memory`: filling more would get the
 * guest killed. */
static struct hutch__path tmpfs_options(const json_t *config, const struct hutch__mount *mount)
{
    unsigned long long half = hutch__size_bytes(json_object_get(config, "memory")) / 2;
    unsigned long long sharers = 0;
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__mount other = hutch__mounts_at(config, i);
        sharers += !*other.source.text && !other.size_bytes;
    }
    /* A size of 0 would be no limit. */
    unsigned long long share = half && sharers ? (half - sized_bytes(config)) / sharers : 0;
    unsigned long long bytes = mount->size_bytes ? mount->size_bytes : half && !share ? 1 : share;
    return hutch__path("nosuid,nodev,%smode=%o,size=%s", mount->read_only ? "ro," : "", mount->mode,
                       bytes ? hutch__path("%llu", bytes).text : "25%");
}

static int add_system(json_t *mounts, const json_t *config, bool has_cgroup)
{
    int r = 0;
    for (size_t i = 0; i < HUTCH_COUNT(system_mounts); i++)
        r |= add(mounts, system_mounts[i].target, system_mounts[i].type, system_mounts[i].type,
                 system_mounts[i].options);
    unsigned long long share = hutch__size_bytes(json_object_get(config, "memory")) / 4;
    share = share ? HUTCH_MIN(share, SHARED_MEMORY_BYTES) : SHARED_MEMORY_BYTES;
    r |= add(mounts, "/dev/shm", "tmpfs", "tmpfs",
             hutch__path(SEALED ",mode=1777,size=%llu", share).text);
    /* Only the owner of a network namespace may mount its sysfs. */
    bool borrows = geteuid() != 0 && hutch__network_mode(config) == HUTCH_NETWORK_HOST;
    r |= borrows ? add(mounts, "/sys", "bind", "/sys", READ_ONLY ",noexec")
                 : add(mounts, "/sys", "sysfs", "sysfs", SEALED ",ro");
    /* Without one of its own, this would show the caller's. */
    if (has_cgroup)
        r |= add(mounts, "/sys/fs/cgroup", "cgroup", "cgroup", SEALED ",ro");
    else if (borrows)
        r |= add(mounts, "/sys/fs/cgroup", "tmpfs", "tmpfs", SEALED ",ro,size=4k");
    if (hutch__json_flag(config, "ssh"))
        r |= add(mounts, HUTCH_HOST_AGENT_SOCKET, "bind", hutch__sockets_agent(), READ_ONLY_FILE);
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
        r |= add_bind(requested, target.path.text,
                      hutch__json_string(json_object_get(manifest, "sources"), source),
                      target.read_only);
    }
    json_object_foreach(json_object_get(config, "reviewVolumes"), source, value) {
        struct hutch__path target = hutch__volume_target(json_string_value(value)).path;
        r |= add(requested, target.text, "bind",
                 hutch__path("%s/merged", hutch__reviews_directory(target.text).text).text,
                 WRITABLE);
    }
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__mount mount = hutch__mounts_at(config, i);
        r |= *mount.source.text ? add_bind(requested, mount.target.text,
                                           hutch__json_string(json_object_get(manifest, "sources"),
                                                              mount.source.text),
                                           mount.read_only)
                                : add(requested, mount.target.text, "tmpfs", HUTCH_TMPFS_SOURCE,
                                      tmpfs_options(config, &mount).text);
    }
    return r | move_sorted(mounts, requested);
}

int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err)
{
    struct hutch__path guest;
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &guest, err));
    json_auto_t *mounts = json_array();
    int r = add_system(mounts, json_object_get(container->manifest, "config"), has_cgroup);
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
