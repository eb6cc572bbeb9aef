/* The text that a call waits for. A terminal repeats what is typed on it, and that echo must not
 * count: `print("done")` has not printed anything yet. */
#pragma once

#include "workspace/commands/lines.h"
#include "workspace/commands/phrases.h"

/* Zero waits for nothing. */
struct hutch__awaited {
    struct hutch__words phrases;
    bool is_found;
    struct hutch__buf window; /* the newest lines, in which a phrase may have begun */
    /* These point into the typed input, whose lines end in a carriage return, or are NULL. A line
     * is echoed when it is typed, and perhaps again after a prompt when a line editor reads it. */
    const char *not_echoed;
    const char *not_prompted;
};

/* `typed` must outlive `awaited`. */
void hutch__awaited_expect_echo(struct hutch__awaited *awaited, const char *typed);
void hutch__awaited_add(struct hutch__awaited *awaited, const struct hutch__output_line *line);
/* Returns whether the text has appeared, if need be in the line that is not finished. */
bool hutch__awaited_has_appeared(const struct hutch__awaited *awaited, const char *unfinished_line);
void hutch__awaited_clear(struct hutch__awaited *awaited);
