/* The system call filter of the embedded engine. It is a deny-list with an upper bound: calls that
 * are newer than the list, and calls of other ABIs, get ENOSYS. It therefore refuses all that an
 * allow-list would. The guest assembles it, because a runtime takes 20 ms to compile an allow-list,
 * and cannot express the upper bound in a deny-list. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Filters this process and all that it starts. A call that one of `capabilities` permits is left
 * for the kernel to check. */
bool seccomp_install(uint64_t capabilities);
