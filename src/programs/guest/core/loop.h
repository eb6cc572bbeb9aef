/* The guest's one event loop. It hands out a single event per wait, so a handler may free anything
 * without leaving a stale event behind. */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

/* A time or an offset with this value is never reached. */
#define NEVER UINT64_MAX

/* A watch is a descriptor that the loop waits on, with the handler for its events. */
struct watch {
    int fd;
    uint32_t events;
    void (*ready)(struct watch *watch, uint32_t events);
};

void loop_init(void);
/* Sets the epoll events to wait for. With no events, the watch is paused. */
void watch_set(struct watch *watch, uint32_t events);
void watch_close(struct watch *watch);
/* Handles one event, or returns at `deadline_ms`. */
void loop_run_once(uint64_t deadline_ms);
