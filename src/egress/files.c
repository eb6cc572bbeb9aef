#include "egress/files.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"

struct hutch__path hutch__egress_directory(const struct hutch__call *call)
{
    return hutch__path("%s/egress/%s", call->home.text, call->engine->name);
}

struct hutch__path hutch__egress_path(const struct hutch__call *call, const char *container_name,
                                      const char *ending)
{
    return hutch__path("%s/egress/%s/%s%s", call->home.text, call->engine->name, container_name,
                       ending);
}

int hutch__egress_make_directory(const struct hutch__call *call, hutch_error **err)
{
    return hutch__directory_make_all(hutch__egress_directory(call).text, err);
}

struct hutch__egress_socket_name hutch__egress_socket_name(const char *container_name)
{
    struct hutch__egress_socket_name name;
    snprintf(name.text, sizeof(name.text), "%.16s.sock",
             hutch__sha256(container_name, strlen(container_name)).text);
    return name;
}

void hutch__egress_remove_socket(const struct hutch__call *call, const char *container_name)
{
    unlink(hutch__egress_path(call, hutch__egress_socket_name(container_name).text, "").text);
}

static void remove_trust_directory(const struct hutch__call *call, const char *container_name)
{
    struct hutch__path path = hutch__egress_path(call, container_name, HUTCH_EGRESS_TRUST);
    DIR *directory = opendir(path.text);
    if (!directory)
        return;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
    rmdir(path.text);
}

void hutch__egress_remove_files(const struct hutch__call *call, const char *container_name)
{
    /* hutch 0.1.0 made the lock file. */
    static const char *const endings[] = { HUTCH_EGRESS_LOG, HUTCH_EGRESS_OLD_LOG, HUTCH_EGRESS_KEY,
                                           HUTCH_EGRESS_DNS, ".lock" };
    for (size_t i = 0; i < HUTCH_COUNT(endings); i++)
        hutch__file_remove(hutch__egress_path(call, container_name, endings[i]).text);
    hutch__egress_remove_socket(call, container_name);
    remove_trust_directory(call, container_name);
}
