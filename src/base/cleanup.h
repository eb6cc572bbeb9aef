/* Scope cleanup: a resource is released when the variable that owns it goes out of scope. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define HUTCH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HUTCH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HUTCH_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* Closes *fd unless it is -1, and sets it to -1. It leaves errno unchanged. */
static inline void hutch__close(int *fd)
{
    if (*fd < 0)
        return;
    int saved = errno;
    close(*fd);
    errno = saved;
    *fd = -1;
}

static inline int hutch__take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void *hutch__take(void *variable)
{
    void *taken = *(void **)variable;
    *(void **)variable = NULL;
    return taken;
}

static inline void hutch__free_variable(void *variable)
{
    free(*(void **)variable);
}

/* Yields the pointer and sets its variable to NULL, so that the variable's cleanup does not free
 * what it pointed to. */
#define HUTCH_TAKE(pointer) ((__typeof__(pointer))hutch__take(&(pointer)))
#define HUTCH_CLEANUP(function) __attribute__((cleanup(function), unused))
#define HUTCH_AUTO_FREE HUTCH_CLEANUP(hutch__free_variable)
#define HUTCH_AUTO_CLOSE HUTCH_CLEANUP(hutch__close)

/* HUTCH_AUTO(T) declares a pointer that T_free() releases at the end of its scope.
 * HUTCH_DEFINE_AUTO(T) must come first. */
#define HUTCH_DEFINE_AUTO(type)                                                                    \
    static inline void type##_free_variable(struct type **variable)                                \
    {                                                                                              \
        type##_free(*variable);                                                                    \
    }
#define HUTCH_AUTO(type) HUTCH_CLEANUP(type##_free_variable) struct type *
