#include "engine/program/checkpoints/step.h"

int hutch__step_run(const struct hutch__call *call, const struct hutch__lock *lock,
                    const struct hutch__words *words, int file, hutch_error **err)
{
    HUTCH_AUTO_FREE struct hutch__call *uncancelled = hutch__call_without_cancel(call);
    if (!uncancelled)
        return hutch__fail_memory(err);
    int fds[2];
    struct hutch__subprocess process = { .fds = fds,
                                         .timeout_ms = call->timeout_ms * HUTCH_SLOW_STEP_FACTOR };
    if (file >= 0)
        fds[process.fd_count++] = file;
    if (lock->fd >= 0)
        fds[process.fd_count++] = lock->fd;
    return hutch__engine_program_run(uncancelled, words, process, err);
}

int hutch__step_call(const struct hutch__call *call, const struct hutch__lock *lock,
                     const char *verb, const char *first, const char *second, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", first);
    if (second)
        hutch__words_add(&words, "%s", second);
    return hutch__step_run(call, lock, &words, -1, err);
}
