/* The system call filter of the embedded engine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Filters this process and all that it starts. A call that needs one of `capabilities` is left for
 * the kernel to judge. */
bool seccomp_install(uint64_t capabilities);
