#pragma once

#include <pthread.h>

/* Starts a thread with every signal blocked, so that signals still go to the threads of the program
 * that uses the library. It returns 0 or an errno value. */
int hutch__thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                        void *argument);
