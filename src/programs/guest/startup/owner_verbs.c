#include "programs/guest/startup/owner_verbs.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/machine/account.h"
#include "wire/attach.h"

enum { MESSAGE_SIZE = 512, OPEN_DIRECTORIES_MAX = 65536 };

struct transfer {
    bool is_to_caller;
    uid_t new_uid;
    gid_t new_gid;
};

static bool changes_hands(const struct transfer *transfer, const struct stat *status)
{
    if (status->st_uid == transfer->new_uid)
        return false;
    if (!transfer->is_to_caller)
        return true;
    const mode_t readable_by_all = S_IRUSR | S_IRGRP | S_IROTH;
    return S_ISDIR(status->st_mode) || (status->st_mode & readable_by_all) != readable_by_all;
}

/* The sandbox may be running, and may delete or replace the entry at any moment. */
static void check_result(int result, const char *name)
{
    if (result < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        die("cannot change the owner of '%.200s': %s\n", name, strerror(errno));
}

/* No symbolic link is followed. */
/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static void transfer_tree(const struct transfer *transfer, int parent, const char *name)
{
    struct stat status = { 0 };
    check_result(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW), name);
    if (status.st_mode && changes_hands(transfer, &status))
        check_result(
            fchownat(parent, name, transfer->new_uid, transfer->new_gid, AT_SYMLINK_NOFOLLOW),
            name);
    if (!S_ISDIR(status.st_mode))
        return;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = directory < 0 ? NULL : fdopendir(directory);
    if (!listing) {
        check_result(-1, name);
        return;
    }
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            transfer_tree(transfer, directory, entry->d_name);
    closedir(listing);
}

/* The guest's own directory belongs to the user who runs hutch. So it shows the ids that this user
 * has inside, whether the engine is rootless or not. */
static struct stat find_caller(void)
{
    struct stat status;
    if (stat(HUTCH_GUEST_MOUNT, &status) < 0)
        die("cannot examine " HUTCH_GUEST_MOUNT ": %s\n", strerror(errno));
    return status;
}

static int run_transfer(const struct transfer *transfer, const char *directory)
{
    hutch__raise_open_file_limit(OPEN_DIRECTORIES_MAX);
    transfer_tree(transfer, AT_FDCWD, directory);
    return 0;
}

int take_verb_run(const char *directory)
{
    struct stat caller = find_caller();
    struct transfer transfer = { .is_to_caller = true,
                                 .new_uid = caller.st_uid,
                                 .new_gid = caller.st_gid };
    return run_transfer(&transfer, directory);
}

int give_verb_run(const char *directory, const char *user)
{
    static struct account account;
    char message[MESSAGE_SIZE];
    if (!account_resolve(&account, user, message, sizeof(message)))
        die("%s\n", message);
    struct transfer transfer = { .new_uid = account.uid, .new_gid = account.gid };
    return run_transfer(&transfer, directory);
}
