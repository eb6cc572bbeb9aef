/* Usage: without-nftables COMMAND...
 * Runs the command as if the kernel had no netfilter, whose netlink socket then cannot be opened.
 */
#include <errno.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* musl has no kernel headers. These are from <linux/filter.h> and <linux/seccomp.h>. */
enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, MODE_FILTER = 2, NETLINK_NETFILTER = 12 };
enum { NUMBER = 0, FIRST_ARGUMENT = 16, THIRD_ARGUMENT = 32, FAIL = 0x50000, ALLOW = 0x7fff0000 };

struct instruction {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t value;
};

int main(int argc, char **argv)
{
    static const struct instruction filter[] = {
        { LOAD, 0, 0, NUMBER },
        { JUMP_IF_EQUAL, 0, 5, SYS_socket },
        { LOAD, 0, 0, FIRST_ARGUMENT },
        { JUMP_IF_EQUAL, 0, 3, AF_NETLINK },
        { LOAD, 0, 0, THIRD_ARGUMENT },
        { JUMP_IF_EQUAL, 0, 1, NETLINK_NETFILTER },
        { RETURN, 0, 0, FAIL | EPROTONOSUPPORT },
        { RETURN, 0, 0, ALLOW },
    };
    struct {
        unsigned short length;
        const struct instruction *filter;
    } program = { sizeof(filter) / sizeof(filter[0]), filter };
    if (argc > 1 && prctl(PR_SET_SECCOMP, MODE_FILTER, &program) == 0)
        execvp(argv[1], argv + 1);
    return 2;
}
