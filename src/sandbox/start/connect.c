/* Booting a container, and opening a route to it. */
#include <string.h>

#include "base/cancel.h"
#include "egress/fence.h"
#include "egress/gateway.h"
#include "sandbox/owner_lock.h"
#include "sandbox/record.h"
#include "sandbox/start/steps.h"
#include "transport/exec_transport.h"
#include "wire/attach.h"
#include "wire/fence.h"

static bool exec_may_still_work(int code)
{
    return code == HUTCH_EENGINE_FAILED || code == HUTCH_ELINK_LOST || code == HUTCH_EDEADLINE;
}

static int connect_by_exec(struct hutch__start *start, unsigned flags, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    if (flags & HUTCH_CONNECT_OWNED)
        hutch__child_clear(&sandbox->keepalive);
    int r = hutch__exec_transport_prepare(&start->call, &start->container, flags,
                                          &sandbox->keepalive, err);
    if (r == HUTCH_EENGINE_FAILED)
        r = hutch__wrap(err, r, "the transport 'exec' needs a shell");
    if (r == HUTCH_EENGINE_FAILED && start->link_error)
        return hutch__wrap(err, r, "no guest runs in it (%s)",
                           hutch_error_message(start->link_error));
    HUTCH_TRY(r);
    hutch__route_by_exec(&start->container, &start->route);
    return 0;
}

/* An engine may have `exec` only to start the guest, and refuse to run commands that way. */
static bool has_exec_transport(const struct hutch__engine *engine)
{
    return engine->exec && !hutch__engine_support(engine, "transport")->refusal;
}

/* Tries the link, and then the transport 'exec' if the engine has that. */
static int open_route(struct hutch__start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    if (!start->link_error && !call->spec->wants_exec_transport &&
        hutch__route_by_link(call, &start->container, flags, &start->route, &start->link_error) ==
            0)
        return 0;
    if (start->link_error && (!has_exec_transport(call->engine) ||
                              !exec_may_still_work(hutch_error_code(start->link_error))))
        return hutch__error_copy(err, start->link_error);
    return connect_by_exec(start, flags, err);
}

/* An engine reports that an `exec` was killed before it reports that the container has stopped.
 * After a boot that is the likely cause of a failure, so the engine is asked a few times. */
static bool has_stopped(const struct hutch__start *start, unsigned flags)
{
    enum { ATTEMPTS_AFTER_BOOT = 5, PAUSE_MS = 200 };
    const struct hutch__call *call = &start->call;
    for (int left = flags & HUTCH_CONNECT_BOOT ? ATTEMPTS_AFTER_BOOT : 1;;) {
        HUTCH_AUTO_CONTAINER(current);
        if (call->engine->find(call, start->container.name, &current, NULL) < 0)
            return false;
        if (!current.running || --left == 0 ||
            hutch__cancel_sleep(call->cancel, PAUSE_MS, NULL) < 0)
            return !current.running;
    }
}

/* The mounted guest goes when hutch's state is deleted. Nothing can then enter a container that has
 * a fence, until a restart has put the guest back. */
static bool has_lost_its_guest(const struct hutch__container *container, const char *message)
{
    return hutch__container_has_fence(container) && strstr(message, HUTCH_GUEST_MOUNT "/guest") &&
           (strcasestr(message, "no such file") || strstr(message, "not found") ||
            strstr(message, "failed to find"));
}

int hutch__start_connect(struct hutch__start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = open_route(start, flags, &error);
    if (r == 0)
        return 0;
    if (strstr(hutch_error_message(error), HUTCH_FENCE_MISSING))
        return hutch__fail(err, HUTCH_ELINK_LOST, HUTCH_FENCE_MISSING);
    if (r == HUTCH_EENGINE_FAILED && !(flags & HUTCH_CONNECT_BOOT) &&
        has_lost_its_guest(&start->container, hutch_error_message(error)))
        return hutch__fail(err, HUTCH_ELINK_LOST, "its mounted guest is gone");
    hutch__error_copy(err, error);
    if (r != HUTCH_EENGINE_FAILED || !has_exec_transport(call->engine))
        return r;
    return has_stopped(start, flags) ? hutch__fail(err, HUTCH_ELINK_LOST, "it has stopped") : r;
}

