#include "base/clock.h"

#include <stdio.h>

struct hutch__timestamp hutch__timestamp_now(void)
{
    uint64_t ms = hutch__clock_us(CLOCK_REALTIME) / 1000;
    time_t seconds = (time_t)(ms / 1000);
    struct tm fields;
    struct hutch__timestamp now;
    size_t used =
        strftime(now.text, sizeof(now.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    snprintf(now.text + used, sizeof(now.text) - used, ".%03uZ", (unsigned)(ms % 1000));
    return now;
}
