#include "programs/shim/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

/* The kernel's struct open_how and RESOLVE_NO_SYMLINKS, for which musl has no header. */
struct open_request {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};
enum { NO_SYMLINKS = 4 };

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

void mount_volume(const struct step *step)
{
    const char *source = step_text(step, "source");
    struct open_request request = { .flags = O_PATH | O_CLOEXEC, .resolve = NO_SYMLINKS };
    HUTCH_AUTO_CLOSE int fd =
        (int)syscall(SYS_openat2, AT_FDCWD, source, &request, sizeof(request));
    if (fd < 0 && errno == ELOOP)
        die_for_volume(source, "a link has replaced a part of its path");
    if (fd < 0)
        die_for_volume(source, strerror(errno));
    char opened[32];
    snprintf(opened, sizeof(opened), "/proc/self/fd/%d", fd);
    if (mount(opened, step_text(step, "target"), NULL, MS_BIND | MS_REC, NULL) < 0)
        die_for_volume(source, strerror(errno));
}
