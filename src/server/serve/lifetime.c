#include "server/serve/lifetime.h"

#include <stdio.h>

HUTCH_DEFINE_AUTO(hutch_info)
HUTCH_DEFINE_AUTO(hutch_sandbox)

void lifetime_note_start(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome)
{
    (void)sandbox;
    struct lifetime *lifetime = user_data;
    lifetime->has_existed = true;
    if (outcome == HUTCH_CREATED)
        lifetime->is_clients_own = true;
}

static int fail_gone(hutch_sandbox *sandbox, hutch_error **err)
{
    bool has_started = hutch_sandbox_status(sandbox) != HUTCH_STATUS_PENDING;
    return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
                               "sandbox '%.200s' has been destroyed%s; make a new one",
                               hutch_sandbox_id(sandbox),
                               has_started ? "" : ", or was never started");
}

/* This asks through a new object, since only one that has never started tells a missing sandbox
 * from a stopped one. */
static int check_exists(const struct lifetime *lifetime, hutch_sandbox *sandbox,
                        hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) fresh = NULL;
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(hutch_sandbox_new(&fresh, lifetime->config, NULL, err));
    HUTCH_TRY(hutch_sandbox_info(fresh, &info, cancel, err));
    return hutch_info_status(info) == HUTCH_STATUS_PENDING ? fail_gone(sandbox, err) : 0;
}

int lifetime_start(struct lifetime *lifetime, hutch_sandbox *sandbox, hutch_outcome *outcome,
                   hutch_cancel *cancel, hutch_error **err)
{
    bool must_exist = lifetime->creates_once && lifetime->has_existed &&
                      hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED;
    if (must_exist)
        HUTCH_TRY(check_exists(lifetime, sandbox, cancel, err));
    HUTCH_TRY(hutch_sandbox_start(sandbox, outcome, cancel, err));
    if (!must_exist || *outcome != HUTCH_CREATED)
        return 0;
    /* Someone destroyed the sandbox between the check and the start. */
    HUTCH_TRY(hutch_sandbox_destroy(sandbox, HUTCH_DESTROY_NOW, NULL, err));
    return fail_gone(sandbox, err);
}

static bool should_destroy(const struct lifetime *lifetime, hutch_sandbox *sandbox)
{
    if (!lifetime->destroys_on_exit || lifetime->is_kept)
        return false;
    if (lifetime->is_clients_own)
        return true;
    /* A start that failed may have left a container. Under a given id, that could as well be the
     * sandbox of another client, so it is left to prune. */
    return lifetime->has_generated_id && hutch_sandbox_status(sandbox) != HUTCH_STATUS_PENDING;
}

/* The client may have gone, so a sandbox that has to stay is reported on stderr. */
static void destroy_sandbox(hutch_sandbox *sandbox)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    unsigned flags = HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL;
    int r = hutch_sandbox_destroy(sandbox, flags, NULL, &error);
    if (r < 0)
        fprintf(stderr, "hutch: %s\n", hutch_error_message(error));
    /* It would stop by itself a moment later, but only if this object made its last boot. */
    if (r == HUTCH_EUNAPPLIED)
        hutch_sandbox_stop(sandbox, NULL, NULL);
}

void lifetime_end(struct lifetime *lifetime, hutch_sandbox *sandbox)
{
    if (sandbox && should_destroy(lifetime, sandbox))
        destroy_sandbox(sandbox);
    hutch_config_free(lifetime->config);
}
