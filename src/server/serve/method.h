/* A method of `hutch serve`. docs/serve.md is the specification. */
#pragma once

#include "base/members.h"
#include "server/rpc.h"

/* A sandbox object that the client holds by number. */
struct handle {
    struct hutch__node node;
    uint64_t number;
    size_t references;
    hutch_sandbox *sandbox;
    hutch_workspace *workspace;
};

struct request {
    struct rpc_call *call;
    const json_t *params; /* checked against the method's table */
    hutch_cancel *cancel;
    struct handle *handle; /* that of the parameter `sandbox` */
    hutch_sandbox *sandbox;

    uint64_t reported_at_ms;
    json_t *result; /* an empty object to begin with */
};

/* A table ends with a NULL name. */
struct method {
    const char *name;
    const struct hutch__field *params;
    int (*run)(struct request *request, hutch_error **err);
};

extern const struct method sandbox_methods[], command_methods[], file_methods[], port_methods[],
    engine_methods[], review_methods[];

#define PARAMS(...) ((const struct hutch__field[]){ __VA_ARGS__, { 0 } })
#define NO_PARAMS ((const struct hutch__field[]){ { 0 } })
#define SANDBOX                                                                                    \
    {                                                                                              \
        "sandbox", HUTCH_FIELD_COUNT, true                                                         \
    }
#define WINDOW                                                                                     \
    {                                                                                              \
        "window", HUTCH_FIELD_COUNT                                                                \
    }
#define STREAMS_INPUT                                                                              \
    {                                                                                              \
        "streamInput", HUTCH_FIELD_SWITCH                                                          \
    }
#define CONFIG                                                                                     \
    { "config", HUTCH_FIELD_OBJECT },                                                              \
    {                                                                                              \
        "trusted", HUTCH_FIELD_OBJECT                                                              \
    }

/* The request that this thread is answering. */
struct request *request_current(void);
/* `bit` if the parameter is true, else 0. */
unsigned request_flag(const struct request *request, const char *name, unsigned bit);
/* Adds members to the result, and takes them over. */
int request_answer(struct request *request, json_t *members, hutch_error **err);
/* Sends a notification about the request, and takes `members` over. */
void request_notify(const struct request *request, const char *method, json_t *members);
/* The same for bytes, which then wait for the client if it has asked for a window. */
void request_send(const struct request *request, const char *stream, const void *bytes,
                  size_t length);
/* From the server's defaults, `config` and `trusted`; with `only_trusted`, from the first and the
 * last. */
int request_config(const struct request *request, bool only_trusted, hutch_config **out,
                   hutch_error **err);
/* A hutch_progress_fn for the current request. */
void request_progress(void *unused, const char *step, uint64_t bytes);

HUTCH_DEFINE_AUTO(hutch_config)

int handle_find(uint64_t number, struct handle **out, hutch_error **err);
void handle_free(struct handle *handle);
HUTCH_DEFINE_AUTO(handle)
void handles_close(void);
