#include "server/serve/handles.h"

#include <inttypes.h>

#include "server/pool.h"
#include "server/rpc.h"

enum {
    HANDLES_MAX = 16384,
    CLOSING_THREADS_MAX = 8,
};

/* rpc_lock() guards these, and each handle's number and references. */
static struct hutch__list handles;
static uint64_t last_number;

int handle_new(struct handle **out, hutch_error **err)
{
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return hutch__fail_memory(err);
    (*out)->references = 1;
    return 0;
}

int handle_find(uint64_t number, struct handle **out, hutch_error **err)
{
    struct handle *found = NULL;
    rpc_lock();
    LIST_EACH(handle, handle, &handles) {
        if (handle->number == number) {
            handle->references++;
            found = handle;
            break;
        }
    }
    rpc_unlock();
    if (!found)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "there is no sandbox object %" PRIu64
                                   "; sandbox.new and sandbox.open give one",
                                   number);
    *out = found;
    return 0;
}

void handle_unref(struct handle *handle)
{
    if (!handle)
        return;
    rpc_lock();
    handle->references--;
    bool was_last = handle->references == 0;
    rpc_unlock();
    if (!was_last)
        return;
    shared_workspace_unref(handle->workspace);
    lifetime_end(&handle->lifetime, handle->sandbox);
    hutch_sandbox_free(handle->sandbox);
    free(handle);
}

int handle_register(struct handle *handle, uint64_t *number, hutch_error **err)
{
    rpc_lock();
    bool has_room = handles.count < HANDLES_MAX;
    if (has_room) {
        handle->number = ++last_number;
        handle->references++;
        hutch__list_add(&handles, &handle->node);
        *number = handle->number;
    }
    rpc_unlock();
    if (!has_room)
        return hutch__fail(err, HUTCH_ELIMIT, "the server holds 16384 sandbox objects; close some");
    return 0;
}

void handle_close(struct handle *handle)
{
    rpc_lock();
    bool was_registered = handle->number != 0;
    handle->number = 0;
    if (was_registered)
        hutch__list_remove(&handles, &handle->node);
    rpc_unlock();
    if (was_registered)
        handle_unref(handle);
}

/* Takes any handle out of the table, and gives the caller the table's reference to it. */
static struct handle *take_any_handle(void)
{
    rpc_lock();
    struct handle *handle = (struct handle *)handles.first;
    if (handle)
        hutch__list_remove(&handles, &handle->node);
    rpc_unlock();
    return handle;
}

static void close_remaining_handles(void *unused)
{
    (void)unused;
    for (struct handle *handle = take_any_handle(); handle; handle = take_any_handle())
        handle_unref(handle);
}

void handles_close_all(void)
{
    size_t thread_count = HUTCH_MIN(handles.count, (size_t)CLOSING_THREADS_MAX);
    /* This thread is one of them, so the work is done even if no other can be started. */
    for (size_t i = 1; i < thread_count; i++)
        pool_run(close_remaining_handles, NULL);
    close_remaining_handles(NULL);
    pool_finish();
}
