#pragma once

#include <pthread.h>

/* With every signal blocked, since those are for the threads that the program already has. Returns
 * 0 or an errno value. */
int hutch__thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                        void *argument);
