/* Usage: privileges root PROGRAM [ARGUMENT...]
 *        privileges fixed-addresses PROGRAM [ARGUMENT...]
 *        privileges own-filter
 * The first does what sudo does, if this file is setuid. The second does what gdb does before it
 * starts a program. The third dies of SIGSYS, by a seccomp filter of its own. The tests build it as
 * a static program. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <unistd.h>

/* musl has no kernel headers. These are from <linux/filter.h> and <linux/seccomp.h>. */
enum { RETURN = 0x06, MODE_FILTER = 2, VERDICT_KILL = 0 };

struct instruction {
    uint16_t code;
    uint8_t skip_if_true;
    uint8_t skip_if_false;
    uint32_t operand;
};

struct filter {
    unsigned short length;
    const struct instruction *code;
};

static int forbid_every_call(void)
{
    static const struct instruction kill = { .code = RETURN, .operand = VERDICT_KILL };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 1;
    return prctl(PR_SET_SECCOMP, MODE_FILTER, &(struct filter){ 1, &kill }) < 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "own-filter") == 0)
        return forbid_every_call();
    if (argc < 3)
        return 2;
    int result = strcmp(argv[1], "root") == 0 ? setuid(0) : personality(ADDR_NO_RANDOMIZE);
    if (result >= 0)
        execvp(argv[2], argv + 2);
    perror(argv[1]);
    return 1;
}
