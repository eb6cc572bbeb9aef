#include "system/soak/census.h"

#include <glob.h>
#include <malloc.h>

#include "support/test.h"

/* This shell command prints the mountinfo path of each guest that belongs to this rig. */
#define GUESTS "grep -lsF \"$HUTCH_TEST_DIR\" $(pgrep '^hutch-' | sed 's|.*|/proc/&/mountinfo|') -"

static long number_from(const char *line)
{
    FILE *pipe = popen(line, "r");
    char digits[32] = "";
    assert_non_null(fgets(digits, sizeof(digits), pipe));
    pclose(pipe);
    return strtol(digits, NULL, 10);
}

/* This process counts them itself, because a child might count before popen() has closed the
 * parent's copy of the child's end of the pipe. */
static long count_descriptors(void)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    long count = (long)found.gl_pathc;
    globfree(&found);
    return count;
}

/* Other programs make and remove cgroups at any time, so this counts only those that are named
 * after a container of this rig. The file keeps the ids of containers that have been destroyed. */
static long count_cgroups(void)
{
    return number_from("ids=$HUTCH_TEST_DIR/container-ids; "
                       "cat \"$HUTCH_HOME\"/embedded/containers/*/container.json 2>/dev/null | "
                       "jq -r .id >>\"$ids\"; "
                       "find /sys/fs/cgroup -ignore_readdir_race -type d -name 'hutch-*' | "
                       "grep -Ff \"$ids\" | wc -l");
}

long heap_in_use_kib(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)((heap.uordblks + heap.hblkhd) >> 10);
}

struct census census_take(void)
{
    return (struct census){
        .descriptors = count_descriptors(),
        .heap_kib = heap_in_use_kib(),
        .processes = number_from(
            "(" GUESTS " </dev/null; pgrep --ns $PPID --nslist net 'slirp|runc|crun') | wc -l"),
        .mounts = number_from("wc -l </proc/self/mountinfo"),
        .cgroups = count_cgroups(),
    };
}

long census_sandbox_kib(void)
{
    return number_from(GUESTS " </dev/null | sed s/mountinfo/smaps_rollup/ | xargs cat | "
                              "awk '/^Pss_Anon:/ { sum += $2 } END { print sum }'");
}
