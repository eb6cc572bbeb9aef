#include "programs/guest/machine/users.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "programs/guest/core/guest.h"
#include "programs/guest/machine/system_files.h"

enum { LINE_SIZE = 1024 };

/* "/" is what engines and some images give to a user who has no home. */
static bool is_home(const char *path)
{
    struct stat status;
    return strcmp(path, "/") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool user_is_incomplete(const struct account *account)
{
    return !account->is_listed || !is_home(account_home(account));
}

static void append_line(const char *path, const char *line)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    if (!system_file_read(path, &content))
        return;
    bool lacks_newline = content.length && content.data[content.length - 1] != '\n';
    hutch__buf_printf(&content, "%s%s\n", lacks_newline ? "\n" : "", line);
    system_file_replace(path, &content);
}

static void add_to_user_database(const struct account *account, const char *home)
{
    /* Keepers may add users at the same time. Anyone can hold this lock, so nobody waits for long.
     */
    enum { LOCK_ATTEMPTS = 200, LOCK_PAUSE_US = 5000 };
    HUTCH_AUTO_CLOSE int etc = open("/etc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; flock(etc, LOCK_EX | LOCK_NB) < 0; attempt++) {
        if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
            return;
        usleep(LOCK_PAUSE_US);
    }
    const char *name = account_name(account);
    char line[LINE_SIZE];
    if (!getpwuid(account->uid) && !getpwnam(name)) {
        /* An "x" would send PAM to /etc/shadow, and sudo would then take the account for locked. */
        snprintf(line, sizeof(line), "%.100s:*:%u:%u::%s:/bin/sh", name, account->uid, account->gid,
                 home);
        append_line("/etc/passwd", line);
    }
    if (!getgrgid(account->gid)) {
        if (account->gid == 0)
            snprintf(line, sizeof(line), "root:x:0:");
        else
            snprintf(line, sizeof(line), "group%u:x:%u:", account->gid, account->gid);
        append_line("/etc/group", line);
    }
}

/* Returns whether the path is then a directory of the account's. */
static bool make_owned_directory(const char *path, const struct account *account)
{
    if (system_mkdir(path, 0700) == 0 && account->uid != geteuid() &&
        lchown(path, account->uid, account->gid) < 0)
        rmdir(path);
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == account->uid;
}

/* A user other than root cannot make the directory, but finds the one that root has made. */
static bool make_usual_home(const char *path, const struct account *account)
{
    if (account->uid == 0)
        return make_owned_directory(path, account);
    system_mkdir("/home", 0755);
    return system_path_is_own("/home") && make_owned_directory(path, account);
}

static bool tmp_is_private(void)
{
    enum { TMPFS_MAGIC = 0x01021994 };
    struct statfs status;
    return system_path_is_own("/tmp") ||
           (statfs("/tmp", &status) == 0 && status.f_type == TMPFS_MAGIC);
}

void user_complete(struct account *account)
{
    if (!user_is_incomplete(account))
        return;
    char home[ACCOUNT_TEXT_MAX] = "/root";
    const char *listed_home = account_home(account);
    /* `useradd` names a home in /home, but by default does not make it. */
    if (strrchr(listed_home, '/') == listed_home + strlen("/home") &&
        strncmp(listed_home, "/home", strlen("/home")) == 0)
        snprintf(home, sizeof(home), "%s", listed_home);
    else if (account->uid != 0)
        snprintf(home, sizeof(home), "/home/%.100s", account_name(account));

    bool has_home = make_usual_home(home, account);
    if (!has_home && tmp_is_private()) {
        snprintf(home, sizeof(home), "/tmp/home-%u", account->uid);
        has_home = make_owned_directory(home, account);
    }
    if (has_home)
        account_set_home(account, home);
    if (!account->is_listed && guest_is_privileged() && account_database_is_readable())
        add_to_user_database(account, account_home(account));
}
