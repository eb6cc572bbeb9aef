/* Whether saved changes fit the volumes of a new sandbox. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "review/directory.h"
#include "review/saved/files.h"
#include "review/saved/saved.h"

/* Returns the target of a link in a saved volume's directory, or "". */
static struct hutch__path read_link(const char *volume_directory, const char *name)
{
    struct hutch__path target = { "" };
    if (readlink(hutch__path("%s/%s", volume_directory, name).text, target.text,
                 sizeof(target.text) - 1) < 0)
        *target.text = '\0';
    return target;
}

static int fail_without_volume(const char *volume_directory, hutch_error **err)
{
    HUTCH_AUTO_FREE char *target =
        strdup(read_link(volume_directory, HUTCH_SAVED_TARGET_NAME).text);
    HUTCH_AUTO_FREE char *value = hutch__text_format(
        "%s:%s", read_link(volume_directory, HUTCH_PROJECT_LINK_NAME).text, target ? target : "");
    if (!target || !value)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf word = { 0 };
    hutch__text_append_shell_word(&word, value, false);
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "its checkpoint has the pending changes of a review volume at '%s'; give "
                       "the sandbox that volume, with `--review %s` (`reviewVolumes`)",
                       target, hutch__buf_text(&word));
}

static int check_mounts(const struct hutch__volume *volume, const char *directory,
                        hutch_error **err)
{
    HUTCH_AUTO_SAVED_VOLUME(saved);
    HUTCH_TRY(hutch__saved_volume_open(volume, directory, &saved, err));
    for (size_t i = 0; i < volume->mount_point_count; i++)
        if (hutch__saved_changes_in(&saved, volume->mount_points[i].path))
            return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                               "its checkpoint has pending changes in '%s/%s', which a mount would "
                               "hide; leave that mount out",
                               volume->target, volume->mount_points[i].path);
    return 0;
}

bool hutch__saved_has_changes(const char *directory)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    struct hutch__path volumes = hutch__path("%s/" HUTCH_SAVED_VOLUMES_NAME, directory);
    return hutch__listing_read(&listing, volumes.text, NULL) < 0 || listing.count > 0;
}

int hutch__saved_check_volumes(const struct hutch__review *review, const char *directory,
                               hutch_error **err)
{
    HUTCH_AUTO_FREE char *volumes = hutch__text_format("%s/" HUTCH_SAVED_VOLUMES_NAME, directory);
    if (!volumes)
        return hutch__fail_memory(err);
    if (access(volumes, F_OK) < 0)
        return hutch__saved_fail_damaged(directory, err);
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, volumes, err));
    for (int i = 0; i < listing.count; i++) {
        const char *key = listing.entries[i]->d_name;
        size_t index = 0;
        while (index < review->count && strcmp(review->volumes[index].key.text, key) != 0)
            index++;
        if (index == review->count)
            return fail_without_volume(hutch__path("%s/%s", volumes, key).text, err);
        HUTCH_TRY(check_mounts(&review->volumes[index], directory, err));
    }
    return 0;
}

/* As with a renamed file, a project counts as the same if at least half of it is. */
static int is_alike(const struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                    bool *out, hutch_error **err)
{
    size_t count = 0;
    size_t same_count = 0;
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    for (size_t offset = 0; offset < saved->base.size;) {
        struct hutch__entry earlier;
        offset = hutch__entries_read(&saved->base, offset, &earlier);
        enum hutch__path_kind kind;
        HUTCH_TRY(hutch__classify_path(volume, &earlier, &tree, &kind, err));
        if (kind != HUTCH_PATH_REVIEWED || !hutch__side_is_hashed(&earlier.side))
            continue;
        struct hutch__entry present;
        hutch__entries_find(&volume->base, earlier.path, &present);
        count++;
        same_count += hutch__sides_have_same_content(&earlier.side, &present.side);
    }
    *out = 2 * same_count >= count;
    return 0;
}

static int check_project(const struct hutch__volume *volume, const char *directory,
                         hutch_error **err)
{
    HUTCH_AUTO_SAVED_VOLUME(saved);
    HUTCH_TRY(hutch__saved_volume_open(volume, directory, &saved, err));
    if (!saved.changes.size)
        return 0;
    struct hutch__path project = read_link(saved.directory, HUTCH_PROJECT_LINK_NAME);
    if (saved.has_private_repository != volume->has_private_repository)
        return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                           "its checkpoint has changes to '%s', which was %s linked worktree or a "
                           "submodule; review a project of the same kind",
                           project.text, saved.has_private_repository ? "a" : "not a");
    bool is_same = strcmp(project.text, volume->project_path) == 0;
    if (!is_same)
        HUTCH_TRY(is_alike(volume, &saved, &is_same, err));
    if (is_same)
        return 0;
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "its checkpoint has changes to the project '%s', and '%s' has less than "
                       "half of those files; review that project, or a copy of it",
                       project.text, volume->project_path);
}

int hutch__saved_check_projects(const struct hutch__review *review, const char *directory,
                                hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(check_project(&review->volumes[i], directory, err));
    return 0;
}
