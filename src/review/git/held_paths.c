/* Comparing a clone's files with the commits that have been brought to the host. */
#include "review/git/commits.h"

#include <limits.h>
#include <string.h>

#include "base/cancel.h"
#include "base/text.h"
#include "review/git/call.h"
#include "review/git/repository/delivered.h"
#include "review/git/repository/files.h"
#include "review/git/repository/quarantine.h"
#include "review/git/repository/refs.h"
#include "review/git/repository/sides.h"
#include "wire/git_commits.h"

/* A run of paths that lie in one repository. */
struct group {
    const char *const *paths;
    size_t count;
    size_t prefix_length; /* of the repository's path */
    char commit[65];      /* "" if no commit has been brought over */
};

struct entry {
    uint32_t mode;
    const char *blob_id;
    const char *lfs_id;
};

static bool holds_link(int parent, const char *name, const struct entry *entry)
{
    HUTCH_AUTO_FREE char *target = malloc(PATH_MAX);
    ssize_t length = target ? readlinkat(parent, name, target, PATH_MAX) : -1;
    return length >= 0 && entry->mode == HUTCH_GIT_MODE_LINK &&
           strcmp(hutch__git_hash_blob(target, (size_t)length).text, entry->blob_id) == 0;
}

/* What cannot be read is not held. */
static bool holds_path(const struct hutch__repository *repository, const char *path,
                       const struct entry *entry)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(repository->clone, path, &name);
    struct stat status;
    if ((parent < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) ||
        !hutch__stat_entry(parent, name, &status))
        return false;
    if (S_ISLNK(status.st_mode))
        return holds_link(parent, name, entry);
    if (!S_ISREG(status.st_mode))
        return entry->mode == 0;
    if (!S_ISREG((mode_t)entry->mode) || (entry->mode & S_IXUSR) != (status.st_mode & S_IXUSR))
        return false;
    HUTCH_AUTO_CLOSE int fd = hutch__git_open_file(parent, name, &status);
    struct hutch__content_ids ids;
    return fd >= 0 &&
           hutch__git_hash_file(fd, status.st_size, hutch__git_cancel(repository->git), &ids) &&
           (strcmp(ids.blob.text, entry->blob_id) == 0 || strcmp(ids.lfs.text, entry->lfs_id) == 0);
}

static int write_branches(struct hutch__buf *fields, const struct hutch__git_location *host,
                          hutch_error **err)
{
    HUTCH_AUTO_REFS(refs);
    HUTCH_TRY(hutch__refs_read(host->common_fd, &refs, err));
    HUTCH_AUTO_FREE const char **ids = calloc(refs.count + 1, sizeof(*ids));
    if (!ids)
        return hutch__fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < refs.count; i++)
        if (hutch__text_starts_with(refs.items[i].name, "refs/heads/"))
            ids[count++] = refs.items[i].id;
    hutch__write_strings(fields, ids);
    return 0;
}

static int compare_group(const struct hutch__repository *repository, const struct group *group,
                         bool *out, hutch_error **err)
{
    *out = false;
    HUTCH_AUTO_FREE char *directory = strndup(group->paths[0], group->prefix_length);
    if (!directory)
        return hutch__fail_memory(err);
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate_on_host(repository, directory, &host);
    if (host.common_fd < 0)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    HUTCH_TRY(hutch__git_write_stores(&fields, &host, NULL, err));
    hutch__write_string(&fields, group->commit);
    HUTCH_TRY(write_branches(&fields, &host, err));
    size_t skipped = group->prefix_length ? group->prefix_length + 1 : 0;
    for (size_t i = 0; i < group->count; i++)
        hutch__write_string(&fields, group->paths[i] + skipped);
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    struct hutch__git_request request = { .name = "commit-entries", .fields = &fields };
    HUTCH_TRY(hutch__git_call(repository->git, &request, &answer, err));
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    bool is_held = hutch__read_u8(&in);
    for (size_t i = 0; is_held && i < group->count; i++) {
        struct entry entry = { .mode = hutch__read_u32(&in) };
        entry.blob_id = hutch__read_string(&in);
        entry.lfs_id = hutch__read_string(&in);
        is_held = holds_path(repository, group->paths[i], &entry);
    }
    *out = is_held;
    return in.failed ? hutch__git_fail_answer(err) : 0;
}

/* Finds the innermost repository around `path` that has brought a commit over. */
static struct group find_group(const struct hutch__repository *repository, const char *const *path)
{
    struct group group = { .paths = path, .count = 1, .prefix_length = strlen(*path) };
    while (group.prefix_length) {
        do
            group.prefix_length--;
        while (group.prefix_length && (*path)[group.prefix_length] != '/');
        if (hutch__delivered_load(repository, *path, group.prefix_length, group.commit))
            break;
    }
    return group;
}

static bool belongs_to(const struct hutch__repository *repository, const char *const *path,
                       const struct group *group)
{
    struct group own = find_group(repository, path);
    return own.prefix_length == group->prefix_length &&
           strncmp(*path, group->paths[0], group->prefix_length) == 0;
}

int hutch__commits_hold_paths(const struct hutch__repository *repository, const char *const *paths,
                              size_t count, bool *out, hutch_error **err)
{
    char commit[65];
    *out = count ||
           hutch__delivered_load(repository, repository->path, strlen(repository->path), commit);
    for (size_t i = 0; *out && i < count;) {
        struct group group = find_group(repository, &paths[i]);
        *out = false;
        if (!*group.commit)
            break;
        for (i++; i < count && belongs_to(repository, &paths[i], &group); i++)
            group.count++;
        HUTCH_TRY(compare_group(repository, &group, out, err));
    }
    return hutch__cancel_check(hutch__git_cancel(repository->git), err);
}
