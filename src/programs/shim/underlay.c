#include "programs/shim/underlay.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

static int enter(int directory, const char *name)
{
    return openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_opaque(int directory, const char *opaque)
{
    char value;
    return fgetxattr(directory, opaque, &value, 1) == 1 && value == 'y';
}

static bool merge(int top, int below, const char *opaque);

/* NOLINTNEXTLINE(misc-no-recursion): each level holds descriptors, which run out first */
static bool merge_entry(int top, int below, const char *name, const char *opaque)
{
    HUTCH_AUTO_CLOSE int upper = enter(top, name);
    if (upper < 0)
        return errno == ENOENT ? renameat(below, name, top, name) == 0 : errno == ENOTDIR;
    if (is_opaque(upper, opaque))
        return true;
    HUTCH_AUTO_CLOSE int lower = enter(below, name);
    if (lower < 0 ? errno != ENOTDIR : !merge(upper, lower, opaque))
        return false;
    /* What the lower one hid of the image must stay hidden. */
    return (lower >= 0 && !is_opaque(lower, opaque)) || fsetxattr(upper, opaque, "y", 1, 0) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level holds descriptors, which run out first */
static bool merge(int top, int below, const char *opaque)
{
    struct stat status;
    DIR *listing = fstat(top, &status) < 0 ? NULL : fdopendir(dup(below));
    bool is_merged = listing;
    for (const struct dirent *entry; is_merged && (entry = readdir(listing));)
        is_merged = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                    merge_entry(top, below, entry->d_name, opaque);
    return is_merged && closedir(listing) == 0 &&
           futimens(top, (struct timespec[]){ status.st_atim, status.st_mtim }) == 0;
}

bool underlay(const char *top, const char *below, const char *opaque)
{
    HUTCH_AUTO_CLOSE int upper = enter(AT_FDCWD, top);
    HUTCH_AUTO_CLOSE int lower = enter(AT_FDCWD, below);
    return upper >= 0 && lower >= 0 && merge(upper, lower, opaque);
}
