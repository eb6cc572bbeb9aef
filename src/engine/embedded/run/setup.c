#include "engine/embedded/run/setup.h"

#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "config/values.h"
#include "engine/embedded/embedded.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/sockets.h"
#include "engine/embedded/run/mounts.h"
#include "engine/embedded/run/oci_spec.h"
#include "wire/setup.h"

/* The strings stay the array's. */
static const char **string_array(const json_t *array)
{
    const char **strings = calloc(json_array_size(array) + 1, sizeof(*strings));
    size_t count = 0;
    for (size_t i = 0; strings && i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            strings[count++] = json_string_value(json_array_get(array, i));
    return strings;
}

static void write_options(struct hutch__buf *setup, const json_t *config, uint32_t flags)
{
    flags |= hutch__network_mode(config) == HUTCH_NETWORK_OUTBOUND ? HUTCH_SETUP_NETWORK : 0;
    flags |= hutch__json_flag(config, "ssh") ? HUTCH_SETUP_SSH : 0;
    flags |= hutch__json_flag(config, "virtualization") ? HUTCH_SETUP_KVM : 0;
    hutch__write_u32(setup, flags);
    hutch__write_u64(setup, hutch__oci_spec_capabilities(config));
    hutch__write_u64(setup, hutch__size_bytes(json_object_get(config, "memory")));
    hutch__write_u64(setup, (uint64_t)(hutch__cpu_count(json_object_get(config, "cpus")) * 1000));
    hutch__write_u64(setup, (uint64_t)json_integer_value(json_object_get(config, "pidsLimit")));
    const json_t *sockets = json_object_get(config, "publishedSockets");
    hutch__write_u32(setup, (uint32_t)json_array_size(sockets));
    for (size_t i = 0; i < json_array_size(sockets); i++)
        hutch__write_string(setup, hutch__sockets_inner_path(json_array_get(sockets, i)));
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__old_mount mount = hutch__mounts_at(config, i);
        if (!*mount.source.text) {
            hutch__write_string(setup, mount.target.text);
            hutch__write_u32(setup, mount.mode);
        }
    }
}

int hutch__setup_write(const struct hutch__container *container, uint32_t flags, int *fd,
                       hutch_error **err)
{
    const json_t *config = json_object_get(container->manifest, "config");
    const json_t *process = json_object_get(container->document, "process");
    HUTCH_AUTO_FREE const char **argv = string_array(json_object_get(process, "argv"));
    HUTCH_AUTO_FREE const char **env = string_array(json_object_get(process, "env"));

    HUTCH_AUTO_BUF struct hutch__buf setup = { 0 };
    const char *user = hutch__json_string_or(process, "user", "0");
    hutch__exec_body_write(&setup, hutch__json_string_or(config, "workingDir", "/"),
                           hutch__engine_user(&hutch__engine_embedded, user).text, argv, env);
    write_options(&setup, config, flags);
    if (!argv || !env || setup.failed)
        return hutch__fail_memory(err);

    *fd = memfd_create("setup", MFD_CLOEXEC);
    if (*fd < 0 || hutch__write_all(*fd, setup.data, setup.length) < 0)
        return hutch__fail_errno(err, "cannot write the guest's setup");
    return 0;
}
