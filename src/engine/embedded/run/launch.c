#include "engine/embedded/run/launch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "egress/fence.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/ports.h"
#include "engine/embedded/net/resolver.h"
#include "engine/embedded/run/descriptors.h"
#include "engine/embedded/run/runner.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"
#include "wire/fence.h"

/* Checks what can change on the host between two starts, such as whether a port is free. */
static int check_host(const struct hutch__call *call, const struct hutch__spec *spec,
                      const struct hutch__cgroup *cgroup, hutch_error **err)
{
    HUTCH_TRY(hutch__cgroup_check(call, cgroup, &spec->limits, err));
    HUTCH_TRY(hutch__resolver_check(call, &spec->network, err));
    HUTCH_TRY(hutch__network_check(call, &spec->network, err));
    HUTCH_TRY(hutch__ports_check(call, &spec->network, err));
    return hutch__sockets_check(call, spec, err);
}

static bool has_limits(const struct hutch__limits *limits)
{
    return limits->memory_bytes || limits->cpus > 0 || limits->pids;
}

int hutch__launch_check_creation(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_TRY(hutch__runner_check(call, err));
    struct hutch__identity identity = hutch__identity_current();
    HUTCH_TRY(hutch__launch_plan_check(call, err));
    HUTCH_TRY(hutch__network_check_creation(call, err));
    HUTCH_AUTO_CGROUP(cgroup);
    /* The container has no id yet, and its id has no bearing on what its cgroup can limit. */
    if (has_limits(&call->spec->limits))
        HUTCH_TRY(hutch__cgroup_choose(&identity, "", &cgroup, err));
    return check_host(call, call->spec, &cgroup, err);
}

static int remove_sockets(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err)
{
    static const char *const sockets[] = { HUTCH_LINK_SOCKET, HUTCH_PENDING_LINK_SOCKET,
                                           HUTCH_NETWORK_API_SOCKET };
    for (size_t i = 0; i < HUTCH_COUNT(sockets); i++)
        unlink(hutch__container_path(call, container->name, sockets[i]).text);
    /* A damaged container must still be able to stop, though its published sockets then stay. */
    if (!container->manifest)
        return 0;
    HUTCH_AUTO(hutch__spec) spec = NULL;
    int r = hutch__container_spec(container, &spec, NULL);
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    if (r == 0)
        hutch__sockets_remove_stale(&spec->network);
    return 0;
}

/* If the check fails, the container is assumed to be running. */
static bool may_be_running(const struct hutch__call *call, const char *name)
{
    bool running;
    if (hutch__liveness_check(call, name, &running, NULL) < 0)
        return true;
    return running;
}

int hutch__launch_stop(const struct hutch__call *call, const struct hutch__container *container,
                       uint64_t grace_ms, hutch_error **err)
{
    /* For a graceful stop, the caller has already had the guest wait for its processes. This only
     * kills what is left. */
    (void)grace_ms;
    int r = hutch__runner_kill(call, container, err);
    if (may_be_running(call, container->name)) {
        if (r < 0)
            return r;
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "container '%s' still runs, and its runner has lost track of it; kill "
                           "its hutch-guest process",
                           container->name);
    }
    /* The guest has gone, so the runner's failure to kill it, if any, does not matter. */
    hutch__error_clear(err);
    HUTCH_TRY(remove_sockets(call, container, err));
    return hutch__runner_clean(call, container->name, err);
}

static int check_image_exists(const struct hutch__call *call, const char *image, hutch_error **err)
{
    struct hutch__path root = hutch__image_path(call, image, "rootfs");
    if (access(root.text, F_OK) == 0)
        return 0;
    if (errno != ENOENT)
        return hutch__fail_errno(err, "cannot reach its image at '%s'", root.text);
    return hutch__fail(err, HUTCH_EIMAGE,
                       "its image %s is gone; pull that image again, or destroy the sandbox",
                       image);
}

static int prepare_lower_layers(const struct hutch__call *call,
                                const struct hutch__launch_plan *plan, hutch_error **err)
{
    const struct hutch__container *container = plan->boot->container;
    const char *image = hutch__json_string(container->document, "image");
    if (image)
        HUTCH_TRY(check_image_exists(call, image, err));
    struct hutch__stack stack = hutch__stack_of_container(container->document);
    for (size_t i = 0; i < stack.count; i++)
        HUTCH_TRY(hutch__swapped_ensure_layer(call, &stack.items[i], plan->swapped_ids, err));
    if (plan->swapped_ids.uid) {
        struct hutch__path root = image ? hutch__image_path(call, image, "rootfs")
                                        : hutch__host_layer_path(call, plan->boot->host_layer.name);
        HUTCH_TRY(hutch__swapped_prepare(call, container, root.text, err));
    }
    return hutch__generated_layers_update(call, container->name, plan->boot->spec, err);
}

static int prepare_work_directory(const struct hutch__call *call,
                                  const struct hutch__container *container, hutch_error **err)
{
    /* An ephemeral container's root may be mounted with overlayfs's option `volatile`, which skips
     * the sync of the whole file system at unmount. That option leaves a marker in the work
     * directory, and the marker makes the next mount fail. So the work directory of any container
     * that was created as ephemeral is deleted and made anew. */
    struct hutch__path work =
        hutch__container_path(call, container->name, HUTCH_ROOT_WORK_DIRECTORY);
    if (json_object_get(container->labels, HUTCH_EPHEMERAL_LABEL))
        HUTCH_TRY(hutch__scratch_delete_atomically(call, work.text, err));
    return hutch__directory_make(work.text, 0700, err);
}

