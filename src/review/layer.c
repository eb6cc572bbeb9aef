#include "review/layer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

static const char *opaque_mark(void)
{
    return geteuid() ? "user.overlay.opaque" : "trusted.overlay.opaque";
}

bool hutch__layer_is_opaque(int directory)
{
    char value;
    return fgetxattr(directory, opaque_mark(), &value, 1) == 1 && value == 'y';
}

bool hutch__layer_is_copy(int directory)
{
    const char *mark = geteuid() ? "user.overlay.origin" : "trusted.overlay.origin";
    return fgetxattr(directory, mark, NULL, 0) >= 0;
}

bool hutch__layer_hides(const struct hutch__volume *volume, const char *path)
{
    HUTCH_AUTO_CLOSE int here = hutch__enter(volume->upper, ".");
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        HUTCH_AUTO_CLOSE int above = here;
        here = hutch__enter(above, hutch__path("%.*s", (int)(slash - path), path).text);
        if (here < 0)
            return errno != ENOENT;
        if (hutch__layer_is_opaque(here))
            return true;
    }
    struct stat status;
    return hutch__look(here, path, &status) < 0 || status.st_mode;
}

bool hutch__is_mount_point(int directory, const char *name)
{
    struct statx status;
    return statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static void forget_origins(int parent, const char *name, unsigned depth)
{
    HUTCH_AUTO_CLOSE int fd = hutch__enter(parent, name);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return;
    int directory = hutch__take_fd(&fd);
    /* The overlay marks each directory that holds a copy, so other files need no look. */
    bool holds_copies = fgetxattr(directory, "trusted.overlay.impure", NULL, 0) > 0;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (entry->d_type != DT_DIR && holds_copies)
            lremovexattr(hutch__path("/proc/self/fd/%d/%s", directory, entry->d_name).text,
                         "trusted.overlay.origin");
        else if (entry->d_type == DT_DIR && depth < HUTCH_REVIEW_DEPTH_MAX &&
                 strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            forget_origins(directory, entry->d_name, depth + 1);
    }
    closedir(stream);
}

void hutch__layer_forget_origins(const struct hutch__volume *volume)
{
    /* An overlay in a user namespace cannot follow an origin. */
    if (geteuid() == 0)
        forget_origins(volume->upper, ".", 0);
}

/* Says the same name by name, so that one name can be dropped. False sets errno. */
static bool spell_out_opacity(int upper, int host)
{
    HUTCH_AUTO_NAMES(hidden);
    HUTCH_AUTO_WRITE_ACCESS(writable, upper);
    if (!hutch__names_read(host, &hidden))
        return false;
    for (size_t i = 0; i < hidden.count; i++) {
        const char *name = hidden.items[i];
        if (mknodat(upper, name, S_IFCHR, 0) < 0 && errno != EEXIST)
            return false;
        HUTCH_AUTO_CLOSE int child = hutch__enter(upper, name);
        HUTCH_AUTO_WRITE_ACCESS(in_child, child);
        if (child < 0 ? errno != ENOTDIR : fsetxattr(child, opaque_mark(), "y", 1, 0) < 0)
            return false;
    }
    return fremovexattr(upper, opaque_mark()) == 0;
}

/* Turns the whiteout of a directory into an empty opaque one, which hides the same below it. */
static bool restore_directory(int upper, const char *name, int host_directory)
{
    struct stat mark;
    struct stat model;
    errno = ENOTDIR;
    if (host_directory < 0 || hutch__look(upper, name, &mark) < 0 || !S_ISCHR(mark.st_mode) ||
        fstat(host_directory, &model) < 0)
        return false;
    HUTCH_AUTO_WRITE_ACCESS(writable, upper);
    if (unlinkat(upper, name, 0) < 0 || mkdirat(upper, name, 0700) < 0)
        return false;
    HUTCH_AUTO_CLOSE int made = hutch__enter(upper, name);
    return fsetxattr(made, opaque_mark(), "y", 1, 0) == 0 &&
           (geteuid() != 0 || fchown(made, model.st_uid, model.st_gid) == 0) &&
           fchmod(made, model.st_mode & 07777) == 0;
}

static int fail_drop(const char *path, hutch_error **err)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    return hutch__fail(err, is_full ? HUTCH_ENO_SPACE : HUTCH_ESYSTEM,
                       "cannot drop '%s' from the sandbox's layer (%s); %s", path, strerror(errno),
                       is_full ? "first discard a file that the sandbox has added"
                               : "make its directory writable inside the sandbox");
}

int hutch__layer_check_drop(const struct hutch__volume *volume, const char *path, hutch_error **err)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        struct hutch__path above = hutch__path("%.*s", (int)(slash - path), path);
        const char *name;
        HUTCH_AUTO_CLOSE int parent = hutch__enter_parent(volume->upper, above.text, &name);
        struct stat status;
        if (hutch__look(parent, name, &status) == 0 && status.st_mode && !S_ISDIR(status.st_mode) &&
            !S_ISCHR(status.st_mode))
            return hutch__fail(err, HUTCH_EINVALID,
                               "the sandbox has no directory at '%s' any more; discard what it has "
                               "put there, and not a part of the directory",
                               above.text);
    }
    return 0;
}

int hutch__layer_drop(const struct hutch__volume *volume, const char *path, const char *trash,
                      bool restores, hutch_error **err)
{
    if (volume->upper < 0)
        return 0;
    const char *rest = path;
    HUTCH_AUTO_CLOSE int upper_here = hutch__enter(volume->upper, ".");
    HUTCH_AUTO_CLOSE int host_here = hutch__enter(volume->host, ".");
    for (const char *slash; (slash = strchr(rest, '/')); rest = slash + 1) {
        struct hutch__path name = hutch__path("%.*s", (int)(slash - rest), rest);
        HUTCH_AUTO_CLOSE int upper_above = upper_here;
        HUTCH_AUTO_CLOSE int host_above = host_here;
        host_here = hutch__enter(host_above, name.text);
        upper_here = hutch__enter(upper_above, name.text);
        if (upper_here < 0 && errno == ENOTDIR && restores &&
            restore_directory(upper_above, name.text, host_here))
            upper_here = hutch__enter(upper_above, name.text);
        /* With no directory here, the layer has nothing at the path. */
        if (upper_here < 0)
            return errno == ENOENT || errno == ENOTDIR ? 0 : fail_drop(path, err);
        if (hutch__layer_is_opaque(upper_here) && !spell_out_opacity(upper_here, host_here))
            return fail_drop(path, err);
    }
    /* To move a directory, a normal user must be able to write to it. */
    HUTCH_AUTO_CLOSE int moved = hutch__enter(upper_here, rest);
    if (moved < 0 && errno == EACCES)
        fchmodat(upper_here, rest, 0700, 0);
    HUTCH_AUTO_WRITE_ACCESS(in_parent, upper_here);
    HUTCH_AUTO_WRITE_ACCESS(in_moved, moved);
    if (renameat(upper_here, rest, AT_FDCWD, trash) < 0 && errno != ENOENT)
        return fail_drop(path, err);
    return 0;
}

int hutch__layer_drop_all(struct hutch__volume *volume, const char *trash, hutch_error **err)
{
    if (rename(hutch__path("%s/upper", volume->directory.text).text, trash) < 0)
        return hutch__fail_errno(err, "cannot drop the layer in '%s'", volume->directory.text);
    hutch__close(&volume->upper);
    return 0;
}
