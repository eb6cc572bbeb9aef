#include "review/root/paths.h"

#include <string.h>

#include "base/process/words.h"
#include "base/text.h"
#include "review/directory.h"
#include "review/root/git_files.h"

struct locator {
    const struct hutch__root *root;
    const char **mount_points; /* the real path of each of the root's mounts */
    const char *given;         /* the path that is being resolved */
};

static bool is_within(const char *path, const char *directory)
{
    return !*directory || hutch__path_within(path, directory);
}

const char *hutch__root_relative_path(const struct hutch__volume *volume, const char *path)
{
    if (!is_within(path, volume->target))
        return NULL;
    const char *rest = path + strlen(volume->target);
    return *rest == '/' ? rest + 1 : rest;
}

/* Adds the real path of `given` in the sandbox to `out`. */
static int add_real_path(const struct hutch__root *root, struct hutch__root_resolution resolution,
                         const char *given, struct hutch__words *out, hutch_error **err)
{
    resolution.tree = HUTCH_ROOT_NEW;
    int r = hutch__root_resolve(root, &resolution, given, err);
    if (r == 0)
        hutch__words_add(out, "%s", hutch__buf_text(&resolution.path));
    hutch__buf_clear(&resolution.path);
    return r;
}

/* Does the same, and follows every link. Returns 1, or 0 if the links form a loop. */
static int follow_links(const struct hutch__root *root, const char *given, struct hutch__words *out,
                        hutch_error **err)
{
    int r = add_real_path(root, (struct hutch__root_resolution){ 0 }, given, out, err);
    if (r != HUTCH_ELIMIT)
        return r < 0 ? r : 1;
    hutch__error_clear(err);
    return 0;
}

/* The engine never follows a link to one of its own mounts. */
static int find_mount_points(const struct hutch__root *root, struct hutch__words *out,
                             hutch_error **err)
{
    for (size_t i = 0; i < root->mount_count; i++) {
        const struct hutch__root_mount *mount = &root->mounts[i];
        int is_resolved = 0;
        if (mount->kind != HUTCH_ROOT_ENGINE_MOUNT)
            is_resolved = follow_links(root, mount->target, out, err);
        HUTCH_TRY(is_resolved);
        if (!is_resolved)
            hutch__words_add(out, "%s", mount->target);
    }
    return 0;
}

static int refuse_mount(const char *given, const struct hutch__root_mount *mount, hutch_error **err)
{
    switch (mount->kind) {
    case HUTCH_ROOT_REVIEW_VOLUME:
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' leads into the review volume at '%.300s'; give a path that "
                           "begins with that one",
                           given, mount->target);
    case HUTCH_ROOT_VOLUME:
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' lies in the volume at '%.300s', whose changes go straight to "
                           "the host; compare them there, or mount it with --review",
                           given, mount->target);
    case HUTCH_ROOT_TMPFS:
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' lies in the tmpfs at '%.300s', which has no earlier version; "
                           "copy its files out with `hutch cp`",
                           given, mount->target);
    default:
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' lies in '%.300s', which hutch mounts in the sandbox; name a "
                           "path among the sandbox's own files",
                           given, mount->target);
    }
}

static int leads_to_directory(const struct hutch__root *root, const char *link, hutch_error **err)
{
    HUTCH_AUTO_WORDS(real);
    int is_resolved = follow_links(root, link, &real, err);
    if (is_resolved <= 0)
        return is_resolved;
    mode_t old;
    mode_t new;
    HUTCH_TRY(hutch__root_mode(root, HUTCH_ROOT_OLD, hutch__buf_text(&real.bytes), &old, err));
    HUTCH_TRY(hutch__root_mode(root, HUTCH_ROOT_NEW, hutch__buf_text(&real.bytes), &new, err));
    return S_ISDIR(old) || S_ISDIR(new);
}

/* Only the links of the base are followed. Otherwise a sandbox could hide its changes, by replacing
 * the named directory with a link to one that it has not changed. */
static int check_name(void *context, const char *path, const struct hutch__root_file *file,
                      bool is_last, hutch_error **err)
{
    const struct locator *locator = context;
    const struct hutch__root *root = locator->root;
    for (size_t i = 0; i < root->mount_count; i++)
        if (strcmp(path, locator->mount_points[i]) == 0)
            return refuse_mount(locator->given, &root->mounts[i], err);
    if (!S_ISLNK(file->mode))
        return 0;
    HUTCH_AUTO_ROOT_FILE(old);
    HUTCH_TRY(root->open(root->context, HUTCH_ROOT_OLD, path, &old, err));
    if (strcmp(hutch__buf_text(&old.target), hutch__buf_text(&file->target)) == 0)
        return is_last ? leads_to_directory(root, path, err) : 1;
    if (is_last && !S_ISDIR(old.mode))
        return 0;
    HUTCH_AUTO_WORDS(real);
    HUTCH_TRY(add_real_path(root, (struct hutch__root_resolution){ 0 }, path, &real, err));
    const char *target = hutch__buf_text(&real.bytes);
    return hutch__fail(err, HUTCH_EINVALID,
                       "the sandbox has made '%.300s' a symbolic link to '%.300s'; name the real "
                       "path, or the directory that holds the link",
                       path, *target ? target : "/");
}

