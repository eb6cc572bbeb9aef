#include "engine/embedded/run/descriptors.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/net/unix_socket.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/net/network.h"
#include "wire/setup.h"

_Static_assert(HUTCH_GUEST_FDS_MAX + 3 <= HUTCH_CHILD_FDS_MAX,
               "the shim inherits the guest's descriptors, and those of its two helpers");

/* Returns an array from malloc() that ends with NULL. Its strings belong to `array`. */
static const char **borrow_strings(const json_t *array)
{
    const char **strings = calloc(json_array_size(array) + 1, sizeof(*strings));
    if (!strings)
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text)
            strings[count++] = text;
    }
    return strings;
}

static int write_main_process(struct hutch__buf *setup, const struct hutch__embedded_boot *boot,
                              hutch_error **err)
{
    const json_t *process = json_object_get(boot->container->document, "process");
    HUTCH_AUTO_FREE const char **argv = borrow_strings(json_object_get(process, "argv"));
    HUTCH_AUTO_FREE const char **env = borrow_strings(json_object_get(process, "env"));
    if (!argv || !env)
        return hutch__fail_memory(err);
    /* The user "host" is root, whom the caller's files then belong to. */
    const char *user =
        boot->spec->user.is_caller ? "0:0" : hutch__json_string_or(process, "user", "0");
    const char *directory = hutch__json_string_or(process, "cwd", boot->spec->working_dir);
    hutch__exec_body_write(setup, directory, user, argv, env);
    return 0;
}

static uint32_t setup_flags(const struct hutch__launch_plan *plan)
{
    uint32_t flags = 0;
    if (plan->boot->is_owned)
        flags |= HUTCH_SETUP_OWNED;
    if (plan->boot->is_restart)
        flags |= HUTCH_SETUP_RESTART;
    if (hutch__launch_plan_has_network_helper(plan))
        flags |= HUTCH_SETUP_NETWORK;
    if (plan->boot->spec->ssh)
        flags |= HUTCH_SETUP_SSH;
    if (plan->boot->spec->virtualization)
        flags |= HUTCH_SETUP_KVM;
    if (hutch__spec_has_gateway(plan->boot->spec))
        flags |= HUTCH_SETUP_GATEWAY;
    if (plan->boot->spec->command_is_default)
        flags |= HUTCH_SETUP_DEFAULT_COMMAND;
    if (plan->boot->spec->sudo)
        flags |= HUTCH_SETUP_SUDO;
    if (plan->boot->spec->nested)
        flags |= HUTCH_SETUP_NESTED;
    return flags;
}

static void write_setup_options(struct hutch__buf *setup, const struct hutch__launch_plan *plan)
{
    const struct hutch__spec *spec = plan->boot->spec;
    hutch__write_u32(setup, setup_flags(plan));
    hutch__write_string(setup, spec->working_dir);
    hutch__write_u64(setup, plan->command_capabilities);
    /* The guest checks that the limits which the user asked for are in force. */
    hutch__write_u64(setup, spec->limits.memory_bytes);
    hutch__write_u64(setup, (uint64_t)(spec->limits.cpus * 1000));
    hutch__write_u64(setup, spec->limits.pids);
    hutch__write_u32(setup, (uint32_t)spec->network.socket_count);
    for (size_t i = 0; i < spec->network.socket_count; i++)
        hutch__write_string(setup, spec->network.sockets[i].inside_path);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind == HUTCH_MOUNT_TMPFS) {
            hutch__write_string(setup, mount->target);
            hutch__write_u32(setup, mount->mode);
        }
    }
}

static int open_setup(const struct hutch__launch_plan *plan, int *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf setup = { 0 };
    HUTCH_TRY(write_main_process(&setup, plan->boot, err));
    write_setup_options(&setup, plan);
    if (setup.failed)
        return hutch__fail_memory(err);
    *out = memfd_create("setup", MFD_CLOEXEC);
    if (*out < 0 || hutch__write_all(*out, setup.data, setup.length) < 0)
        return hutch__fail_errno(err, "cannot write the guest's setup");
    return 0;
}

