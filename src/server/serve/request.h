/* A request that `hutch serve` is answering: reading its parameters, building its result, and
 * sending notifications about it. */
#pragma once

#include "base/buf.h"
#include "base/json/members.h"
#include "server/rpc.h"
#include "server/serve/handles.h"

HUTCH_DEFINE_AUTO(hutch_config)

struct request {
    struct rpc_call *call;
    const json_t *params; /* already checked against the method's `params` */
    hutch_cancel *cancel;
    const hutch_config *defaults; /* the options on the server's command line */
    /* These two are set if the request has the parameter `sandbox`. */
    struct handle *handle;
    hutch_sandbox *sandbox;
    uint64_t reported_at_ms; /* when the last progress notification was sent */
    json_t *result;          /* starts as an empty object */
};

/* The request that this thread is answering, for callbacks that have no user data of their own.
 * It is NULL while the server closes its handles at the end. */
struct request *request_current(void);
void request_set_current(struct request *request);

/* An absent parameter reads as NULL, 0 or no bytes. */
const char *request_text(const struct request *request, const char *name);
uint64_t request_number(const struct request *request, const char *name);
/* Returns `bit` if the parameter is true, and otherwise 0. */
unsigned request_flag(const struct request *request, const char *name, unsigned bit);
int request_bytes(const struct request *request, const char *name, struct hutch__buf *out,
                  hutch_error **err);
/* Makes a NULL-terminated list of the strings in `array`. The caller frees the list, but `array`
 * still owns the strings. */
int string_list_new(const json_t *array, const char ***out, hutch_error **err);

/* An object of strings, such as the parameter `env`, in the form that the library takes. */
struct assignments {
    const char **list; /* "NAME=VALUE" for each member, and then NULL */
    json_t *strings;   /* owns the strings of `list` */
};

int request_assignments(const struct request *request, const char *name, struct assignments *out,
                        hutch_error **err);
void assignments_clear(struct assignments *assignments);

/* Makes a config by merging, in this order, the server's defaults and the parameters `config` and
 * `trusted`. */
int request_config(const struct request *request, hutch_config **out, hutch_error **err);
/* Does the same, but ignores the parameter `config`. */
int request_trusted_config(const struct request *request, hutch_config **out, hutch_error **err);

/* Adds the members of a JSON object to the result, and takes ownership of that object. */
int request_add_result(struct request *request, json_t *members, hutch_error **err);

/* Sends a notification about the request, and takes ownership of `members`. description.c lists the
 * notifications. */
void request_notify(const struct request *request, const char *method, json_t *members);
/* Sends an `output` notification. If the request has the parameter `window`, this first waits until
 * fewer bytes than that are unacknowledged. `stream` may be NULL. */
void request_send_output(const struct request *request, const char *stream, const void *bytes,
                         size_t length);
void request_warn(const struct request *request, const char *message);
/* This is a hutch_progress_fn that reports on the current request. */
void request_progress(void *unused, const char *step, uint64_t bytes);
