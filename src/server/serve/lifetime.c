#include "server/serve/lifetime.h"

#include <stdio.h>

void lifetime_note_start(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome)
{
    (void)sandbox;
    struct lifetime *lifetime = user_data;
    if (outcome == HUTCH_CREATED)
        lifetime->is_clients_own = true;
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

void lifetime_end(const struct lifetime *lifetime, hutch_sandbox *sandbox)
{
    if (sandbox && should_destroy(lifetime, sandbox))
        destroy_sandbox(sandbox);
}
