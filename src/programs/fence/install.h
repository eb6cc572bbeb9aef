/* Installing a sandbox's fence in the network namespace of this process, which needs NET_ADMIN
 * there. The shim and the guest both use this. wire/fence.h describes the words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `words` ends with NULL. On failure this returns -1, and `message` explains the cause. Otherwise
 * it returns the netlink socket that it used. Closing that socket makes the kernel wait for some
 * milliseconds, so a caller that is in a hurry leaves that to another process. */
int fence_install(char *const *words, char *message, size_t size);
/* Whether this process's network namespace has a fence. This needs no capability. */
bool fence_is_installed(void);
