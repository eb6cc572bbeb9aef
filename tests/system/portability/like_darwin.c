/* A library to preload, which makes Linux behave as macOS does in the ways that matter to hutch.
 * Each imitation names the part of Apple's source that it follows. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* The parameters are named more plainly than in the C library's headers. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* The programs that hutch starts, such as runc, are written for Linux. */
__attribute__((constructor)) static void keep_to_this_process(void)
{
    unsetenv("LD_PRELOAD");
}

/* libiconv, citrus_iconv_std.c: a code point above U+10FFFF is replaced, and is no error. */
size_t iconv(iconv_t converter, char **in, size_t *in_left, char **out, size_t *out_left)
{
    for (;;) {
        size_t r = REAL(iconv)(converter, in, in_left, out, out_left);
        if (r != (size_t)-1 || errno != EILSEQ || *in_left < 4 || (unsigned char)**in < 0xf5)
            return r;
        *in += 4;
        *in_left -= 4;
    }
}

/* xnu, uipc_usrreq.c: a Unix socket holds 8 KiB unless it asks for more. Linux doubles the value.
 */
int socketpair(int family, int type, int protocol, int ends[2])
{
    int r = REAL(socketpair)(family, type, protocol, ends);
    for (int i = 0; r == 0 && i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int));
    return r;
}

/* xnu, sosendcheck(): MSG_DONTWAIT does not keep a send from waiting for room. */
ssize_t send(int fd, const void *bytes, size_t length, int flags)
{
    return REAL(send)(fd, bytes, length, flags & ~MSG_DONTWAIT);
}

static bool is_dev_tty(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(5, 0);
}

/* xnu, poll_nocancel(): an entry with no events is not watched at all. One that kqueue refuses, as
 * it does /dev/tty, gives POLLNVAL at once. */
int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    enum { ENTRIES_MAX = 64 };
    if (count > ENTRIES_MAX)
        abort();
    struct pollfd watched[ENTRIES_MAX];
    bool is_refused[ENTRIES_MAX];
    int refused_count = 0;
    for (nfds_t i = 0; i < count; i++) {
        is_refused[i] = fds[i].events && is_dev_tty(fds[i].fd);
        refused_count += is_refused[i];
        watched[i] = fds[i];
        if (!fds[i].events || is_refused[i])
            watched[i].fd = -1;
    }
    int ready_count = REAL(poll)(watched, count, refused_count ? 0 : timeout_ms);
    if (ready_count < 0)
        return -1;
    for (nfds_t i = 0; i < count; i++)
        fds[i].revents = (short)(is_refused[i] ? POLLNVAL : watched[i].revents);
    return ready_count + refused_count;
}

/* APFS by default: a name keeps its case, and is found in any case. This holds here for the calls
 * that take a directory's descriptor. */
struct name {
    char text[PATH_MAX];
};

static struct name stored_name(int directory, const char *name)
{
    struct name stored;
    snprintf(stored.text, sizeof(stored.text), "%s", name);
    int fd = directory < 0 ? -1 : REAL(openat)(directory, ".", O_RDONLY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return stored;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcasecmp(entry->d_name, name) == 0)
            snprintf(stored.text, sizeof(stored.text), "%s", entry->d_name);
    }
    closedir(listing);
    return stored;
}

int fstatat(int directory, const char *name, struct stat *status, int flags)
{
    return REAL(fstatat)(directory, stored_name(directory, name).text, status, flags);
}

int mkdirat(int directory, const char *name, mode_t mode)
{
    return REAL(mkdirat)(directory, stored_name(directory, name).text, mode);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    return REAL(renameat)(from_directory, from, to_directory, stored_name(to_directory, to).text);
}

int openat(int directory, const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return REAL(openat)(directory, stored_name(directory, name).text, flags, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
