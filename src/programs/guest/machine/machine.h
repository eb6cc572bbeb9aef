/* Makes a container look like an ordinary machine to the commands in it, whatever its image lacks.
 * Each step is skipped where the guest has no right to take it, so none of them fails a start. */
#pragma once

#include <stdbool.h>

/* Returns whether root could still supply something that the machine lacks. */
bool machine_is_incomplete(void);
/* Makes /tmp, and adds hutch's settings to git's system-wide ones. */
void machine_complete(void);
/* If git's settings could not be added, this puts them in a file of the guest's own, and returns
 * the variable that leads git to it. Otherwise it returns NULL. */
const char *machine_git_variable(void);
/* Linux refuses to run a `ping` that is marked with the capability NET_RAW, if the container cannot
 * have that. This removes the mark, and `ping` then uses the sockets that need no capability. */
void machine_unmark_ping(void);
