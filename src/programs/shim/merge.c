/* The functions here return false and set errno when they fail. */
#include "programs/shim/merge.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "overlay/format.h"

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool merge_directory(int top, int below, const char *xattr_prefix);

/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static bool merge_entry(int top, int below, const char *name, const char *xattr_prefix)
{
    HUTCH_AUTO_CLOSE int upper = open_directory(top, name);
    if (upper < 0 && errno == ENOENT)
        return renameat(below, name, top, name) == 0;
    /* A file, a whiteout or an opaque directory in the top layer hides the entry below it. */
    if (upper < 0)
        return errno == ENOTDIR;
    if (hutch__overlay_is_opaque(upper, xattr_prefix))
        return true;

    /* A file, a whiteout or an opaque directory in the lower layer hides the image's files at this
     * path. The upper directory then has to become opaque, so that they stay hidden. */
    HUTCH_AUTO_CLOSE int lower = open_directory(below, name);
    if (lower < 0)
        return errno == ENOTDIR && hutch__overlay_set_opaque(upper, xattr_prefix);
    if (!merge_directory(upper, lower, xattr_prefix))
        return false;
    if (hutch__overlay_is_opaque(lower, xattr_prefix))
        return hutch__overlay_set_opaque(upper, xattr_prefix);
    return true;
}

/* A failure ends the shim, so the listing is closed only after a success. */
/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static bool merge_directory(int top, int below, const char *xattr_prefix)
{
    struct stat status;
    if (fstat(top, &status) < 0)
        return false;
    DIR *listing = fdopendir(dup(below));
    if (!listing)
        return false;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!merge_entry(top, below, entry->d_name, xattr_prefix))
            return false;
    }
    /* Moving entries into the directory has changed its times. */
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    return closedir(listing) == 0 && futimens(top, times) == 0;
}

void merge_layers(const struct step *step)
{
    HUTCH_AUTO_CLOSE int top = open_directory(AT_FDCWD, step_text(step, "top"));
    HUTCH_AUTO_CLOSE int below = open_directory(AT_FDCWD, step_text(step, "below"));
    if (top < 0 || below < 0 || !merge_directory(top, below, step_text(step, "xattr_prefix")))
        die("cannot merge the files of the earlier checkpoint: %s", strerror(errno));
}
