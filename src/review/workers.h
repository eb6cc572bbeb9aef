/* Sharing out work on many files among threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hutch__parallel_work {
    size_t item_count;
    /* A thread takes this many neighbouring items at a time, and none is started for fewer. */
    size_t items_per_turn;
    /* Works on the items from `first` to before `end`. After a result of false, no further turn
     * begins. */
    bool (*do_items)(void *context, size_t first, size_t end);
    /* Optional. The calling thread then does this instead, and when it ends, the other threads
     * leave the remaining items. */
    void (*lead)(void *context);
    void *context;
};

/* The calling thread works too, so all is done even if no other thread can be started. */
void hutch__work_in_parallel(const struct hutch__parallel_work *work);