/* Adds the real path of `given` to `paths`, and shortens `top` to a directory that holds it. */
static int locate(struct locator *locator, const char *given, struct hutch__words *paths,
                  struct hutch__buf *top, hutch_error **err)
{
    const struct hutch__root *root = locator->root;
    if (!*given || strlen(given) >= PATH_MAX)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' is empty or too long; give a path in the sandbox", given);
    HUTCH_AUTO_FREE char *absolute =
        *given == '/' ? strdup(given) : hutch__text_format("%s/%s", root->working_directory, given);
    if (!absolute)
        return hutch__fail_memory(err);
    locator->given = absolute;
    size_t offset = paths->bytes.length;
    struct hutch__root_resolution resolution = { .check = check_name, .context = locator };
    HUTCH_TRY(add_real_path(root, resolution, absolute, paths, err));
    if (paths->bytes.failed)
        return hutch__fail_memory(err);
    const char *path = paths->bytes.data + offset;
    mode_t old;
    mode_t new;
    HUTCH_TRY(hutch__root_mode(root, HUTCH_ROOT_OLD, path, &old, err));
    HUTCH_TRY(hutch__root_mode(root, HUTCH_ROOT_NEW, path, &new, err));
    /* The working directory may be missing only because the sandbox has not started yet. */
    if (!old && !new &&strcmp(path, root->working_directory) != 0)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "no review volume has '%.300s', and neither the sandbox nor what it was "
                           "created from has '%.300s'; `hutch diff --stat ID /` lists the changed "
                           "paths",
                           given, path);
    if (!offset)
        hutch__buf_printf(top, "%s", path);
    bool is_directory = (!old || S_ISDIR(old)) && (!new || S_ISDIR(new));
    while (!top->failed && (!is_within(path, hutch__buf_text(top)) ||
                            (!is_directory && strcmp(path, hutch__buf_text(top)) == 0)))
        hutch__root_path_to_parent(top);
    return top->failed ? hutch__fail_memory(err) : 0;
}

/* git reads the paths of a patch from the top of the repository, in whichever directory it runs. */
static int move_to_repository(const struct hutch__root *root, struct hutch__buf *top,
                              hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf directory = { 0 };
    hutch__buf_append(&directory, hutch__buf_text(top), top->length);
    for (;; hutch__root_path_to_parent(&directory)) {
        HUTCH_CLEANUP(hutch__git_directories_clear) struct hutch__git_directories found = { 0 };
        int failure =
            hutch__root_find_repository(root, HUTCH_ROOT_OLD, hutch__buf_text(&directory), &found);
        if (failure == ENOMEM || directory.failed)
            return hutch__fail_memory(err);
        if (failure != ENOENT)
            hutch__path_pop(top, directory.length);
        if (failure != ENOENT || !directory.length)
            return 0;
    }
}

static int add_mount_points(const struct locator *locator, struct hutch__volume *volume,
                            struct hutch__selection *mounts, hutch_error **err)
{
    const struct hutch__root *root = locator->root;
    volume->mount_points = calloc(root->mount_count + 1, sizeof(*volume->mount_points));
    if (!volume->mount_points)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < root->mount_count; i++) {
        const char *path = hutch__root_relative_path(volume, locator->mount_points[i]);
        if (!path || !*path || !hutch__selection_covers(&volume->selection, path))
            continue;
        char *copy = strdup(path);
        if (!copy)
            return hutch__fail_memory(err);
        struct hutch__mount_point *point = &volume->mount_points[volume->mount_point_count++];
        point->path = copy;
        if (root->mounts[i].kind == HUTCH_ROOT_ENGINE_MOUNT)
            continue;
        mode_t mode;
        HUTCH_TRY(hutch__root_mode(root, HUTCH_ROOT_NEW, locator->mount_points[i], &mode, err));
        point->is_file = mode && !S_ISDIR(mode);
        HUTCH_TRY(hutch__selection_add_tree(mounts, path, err));
    }
    return 0;
}

int hutch__root_select_paths(const struct hutch__root *root, struct hutch__volume *volume,
                             struct hutch__selection *mounts, hutch_error **err)
{
    HUTCH_AUTO_WORDS(real_mounts);
    HUTCH_TRY(find_mount_points(root, &real_mounts, err));
    HUTCH_AUTO_FREE const char **mount_points = hutch__words_array(&real_mounts);
    if (!mount_points)
        return hutch__fail_memory(err);
    struct locator locator = { .root = root, .mount_points = mount_points };
    HUTCH_AUTO_WORDS(real_paths);
    HUTCH_AUTO_BUF struct hutch__buf top = { 0 };
    for (const char *const *given = volume->review->options->paths; *given; given++)
        HUTCH_TRY(locate(&locator, *given, &real_paths, &top, err));
    HUTCH_TRY(move_to_repository(root, &top, err));

    HUTCH_AUTO_FREE const char **paths = hutch__words_array(&real_paths);
    volume->target = strdup(hutch__buf_text(&top));
    if (!paths || !volume->target)
        return hutch__fail_memory(err);
    for (const char **path = paths; *path; path++)
        HUTCH_TRY(hutch__selection_add_tree(&volume->selection,
                                            hutch__root_relative_path(volume, *path), err));
    return add_mount_points(&locator, volume, mounts, err);
}
