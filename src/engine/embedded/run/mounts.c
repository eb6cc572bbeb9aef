#include "engine/embedded/run/mounts.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "config/old_mount.h"
#include "config/values.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/sockets.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reviews.h"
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

struct hutch__old_mount hutch__mounts_at(const json_t *config, size_t index)
{
    const json_t *tmpfs = json_object_get(config, "tmpfs");
    struct hutch__old_mount mount = { .mode = 01777 };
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

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static const char *read_only_options(const char *source)
{
    return is_file(source) ? READ_ONLY_FILE : READ_ONLY;
}

/* Where the shim mounts a host path, relative to the container's directory. */
static struct hutch__path staging_point(const char *real_source)
{
    return hutch__path("volumes/%s", hutch__sha256(real_source, strlen(real_source)).text);
}

static const char *real_source_of(const struct hutch__container *container, const char *source)
{
    return hutch__json_string_or(json_object_get(container->manifest, "sources"), source, "");
}

static int add_volume(json_t *mounts, const struct hutch__call *call,
                      const struct hutch__container *container, const char *source,
                      const char *target, bool read_only)
{
    struct hutch__path point = staging_point(real_source_of(container, source));
    struct hutch__path absolute = hutch__container_path(call, container->name, point.text);
    return add(mounts, target, "bind", point.text,
               read_only ? read_only_options(absolute.text) : WRITABLE);
}

static int add_host_image(json_t *mounts)
{
    json_auto_t *parts = json_array();
    int r = hutch__host_image_parts(parts);
    size_t i;
    json_t *part;
    json_array_foreach(parts, i, part) {
        const char *path = json_string_value(part);
        r |= add(mounts, path, "bind", path, read_only_options(path));
    }
    return r;
}

static int compare_targets(const void *left, const void *right)
{
    return strcmp(hutch__json_string(*(json_t *const *)left, "destination"),
                  hutch__json_string(*(json_t *const *)right, "destination"));
}

/* In order of target, so that a mount inside another is not hidden by it. */
static int append_sorted(json_t *mounts, const json_t *unsorted)
{
    size_t count = json_array_size(unsorted);
    HUTCH_AUTO_FREE json_t **sorted = calloc(count + 1, sizeof(json_t *));
    if (!unsorted || !sorted)
        return -1;
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(unsorted, i);
    qsort(sorted, count, sizeof(json_t *), compare_targets);
    int r = 0;
    for (size_t i = 0; i < count; i++)
        r |= json_array_append(mounts, sorted[i]);
    return r;
}

/* Every tmpfs has a size, and by default all of them fit in `memory`: filling more would get the
 * guest killed. Returns the size of one that has none of its own, or 0 if memory has no limit. */
static unsigned long long tmpfs_share_bytes(const json_t *config)
{
    unsigned long long half = hutch__size_bytes(json_object_get(config, "memory")) / 2;
    if (!half)
        return 0;
    unsigned long long sharers = 0;
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__old_mount mount = hutch__mounts_at(config, i);
        if (!*mount.source.text && !mount.size_bytes)
            sharers++;
    }
    unsigned long long share = sharers ? (half - sized_bytes(config)) / sharers : 0;
    /* To the kernel, a size of 0 is no limit. */
    return share ? share : 1;
}

static struct hutch__path tmpfs_options(const struct hutch__old_mount *mount,
                                        unsigned long long share_bytes)
{
    unsigned long long bytes = mount->size_bytes ? mount->size_bytes : share_bytes;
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

static int add_requested(json_t *mounts, const struct hutch__call *call,
                         const struct hutch__container *container)
{
    const json_t *config = json_object_get(container->manifest, "config");
    json_auto_t *requested = json_array();
    int r = 0;
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(config, "volumes"), source, value) {
        struct hutch__volume_target target = hutch__volume_target(json_string_value(value));
        r |= add_volume(requested, call, container, source, target.path.text, target.read_only);
    }
    json_object_foreach(json_object_get(config, "reviewVolumes"), source, value) {
        struct hutch__path target = hutch__volume_target(json_string_value(value)).path;
        r |= add(requested, target.text, "bind",
                 hutch__path("%s/merged", hutch__reviews_directory(target.text).text).text,
                 WRITABLE);
    }
    unsigned long long share_bytes = tmpfs_share_bytes(config);
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__old_mount mount = hutch__mounts_at(config, i);
        if (*mount.source.text)
            r |= add_volume(requested, call, container, mount.source.text, mount.target.text,
                            mount.read_only);
        else
            r |= add(requested, mount.target.text, "tmpfs", HUTCH_TMPFS_SOURCE,
                     tmpfs_options(&mount, share_bytes).text);
    }
    return r | append_sorted(mounts, requested);
}

/* The real paths of the volumes and the bind mounts, as a set. NULL without memory. */
static json_t *real_sources(const struct hutch__container *container)
{
    const json_t *config = json_object_get(container->manifest, "config");
    json_auto_t *sources = json_object();
    int r = 0;
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(config, "volumes"), source, value)
        r |= json_object_set(sources, real_source_of(container, source), json_true());
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__old_mount mount = hutch__mounts_at(config, i);
        if (*mount.source.text)
            r |=
                json_object_set(sources, real_source_of(container, mount.source.text), json_true());
    }
    return r < 0 ? NULL : HUTCH_TAKE(sources);
}

/* A file can be mounted only on a file, and a directory on a directory. A source may have changed
 * from one to the other since the last start. */
static int make_staging_points(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    json_auto_t *sources = real_sources(container);
    if (!sources)
        return hutch__fail_memory(err);
    struct hutch__path parent = hutch__container_path(call, container->name, "volumes");
    const char *source;
    json_t *value;
    json_object_foreach(sources, source, value) {
        struct hutch__path point =
            hutch__container_path(call, container->name, staging_point(source).text);
        if (access(point.text, F_OK) == 0 && is_file(point.text) == is_file(source))
            continue;
        remove(point.text);
        HUTCH_TRY(hutch__directory_make(parent.text, 0700, err));
        HUTCH_TRY(is_file(source) ? hutch__file_write(point.text, "", 0, 0600, err)
                                  : hutch__directory_make(point.text, 0700, err));
    }
    return 0;
}

int hutch__mounts_add_steps(const struct hutch__container *container, struct hutch__words *steps,
                            hutch_error **err)
{
    json_auto_t *sources = real_sources(container);
    if (!sources)
        return hutch__fail_memory(err);
    const char *source;
    json_t *value;
    json_object_foreach(sources, source, value) {
        hutch__words_add(steps, "volume");
        hutch__words_add(steps, "%s", source);
        hutch__words_add(steps, "%s", staging_point(source).text);
    }
    return 0;
}

int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err)
{
    struct hutch__path guest;
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &guest, err));
    HUTCH_TRY(make_staging_points(call, container, err));
    json_auto_t *mounts = json_array();
    int r = add_system(mounts, json_object_get(container->manifest, "config"), has_cgroup);
    if (!json_object_get(container->document, "image"))
        r |= add_host_image(mounts);
    r |= add_requested(mounts, call, container);
    /* Relative to the container's directory, since HUTCH_HOME need not be UTF-8. */
    r |= add(mounts, HUTCH_GUEST_MOUNT, "bind",
             hutch__path("../../..%s", guest.text + strlen(call->home.text)).text, READ_ONLY);
    if (r < 0)
        return hutch__fail_memory(err);
    *out = HUTCH_TAKE(mounts);
    return 0;
}
