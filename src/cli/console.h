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
/* In raw mode, a line feed does not return the cursor to the first column. */
bool console_is_raw(void);
/* Restores the console. `resets_screen` is for a program that had no chance to undo what it did to
 * the screen. */
void console_detach(bool resets_screen);
