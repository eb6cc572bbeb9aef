/* The sandbox objects that a client of `hutch serve` holds. Each has a handle, which the client
 * names by its number. The table of handles and every request that is using a handle hold a
 * reference to it, so a close never frees an object that a request is still using. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "server/serve/lifetime.h"
#include "server/serve/shared_workspace.h"

struct handle {
    struct hutch__node node;
    uint64_t number; /* 0 while it is not in the table */
    size_t references;
    hutch_sandbox *sandbox;
    struct shared_workspace *workspace;
    struct lifetime lifetime; /* it ends when the last reference is dropped */
};

/* These two give the caller a reference, which handle_unref() drops. */
int handle_new(struct handle **out, hutch_error **err);
int handle_find(uint64_t number, struct handle **out, hutch_error **err);
void handle_unref(struct handle *handle);

static inline void handle_unref_variable(struct handle **variable)
{
    handle_unref(*variable);
}
#define AUTO_HANDLE(name) HUTCH_CLEANUP(handle_unref_variable) struct handle *(name) = NULL

/* Puts the handle into the table, under a new number. */
int handle_register(struct handle *handle, uint64_t *number, hutch_error **err);
/* Takes the handle out of the table, if it is still there. */
void handle_close(struct handle *handle);
/* Closes every handle, several at a time. No request may be running. */
void handles_close_all(void);
