/* Sharing out work on many files among threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hutch__parallel_work {
    size_t item_count;
    /* A thread takes this many neighbouring items at a time, and none is started for fewer. */
    size_t items_per_turn;
    /* Works on the items from `first` to before `end`. Each thread has its own small number, and
     * the caller's is 0. After a result of false, no further turn begins. */
    bool (*work)(void *context, unsigned thread, size_t first, size_t end);
    void *context;
};

/* The calling thread works too, so the job is done even if no other thread can be started. */
void hutch__work_in_parallel(const struct hutch__parallel_work *job);
