/* Gives an account the name and the home directory that programs expect it to have. An image that
 * was not made for a user id has neither. */
#pragma once

#include "programs/guest/machine/account.h"

/* Returns whether root could still give the account something that it lacks. */
bool user_is_incomplete(const struct account *account);
/* Adds what the account lacks to /etc/passwd, /etc/group and /home, if this process is root and may
 * write there. Failing that, the account's home becomes a directory in /tmp. */
void user_complete(struct account *account);
