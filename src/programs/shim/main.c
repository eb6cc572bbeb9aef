/* hutch-shim prepares its own process for work on the host, and then becomes the program that does
 * the work, or a container's guest. The library cannot do this between fork() and exec(), since the
 * application that uses it may have threads. wire/shim.h describes the command line. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "programs/shim/builder.h"
#include "programs/shim/container/agent.h"
#include "programs/shim/container/cgroup.h"
#include "programs/shim/container/container.h"
#include "programs/shim/container/namespaces.h"
#include "programs/shim/container/network.h"
#include "programs/shim/container/root.h"
#include "programs/shim/parent.h"
#include "programs/shim/pause.h"
#include "programs/shim/stage/overlay.h"
#include "programs/shim/stage/stage.h"
#include "programs/shim/stage/volume.h"
#include "programs/shim/trees/delete.h"
#include "programs/shim/trees/link.h"
#include "programs/shim/trees/merge.h"
#include "programs/shim/trees/owners.h"
#include "programs/shim/trees/reader.h"
#include "programs/shim/trees/seal.h"
#include "programs/shim/user_namespace.h"
#include "wire/shim.h"

static void begin(const struct step *step)
{
    /* Close the descriptors that the library's process leaked, so that none reaches a sandbox. */
    syscall(SYS_close_range, step_number(step, "first_leaked_fd"), ~0U, 0);
    const char *directory = step_text(step, "directory");
    if (chdir(directory) < 0)
        die("cannot enter '%s': %s", directory, strerror(errno));
    umask(022);
    /* The usual 1024 open files are too few for a sandbox's build tools, for a walk through a deep
     * tree, and for slirp4netns, which holds a descriptor for each connection. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    expect_parent(step_number(step, "parent"));
}

static void use_user_bus(const struct step *step)
{
    const char *directory = step_text(step, "directory");
    char address[128];
    snprintf(address, sizeof(address), "unix:path=%s/bus", directory);
    setenv("XDG_RUNTIME_DIR", directory, 1);
    setenv("DBUS_SESSION_BUS_ADDRESS", address, 1);
}

static void pause_sandbox(const struct step *step)
{
    die_with_parent();
    pid_t self = getpid();
    pause_while_child_runs(step_number(step, "link_fd"), step_number(step, "timeout_ms"));
    /* The rest of the shim runs in a child of that process. */
    expect_parent(self);
}

static void detach(const struct step *step)
{
    (void)step;
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s", strerror(errno));
    if (child > 0)
        _exit(0);
    setsid();
    /* The caller waits until our stdout and stderr are closed, so replace them with /dev/null. */
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    expect_parent(0);
}

static const struct {
    const char *name;
    void (*run)(const struct step *step);
} known_steps[] = {
    { HUTCH_SHIM_BEGIN, begin },
    { HUTCH_SHIM_DETACH, detach },
    { HUTCH_SHIM_MAP_OWN_ID, map_own_id },
    { HUTCH_SHIM_MAP_SUBORDINATE_IDS, map_subordinate_ids },
    { HUTCH_SHIM_USE_USER_BUS, use_user_bus },
    { HUTCH_SHIM_PAUSE, pause_sandbox },
    { HUTCH_SHIM_LINK_LAYER, link_layer },
    { HUTCH_SHIM_MERGE_LAYERS, merge_layers },
    { HUTCH_SHIM_SEAL_LAYER, seal_layer },
    { HUTCH_SHIM_SWAP_OWNERS, swap_owners },
    { HUTCH_SHIM_READ_LAYERS, read_layers },
    { HUTCH_SHIM_DELETE, delete_tree },
    { HUTCH_SHIM_ENCLOSE_BUILDER, enclose_builder },
    { HUTCH_SHIM_SERVE_AGENT, serve_agent },
    { HUTCH_SHIM_MAKE_NAMESPACES, make_namespaces },
    { HUTCH_SHIM_ENTER_NETWORK, enter_network },
    { HUTCH_SHIM_START_NETWORK, start_network },
    { HUTCH_SHIM_FENCE, fence_network },
    { HUTCH_SHIM_MAKE_STAGE, make_stage },
    { HUTCH_SHIM_STAGE_ROOT, stage_root },
    { HUTCH_SHIM_STAGE_VOLUME, stage_volume },
    { HUTCH_SHIM_STAGE_OWN, stage_own_directory },
    { HUTCH_SHIM_STAGE_DEVICE, stage_device },
    { HUTCH_SHIM_PUBLISH_STAGE, publish_stage },
    { HUTCH_SHIM_JOIN_CGROUP, join_cgroup },
    { HUTCH_SHIM_JOIN_SCOPE, join_scope },
    { HUTCH_SHIM_ENTER_CONTAINER, enter_container },
    { HUTCH_SHIM_MOUNT, mount_in_root },
    { HUTCH_SHIM_LINK, link_in_root },
    { HUTCH_SHIM_PROTECT, protect_paths },
    { HUTCH_SHIM_SEAL, seal_mount },
    { HUTCH_SHIM_PIVOT, pivot_to_root },
    { HUTCH_SHIM_START_GUEST, start_guest },
};

static void run_step(const struct step *step)
{
    for (size_t i = 0; i < HUTCH_COUNT(known_steps); i++) {
        if (strcmp(step->name, known_steps[i].name) == 0) {
            known_steps[i].run(step);
            return;
        }
    }
    die("hutch-shim: unknown step '%s'", step->name);
}

/* Runs the steps at the start of `words`, and returns the program's words, which follow "--". There
 * may be none. */
static char **run_steps(char **words)
{
    while (*words && strcmp(*words, "--") != 0) {
        struct step step = { .name = words[0], .fields = words + 1 };
        while (step.fields[step.field_count] && strchr(step.fields[step.field_count], '='))
            step.field_count++;
        run_step(&step);
        words = step.fields + step.field_count;
    }
    return *words ? words + 1 : words;
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], HUTCH_SHIM_BEGIN) != 0)
        die("hutch starts this program; it is not for direct use");
    char **program = run_steps(argv + 1);
    if (!program[0])
        return 0;
    die_with_parent();
    /* systemd sets these variables for the caller. runc or crun would act on them as if they were
     * meant for the container. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_FDS");
    execv(program[0], program);
    die("cannot run '%s': %s", program[0], strerror(errno));
}