/* Renames the guest's socket, which makes the container count as running (see liveness.h). */
static int mark_as_running(const char *directory, hutch_error **err)
{
    if (rename(hutch__path("%s" HUTCH_PENDING_LINK_SOCKET, directory).text,
               hutch__path("%s" HUTCH_LINK_SOCKET, directory).text) < 0)
        return hutch__fail_errno(err, "cannot rename the socket in '%s'", directory);
    return 0;
}

static int start_runner(const struct hutch__call *call, struct hutch__launch_plan *plan,
                        hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__runner_start(call, plan, &error) == 0)
        return 0;
    const char *fence_message = strstr(hutch_error_message(error), HUTCH_FENCE_FAILED);
    if (fence_message)
        return hutch__fence_fail(plan->boot->spec, fence_message, err);
    return hutch__error_copy(err, error);
}

/* The caller closes the plan's descriptors. */
static int start_guest(const struct hutch__call *call, struct hutch__launch_plan *plan,
                       hutch_error **err)
{
    const struct hutch__embedded_boot *boot = plan->boot;
    HUTCH_TRY(hutch__descriptors_open(plan, err));
    HUTCH_TRY(prepare_work_directory(call, boot->container, err));
    HUTCH_TRY(start_runner(call, plan, err));
    hutch__descriptors_close_inherited(&plan->descriptors);
    if (hutch__launch_plan_has_network_helper(plan)) {
        HUTCH_TRY(
            hutch__network_await(call, plan->directory, plan->descriptors.guest_network_end, err));
        HUTCH_TRY(hutch__ports_publish(call, plan->directory, &boot->spec->network, err));
    }
    return mark_as_running(plan->directory, err);
}

static int start_in_cgroup(const struct hutch__call *call, const struct hutch__embedded_boot *boot,
                           const struct hutch__cgroup *cgroup, struct hutch__transport *out,
                           hutch_error **err)
{
    HUTCH_AUTO_LAUNCH_PLAN(plan);
    HUTCH_TRY(hutch__launch_plan_init(&plan, call, boot, cgroup, err));
    /* The last boot, or an attempt that failed, may have left processes and files. Each makes the
     * log before it starts a process. */
    if (hutch__container_has_file(call, boot->container->name, HUTCH_LOG_FILE))
        HUTCH_TRY(hutch__launch_stop(call, boot->container, 0, err));
    HUTCH_TRY(check_host(call, boot->spec, cgroup, err));
    HUTCH_TRY(prepare_lower_layers(call, &plan, err));
    HUTCH_TRY(hutch__runner_prepare(call, &plan, err));

    int r = start_guest(call, &plan, err);
    if (r == 0)
        out->relay.out = hutch__take_fd(&plan.descriptors.link);
    hutch__descriptors_close(&plan.descriptors);
    return r;
}

/* systemd may refuse to make the container's cgroup, or have no D-Bus to be asked on. If the
 * options set no limit, the container can run without a cgroup, and loses only the default limit on
 * processes. An OCI runtime's message does not say whether the cgroup was the cause. */
static bool can_retry_without_cgroup(const struct hutch__call *call,
                                     const struct hutch__embedded_boot *boot,
                                     const struct hutch__cgroup *cgroup, const hutch_error *error)
{
    if (has_limits(&boot->spec->limits) || hutch_error_code(error) != HUTCH_EENGINE_FAILED)
        return false;
    if (call->spec->runtime)
        return cgroup->manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD;
    return strstr(hutch_error_message(error), HUTCH_SHIM_SCOPE_FAILED);
}

static int start_boot(const struct hutch__call *call, const struct hutch__embedded_boot *boot,
                      struct hutch__transport *out, hutch_error **err)
{
    HUTCH_AUTO_CGROUP(cgroup);
    HUTCH_TRY(hutch__cgroup_choose(&boot->identity, boot->container->id, &cgroup, err));
    HUTCH_AUTO(hutch_error) error = NULL;
    if (start_in_cgroup(call, boot, &cgroup, out, &error) == 0)
        return 0;
    if (!can_retry_without_cgroup(call, boot, &cgroup, error))
        return hutch__error_copy(err, error);
    const struct hutch__cgroup no_cgroup = { .manager = HUTCH_CGROUP_MANAGER_NONE };
    return start_in_cgroup(call, boot, &no_cgroup, out, err);
}

int hutch__launch_start(const struct hutch__call *call, const struct hutch__container *container,
                        bool owned, struct hutch__transport *out, hutch_error **err)
{
    HUTCH_TRY(hutch__runner_check(call, err));
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__container_spec(container, &spec, err));
    struct hutch__embedded_boot boot = { .container = container, .spec = spec, .is_owned = owned };
    HUTCH_TRY(hutch__identity_for_access(container->document, &boot.identity, err));
    boot.identity.keeps_one_id = hutch__owners_caller_is_only_user(container);
    boot.is_restart =
        access(hutch__container_path(call, container->name, HUTCH_LOG_FILE).text, F_OK) == 0;

    /* A container that has run may have filled the disk, and a start needs a little room. */
    if (boot.is_restart)
        hutch__reserve_release_if_full(call);
    hutch__reserve_ensure(call);
    if (!json_object_get(container->document, "image"))
        HUTCH_TRY(hutch__host_layer_ensure(call, &boot.host_layer, err));
    return start_boot(call, &boot, out, err);
}
