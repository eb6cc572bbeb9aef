/* Measures what the embedded sandbox "warm" costs while it does nothing. */
#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "measure.h"

enum { IDLE_SECONDS = 5 };

/* Sums a field of a file in /proc over the processes of the warm sandbox. */
static long sum_over_sandbox(const char *file, const char *field)
{
    HUTCH_AUTO_BUF struct hutch__buf guest = { 0 };
    require(
        hutch__file_read(hutch__path("%s/embedded/containers/warm/pid", getenv("HUTCH_HOME")).text,
                         32, &guest, &error) == 0,
        "finding the guest");
    char guest_line[64];
    char child_line[64];
    snprintf(guest_line, sizeof(guest_line), "\nPid:\t%s\n", guest.data);
    snprintf(child_line, sizeof(child_line), "\nPPid:\t%s\n", guest.data);
    glob_t processes;
    require(glob("/proc/[0-9]*", 0, NULL, &processes) == 0, "listing processes");
    long sum = 0;
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        HUTCH_AUTO_BUF struct hutch__buf status = { 0 };
        HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
        if (hutch__file_read(hutch__path("%s/status", processes.gl_pathv[i]).text, 1 << 16, &status,
                             NULL) < 0 ||
            (!strstr(status.data, guest_line) && !strstr(status.data, child_line)))
            continue;
        require(hutch__file_read(hutch__path("%s/%s", processes.gl_pathv[i], file).text, 1 << 16,
                                 &text, &error) == 0 &&
                    strstr(text.data, field),
                file);
        sum += strtol(strstr(text.data, field) + strlen(field), NULL, 10);
    }
    globfree(&processes);
    require(sum > 0, field);
    return sum;
}

/* The warm sandbox's slirp4netns is the process whose stderr is its log. */
static long network_kib(void)
{
    struct stat log;
    require(stat(hutch__path("%s/embedded/containers/warm/network.log", getenv("HUTCH_HOME")).text,
                 &log) == 0,
            "finding the network's log");
    glob_t found;
    require(glob("/proc/[0-9]*/fd/2", 0, NULL, &found) == 0, "listing processes");
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0 && status.st_ino == log.st_ino &&
            status.st_dev == log.st_dev)
            hutch__file_read(hutch__path("/proc/%ld/smaps_rollup",
                                         strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10))
                                 .text,
                             1 << 16, &text, &error);
    }
    globfree(&found);
    const char *field = strstr(hutch__buf_text(&text), "\nPss:");
    require(field, "finding the network's process");
    return strtol(field + strlen("\nPss:"), NULL, 10);
}

void measure_idle(void)
{
    sleep(1);
    long wake_ups = sum_over_sandbox("status", "\nvoluntary_ctxt_switches:");
    sleep(IDLE_SECONDS);
    wake_ups = sum_over_sandbox("status", "\nvoluntary_ctxt_switches:") - wake_ups;
    print_figure("Idle guest, wake-ups in 5 s", "none", wake_ups == 0, "%ld", wake_ups);
    if (geteuid() != 0) {
        puts("Idle sandbox, PSS: only root may read the guest's");
        return;
    }
    long kib = sum_over_sandbox("smaps_rollup", "\nPss:");
    print_figure("Idle guest, PSS", "under 1 MiB", kib < 1024, "%ld KiB", kib);
    kib += network_kib();
    print_figure("Idle sandbox with its network, PSS", "under 5 MiB", kib < 5 << 10, "%ld KiB",
                 kib);
}
