#include "review/saved/files.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "review/directory.h"

void hutch__saved_volume_clear(struct hutch__saved_volume *saved)
{
    free(saved->directory);
    hutch__close(&saved->store.objects);
    hutch__entries_clear(&saved->base);
    hutch__entries_clear(&saved->changes);
    hutch__entries_clear(&saved->blobs);
}

struct hutch__path hutch__saved_file(const struct hutch__saved_volume *saved, const char *name)
{
    return hutch__path("%s/%s", saved->directory, name);
}

int hutch__saved_fail_damaged(const char *directory, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESTATE,
                       "the checkpoint's review changes in '%s' are damaged; save it again, and "
                       "create a new sandbox from it",
                       directory);
}

int hutch__saved_volume_locate(const struct hutch__volume *volume, const char *directory,
                               struct hutch__saved_volume *out, hutch_error **err)
{
    out->directory =
        hutch__text_format("%s/" HUTCH_SAVED_VOLUMES_NAME "/%s", directory, volume->key.text);
    if (!out->directory)
        return hutch__fail_memory(err);
    out->store.cancel = volume->review->cancel;
    out->store.objects = hutch__open_directory(
        AT_FDCWD, hutch__path("%s/" HUTCH_SAVED_OBJECTS_NAME, directory).text);
    if (out->store.objects >= 0)
        return 0;
    if (errno == ENOENT)
        return hutch__saved_fail_damaged(directory, err);
    return hutch__fail_errno(err, "cannot open '%s'", directory);
}

static int open_list(const struct hutch__saved_volume *saved, const char *name,
                     struct hutch__entries *out, hutch_error **err)
{
    struct hutch__path path = hutch__saved_file(saved, name);
    int r = hutch__entries_open(out, path.text, err);
    if (r == HUTCH_ESTATE || (r < 0 && access(path.text, F_OK) < 0))
        return hutch__saved_fail_damaged(saved->directory, err);
    return r;
}

int hutch__saved_volume_open(const struct hutch__volume *volume, const char *directory,
                             struct hutch__saved_volume *out, hutch_error **err)
{
    HUTCH_TRY(hutch__saved_volume_locate(volume, directory, out, err));
    if (access(out->directory, F_OK) < 0 && errno == ENOENT)
        return 0;
    out->has_private_repository =
        access(hutch__saved_file(out, HUTCH_PRIVATE_REPOSITORY_NAME).text, F_OK) == 0;
    HUTCH_TRY(open_list(out, HUTCH_BASE_NAME, &out->base, err));
    HUTCH_TRY(open_list(out, HUTCH_SAVED_BLOBS_NAME, &out->blobs, err));
    HUTCH_TRY(open_list(out, HUTCH_SAVED_CHANGES_NAME, &out->changes, err));
    return out->changes.size ? 0 : hutch__saved_fail_damaged(out->directory, err);
}

bool hutch__saved_changes_in(const struct hutch__saved_volume *saved, const char *path)
{
    size_t offset = hutch__entries_seek(&saved->changes, path);
    if (offset >= saved->changes.size)
        return false;
    struct hutch__entry first;
    hutch__entries_read(&saved->changes, offset, &first);
    return hutch__path_is_in_tree(first.path, path);
}

/* `path` is "" or begins with a slash, and is what follows a .git. */
static bool is_git_object(const char *path)
{
    if (hutch__path_within(path, "/objects") || hutch__path_within(path, "/lfs"))
        return true;
    if (!hutch__text_starts_with(path, "/modules/") || strstr(path, "/refs/"))
        return false;
    return strstr(path, "/objects/") || strstr(path, "/lfs/");
}

static enum hutch__path_kind kind_in_tree(const char *path, const struct hutch__buf *tree)
{
    if (!hutch__is_under_git(tree->data))
        return HUTCH_PATH_IGNORED;
    return is_git_object(path + tree->length) ? HUTCH_PATH_GIT_OBJECT : HUTCH_PATH_GIT_STATE;
}

static int is_unreviewed(const struct hutch__volume *volume, const char *path, bool is_directory,
                         bool *out, hutch_error **err)
{
    enum hutch__verdict verdict = HUTCH_VERDICT_IGNORED;
    if (!hutch__is_under_git(path))
        HUTCH_TRY(hutch__rules_judge(volume->rules, path, is_directory, &verdict, err));
    *out = verdict != HUTCH_VERDICT_REVIEWED;
    return 0;
}

int hutch__classify_path(const struct hutch__volume *volume, const struct hutch__entry *entry,
                         struct hutch__buf *tree, enum hutch__path_kind *out, hutch_error **err)
{
    const char *path = entry->path;
    if (tree->length && hutch__path_is_in_tree(path, tree->data)) {
        *out = kind_in_tree(path, tree);
        return 0;
    }
    *out = HUTCH_PATH_REVIEWED;
    hutch__path_pop(tree, 0);
    bool is_left_out = false;
    HUTCH_TRY(is_unreviewed(volume, path, S_ISDIR(entry->side.mode), &is_left_out, err));
    if (!is_left_out)
        return 0;
    do {
        const char *rest = path + tree->length;
        hutch__buf_append(tree, rest, 1 + strcspn(rest + 1, "/"));
        if (tree->failed)
            return hutch__fail_memory(err);
        if (!path[tree->length])
            break;
        HUTCH_TRY(is_unreviewed(volume, tree->data, true, &is_left_out, err));
    } while (!is_left_out);
    *out = kind_in_tree(path, tree);
    return 0;
}
