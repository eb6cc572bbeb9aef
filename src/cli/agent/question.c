#include "cli/agent/question.h"

#include <ctype.h>
#include <stdio.h>
#include <termios.h>

#include "cli/relay.h"

bool ask(const char *question, const hutch_cancel *cancel, struct answer *out)
{
    /* Keys that were meant for the agent must not answer the question, and neither must the
     * terminal's replies to the agent's escape sequences. */
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    tcflush(STDIN_FILENO, TCIFLUSH);
    fputs(question, stdout);
    fflush(stdout);
    *out = (struct answer){ "" };
    size_t length = 0;
    char key;
    while (stdin_read(&key, 1, cancel) == 1) {
        if (key == '\n')
            return true;
        if (key != ' ' && key != '\t' && length + 1 < sizeof(out->text))
            out->text[length++] = (char)tolower((unsigned char)key);
    }
    putchar('\n');
    return false;
}
