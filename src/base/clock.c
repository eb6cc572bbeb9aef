#include "base/clock.h"

#include <stdio.h>
#include <string.h>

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

struct hutch__timestamp hutch__timestamp_in_utc(const char *text)
{
    struct tm fields = { 0 };
    struct tm zone = { 0 };
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;
    if (!rest || fields.tm_year < 70)
        return (struct hutch__timestamp){ "" };
    if (*rest == '.')
        rest++;
    int64_t us = 0;
    for (int64_t digit_us = 100000; *rest >= '0' && *rest <= '9'; rest++) {
        us += (*rest - '0') * digit_us;
        digit_us /= 10;
    }
    int64_t seconds = timegm(&fields);
    if ((*rest == '+' || *rest == '-') && strptime(rest + 1, "%H:%M", &zone)) {
        int64_t offset_seconds = zone.tm_hour * 3600 + zone.tm_min * 60;
        seconds += *rest == '+' ? -offset_seconds : offset_seconds;
    }
    return hutch__timestamp((uint64_t)(seconds * 1000000 + us));
}
