#include "programs/shim/stage/stage.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "programs/shim/container/namespaces.h"
#include "programs/shim/kernel.h"
#include "programs/shim/parent.h"
#include "wire/shim.h"

enum { KEEP_CAPABILITIES_ON_SETUID = 1 << 2 }; /* SECBIT_NO_SETUID_FIXUP */

static int stage = -1;
static bool is_host_root;
static uid_t container_root_uid;
static gid_t container_root_gid;

static _Noreturn void die_for_stage(void)
{
    die("cannot prepare the sandbox's mounts: %s", strerror(errno));
}

void enter_mount_namespace(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        die("cannot make a mount namespace (%s); hutch needs user namespaces, or as root "
            "CAP_SYS_ADMIN, which a container has only when it is privileged",
            strerror(errno));
}

static int make_place(const char *name, bool is_directory)
{
    int made = is_directory ? mkdirat(stage, name, 0755) : mknodat(stage, name, S_IFREG | 0644, 0);
    int place = made < 0 ? -1 : path_open(stage, name, 0);
    if (place < 0)
        die_for_stage();
    return place;
}

int stage_make_directory(const char *name)
{
    return make_place(name, true);
}

bool stage_attach(int tree, const char *name)
{
    struct stat status;
    if (fstat(tree, &status) < 0)
        return false;
    HUTCH_AUTO_CLOSE int place = make_place(name, S_ISDIR(status.st_mode));
    return tree_attach(tree, place) == 0;
}

/* A user namespace may mount proc or sysfs only where an uncovered one is mounted already. The
 * host's may be partly covered, as in a hardened systemd service, but root can add a new one. */
static void add_uncovered(const char *type)
{
    HUTCH_AUTO_CLOSE int place = stage_make_directory(type);
    if (mount(type, path_of(place).text, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        die_for_stage();
}

void make_stage(const struct step *step)
{
    is_host_root = step_number(step, "host_root");
    container_root_uid = (uid_t)step_unsigned(step, "root_uid");
    container_root_gid = (gid_t)step_unsigned(step, "root_gid");
    enter_mount_namespace();
    /* While it is unbindable, a volume that contains the stage is copied without it. */
    if (mount("hutch-stage", HUTCH_SHIM_STAGE_DIRECTORY, "tmpfs", MS_NOSUID, "mode=755") < 0 ||
        mount(NULL, HUTCH_SHIM_STAGE_DIRECTORY, NULL, MS_UNBINDABLE, NULL) < 0)
        die_for_stage();
    stage = path_open(AT_FDCWD, HUTCH_SHIM_STAGE_DIRECTORY, 0);
    if (stage < 0)
        die_for_stage();
    if (is_host_root) {
        add_uncovered("proc");
        add_uncovered("sysfs");
    }
}

int stage_id_mapping(const struct step *step)
{
    if (!is_host_root)
        return -1;
    const char *uid_map = step_find(step, "uid_map");
    if (uid_map)
        return open_id_mapping(uid_map, step_text(step, "gid_map"));
    int copy = fcntl(container_user_namespace(), F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        die_for_stage();
    return copy;
}

void stage_act_as_container_root(void)
{
    if (!is_host_root)
        return;
    if (prctl(PR_SET_SECUREBITS, KEEP_CAPABILITIES_ON_SETUID) < 0)
        die("cannot change its ids (%s); as root hutch needs CAP_SETPCAP", strerror(errno));
    setfsuid(container_root_uid);
    setfsgid(container_root_gid);
}

void stage_act_as_caller(void)
{
    if (!is_host_root)
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
    prctl(PR_SET_SECUREBITS, 0);
    die_with_parent();
}

static void stage_copy(const struct step *step, unsigned attributes)
{
    const char *source = step_text(step, "source");
    HUTCH_AUTO_CLOSE int place = path_open(AT_FDCWD, source, 0);
    HUTCH_AUTO_CLOSE int tree = place < 0 ? -1 : tree_copy(place, ALL_MOUNTS);
    if (tree < 0 || tree_restrict(tree, attributes, ALL_MOUNTS) < 0 ||
        !stage_attach(tree, step_text(step, "name")))
        die("cannot mount '%s': %s", source, strerror(errno));
}

void stage_own_directory(const struct step *step)
{
    stage_copy(step, TREE_READ_ONLY | TREE_NOSUID | TREE_NODEV);
}

/* The host's node may be only root's to use, which the container's root is not. So root makes a
 * node for every user, which nobody outside the container can reach. */
void stage_device(const struct step *step)
{
    if (!is_host_root) {
        stage_copy(step, TREE_NOSUID);
        return;
    }
    const char *source = step_text(step, "source");
    const char *name = step_text(step, "name");
    struct stat status;
    if (stat(source, &status) < 0 || mknodat(stage, name, S_IFCHR, status.st_rdev) < 0 ||
        fchmodat(stage, name, 0666, 0) < 0)
        die("cannot provide '%s': %s", source, strerror(errno));
}

/* This also keeps the host's later mounts from appearing below a volume. */
static void make_private(void)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        die_for_stage();
}

void enter_stage(void)
{
    make_private();
    if (fchdir(stage) < 0)
        die_for_stage();
}

/* runc would follow a link at /dev, and write on the host. */
static void refuse_links(const struct step *step)
{
    HUTCH_AUTO_CLOSE int root = path_open(stage, HUTCH_SHIM_STAGED_ROOT, 0);
    HUTCH_AUTO_FREE char **paths = step_list(step, "directory");
    for (char **path = paths; *path; path++) {
        struct stat status;
        if (fstatat(root, *path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
            die("cannot mount on '%s' in the sandbox (it is not a directory); change that path in "
                "the image",
                *path);
    }
}

void publish_stage(const struct step *step)
{
    refuse_links(step);
    make_private();
    HUTCH_AUTO_CLOSE int place = make_place(HUTCH_SHIM_STAGED_USER_NAMESPACE, false);
    int namespace = container_user_namespace();
    if (mount(path_of(namespace).text, path_of(place).text, NULL, MS_BIND, NULL) < 0 ||
        mount(path_of(stage).text, HUTCH_SHIM_PUBLIC_STAGE, NULL, MS_BIND | MS_REC, NULL) < 0)
        die_for_stage();
}
