#include "programs/shim/container/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "programs/shim/kernel.h"
#include "programs/shim/parent.h"
#include "wire/shim.h"

enum { SCOPE_POLL_US = 200 };

static void write_settings(int directory, const struct step *step, const char *field,
                           bool is_optional)
{
    HUTCH_AUTO_FREE char **settings = step_list(step, field);
    for (char **setting = settings; *setting; setting++) {
        char *value = *setting;
        const char *file = strsep(&value, " ");
        if (!write_kernel_file(directory, file, value) && !(is_optional && errno == ENOENT))
            die("cannot set the cgroup's %s to %s (%s); a limit cannot be above that of hutch's "
                "own cgroup",
                file, value, strerror(errno));
    }
}

void join_cgroup(const struct step *step)
{
    const char *path = step_text(step, "directory");
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        die("cannot make the cgroup '%s' (%s); if this is a container, make it privileged", path,
            strerror(errno));
    HUTCH_AUTO_CLOSE int directory = path_open(AT_FDCWD, path, 0);
    HUTCH_AUTO_FREE char **controllers = step_list(step, "enable");
    for (char **controller = controllers; *controller; controller++)
        if (!write_kernel_file(directory, "../cgroup.subtree_control", *controller))
            die("cannot enable the cgroup controller '%s': %s", *controller, strerror(errno));
    write_settings(directory, step, "setting", false);
    write_settings(directory, step, "optional_setting", true);
    /* To the kernel, 0 means the writer. */
    if (!write_kernel_file(directory, step_text(step, "members"), "0"))
        die("cannot join the cgroup '%s': %s", path, strerror(errno));
}

static bool is_in_unit(const char *unit)
{
    char text[1024] = "";
    HUTCH_AUTO_CLOSE int fd = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
    return read(fd, text, sizeof(text) - 1) > 0 && strstr(text, unit);
}

/* Runs the command, and returns whether it succeeded. Its error output goes to `message`. */
static bool run_command(char **argv, char *message, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s", strerror(errno));
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        execv(argv[0], argv);
        die("cannot run '%s': %s", argv[0], strerror(errno));
    }
    close(ends[1]);
    HUTCH_AUTO_CLOSE int output = ends[0];
    int status = -1;
    waitpid(child, &status, 0);
    if (read(output, message, size - 1) > 0)
        message[strcspn(message, "\n")] = '\0';
    return status == 0;
}

static void enter_new_scope(const struct step *step)
{
    char pid[16];
    snprintf(pid, sizeof(pid), "%d", getpid());
    HUTCH_AUTO_FREE char **argv = step_list(step, "word");
    if (!argv[0])
        die("hutch-shim: the step '%s' has no command", step->name);
    for (char **word = argv; *word; word++)
        if (strcmp(*word, HUTCH_SHIM_OWN_PID) == 0)
            *word = pid;
    char message[512] = "";
    if (!run_command(argv, message, sizeof(message)))
        die(HUTCH_SHIM_SCOPE_FAILED " (%s)", message);
    /* systemd answers when it has queued the job. It sets the limits before it moves the shim. */
    uint64_t limit_us = step_unsigned(step, "timeout_ms") * 1000;
    for (uint64_t waited_us = 0; !is_in_unit(step_text(step, "unit")); waited_us += SCOPE_POLL_US) {
        if (waited_us > limit_us)
            die(HUTCH_SHIM_SCOPE_FAILED " in time; its journal may say why");
        usleep(SCOPE_POLL_US);
    }
}

/* systemd removes a scope when it becomes empty, so one whose process died on the way in would stay
 * for ever. If the shim's parent is killed meanwhile, the shim therefore exits only afterwards. */
void join_scope(const struct step *step)
{
    prctl(PR_SET_PDEATHSIG, 0);
    enter_new_scope(step);
    die_with_parent();
}
