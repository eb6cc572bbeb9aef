#include "programs/shim/user_namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "programs/shim/kernel.h"
#include "wire/user_namespace.h"

/* What newuidmap or newgidmap is to map. */
struct id_map {
    const char *mapper;
    unsigned own_id;
    const char *first;
    const char *count;
};

static _Noreturn void die_unprivileged(void)
{
    die(HUTCH_USER_NAMESPACE_UNPRIVILEGED " (%s)", strerror(errno));
}

static void write_proc_file(const char *path, const char *text)
{
    if (write_kernel_file(AT_FDCWD, path, text))
        return;
    if (errno == EPERM || errno == EACCES)
        die_unprivileged();
    die("cannot write %s: %s", path, strerror(errno));
}

static void enter_user_namespace(void)
{
    if (unshare(CLONE_NEWUSER) < 0)
        die(HUTCH_USER_NAMESPACE_REFUSED " (%s)", strerror(errno));
}

/* Ubuntu's AppArmor lets a user namespace be made, and then denies every capability in it. The
 * mappers work from outside and still succeed, so the program would be the first to fail, with a
 * message that says nothing of the cause. A UTS namespace needs CAP_SYS_ADMIN, takes microseconds
 * to make, and changes nothing for the program. */
static void check_privileges(void)
{
    if (unshare(CLONE_NEWUTS) < 0 && (errno == EPERM || errno == EACCES))
        die_unprivileged();
}

void map_own_id(const struct step *step)
{
    (void)step;
    char uid_map[32];
    char gid_map[32];
    snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid());
    snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid());
    enter_user_namespace();
    write_proc_file("/proc/self/setgroups", "deny");
    write_proc_file("/proc/self/uid_map", uid_map);
    write_proc_file("/proc/self/gid_map", gid_map);
    check_privileges();
}

/* The mapper (newuidmap or newgidmap) is setuid, which works only outside the new user namespace,
 * so it is forked before the shim enters that. It waits for a byte on `start_pipe`, which says that
 * the namespace exists. */
static pid_t fork_mapper(const struct id_map *map, const int start_pipe[2])
{
    char pid[16];
    char own_id[16];
    snprintf(pid, sizeof(pid), "%d", getpid());
    snprintf(own_id, sizeof(own_id), "%u", map->own_id);
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s", strerror(errno));
    if (child > 0)
        return child;
    char byte;
    close(start_pipe[1]);
    if (read(start_pipe[0], &byte, 1) != 1)
        _exit(1);
    /* Each range is three arguments: the first id inside, the first id outside, and a count. */
    execl(map->mapper, map->mapper, pid, "0", own_id, "1", "1", map->first, map->count, NULL);
    die("cannot run %s: %s", map->mapper, strerror(errno));
}

void map_subordinate_ids(const struct step *step)
{
    const struct id_map users = { .mapper = step_text(step, "uid_mapper"),
                                  .own_id = geteuid(),
                                  .first = step_text(step, "first_uid"),
                                  .count = step_text(step, "uid_count") };
    const struct id_map groups = { .mapper = step_text(step, "gid_mapper"),
                                   .own_id = getegid(),
                                   .first = step_text(step, "first_gid"),
                                   .count = step_text(step, "gid_count") };
    int start_pipe[2];
    if (pipe2(start_pipe, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s", strerror(errno));
    const pid_t mappers[] = { fork_mapper(&users, start_pipe), fork_mapper(&groups, start_pipe) };
    enter_user_namespace();
    const char byte_for_each[HUTCH_COUNT(mappers)] = { 0 };
    if (write(start_pipe[1], byte_for_each, sizeof(byte_for_each)) < 0)
        die("cannot start the id mappers: %s", strerror(errno));
    /* A mapper that fails has already printed the reason. */
    for (size_t i = 0; i < HUTCH_COUNT(mappers); i++) {
        int status;
        if (waitpid(mappers[i], &status, 0) < 0 || status != 0)
            _exit(1);
    }
    check_privileges();
}