static int fail_with_exit_log(const struct hutch__start *start, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    start->call.engine->read_exit_log(&start->call, &start->container, &log);
    while (log.length && strchr("\r\n", log.data[log.length - 1]))
        log.data[--log.length] = '\0';
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s",
                       log.length ? log.data
                                  : "it stopped before it was ready, and gave no reason; run "
                                    "`hutch doctor`");
}

/* The fence is installed while the link is made, since each takes a slow call to the engine.
 * Nothing in the container begins before the fence is up. */
static int fence_and_connect(struct hutch__start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    struct hutch__container *container = &start->container;
    if (!call->engine->begin_fence || !hutch__container_has_fence(container))
        return hutch__start_connect(start, flags, err);
    HUTCH_AUTO_CHILD(installer);
    HUTCH_TRY(call->engine->begin_fence(call, container, &installer, err));
    container->is_being_fenced = true;
    int r = hutch__start_connect(start, flags, err);
    container->is_being_fenced = false;
    start->route.exec_container.is_being_fenced = false;
    return call->engine->finish_fence(call, container, &installer, r, err);
}

static int boot(struct hutch__start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    struct hutch__container *container = &start->container;
    const char *id = hutch_sandbox_id(start->sandbox);
    bool is_ephemeral;
    HUTCH_TRY(hutch__record_read_ephemeral(call, container, &is_ephemeral, err));
    bool owned = is_ephemeral && start->sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL;
    if (owned)
        HUTCH_TRY(hutch__owner_become(start->sandbox, call, err));
    /* Otherwise prune would take this boot for one that a dead owner left running. */
    if (is_ephemeral && !owned)
        hutch__owner_note_unowned_boot(call, id);
    /* The host's own roots may have changed since the last boot. */
    if (call->spec->secrets.host_count && start->outcome != HUTCH_CREATED)
        HUTCH_TRY(hutch__gateway_write_trust(call, container->name, err));
    struct hutch__transport transport = { .relay = HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->start(call, container, owned, &transport, err));
    container->running = true;
    hutch__error_clear(&start->link_error);
    unsigned flags = HUTCH_CONNECT_BOOT;
    if (owned)
        flags |= HUTCH_CONNECT_OWNED;
    if (start->outcome == HUTCH_CREATED || container->has_never_run)
        flags |= HUTCH_CONNECT_CREATED;
    int r;
    /* Some engines give a transport to the guest as they start the container. */
    if (transport.relay.out >= 0)
        r = hutch__link_open(&start->route.link, &transport, call->timeout_ms, call->cancel, err);
    else
        r = fence_and_connect(start, flags, err);
    if (r == 0 && start->outcome == HUTCH_CREATED)
        return hutch__start_check_entrypoint(start, err);
    start->has_exited = r == HUTCH_ELINK_LOST;
    return start->has_exited ? fail_with_exit_log(start, err) : r;
}

/* With the default command a new container's main process is the guest, which outlives the
 * entrypoint. So if that container has exited with the guest's path in its log, nothing has run. */
static bool main_guest_failed_to_run(const struct hutch__start *start, const hutch_error *error)
{
    return start->has_exited && start->outcome == HUTCH_CREATED &&
           start->call.spec->command_is_default && has_exec_transport(start->call.engine) &&
           !hutch__container_has_fence(&start->container) &&
           strstr(hutch_error_message(error), HUTCH_GUEST_MOUNT "/guest");
}

int hutch__start_boot(struct hutch__start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    HUTCH_AUTO(hutch_error) error = NULL;
    if (boot(start, &error) == 0)
        return 0;
    if (!main_guest_failed_to_run(start, error))
        return hutch__error_copy(err, error);
    /* A container that does not need the mounted guest can still be reached in other ways. */
    HUTCH_TRY(call->engine->stop(call, &start->container, 0, err));
    HUTCH_TRY(call->engine->remove(call, &start->container, err));
    hutch__container_clear(&start->container);
    hutch__lock_release(&start->id_lock);
    /* Should the creation fail, there is no container of this start's for the caller to remove. */
    start->outcome = HUTCH_CONNECTED;
    start->guest_cannot_run = true;
    HUTCH_TRY(hutch__start_create(start, err));
    return boot(start, err);
}
