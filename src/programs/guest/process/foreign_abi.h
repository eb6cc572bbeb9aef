/* Ends the programs that the system call filter cannot judge, which are the 32-bit ones, and says
 * why. The kernel could kill them by itself. But such a program is often run by a shell or a build
 * tool, and nothing then tells its SIGSYS from one that has another cause. */
#pragma once

/* Takes over `listener`, the descriptor on which the filter reports each 32-bit system call. */
void foreign_abi_watch(int listener);
