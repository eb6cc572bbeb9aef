/* The methods of `hutch serve`. Each row of a table gives a method's parameters, its result and its
 * function. The server checks requests against these rows, and `describe` publishes them.
 *
 * To add a method, add its row to the file for its subject, a line to docs/serve.md, and a call to
 * tests/e2e/servers/describe_test.js, which compares every answer with its row. */
#pragma once

#include "server/serve/request.h"

/* A table ends with a row whose name is NULL. */
struct method {
    const char *name;
    const char *description;
    const struct hutch__field *params; /* NULL if it takes none */
    const struct hutch__shape *result; /* NULL if the result is an empty object */
    int (*run)(struct request *request, hutch_error **err);
};

extern const struct method sandbox_methods[], command_methods[], file_methods[], search_methods[],
    port_methods[], engine_methods[], review_methods[];

/* Makes the shape of a result that no other method shares. */
#define RESULT(...) (&(const struct hutch__shape){ .fields = HUTCH_FIELDS(__VA_ARGS__) })

/* serve.c and request.c act on these parameters, whichever method has them: they look up the
 * sandbox object, pause the output, make the pipe for the input, and hold back the step. */
#define SANDBOX HUTCH_REQUIRED("sandbox", COUNT, "The number from sandbox.new or sandbox.open.")
#define WINDOW HUTCH_OPTIONAL("window", COUNT, "Pause output while this many bytes have no `ack`.")
#define STREAM_INPUT HUTCH_OPTIONAL("streamInput", BOOLEAN, "Take the bytes from `input` requests.")
#define NO_STEP                                                                                    \
    HUTCH_OPTIONAL("noStep", BOOLEAN,                                                              \
                   "Leave its changes to the next step, such as one of review.step.")
/* The methods on files share these two parameters. */
#define PATH                                                                                       \
    HUTCH_REQUIRED("path", TEXT, "A relative path starts at the working directory, and ~ at $HOME.")
#define USER HUTCH_OPTIONAL("user", TEXT, "Act as NAME or UID, with an optional :GROUP.")
/* request_config() reads these two parameters. */
#define CONFIG                                                                                     \
    HUTCH_OPTIONAL("config", OBJECT, "Options, which may come from stored config."),               \
        HUTCH_OPTIONAL("trusted", OBJECT, "Options that may also choose a program of the host.")
