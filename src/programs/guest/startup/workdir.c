#include "programs/guest/startup/workdir.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "programs/guest/core/guest.h"
#include "programs/guest/machine/system_files.h"
#include "wire/attach.h"

/* Whether the directory that holds `path` belongs to the user. */
static bool is_in_users_directory(const char *path, uid_t uid)
{
    char parent[PATH_MAX + sizeof("/..")];
    snprintf(parent, sizeof(parent), "%s/..", path);
    struct stat status;
    return stat(parent, &status) == 0 && status.st_uid == uid;
}

/* The user gets the directory itself, and any of its parents that is made in a directory of theirs,
 * as in a volume. */
bool workdir_make(const char *path, uid_t uid, gid_t gid)
{
    char partial[PATH_MAX];
    snprintf(partial, sizeof(partial), "%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        bool is_last = slash[1] == '\0';
        *slash = '\0';
        bool made = system_mkdir(partial, 0755) == 0;
        if (!made && errno != EEXIST)
            return false;
        bool is_for_user =
            made && uid != geteuid() && (is_last || is_in_users_directory(partial, uid));
        /* EINVAL means that the id is not mapped in the sandbox. The first command will report
         * that. */
        if (is_for_user && chown(partial, uid, gid) < 0 && errno != EINVAL)
            return false;
        *slash = '/';
    }
    /* The path ends in a slash, so this fails unless it is a directory. */
    return access(partial, F_OK) == 0;
}

void workdir_die(const char *path)
{
    die(HUTCH_ATTACH_NO_WORKDIR " '%s' (%s); %s", path, strerror(errno),
        errno == EROFS ? "on a read-only root, take it from the image, a volume or a tmpfs"
                       : "choose another");
}

bool workdir_is_engine_made(const char *path)
{
    struct stat root;
    struct stat status;
    if (stat("/", &root) < 0 || lstat(path, &status) < 0 || status.st_uid != 0 ||
        status.st_dev != root.st_dev || status.st_mode != (S_IFDIR | 0755))
        return false;
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    /* An empty directory has the two entries "." and "..". */
    int entries = 0;
    while (entries <= 2 && readdir(directory))
        entries++;
    return closedir(directory) == 0 && entries <= 2;
}

bool workdir_give(const char *path, uid_t uid, gid_t gid)
{
    return !workdir_is_engine_made(path) || lchown(path, uid, gid) == 0;
}
