/* Any bytes on the stdin of a server. Its methods check parameters and do no more, since the real
 * ones would start sandboxes and copy files. Every line of its output must be a message. */
#include <sys/mman.h>

#include "base/fd.h"
#include "base/json/base64.h"
#include "base/json/members.h"
#include "fuzz/fuzz.h"
#include "server/rpc.h"

static json_t *answer(struct rpc_call *call)
{
    static const struct hutch__field fields[] = {
        HUTCH_REQUIRED("data", BYTES, NULL),
        HUTCH_OPTIONAL("s", STRING, NULL),
        HUTCH_OPTIONAL("pid", ID, NULL),
        HUTCH_OPTIONAL("n", COUNT, NULL),
        HUTCH_OPTIONAL("x", NUMBER, NULL),
        HUTCH_OPTIONAL("t", TIME, NULL),
        HUTCH_OPTIONAL("b", BOOLEAN, NULL),
        HUTCH_OPTIONAL("o", OBJECT, NULL, .items = HUTCH_FIELD_TEXT),
        HUTCH_OPTIONAL("a", ARRAY, NULL, .items = HUTCH_FIELD_TEXT),
        HUTCH_OPTIONAL("id", REQUEST_ID, NULL),
        { 0 },
    };
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    if (hutch__fields_check(fields, call->params, &error) < 0 ||
        hutch__base64_decode(call->params, "data", &bytes, &error) < 0)
        return rpc_failure(error);
    return rpc_result(json_pack("[oII]", hutch__base64_encode(bytes.data, bytes.length),
                                (json_int_t)hutch__field_number(call->params, "pid"),
                                (json_int_t)hutch__field_number(call->params, "n")));
}

static void cancel_call(__attribute__((unused)) const char *method, const json_t *params)
{
    rpc_cancel(json_object_get(params, "id"), true);
}

/* Returns the file that now stands at `fd`. */
static int replace(int fd, const uint8_t *bytes, size_t length)
{
    int file = memfd_create("stream", 0);
    require(hutch__write_all(file, bytes, length) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
            dup2(file, fd) == fd);
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct rpc_protocol protocol = { .answer = answer,
                                                  .on_notification = cancel_call };
    close(replace(STDIN_FILENO, data, size));
    FILE *output = fdopen(replace(STDOUT_FILENO, NULL, 0), "r");
    rpc_serve(&protocol, NULL);
    rewind(output);
    HUTCH_AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, output) > 0;) {
        json_auto_t *message = json_loads(line, JSON_ALLOW_NUL, NULL);
        const json_t *first = json_is_array(message) ? json_array_get(message, 0) : message;
        require(json_object_get(first, "id") &&
                !json_object_get(first, "result") != !json_object_get(first, "error"));
    }
    fclose(output);
    return 0;
}
