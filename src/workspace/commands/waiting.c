#include "workspace/commands/waiting.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    CHECK_EVERY_MS = 40,
    /* After a prompt or the awaited text, the output must pause for this long. What belongs with
     * that text, such as the URL below "ready", is then part of the answer. */
    SHORT_PAUSE_MS = 120,
    /* Output that never pauses is followed for this long after the awaited text. */
    AFTER_TEXT_MAX_MS = 1000,
};

struct hutch__wait_rule hutch__wait_for_answer(const struct hutch__reading *reading,
                                               bool has_terminal)
{
    if (reading->awaited.phrases.count)
        return (struct hutch__wait_rule){ .max_ms = HUTCH_DEFAULT_WAIT_MS };
    /* A program on a terminal is likely to end its answer with a prompt, so it gets more time. */
    if (has_terminal)
        return (struct hutch__wait_rule){
            .max_ms = 10000, .pause_ms = 3000, .silence_ms = 3000, .ends_at_prompt = true
        };
    return (struct hutch__wait_rule){
        .max_ms = 5000, .pause_ms = 1000, .silence_ms = 1500, .ends_at_prompt = true
    };
}

int hutch__timeout_argument(const struct hutch__tool_call *call, uint64_t *out_ms,
                            hutch_error **err)
{
    const json_t *seconds = json_object_get(call->arguments, "timeout");
    double ms = json_number_value(seconds) * 1000;
    if (ms > (double)HUTCH_DURATION_MAX_MS)
        return hutch__fail(err, HUTCH_EINVALID, "'timeout' is in seconds, and at most a year");
    /* The time is rounded up, because 0 ms would select the default, or no wait at all. */
    if (ms > 0)
        *out_ms = (uint64_t)(ms + 0.999);
    else if (seconds)
        *out_ms = HUTCH_NO_TIMEOUT;
    return 0;
}

int hutch__wait_as_long_as_asked(const struct hutch__tool_call *call, bool has_terminal,
                                 struct hutch__wait_rule *rule, hutch_error **err)
{
    if (json_number_value(json_object_get(call->arguments, "timeout")) <= 0)
        return 0;
    /* A model that gives a timeout expects a slow answer. On a terminal the first output may be
     * only the echo, so a pause says nothing there. */
    rule->silence_ms = 0;
    if (has_terminal)
        rule->pause_ms = 0;
    return hutch__timeout_argument(call, &rule->max_ms, err);
}

int hutch__wait_for_argument(const struct hutch__tool_call *call, struct hutch__reading *reading,
                             hutch_error **err)
{
    return hutch__phrases_parse(&reading->awaited.phrases, "wait_for",
                                hutch__json_string(call->arguments, "wait_for"), err);
}

uint64_t hutch__wait_limit(const struct hutch__tool_call *call, uint64_t wait_ms)
{
    uint64_t limit_ms = call->options.answer_within_ms;
    if (!limit_ms || limit_ms > HUTCH_DURATION_MAX_MS)
        return wait_ms;
    uint64_t elapsed_ms = hutch__now_ms() - call->began_ms;
    return elapsed_ms < limit_ms ? HUTCH_MIN(wait_ms, limit_ms - elapsed_ms) : 0;
}

/* A prompt is an unfinished line that ends like ">>> ", "(gdb) " or "Password:". */
static bool shows_prompt(const struct hutch__reading *reading)
{
    const struct hutch__buf *line = &reading->stdout_lines.unfinished;
    return line->length && !reading->stdout_lines.after_carriage_return &&
           strchr(" >:?$#", line->data[line->length - 1]);
}

/* Each is a time since the wait began. */
struct times {
    uint64_t now_ms;
    uint64_t last_output_ms; /* 0 if there has been none */
    uint64_t text_found_ms;  /* 0 if it has not been found */
};

static bool is_over(const struct hutch__reading *reading, const struct hutch__wait_rule *rule,
                    const struct times *times)
{
    uint64_t paused_ms = times->now_ms - times->last_output_ms;
    if (reading->awaited.phrases.count)
        return times->text_found_ms && (paused_ms >= SHORT_PAUSE_MS ||
                                        times->now_ms - times->text_found_ms >= AFTER_TEXT_MAX_MS);
    if (!times->last_output_ms)
        return rule->silence_ms && paused_ms >= rule->silence_ms;
    if (rule->ends_at_prompt && shows_prompt(reading))
        return paused_ms >= SHORT_PAUSE_MS;
    return rule->pause_ms && paused_ms >= rule->pause_ms;
}

int hutch__wait(struct hutch__reading *reading, struct hutch__wait_rule rule, hutch_error **err)
{
    uint64_t max_ms = hutch__wait_limit(reading->call, rule.max_ms);
    bool depends_on_output =
        reading->awaited.phrases.count || rule.pause_ms || rule.silence_ms || rule.ends_at_prompt;
    if (!depends_on_output)
        return hutch__reading_follow(reading, max_ms, err);
    uint64_t began_ms = hutch__now_ms();
    struct times times = { 0 };
    do {
        uint64_t offset = reading->stdout_lines.offset;
        HUTCH_TRY(
            hutch__reading_follow(reading, HUTCH_MIN(max_ms - times.now_ms, CHECK_EVERY_MS), err));
        /* Adding 1 keeps these times apart from 0, which means never. */
        times.now_ms = hutch__now_ms() - began_ms + 1;
        if (reading->stdout_lines.offset != offset)
            times.last_output_ms = times.now_ms;
        if (!hutch__awaited_has_appeared(&reading->awaited,
                                         hutch__buf_text(&reading->stdout_lines.unfinished)))
            times.text_found_ms = 0;
        else if (!times.text_found_ms)
            times.text_found_ms = times.now_ms;
    } while (!reading->ended && times.now_ms < max_ms && !is_over(reading, &rule, &times));
    return 0;
}
