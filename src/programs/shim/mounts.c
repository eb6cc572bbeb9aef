#include "programs/shim/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel's struct open_how and RESOLVE_NO_SYMLINKS, for which musl has no header. */
struct open_request {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};
enum { NO_SYMLINKS = 4 };

/* The shim mounts from the container's directory, which is HUTCH_HOME/embedded/containers/NAME. */
enum { CONTAINER_DIRECTORY_DEPTH = 3 };

void enter_mount_namespace(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        die("cannot make a mount namespace (%s); hutch needs user namespaces, or as root "
            "CAP_SYS_ADMIN, which a container has only when it is privileged",
            strerror(errno));
}

static int mount_overlay(const struct step *step, unsigned long flags)
{
    return mount("overlay", step_text(step, "target"), "overlay", flags,
                 step_text(step, "options"));
}

void mount_root(const struct step *step)
{
    enter_mount_namespace();
    if (mount_overlay(step, MS_NODEV) < 0)
        die("cannot mount the overlay root (%s); it needs Linux 5.12, and HUTCH_HOME on a local "
            "file system such as ext4, xfs or btrfs",
            strerror(errno));
}

void mount_review(const struct step *step)
{
    if (mount_overlay(step, MS_NODEV | MS_NOSUID) < 0)
        die("cannot mount a review volume (%s); choose a directory on a local file system, with no "
            "mount below it",
            strerror(errno));
}

static _Noreturn void die_for_volume(const char *source, const char *cause)
{
    die("cannot mount the volume '%s' (%s); restore it, and start the sandbox again", source,
        cause);
}

/* Opens `path`, which is the volume `source` or a part of it, without following any link. */
static int open_in_volume(int directory, const char *path, const char *source)
{
    struct open_request request = { .flags = O_PATH | O_CLOEXEC, .resolve = NO_SYMLINKS };
    int fd = (int)syscall(SYS_openat2, directory, path, &request, sizeof(request));
    if (fd < 0 && errno == ELOOP)
        die_for_volume(source, "a link has replaced a part of its path");
    if (fd < 0)
        die_for_volume(source, strerror(errno));
    return fd;
}

struct descriptor_path {
    char text[32];
};

static struct descriptor_path path_of(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static void bind_volume(int volume, int place, const char *source)
{
    if (mount(path_of(volume).text, path_of(place).text, NULL, MS_BIND | MS_REC, NULL) < 0)
        die_for_volume(source, strerror(errno));
}

/* Mounts an empty, read-only directory on `path` below `directory`. */
static void cover(int directory, const char *path, const char *source)
{
    HUTCH_AUTO_CLOSE int place = open_in_volume(directory, path, source);
    if (mount("hutch-state", path_of(place).text, "tmpfs",
              MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700,size=4k") < 0)
        die("cannot hide hutch's state in the volume '%s' (%s); mount a narrower directory", source,
            strerror(errno));
}

/* If the volume holds hutch's state, this returns the state's path below it, which points into
 * `home`. Directories are compared by identity, since a bind mount gives one a second path. */
static char *find_state(int volume, char home[PATH_MAX], const char *source)
{
    struct stat wanted;
    if (!getcwd(home, PATH_MAX) || fstat(volume, &wanted) < 0)
        die_for_volume(source, strerror(errno));
    for (int i = 0; i < CONTAINER_DIRECTORY_DEPTH; i++)
        *strrchr(home, '/') = '\0';
    for (char *slash = strchr(home + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat status;
        *slash = '\0';
        if (stat(home, &status) < 0)
            die_for_volume(source, strerror(errno));
        *slash = '/';
        if (status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino)
            return slash + 1;
    }
    return NULL;
}

/* Keeps commands from renaming the directories on the way to the state, and so from putting a state
 * of their own in its place. The kernel refuses to rename a directory that is a mount point
 * anywhere in the caller's namespace, and commands cannot leave theirs.
 *
 * A mount that commands could see would also stop hard links and renames into those directories. So
 * the mounts are made in a second copy of the volume, which the state's cover then hides. */
static void pin_parents(int volume, int staged, char *state, const char *source)
{
    HUTCH_AUTO_CLOSE int place = open_in_volume(staged, state, source);
    bind_volume(volume, place, source);
    HUTCH_AUTO_CLOSE int copy = open_in_volume(staged, state, source);
    for (size_t length = strlen(state); length > 0; length--) {
        if (state[length] != '/')
            continue;
        state[length] = '\0';
        cover(copy, state, source);
        state[length] = '/';
    }
}

/* The state is hidden here and not by the runtime, because the runtime finds a mount's place
 * through the container's own files, and a link among those could lead the cover astray. The cover
 * also hides the container's root and its other volumes, which are mounted below the state. */
void mount_volume(const struct step *step)
{
    const char *source = step_text(step, "source");
    const char *target = step_text(step, "target");
    HUTCH_AUTO_CLOSE int volume = open_in_volume(AT_FDCWD, source, source);
    HUTCH_AUTO_CLOSE int place = open_in_volume(AT_FDCWD, target, source);
    bind_volume(volume, place, source);
    char home[PATH_MAX];
    char *state = find_state(volume, home, source);
    if (!state)
        return;
    HUTCH_AUTO_CLOSE int staged = open_in_volume(AT_FDCWD, target, source);
    pin_parents(volume, staged, state, source);
    cover(staged, state, source);
}
