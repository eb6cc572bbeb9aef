/* The guest's one event loop. It hands out a single event per wait, so a handler may free anything
 * without leaving a stale event behind. */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

#define NEVER UINT64_MAX

struct watch {
    int fd;
    uint32_t events;
    void (*ready)(struct watch *watch, uint32_t events);
};

void loop_init(void);
/* Zero events pauses the watch. */
void watch_set(struct watch *watch, uint32_t events);
void watch_close(struct watch *watch);
/* Handles one event, or returns at `deadline_ms`. */
void loop_turn(uint64_t deadline_ms);
