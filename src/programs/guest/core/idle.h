/* The idle timer, which measures how long nothing has used the sandbox. */
#pragma once

#include <stdint.h>

/* The sandbox is not idle between a hold and its release. Holds are counted. */
void idle_hold(void);
void idle_release(void);
/* A timeout of 0 turns the timer off. */
void idle_set_timeout(uint64_t new_timeout_ms);
/* Returns the time at which the sandbox will have been idle for too long, or NEVER. */
uint64_t idle_deadline_ms(void);
