#include "programs/guest/machine/machine.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/text.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/machine/system_files.h"
#include "wire/machine.h"
#include "wire/setup.h"

#define GIT_VARIABLE "GIT_CONFIG_SYSTEM="

static bool has_git_settings(const struct hutch__buf *content)
{
    return strstr(hutch__buf_text(content), HUTCH_GIT_SETTINGS_MARK);
}

static bool git_config_is_complete(void)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    return system_file_read(HUTCH_GIT_CONFIG, &content) && has_git_settings(&content);
}

bool machine_is_incomplete(void)
{
    return access("/tmp", F_OK) < 0 || !git_config_is_complete();
}

/* A later line wins, so hutch's settings come before those of the image. */
static void add_git_settings(void)
{
    HUTCH_AUTO_BUF struct hutch__buf old = { 0 };
    if (!system_file_read(HUTCH_GIT_CONFIG, &old) || has_git_settings(&old))
        return;
    /* git accepts a byte order mark only at the start of a file. */
    if (strncmp(hutch__buf_text(&old), HUTCH_BOM, strlen(HUTCH_BOM)) == 0)
        hutch__buf_consume(&old, strlen(HUTCH_BOM));
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    hutch__buf_printf(&content, HUTCH_GIT_SETTINGS);
    hutch__buf_append(&content, hutch__buf_text(&old), old.length);
    system_file_replace(HUTCH_GIT_CONFIG, &content);
}

void machine_complete(void)
{
    if (!guest_is_privileged())
        return;
    if (system_mkdir("/tmp", 01777) == 0)
        chmod("/tmp", 01777);
    system_mkdir("/etc", 0755);
    add_git_settings();
}

const char *machine_git_variable(void)
{
    static const char content[] = HUTCH_GIT_SETTINGS "[include]\n\tpath = " HUTCH_GIT_CONFIG "\n";
    static char variable[64];
    if (git_config_is_complete())
        return NULL;
    /* Every engine lets every user write to /dev/shm. The file is always made anew, so that it is
     * not one that another user has put there. */
    snprintf(variable, sizeof(variable), GIT_VARIABLE "/dev/shm/.hutch-gitconfig-%u", geteuid());
    const char *path = variable + strlen(GIT_VARIABLE);
    unlink(path);
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && hutch__write_all(fd, content, strlen(content)) == 0 ? variable : NULL;
}

void machine_unmark_ping(void)
{
    static const char *const paths[] = { "/usr/bin/ping", "/bin/ping" };
    static const char attribute[] = "security.capability";
    if (!guest_is_privileged() || prctl(PR_CAPBSET_READ, HUTCH_CAP_NET_RAW) != 0)
        return;
    for (size_t i = 0; i < HUTCH_COUNT(paths); i++)
        if (lgetxattr(paths[i], attribute, NULL, 0) > 0 && system_path_is_own(paths[i]))
            lremovexattr(paths[i], attribute);
}
