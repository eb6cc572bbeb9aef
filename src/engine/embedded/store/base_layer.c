#include "engine/embedded/store/base_layer.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

/* Links into /usr on most systems, and directories on the rest. */
static const char *const usr_companions[] = {
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"
};

/* What the host's tools need of /etc. The rest of it holds secrets. */
static const char *const host_parts[] = {
    "/usr",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
};

struct entry {
    const char *path;
    mode_t mode;
    const char *content; /* NULL for a directory */
};

static const struct entry host_entries[] = {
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

static int add(const char *directory, const struct entry *entry, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/%s", directory, entry->path);
    if (!entry->content)
        return hutch__directory_make(path.text, entry->mode, err);
    return hutch__file_write(path.text, entry->content, strlen(entry->content), entry->mode, err);
}

static int add_link(const char *directory, const char *path, const char *target, hutch_error **err)
{
    if (symlink(target, hutch__path("%s%s", directory, path).text) < 0)
        return hutch__fail_errno(err, "cannot make a link in '%s'", directory);
    return 0;
}

static int add_host_root(const char *directory, const json_t *config, hutch_error **err)
{
    for (size_t i = 0; i < HUTCH_COUNT(host_entries); i++)
        HUTCH_TRY(add(directory, &host_entries[i], err));
    /* On a writable root the guest makes it, which also gives it to the sandbox's user. */
    if (hutch__json_flag(config, "readonlyRootfs"))
        HUTCH_TRY(add(directory, &(struct entry){ "workspace", 0755, NULL }, err));
    for (size_t i = 0; i < HUTCH_COUNT(usr_companions); i++) {
        char target[256] = "";
        if (readlink(usr_companions[i], target, sizeof(target) - 1) > 0)
            HUTCH_TRY(add_link(directory, usr_companions[i], target, err));
    }
    HUTCH_TRY(add_link(directory, "/etc/mtab", "../proc/self/mounts", err));
    return add_link(directory, "/etc/os-release", "../usr/lib/os-release", err);
}

int hutch__base_layer_write_names(const char *directory, const char *name, hutch_error **err)
{
    struct hutch__path hostname = hutch__path(HUTCH_HOSTNAME_FORMAT "\n", name);
    struct hutch__path hosts = hutch__path(
        "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.1.1\t%s", hostname.text);
    const struct entry entries[] = {
        { "", 0755, NULL },
        { "etc", 0755, NULL },
        { "etc/hostname", 0644, hostname.text },
        { "etc/hosts", 0644, hosts.text },
    };
    for (size_t i = 0; i < HUTCH_COUNT(entries); i++)
        HUTCH_TRY(add(directory, &entries[i], err));
    return 0;
}

int hutch__base_layer_make(const char *directory, const json_t *container, hutch_error **err)
{
    HUTCH_TRY(hutch__base_layer_write_names(directory, hutch__json_string(container, "name"), err));
    if (json_object_get(container, "image"))
        return 0;
    return add_host_root(directory,
                         json_object_get(json_object_get(container, "manifest"), "config"), err);
}

int hutch__host_image_parts(json_t *paths)
{
    int r = paths ? 0 : -1;
    struct stat status;
    for (size_t i = 0; i < HUTCH_COUNT(host_parts); i++)
        if (stat(host_parts[i], &status) == 0)
            r |= json_array_append_new(paths, json_string(host_parts[i]));
    for (size_t i = 0; i < HUTCH_COUNT(usr_companions); i++)
        if (lstat(usr_companions[i], &status) == 0 && S_ISDIR(status.st_mode))
            r |= json_array_append_new(paths, json_string(usr_companions[i]));
    return r;
}
