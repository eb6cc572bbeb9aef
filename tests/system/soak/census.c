#include "system/soak/census.h"

#include <glob.h>
#include <malloc.h>

#include "support/test.h"

#define GUESTS "grep -lsF \"$HUTCH_TEST_DIR\" $(pgrep '^hutch-' | sed 's|.*|/proc/&/mountinfo|') -"

static long number_from(const char *line)
{
    FILE *pipe = popen(line, "r");
    char digits[32] = "";
    assert_non_null(fgets(digits, sizeof(digits), pipe));
    pclose(pipe);
    return strtol(digits, NULL, 10);
}

/* Counted from within, as a child may look before popen has closed its end of the pipe. */
static long descriptors(void)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    long count = (long)found.gl_pathc;
    globfree(&found);
    return count;
}

struct census census_take(void)
{
    return (struct census){
        descriptors(),
        (long)((mallinfo2().uordblks + mallinfo2().hblkhd) >> 10),
        number_from("(" GUESTS
                    " </dev/null; pgrep --ns $PPID --nslist net 'slirp|runc|crun') | wc -l"),
        number_from("wc -l </proc/self/mountinfo"),
        number_from("find /sys/fs/cgroup -type d -name 'hutch-*' | wc -l"),
    };
}

long census_sandbox_kib(void)
{
    return number_from(GUESTS " </dev/null | sed s/mountinfo/smaps_rollup/ | xargs cat | "
                              "awk '/^Pss_Anon:/ { sum += $2 } END { print sum }'");
}
