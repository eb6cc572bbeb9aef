#include "ops/result.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

enum {
    TIMED_OUT_CODE = 124,
    TERMINATED_CODE = 128 + 15,
    SIGNAL_MAX = 64,
};

/* Real-time signals have only numbers. TEN_SIGNALS(4) names those from 40 to 49. */
#define TEN_SIGNALS(tens)                                                                          \
    "SIG" #tens "0", "SIG" #tens "1", "SIG" #tens "2", "SIG" #tens "3", "SIG" #tens "4",           \
        "SIG" #tens "5", "SIG" #tens "6", "SIG" #tens "7", "SIG" #tens "8", "SIG" #tens "9"

/* The index is Linux's number for the signal, which differs from the host's on a Mac. */
static const char *const signal_names[] = {
    NULL,           "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",  "SIGTRAP",      "SIGABRT",
    "SIGBUS",       "SIGFPE",  "SIGKILL",   "SIGUSR1", "SIGSEGV", "SIGUSR2",      "SIGPIPE",
    "SIGALRM",      "SIGTERM", "SIGSTKFLT", "SIGCHLD", "SIGCONT", "SIGSTOP",      "SIGTSTP",
    "SIGTTIN",      "SIGTTOU", "SIGURG",    "SIGXCPU", "SIGXFSZ", "SIGVTALRM",    "SIGPROF",
    "SIGWINCH",     "SIGIO",   "SIGPWR",    "SIGSYS",  "SIG32",   "SIG33",        "SIG34",
    "SIG35",        "SIG36",   "SIG37",     "SIG38",   "SIG39",   TEN_SIGNALS(4), TEN_SIGNALS(5),
    TEN_SIGNALS(6),
};

static const struct hutch__retained *retained_output(const hutch_result *result,
                                                     hutch_stream stream)
{
    return stream == HUTCH_STDERR ? &result->err : &result->out;
}

unsigned hutch__signal_number(const char *name)
{
    if (hutch__text_consists_of(name, HUTCH_DIGITS, 1, 2)) {
        unsigned number = (unsigned)strtoul(name, NULL, 10);
        return number <= SIGNAL_MAX ? number : 0;
    }
    for (unsigned i = 1; i <= SIGNAL_MAX; i++)
        if (strcasecmp(name, signal_names[i]) == 0 ||
            strcasecmp(name, signal_names[i] + strlen("SIG")) == 0)
            return i;
    return 0;
}

void hutch__result_retain(hutch_result *result, hutch_stream stream, const void *bytes,
                          size_t length, size_t limit)
{
    struct hutch__retained *kept = stream == HUTCH_STDERR ? &result->err : &result->out;
    kept->total_bytes += length;
    if (limit)
        hutch__buf_append_tail(&kept->tail, bytes, length, limit);
}

bool hutch_result_success(const hutch_result *result)
{
    return hutch_result_exit_code(result) == 0;
}

int hutch_result_exit_code(const hutch_result *result)
{
    if (hutch_result_timed_out(result))
        return TIMED_OUT_CODE;
    if (result->exit.signal)
        return 128 + (result->exit.signal & 127);
    /* A command that hutch ended has not finished its work, even if it caught TERM and exited with
     * 0, so it is reported as terminated. The exception is a signal from hutch_process_kill(): that
     * caller may have asked for a clean shutdown, and needs the real exit code. */
    if (hutch_result_killed(result) && !result->exit.code &&
        !(result->exit.flags & HUTCH_EXIT_CLIENT_SIGNAL))
        return TERMINATED_CODE;
    return result->exit.code;
}

const char *hutch_result_output(const hutch_result *result, hutch_stream stream, size_t *length)
{
    if (length)
        *length = retained_output(result, stream)->tail.length;
    return hutch__buf_text(&retained_output(result, stream)->tail);
}

uint64_t hutch_result_dropped_bytes(const hutch_result *result, hutch_stream stream)
{
    return retained_output(result, stream)->total_bytes -
           retained_output(result, stream)->tail.length;
}

double hutch_result_time_ms(const hutch_result *result)
{
    return (double)result->time_us / 1000;
}

bool hutch_result_not_started(const hutch_result *result)
{
    return result->exit.flags & HUTCH_EXIT_NOT_STARTED;
}

bool hutch_result_timed_out(const hutch_result *result)
{
    return result->exit.flags & HUTCH_EXIT_TIMED_OUT;
}

bool hutch_result_killed(const hutch_result *result)
{
    return result->exit.flags & HUTCH_EXIT_KILLED;
}

bool hutch_result_stopped(const hutch_result *result)
{
    return result->exit.flags & HUTCH_EXIT_STOPPED;
}

bool hutch_result_oom_killed(const hutch_result *result)
{
    return result->exit.flags & HUTCH_EXIT_OOM;
}

const char *hutch_result_signal(const hutch_result *result)
{
    if (result->exit.signal >= HUTCH_COUNT(signal_names))
        return NULL;
    return signal_names[result->exit.signal];
}

int hutch_result_to_json(const hutch_result *result, char **out, hutch_error **err)
{
    json_auto_t *object = hutch__result_with_text(result);
    return hutch__json_dump(object, out, err);
}

void hutch_result_free(hutch_result *result)
{
    if (!result)
        return;
    hutch__buf_clear(&result->out.tail);
    hutch__buf_clear(&result->err.tail);
    free(result);
}
