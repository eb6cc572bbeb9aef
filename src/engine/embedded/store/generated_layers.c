#include "engine/embedded/store/generated_layers.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/secrets.h"
#include "engine/embedded/net/resolver.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "wire/shim.h"

#define HOSTS_PREFIX "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.1.1\t"

enum { HOSTNAME_SIZE = 64 };

/* These are links into /usr on most systems, and directories on the rest. */
static const char *const usr_merge_paths[] = {
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

/* The host's tools, and the parts of /etc that they need. The rest of /etc may hold secrets, and
 * host/settings.c picks single files from it. */
static const char *const shared_host_paths[] = {
    "/usr",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/java/cacerts",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
};

_Static_assert(HUTCH_COUNT(usr_merge_paths) + HUTCH_COUNT(shared_host_paths) <=
                   HUTCH_HOST_IMAGE_PATHS_MAX,
               "HUTCH_HOST_IMAGE_PATHS_MAX is too small");

struct entry {
    const char *path;
    mode_t mode;
    const char *content; /* NULL for a directory */
};

static const struct entry host_image_entries[] = {
    { "home", 0755, NULL },
    { "root", 0700, NULL },
    { "run", 0755, NULL },
    { "tmp", 01777, NULL },
    { "var", 0755, NULL },
    { "var/tmp", 01777, NULL },
    { "etc/passwd", 0644,
      "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n" },
    { "etc/group", 0644, "root:x:0:\nnogroup:x:65534:\n" },
    { "etc/nsswitch.conf", 0644, "passwd: files\ngroup: files\nhosts: files dns\n" },
};

static int add_entry(const char *layer, const struct entry *entry, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/%s", layer, entry->path);
    if (!entry->content)
        return hutch__directory_make(path.text, entry->mode, err);
    return hutch__file_write(path.text, entry->content, strlen(entry->content), entry->mode, err);
}

static int add_link(const char *layer, const char *path, const char *target, hutch_error **err)
{
    if (symlink(target, hutch__path("%s%s", layer, path).text) < 0)
        return hutch__fail_errno(err, "cannot make a link in '%s'", layer);
    return 0;
}

/* Makes a layer that has only the container's /etc/hostname and /etc/hosts. */
static int make_layer_with_hostname(const struct hutch__spec *spec, const char *layer,
                                    const char *container_name, hutch_error **err)
{
    char hostname_line[HOSTNAME_SIZE + 1];
    snprintf(hostname_line, sizeof(hostname_line), HUTCH_HOSTNAME_FORMAT "\n", container_name);
    HUTCH_AUTO_BUF struct hutch__buf hosts = { 0 };
    hutch__buf_printf(&hosts, HOSTS_PREFIX "%s", hostname_line);
    struct hutch__range_text address;
    for (size_t i = 0; i < spec->secrets.host_count; i++)
        if (hutch__secret_stand_in_address(spec, i, &address))
            hutch__buf_printf(&hosts, "%s\t%s\n", address.text, spec->secrets.hosts[i].host.name);
    if (hosts.failed)
        return hutch__fail_memory(err);
    const struct entry entries[] = {
        { "", 0755, NULL },
        { "etc", 0755, NULL },
        { "etc/hostname", 0644, hostname_line },
        { "etc/hosts", 0644, hosts.data },
    };
    for (size_t i = 0; i < HUTCH_COUNT(entries); i++)
        HUTCH_TRY(add_entry(layer, &entries[i], err));
    return 0;
}

static int add_host_image_root(const struct hutch__spec *spec, const char *layer, hutch_error **err)
{
    for (size_t i = 0; i < HUTCH_COUNT(host_image_entries); i++)
        HUTCH_TRY(add_entry(layer, &host_image_entries[i], err));
    /* The guest cannot create /workspace on a read-only root, so it is created here. On a writable
     * root the guest creates it, and gives it to the sandbox's user. */
    if (spec->read_only_root)
        HUTCH_TRY(add_entry(layer, &(struct entry){ .path = "workspace", .mode = 0755 }, err));
    for (size_t i = 0; i < HUTCH_COUNT(usr_merge_paths); i++) {
        char target[256] = "";
        if (readlink(usr_merge_paths[i], target, sizeof(target) - 1) > 0)
            HUTCH_TRY(add_link(layer, usr_merge_paths[i], target, err));
    }
    HUTCH_TRY(add_link(layer, "/etc/mtab", "../proc/self/mounts", err));
    return add_link(layer, "/etc/os-release", "../usr/lib/os-release", err);
}

int hutch__base_layer_make(const struct hutch__spec *spec, const char *container_name,
                           const char *directory, hutch_error **err)
{
    struct hutch__path layer = hutch__path("%s/" HUTCH_BASE_LAYER, directory);
    HUTCH_TRY(make_layer_with_hostname(spec, layer.text, container_name, err));
    return spec->image.is_host ? add_host_image_root(spec, layer.text, err) : 0;
}

size_t hutch__host_image_paths(const char *paths[HUTCH_HOST_IMAGE_PATHS_MAX])
{
    size_t count = 0;
    struct stat status;
    for (size_t i = 0; i < HUTCH_COUNT(shared_host_paths); i++)
        if (stat(shared_host_paths[i], &status) == 0)
            paths[count++] = shared_host_paths[i];
    for (size_t i = 0; i < HUTCH_COUNT(usr_merge_paths); i++)
        if (lstat(usr_merge_paths[i], &status) == 0 && S_ISDIR(status.st_mode))
            paths[count++] = usr_merge_paths[i];
    return count;
}

/* Finds the topmost of the checkpoint's layers that has `path`, and returns false if none has. */
static bool find_in_checkpoint(const struct hutch__call *call,
                               const struct hutch__container *container, const char *path,
                               struct hutch__layer *layer, struct stat *status)
{
    struct hutch__stack stack = hutch__stack_of_checkpoint(container->document);
    *status = (struct stat){ 0 };
    for (size_t i = 0; i < stack.count; i++) {
        *layer = stack.items[i];
        if (lstat(hutch__path("%s/%s", hutch__layer_original(call, layer).text, path).text,
                  status) == 0 ||
            errno == EACCES)
            return true;
    }
    return false;
}

int hutch__fork_layer_make(const struct hutch__call *call, const struct hutch__container *container,
                           const char *directory, hutch_error **err)
{
    if (!hutch__stack_of_checkpoint(container->document).count)
        return 0;
    struct hutch__layer owner;
    struct stat status;
    find_in_checkpoint(call, container, "etc", &owner, &status);
    /* If the checkpoint's /etc is a symbolic link, a directory /etc in a higher layer would hide
     * the link and so all of its files. No fork layer is made then. */
    if (S_ISLNK(status.st_mode))
        return 0;

    HUTCH_AUTO_FREE char *layer = hutch__text_format("%s/" HUTCH_FORK_LAYER, directory);
    if (!layer)
        return hutch__fail_memory(err);
    HUTCH_TRY(make_layer_with_hostname(call->spec, layer, container->name, err));
    if (!S_ISDIR(status.st_mode) ||
        !find_in_checkpoint(call, container, "etc/resolv.conf", &owner, &status))
        return 0;
    /* A fork must not use the name servers of the checkpointed sandbox, so an empty resolv.conf
     * hides the checkpoint's. Each start replaces that file, unless the sandbox is to have no DNS.
     */
    const struct entry empty_file = { .path = "etc/resolv.conf", .mode = 0644, .content = "" };
    return add_entry(layer, &empty_file, err);
}

/* The topmost layer that has /etc gives it its owner and mode, and those must stay the
 * checkpoint's. hutch itself has to write in the fork layer's /etc, so the owner and mode are set
 * on an /etc in the upper directory instead. */
static int copy_etc_owner_and_mode(const struct hutch__call *call,
                                   const struct hutch__identity *identity, const char *directory,
                                   const struct hutch__layer *layer, hutch_error **err)
{
    static const char *const programs[] = { "chown", "chmod" };
    HUTCH_TRY(add_entry(directory, &(struct entry){ .path = "upper/etc", .mode = 0755 }, err));
    struct hutch__path etc = hutch__path("%s/etc", hutch__layer_original(call, layer).text);
    for (size_t i = 0; i < HUTCH_COUNT(programs); i++) {
        const char *const argv[] = { programs[i], "--reference", etc.text, "upper/etc", NULL };
        struct hutch__shim_job job = {
            .process = { .name = programs[i],
                         .argv = argv,
                         .timeout_ms = call->timeout_ms,
                         .cancel = call->cancel },
            .directory = directory,
            .as_root = true,
            .identity = identity,
        };
        HUTCH_TRY(hutch__shim_run(call, &job, err));
    }
    return hutch__swapped_convert(call, layer->swapped_ids, directory, "upper/etc", err);
}

static bool is_like_generated_etc(const struct hutch__layer *layer, const struct stat *status,
                                  const struct hutch__identity *identity)
{
    return !layer->swapped_ids.uid && (status->st_mode & 07777) == 0755 &&
           status->st_uid == identity->root_uid && status->st_gid == identity->root_gid;
}

int hutch__upper_directory_make(const struct hutch__call *call,
                                const struct hutch__container *container,
                                const struct hutch__identity *identity, const char *directory,
                                hutch_error **err)
{
    /* The upper directory's mode becomes that of the sandbox's root. */
    HUTCH_TRY(add_entry(directory, &(struct entry){ .path = "upper", .mode = 0755 }, err));
    HUTCH_TRY(add_entry(directory,
                        &(struct entry){ .path = HUTCH_SHIM_STAGE_DIRECTORY, .mode = 0755 }, err));
    struct hutch__layer layer;
    struct stat status;
    if (find_in_checkpoint(call, container, "etc", &layer, &status) && S_ISDIR(status.st_mode) &&
        !is_like_generated_etc(&layer, &status, identity))
        HUTCH_TRY(copy_etc_owner_and_mode(call, identity, directory, &layer, err));
    return hutch__swapped_convert(call, hutch__swapped_ids(container), directory, "upper", err);
}

bool hutch__fork_layer_exists(const struct hutch__call *call, const char *container_name)
{
    return hutch__container_has_file(call, container_name, HUTCH_FORK_LAYER);
}

int hutch__generated_layers_update(const struct hutch__call *call, const char *container_name,
                                   const struct hutch__spec *spec, hutch_error **err)
{
    const char *resolv_conf = hutch__fork_layer_exists(call, container_name)
                                  ? HUTCH_FORK_LAYER "/etc/resolv.conf"
                                  : HUTCH_BASE_LAYER "/etc/resolv.conf";
    return hutch__resolver_write(hutch__container_path(call, container_name, resolv_conf).text,
                                 &spec->network, err);
}
