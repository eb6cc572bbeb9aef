/* The static functions here return false and set errno when they fail. */
#include "programs/shim/trees/owners.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "programs/shim/kernel.h"

#define CAPABILITY_XATTR "security.capability"

enum {
    ACL_NAMED_USER = 0x02,
    ACL_NAMED_GROUP = 0x08,
    ACL_ENTRIES_MAX = 8191, /* as many as fit in an extended attribute */
    CAPABILITY_REVISION_MASK = 0x00ffffff,
    CAPABILITY_REVISION_WITH_ROOT = 0x03000000,
};

/* The kernel's formats of two extended attributes. Their numbers are little-endian. */
struct acl {
    uint32_t version;
    struct acl_entry {
        uint16_t tag;
        uint16_t permissions;
        uint32_t id;
    } entries[ACL_ENTRIES_MAX];
};

struct file_capabilities {
    uint32_t revision_and_flags;
    uint32_t sets[4];
    uint32_t root_uid; /* left out if it is the reader's root */
};

struct swap {
    uint32_t uid;
    uint32_t gid;
    void *linked_inodes; /* a tree for tsearch(), of the inodes with several names that are done */
};

static uint32_t swapped(uint32_t id, uint32_t other)
{
    if (id == other)
        return 0;
    return id == 0 ? other : id;
}

static bool swap_in_acl(const struct swap *swap, const char *path, const char *attribute)
{
    static struct acl acl;
    ssize_t size = lgetxattr(path, attribute, &acl, sizeof(acl));
    if (size < 0)
        return errno == ENODATA || errno == ENOTSUP;
    for (size_t i = 0; i < (size_t)size / sizeof(struct acl_entry); i++) {
        struct acl_entry *entry = &acl.entries[i];
        if (le16toh(entry->tag) == ACL_NAMED_USER)
            entry->id = htole32(swapped(le32toh(entry->id), swap->uid));
        else if (le16toh(entry->tag) == ACL_NAMED_GROUP)
            entry->id = htole32(swapped(le32toh(entry->id), swap->gid));
    }
    return lsetxattr(path, attribute, &acl, (size_t)size, 0) == 0;
}

static bool restore_capabilities(const struct swap *swap, const char *path,
                                 struct file_capabilities capabilities)
{
    uint32_t flags = le32toh(capabilities.revision_and_flags) & CAPABILITY_REVISION_MASK;
    capabilities.revision_and_flags = htole32(flags | CAPABILITY_REVISION_WITH_ROOT);
    capabilities.root_uid = htole32(swapped(le32toh(capabilities.root_uid), swap->uid));
    return lsetxattr(path, CAPABILITY_XATTR, &capabilities, sizeof(capabilities), 0) == 0;
}

/* A change of owner clears a file's setuid and setgid bits and its capabilities. */
static bool swap_in_inode(const struct swap *swap, int parent, const char *name,
                          const struct stat *status)
{
    static char path[sizeof(struct descriptor_path) + PATH_MAX];
    if (parent == AT_FDCWD)
        snprintf(path, sizeof(path), "%s", name);
    else
        snprintf(path, sizeof(path), "%s/%s", path_of(parent).text, name);
    struct file_capabilities capabilities = { 0 };
    bool has_capabilities =
        S_ISREG(status->st_mode) &&
        lgetxattr(path, CAPABILITY_XATTR, &capabilities, sizeof(capabilities)) > 0;
    if (fchownat(parent, name, swapped(status->st_uid, swap->uid),
                 swapped(status->st_gid, swap->gid), AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISLNK(status->st_mode))
        return true;
    if (!swap_in_acl(swap, path, "system.posix_acl_access") ||
        (S_ISDIR(status->st_mode) && !swap_in_acl(swap, path, "system.posix_acl_default")))
        return false;
    if (status->st_mode & (S_ISUID | S_ISGID) &&
        fchmodat(parent, name, status->st_mode & 07777, 0) < 0)
        return false;
    return !has_capabilities || restore_capabilities(swap, path, capabilities);
}

static int compare_inodes(const void *left, const void *right)
{
    ino_t one = *(const ino_t *)left;
    ino_t other = *(const ino_t *)right;
    return (one > other) - (one < other);
}

/* A second swap under another name of the same file would undo the first. */
static bool is_first_name(struct swap *swap, const struct stat *status)
{
    if (S_ISDIR(status->st_mode) || status->st_nlink < 2)
        return true;
    if (tfind(&status->st_ino, &swap->linked_inodes, compare_inodes))
        return false;
    ino_t *inode = malloc(sizeof(*inode));
    if (inode)
        *inode = status->st_ino;
    if (!inode || !tsearch(inode, &swap->linked_inodes, compare_inodes))
        die("out of memory");
    return true;
}

/* A directory is changed before its entries. A failure ends the shim, so the listing is closed only
 * after a success. */
/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static bool swap_in_tree(struct swap *swap, int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (is_first_name(swap, &status) && !swap_in_inode(swap, parent, name, &status))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = directory < 0 ? NULL : fdopendir(directory);
    if (!listing)
        return false;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!swap_in_tree(swap, directory, entry->d_name))
            return false;
    }
    return closedir(listing) == 0;
}

void swap_owners(const struct step *step)
{
    struct swap swap = { .uid = (uint32_t)step_unsigned(step, "uid"),
                         .gid = (uint32_t)step_unsigned(step, "gid") };
    const char *path = step_text(step, "path");
    if (!swap_in_tree(&swap, AT_FDCWD, path))
        die("cannot change the owners of the files in '%s': %s", path, strerror(errno));
    tdestroy(swap.linked_inodes, free);
}
