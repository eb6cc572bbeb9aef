/* Asking the person at the terminal. */
#pragma once

#include "base/error.h"

struct answer {
    char text[32]; /* in lower case, without blanks; a longer answer is cut */
};

/* Prints the question, and reads a line. Returns false after Ctrl-C or Ctrl-D. */
bool ask(const char *question, const hutch_cancel *cancel, struct answer *out);
