#include "base/clock.h"

#include <stdio.h>

struct hutch__timestamp hutch__timestamp(uint64_t us_since_1970)
{
    uint64_t ms = us_since_1970 / 1000;
    time_t seconds = (time_t)(ms / 1000);
    struct tm fields;
    struct hutch__timestamp stamp;
    size_t used =
        strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%03uZ", (unsigned)(ms % 1000));
    return stamp;
}
