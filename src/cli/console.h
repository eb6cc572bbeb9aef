/* The console is the user's own terminal. While a command runs on a terminal in a sandbox, the
 * console is attached to that terminal: it passes on its size, and may be in raw mode. Only one
 * terminal is attached at a time. */
#pragma once

#include "base/error.h"

HUTCH_DEFINE_AUTO(hutch_terminal)

/* Makes a terminal of the console's size, or of 24 by 80 if there is no console. */
int console_new_terminal(hutch_terminal **out, hutch_error **err);
/* Makes `terminal` follow the console's size. With `passes_keys` the console enters raw mode, so
 * that every key goes to the sandbox, even Ctrl-C. */
int console_attach(hutch_terminal *terminal, bool passes_keys, hutch_error **err);
/* Returns whether the console is in raw mode. If it is, a line must end with a carriage return as
 * well as a line feed. */
bool console_is_raw(void);
/* Restores the console's modes. Pass `resets_screen` if the program in the sandbox had no chance to
 * restore the screen itself, for example because it was killed. */
void console_detach(bool resets_screen);
