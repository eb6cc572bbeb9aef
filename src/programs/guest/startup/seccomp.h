/* The system call filter of the embedded engine. It is a deny-list, but calls that are newer than
 * the list get ENOSYS, and a call of another ABI ends its process with SIGSYS. So unknown calls are
 * refused, as they would be by an allow-list. The guest builds the filter itself, because a runtime
 * takes 20 ms to compile an allow-list, and its deny-lists cannot refuse all newer calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Filters this process and all that it starts. A call that one of `capabilities` permits is left
 * for the kernel to check. `setup_flags` are the HUTCH_SETUP_ flags of wire/setup.h. */
bool seccomp_install(uint64_t capabilities, uint32_t setup_flags);
