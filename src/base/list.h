/* An intrusive doubly linked list. The guest uses this header too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hutch__node {
    struct hutch__node *next;
    struct hutch__node **slot; /* the pointer that points at this node: a `next`, or `first` */
};

struct hutch__list {
    struct hutch__node *first;
    size_t count;
};

/* The usual container_of(): gives the struct of which `pointer` is the member `member`. */
#define HUTCH_CONTAINER(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Loops over a list of `struct type`, whose first member must be its node. The loop's body may
 * remove the current item. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared */
#define LIST_EACH(type, item, list)                                                                \
    for (struct type *item = (void *)(list)->first, *item##_next;                                  \
         (item) && (item##_next = (void *)((struct hutch__node *)(item))->next, true);             \
         (item) = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void hutch__list_add(struct hutch__list *list, struct hutch__node *node)
{
    *node = (struct hutch__node){ .next = list->first, .slot = &list->first };
    if (node->next)
        node->next->slot = &node->next;
    list->first = node;
    list->count++;
}

static inline void hutch__list_remove(struct hutch__list *list, struct hutch__node *node)
{
    *node->slot = node->next;
    if (node->next)
        node->next->slot = node->slot;
    list->count--;
}
