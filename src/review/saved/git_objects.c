#include "review/saved/git_objects.h"

#include <fcntl.h>
#include <string.h>

#include "review/directory.h"
#include "review/scan/stamp.h"
#include "review/store/objects.h"

bool hutch__is_immutable_object(const struct hutch__entry *entry, enum hutch__path_kind kind)
{
    return kind == HUTCH_PATH_GIT_OBJECT && S_ISREG(entry->side.mode) &&
           !strstr(entry->path, "/objects/info/") && !strstr(entry->path, "/multi-pack-index");
}

void hutch__host_objects_clear(struct hutch__host_objects *host)
{
    if (host->git_path)
        hutch__git_location_clear(&host->location);
    free(HUTCH_TAKE(host->git_path));
}

static bool locate(struct hutch__host_objects *host, const char *git_path)
{
    if (host->git_path && strcmp(host->git_path, git_path) == 0)
        return true;
    hutch__host_objects_clear(host);
    size_t length = (size_t)(hutch__path_last_name(git_path) - git_path);
    HUTCH_AUTO_FREE char *directory = strndup(git_path, length ? length - 1 : 0);
    if (directory)
        host->git_path = strdup(git_path);
    if (!host->git_path)
        return false;
    struct hutch__repository repository = hutch__volume_repository(host->volume, directory);
    host->location = (struct hutch__git_location){ .git_fd = -1, .common_fd = -1 };
    hutch__git_locate_on_host(&repository, directory, &host->location);
    return true;
}

bool hutch__host_objects_link(struct hutch__host_objects *host, const char *git_path,
                              const struct hutch__saved_volume *saved, struct hutch__entry *entry)
{
    if (!locate(host, git_path))
        return false;
    const char *name;
    HUTCH_AUTO_CLOSE int parent =
        hutch__open_parent(host->location.common_fd, entry->path + strlen(git_path) + 1, &name);
    struct stat status;
    if (parent < 0 || !hutch__stat_entry(parent, name, &status) || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size != entry->side.size)
        return false;
    hutch__saved_set_time(entry, hutch__stamp_of(&status).modified_ns);
    return hutch__object_store_link(&saved->store, parent, name, &entry->side);
}