/* The log is a new file, since a process that is still exiting may hold the old one's lock. */
static int open_locked_log(const char *directory, const char *name, int *out, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/%s", directory, name);
    unlink(path.text);
    *out = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*out < 0 || fcntl(*out, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return hutch__fail_errno(err, "cannot make '%s'", path.text);
    return 0;
}

/* Connecting before the guest starts makes this its first link. With HUTCH_SETUP_OWNED, the guest
 * stops when that link ends, even if this process dies during the start. */
static int open_link(struct hutch__launch_descriptors *descriptors, const char *directory,
                     hutch_error **err)
{
    descriptors->listener = hutch__socket_listen(directory, HUTCH_PENDING_LINK_SOCKET);
    if (descriptors->listener >= 0)
        descriptors->link = hutch__socket_connect(directory, HUTCH_PENDING_LINK_SOCKET);
    if (descriptors->link < 0)
        return hutch__fail_errno(err, "cannot make a socket in '%s'", directory);
    return 0;
}

static int open_published_sockets(struct hutch__launch_descriptors *descriptors,
                                  const struct hutch__network_spec *network, hutch_error **err)
{
    for (size_t i = 0; i < network->socket_count; i++) {
        HUTCH_TRY(
            hutch__sockets_listen(&network->sockets[i], &descriptors->published_sockets[i], err));
        descriptors->published_socket_count++;
    }
    return 0;
}

static int open_network(struct hutch__launch_descriptors *descriptors, const char *directory,
                        hutch_error **err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return hutch__fail_errno(err, "cannot make a socket pair for the network");
    descriptors->guest_network_end = ends[0];
    descriptors->helper_network_end = ends[1];
    return open_locked_log(directory, HUTCH_NETWORK_LOG, &descriptors->helper_log, err);
}

static int open_agent(struct hutch__launch_descriptors *descriptors, hutch_error **err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return hutch__fail_errno(err, "cannot make a socket pair for the SSH agent");
    descriptors->guest_agent_end = ends[0];
    descriptors->helper_agent_end = ends[1];
    return 0;
}

int hutch__descriptors_open(struct hutch__launch_plan *plan, hutch_error **err)
{
    struct hutch__launch_descriptors *descriptors = &plan->descriptors;
    *descriptors = (struct hutch__launch_descriptors){
        .listener = -1,
        .setup = -1,
        .log = -1,
        .guest_network_end = -1,
        .helper_network_end = -1,
        .helper_log = -1,
        .guest_agent_end = -1,
        .helper_agent_end = -1,
        .link = -1,
    };
    HUTCH_TRY(open_setup(plan, &descriptors->setup, err));
    HUTCH_TRY(open_locked_log(plan->directory, HUTCH_LOG_FILE, &descriptors->log, err));
    HUTCH_TRY(open_link(descriptors, plan->directory, err));
    HUTCH_TRY(open_published_sockets(descriptors, &plan->boot->spec->network, err));
    if (plan->boot->spec->ssh)
        HUTCH_TRY(open_agent(descriptors, err));
    if (hutch__launch_plan_has_network_helper(plan))
        return open_network(descriptors, plan->directory, err);
    return 0;
}

size_t hutch__descriptors_for_guest(const struct hutch__launch_descriptors *descriptors,
                                    int out[HUTCH_GUEST_FDS_MAX])
{
    size_t count = 0;
    out[count++] = descriptors->listener;
    out[count++] = descriptors->setup;
    out[count++] = descriptors->log;
    if (descriptors->guest_network_end >= 0)
        out[count++] = descriptors->guest_network_end;
    for (size_t i = 0; i < descriptors->published_socket_count; i++)
        out[count++] = descriptors->published_sockets[i];
    if (descriptors->guest_agent_end >= 0)
        out[count++] = descriptors->guest_agent_end;
    return count;
}

void hutch__descriptors_close_inherited(struct hutch__launch_descriptors *descriptors)
{
    hutch__close(&descriptors->guest_agent_end);
    hutch__close(&descriptors->helper_agent_end);
    hutch__close(&descriptors->helper_log);
    hutch__close(&descriptors->helper_network_end);
    for (size_t i = 0; i < descriptors->published_socket_count; i++)
        hutch__close(&descriptors->published_sockets[i]);
    hutch__close(&descriptors->log);
    hutch__close(&descriptors->setup);
    hutch__close(&descriptors->listener);
}

void hutch__descriptors_close(struct hutch__launch_descriptors *descriptors)
{
    hutch__descriptors_close_inherited(descriptors);
    hutch__close(&descriptors->link);
    hutch__close(&descriptors->guest_network_end);
}
