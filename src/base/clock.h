/* Time. The guest uses this header too. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t hutch__clock_us(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t hutch__now_us(void)
{
    return hutch__clock_us(CLOCK_MONOTONIC);
}

static inline uint64_t hutch__now_ms(void)
{
    return hutch__now_us() / 1000;
}

struct hutch__timestamp {
    char text[32];
};

/* Formats a date and time in RFC 3339, in UTC and to the millisecond. Sorting such strings sorts
 * them by time. */
struct hutch__timestamp hutch__timestamp(uint64_t us_since_1970);

static inline struct hutch__timestamp hutch__timestamp_now(void)
{
    return hutch__timestamp(hutch__clock_us(CLOCK_REALTIME));
}

/* Converts an RFC 3339 time in any zone. The result is empty if `text` is not such a time. */
struct hutch__timestamp hutch__timestamp_in_utc(const char *text);
