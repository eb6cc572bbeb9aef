#include "programs/shim/volume.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

/* The kernel's struct open_how and RESOLVE_NO_SYMLINKS, for which musl has no header. */
struct open_request {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};
enum { NO_SYMLINKS = 4 };

const char *volume_mount(const char *source, const char *target)
{
    struct open_request request = { .flags = O_PATH | O_CLOEXEC, .resolve = NO_SYMLINKS };
    HUTCH_AUTO_CLOSE int fd =
        (int)syscall(SYS_openat2, AT_FDCWD, source, &request, sizeof(request));
    if (fd < 0)
        return errno == ELOOP ? "a link has replaced a part of its path" : strerror(errno);
    char opened[32];
    snprintf(opened, sizeof(opened), "/proc/self/fd/%d", fd);
    return mount(opened, target, NULL, MS_BIND | MS_REC, NULL) < 0 ? strerror(errno) : NULL;
}
