#include "server/serve/shared_workspace.h"

#include "server/rpc.h"

int shared_workspace_new(struct shared_workspace **out, hutch_sandbox *sandbox, hutch_error **err)
{
    HUTCH_AUTO_FREE struct shared_workspace *shared = calloc(1, sizeof(*shared));
    if (!shared)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch_workspace_new(&shared->workspace, sandbox, err));
    shared->references = 1;
    *out = HUTCH_TAKE(shared);
    return 0;
}

struct shared_workspace *shared_workspace_get(struct shared_workspace *const *slot)
{
    rpc_lock();
    struct shared_workspace *shared = *slot;
    shared->references++;
    rpc_unlock();
    return shared;
}

void shared_workspace_replace(struct shared_workspace **slot, struct shared_workspace *replacement)
{
    rpc_lock();
    struct shared_workspace *old = *slot;
    *slot = replacement;
    rpc_unlock();
    shared_workspace_unref(old);
}

void shared_workspace_unref(struct shared_workspace *shared)
{
    if (!shared)
        return;
    rpc_lock();
    shared->references--;
    bool was_last = shared->references == 0;
    rpc_unlock();
    if (!was_last)
        return;
    hutch_workspace_free(shared->workspace);
    free(shared);
}
