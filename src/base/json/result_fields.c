#include "base/json/result_fields.h"

#include "base/json/base64.h"
#include "base/text.h"

enum { UTF8_CONTINUATION_BYTES_MAX = 3 };

struct ending {
    uint64_t exit_code;
    double time_ms;
    const char *signal;
    bool success;
    bool timed_out;
    bool killed;
    bool oom_killed;
    bool stopped;
    bool not_started;
};

#define FROM(member) .offset = offsetof(struct ending, member)

const struct hutch__field hutch__ending_detail_fields[] = {
    HUTCH_REQUIRED("exitCode", COUNT, "124 after a timeout, and 128+N after signal N.",
                   FROM(exit_code)),
    HUTCH_REQUIRED("executionTimeMs", NUMBER, "How long the command ran.", FROM(time_ms)),
    HUTCH_REQUIRED("timedOut", BOOLEAN, "The command was killed at its timeout.", FROM(timed_out)),
    HUTCH_REQUIRED("killed", BOOLEAN, "A timeout, a cancel, a kill or a stop ended the command.",
                   FROM(killed)),
    HUTCH_REQUIRED("signal", TEXT, "The signal that ended the command, such as SIGKILL.",
                   .nullable = true, FROM(signal)),
    HUTCH_REQUIRED("oomKilled", BOOLEAN, "The kernel killed the command for lack of memory.",
                   FROM(oom_killed)),
    HUTCH_REQUIRED("stopped", BOOLEAN, "The command was killed because its sandbox stopped.",
                   FROM(stopped)),
    HUTCH_REQUIRED("notStarted", BOOLEAN,
                   "The program could not be started, so the exit code 126 or 127 is hutch's.",
                   FROM(not_started)),
    { 0 },
};

const struct hutch__field hutch__ending_fields[] = {
    HUTCH_REQUIRED("success", BOOLEAN, "The exit code is 0.", FROM(success)),
    HUTCH_INCLUDE(hutch__ending_detail_fields),
    { 0 },
};

#define OUTPUT_FIELDS(stream)                                                                      \
    HUTCH_REQUIRED(stream, BYTES, "The newest bytes of " stream " that were retained."),           \
        HUTCH_REQUIRED(stream "Truncated", BOOLEAN, "Older bytes of " stream " were dropped."),    \
        HUTCH_REQUIRED(stream "DroppedBytes", COUNT, "How many older bytes were dropped.")

const struct hutch__shape hutch__command_result_shape = {
    .name = "CommandResult",
    .description = "How a command ended, and the output that was retained.",
    .fields = HUTCH_FIELDS(HUTCH_INCLUDE(hutch__ending_fields), OUTPUT_FIELDS("stdout"),
                           OUTPUT_FIELDS("stderr")),
};

static json_t *build_ending(const struct hutch__field *fields, const hutch_result *result)
{
    struct ending ending = {
        .exit_code = (uint64_t)hutch_result_exit_code(result),
        .time_ms = hutch_result_time_ms(result),
        .signal = hutch_result_signal(result),
        .success = hutch_result_success(result),
        .timed_out = hutch_result_timed_out(result),
        .killed = hutch_result_killed(result),
        .oom_killed = hutch_result_oom_killed(result),
        .stopped = hutch_result_stopped(result),
        .not_started = hutch_result_not_started(result),
    };
    return hutch__fields_build(fields, &ending);
}

json_t *hutch__result_ending(const hutch_result *result)
{
    return build_ending(hutch__ending_fields, result);
}

json_t *hutch__result_ending_details(const hutch_result *result)
{
    return build_ending(hutch__ending_detail_fields, result);
}

/* Takes ownership of `output`. */
static json_t *output_members(hutch_stream stream, json_t *output, uint64_t dropped_bytes)
{
    const char *name = stream == HUTCH_STDERR ? "stderr" : "stdout";
    return json_pack("{so s+b s+I}", name, output, name, "Truncated", dropped_bytes > 0, name,
                     "DroppedBytes", (json_int_t)dropped_bytes);
}

static json_t *output_as_text(const hutch_result *result, hutch_stream stream)
{
    size_t length;
    const char *bytes = hutch_result_output(result, stream, &length);
    uint64_t dropped_bytes = hutch_result_dropped_bytes(result, stream);
    /* If the dropped bytes end in the middle of a UTF-8 character, the rest of that character
     * counts as dropped too. */
    size_t skipped = 0;
    while (dropped_bytes && skipped < HUTCH_MIN(length, UTF8_CONTINUATION_BYTES_MAX) &&
           hutch__text_is_continuation(bytes[skipped]))
        skipped++;
    return output_members(stream, hutch__json_text(bytes + skipped, length - skipped),
                          dropped_bytes + skipped);
}

static json_t *output_as_base64(const hutch_result *result, hutch_stream stream)
{
    size_t length;
    const char *bytes = hutch_result_output(result, stream, &length);
    return output_members(stream, hutch__base64_encode(bytes, length),
                          hutch_result_dropped_bytes(result, stream));
}

static json_t *build_result(const hutch_result *result,
                            json_t *(*output)(const hutch_result *result, hutch_stream stream))
{
    json_auto_t *object = hutch__result_ending(result);
    if (json_object_update_new(object, output(result, HUTCH_STDOUT)) < 0 ||
        json_object_update_new(object, output(result, HUTCH_STDERR)) < 0)
        return NULL;
    return HUTCH_TAKE(object);
}

json_t *hutch__result_with_text(const hutch_result *result)
{
    return build_result(result, output_as_text);
}

json_t *hutch__result_with_base64(const hutch_result *result)
{
    return build_result(result, output_as_base64);
}
