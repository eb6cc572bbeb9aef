#include "base/failures.h"

enum { MESSAGES_MAX = 5 };

int hutch__failures_defer(struct hutch__failures *failures, int code, hutch_error **err)
{
    if (code >= 0 || code == HUTCH_ECANCELLED || code == HUTCH_ENOMEM)
        return code;
    const char *earlier = hutch_error_message(failures->error);
    const char *message = hutch_error_message(err ? *err : NULL);
    if (!failures->count)
        failures->code = code;
    if (++failures->count <= MESSAGES_MAX)
        hutch__error_set(&failures->error, failures->code, 0, "%s%s%s", earlier,
                         *earlier ? ". Also: " : "", message);
    hutch__error_clear(err);
    return 0;
}

int hutch__failures_report(const struct hutch__failures *failures, hutch_error **err)
{
    if (!failures->count)
        return 0;
    if (hutch_error_code(failures->error) == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    const char *messages = hutch_error_message(failures->error);
    if (failures->count <= MESSAGES_MAX)
        return hutch__fail(err, failures->code, "%s", messages);
    return hutch__fail(err, failures->code, "%s. Another %zu failed too", messages,
                       failures->count - MESSAGES_MAX);
}

void hutch__failures_clear(struct hutch__failures *failures)
{
    hutch__error_clear(&failures->error);
}
