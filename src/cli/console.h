/* The user's terminal, while a terminal in a sandbox stands in for it. There is one at a time. */
#pragma once

#include "base/error.h"

HUTCH_DEFINE_AUTO(hutch_terminal)

/* Of the user's size, or 24 by 80 if there is none. */
int console_new_terminal(hutch_terminal **out, hutch_error **err);
/* Makes `terminal` follow the user's size. With `takes_keys`, every key goes to the sandbox. */
int console_lend(hutch_terminal *terminal, bool takes_keys, hutch_error **err);
/* Whether a line feed alone leaves the cursor in its column. */
bool console_is_raw(void);
/* A program that was `cut_off` had no chance to undo what it did to the screen. */
void console_take_back(bool cut_off);
