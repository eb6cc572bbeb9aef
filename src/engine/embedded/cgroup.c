#include "engine/embedded/cgroup.h"

#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"

#define ROOT "/sys/fs/cgroup"

enum { EMPTYING_MS = 2000 };

static bool is_version_2(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

bool hutch__cgroup_is_hybrid(void)
{
    return is_version_2(ROOT "/unified");
}

/* Its lines are NUMBER:CONTROLLERS:PATH. Empty if it cannot be read. */
static char *read_own(struct hutch__buf *text)
{
    return hutch__file_read("/proc/self/cgroup", 1 << 20, text, NULL) == 0 ? text->data : NULL;
}

struct hutch__cgroup hutch__cgroup_place(const char *container_id)
{
    if (geteuid() != 0)
        return (struct hutch__cgroup){ 0 };
    /* On version 1 a relative path lands below the caller; on version 2 it lands outside. */
    if (!is_version_2(ROOT))
        return (struct hutch__cgroup){ .path = hutch__path("hutch-%s", container_id) };
    if (access("/run/systemd/system", F_OK) == 0)
        return (struct hutch__cgroup){ hutch__path("system.slice:hutch:%s", container_id), true };
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    const char *own = read_own(&text);
    own = own ? strstr(own, "0::/") : NULL;
    own = own ? own + strlen("0::") : "";
    struct hutch__path path =
        hutch__path("%.*s/hutch-%s", (int)strcspn(own, "\n"), own, container_id);
    return (struct hutch__cgroup){ .path = hutch__path_tidy(path.text, strlen(path.text)) };
}

json_t *hutch__cgroup_directories(const char *container_id)
{
    json_auto_t *directories = json_array();
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    char *rest = geteuid() == 0 ? read_own(&text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (!*controllers && hutch__cgroup_is_hybrid())
            controllers = "unified";
        if (strncmp(controllers, "name=", strlen("name=")) == 0)
            controllers += strlen("name=");
        json_array_append_new(directories,
                              json_sprintf(ROOT "/%s%s/hutch-%s", controllers, line, container_id));
    }
    return HUTCH_TAKE(directories);
}

static void kill_members(const char *directory)
{
    HUTCH_AUTO_BUF struct hutch__buf pids = { 0 };
    if (hutch__file_read(hutch__path("%s/cgroup.procs", directory).text, 1 << 20, &pids, NULL) < 0)
        return;
    char *next = pids.data;
    for (long pid; (pid = strtol(next, &next, 10)) > 0;)
        kill((pid_t)pid, SIGKILL);
}

void hutch__cgroup_remove(const json_t *directories)
{
    uint64_t deadline = hutch__now_ms() + EMPTYING_MS;
    for (size_t i = 0; i < json_array_size(directories); i++) {
        const char *directory = json_string_value(json_array_get(directories, i));
        while (directory && rmdir(directory) < 0 && errno == EBUSY && hutch__now_ms() < deadline) {
            kill_members(directory);
            usleep(1000);
        }
    }
}
