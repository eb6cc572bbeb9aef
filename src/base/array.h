/* Growing an array that comes from malloc(). */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

static inline bool hutch__array_grow(void *items_variable, size_t count, size_t *capacity,
                                     size_t item_size)
{
    if (count < *capacity)
        return true;
    size_t larger = 2 * *capacity + 16;
    void *items = realloc(*(void **)items_variable, larger * item_size);
    if (!items)
        return false;
    *(void **)items_variable = items;
    *capacity = larger;
    return true;
}

/* Makes room for one more item in a struct that has `items`, `count` and `capacity`. It yields
 * false if memory runs out. */
#define HUTCH_MAKE_ROOM(list)                                                                      \
    hutch__array_grow(&(list)->items, (list)->count, &(list)->capacity, sizeof(*(list)->items))
