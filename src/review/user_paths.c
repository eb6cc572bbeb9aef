#include "review/user_paths.h"

#include <string.h>

#include "review/directory.h"

/* Where a user's path leads. */
struct location {
    struct hutch__path absolute;  /* the normalized path to look for */
    struct hutch__volume *volume; /* NULL if no volume has that path */
    const char *relative;         /* the part of `absolute` that lies within the volume */
};

/* The ways in which an absolute path can be meant. */
enum { IN_SANDBOX = 1 << 0, ON_HOST = 1 << 1 };

/* Returns what follows `directory` in `path`, or NULL if `path` lies elsewhere. */
static const char *relative_to(const char *path, const char *directory)
{
    if (!hutch__path_within(path, directory))
        return NULL;
    const char *rest = path + strlen(directory);
    return *rest == '/' ? rest + 1 : rest;
}

static void join_and_normalize(const char *directory, const char *relative, struct hutch__path *out)
{
    *out = hutch__path("%s/%s", directory, relative);
    *out = hutch__path_normalize(out->text, strlen(out->text));
}

static bool has_dot_dot(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", length) == 0)
            return true;
        if (!path[length])
            return false;
        path += length + 1;
    }
}

/* An entry that cannot be examined counts as existing, so that listing the changes later fails with
 * the real cause. */
static bool exists_in_tree(int root, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(root, path, &name);
    struct stat status;
    if (parent < 0)
        return errno == EACCES;
    return !hutch__stat_entry(parent, name, &status) || status.st_mode;
}

static bool location_exists(const struct location *location)
{
    const struct hutch__volume *volume = location->volume;
    const char *path = location->relative;
    struct hutch__entry base;
    return volume && (!*path || hutch__entries_find(&volume->base, path, &base) ||
                      exists_in_tree(volume->clone, path) || exists_in_tree(volume->project, path));
}

static bool is_in_a_project(const struct hutch__review *review, const char *real_path)
{
    for (size_t i = 0; i < review->count; i++)
        if (hutch__path_within(real_path, review->volumes[i].project_path))
            return true;
    return false;
}

/* Finds the volume that contains `location->absolute`. If volumes nest, the innermost one wins. */
static void find_volume(const struct hutch__review *review, unsigned meanings,
                        struct location *location)
{
    location->volume = NULL;
    location->relative = "";
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        const char *relative = NULL;
        if (meanings & IN_SANDBOX)
            relative = relative_to(location->absolute.text, volume->target);
        if (!relative && (meanings & ON_HOST))
            relative = relative_to(location->absolute.text, volume->project_path);
        if (!relative)
            continue;
        if (!location->volume || strlen(relative) < strlen(location->relative)) {
            location->volume = volume;
            location->relative = relative;
        }
    }
}

static int locate_absolute(const struct hutch__review *review, const char *given,
                           struct location *out, hutch_error **err)
{
    join_and_normalize("", given, &out->absolute);
    find_volume(review, IN_SANDBOX | ON_HOST, out);
    if (out->volume)
        return 0;
    /* The path may lead to the project through a symbolic link. Its last component may be missing,
     * or be a symbolic link inside the project, so only its directory is resolved. */
    HUTCH_AUTO_FREE char *directory = strdup(out->absolute.text);
    if (!directory)
        return hutch__fail_memory(err);
    char *slash = strrchr(directory, '/');
    *slash = '\0';
    HUTCH_AUTO_FREE char *real_directory = realpath(directory, NULL);
    if (!real_directory)
        return errno == ENOMEM ? hutch__fail_memory(err) : 0;
    join_and_normalize(real_directory, slash + 1, &out->absolute);
    find_volume(review, ON_HOST, out);
    return 0;
}

/* Reads `given` as a diff shows paths: relative to the volume if there is only one, and otherwise
 * relative to the sandbox's root. */
static void locate_as_in_diff(const struct hutch__review *review, const char *given,
                              struct location *out)
{
    join_and_normalize("", given, &out->absolute);
    if (review->count == 1) {
        out->volume = &review->volumes[0];
        out->relative = out->absolute.text + 1;
    } else {
        find_volume(review, IN_SANDBOX, out);
    }
}

/* Reads `given` as relative to the host directory `start`. That is a real path, so each leading
 * ".." in `given` simply removes its last component. */
static int locate_from_directory(const struct hutch__review *review, const char *start,
                                 const char *given, struct location *out, hutch_error **err)
{
    join_and_normalize("", given, &out->absolute);
    HUTCH_AUTO_FREE char *normalized = strdup(out->absolute.text);
    HUTCH_AUTO_FREE char *directory = strdup(start);
    if (!normalized || !directory)
        return hutch__fail_memory(err);
    const char *rest = normalized;
    while (hutch__path_within(rest, "/..")) {
        char *slash = strrchr(directory, '/');
        if (!slash)
            break;
        *slash = '\0';
        rest += strlen("/..");
    }
    join_and_normalize(directory, rest, &out->absolute);
    find_volume(review, ON_HOST, out);
    /* With several volumes, a path from a diff begins with its volume's target, so it is accepted
     * whatever the current directory is. */
    if (review->count > 1 && !location_exists(out) && !has_dot_dot(given))
        locate_as_in_diff(review, given, out);
    return 0;
}

/* Sets *out to the real directory at which `given` starts. It stays NULL if `given` is absolute, or
 * is to be read as a diff shows it. */
static int find_start(const struct hutch__review *review, const char *given, char **out,
                      hutch_error **err)
{
    const char *directory = review->options->directory;
    if (*given == '/' || !directory)
        return 0;
    HUTCH_AUTO_FREE char *real = realpath(directory, NULL);
    if (!real && errno == ENOMEM)
        return hutch__fail_memory(err);
    if (!real)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' starts at the directory '%.300s', which cannot be found "
                           "(%s); give an absolute path",
                           given, directory, strerror(errno));
    if (is_in_a_project(review, real))
        *out = HUTCH_TAKE(real);
    return 0;
}

static int locate(const struct hutch__review *review, const char *start, const char *given,
                  struct location *out, hutch_error **err)
{
    size_t start_length = start ? strlen(start) : 0;
    if (!*given || start_length + strlen(given) >= PATH_MAX - 3)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' is empty or too long; give a path as `hutch diff` shows it",
                           given);
    if (start)
        HUTCH_TRY(locate_from_directory(review, start, given, out, err));
    else if (*given == '/')
        HUTCH_TRY(locate_absolute(review, given, out, err));
    else
        locate_as_in_diff(review, given, out);
    if (has_dot_dot(out->relative))
        return hutch__fail(err, HUTCH_EINVALID, "give the path '%.300s' without '..'", given);
    return 0;
}

static int select_path(const struct hutch__review *review, const char *given, bool must_exist,
                       hutch_error **err)
{
    HUTCH_AUTO_FREE char *start = NULL;
    HUTCH_TRY(find_start(review, given, &start, err));
    struct location location;
    HUTCH_TRY(locate(review, start, given, &location, err));
    if (location.volume && (!must_exist || location_exists(&location)))
        return hutch__selection_add_tree(&location.volume->selection, location.relative, err);
    if (start)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "no review volume has '%.300s'; in a project, a relative path starts at "
                           "the current directory, which is '%.300s'",
                           given, start);
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "no review volume has '%.300s'; `hutch diff --stat` lists the changed paths",
                       given);
}

int hutch__path_is_for_review(const struct hutch__review *review, const char *given,
                              hutch_error **err)
{
    if (!review->count)
        return 0;
    if (*given != '/')
        return 1;
    struct location location;
    HUTCH_TRY(locate(review, NULL, given, &location, err));
    return location.volume != NULL;
}

int hutch__select_everything(const struct hutch__review *review, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__volume_select_all(&review->volumes[i], err));
    return 0;
}

static int select_from_options(const struct hutch__review *review, bool must_exist,
                               hutch_error **err)
{
    if (!review->options->paths)
        return hutch__select_everything(review, err);
    for (size_t i = 0; i < review->count; i++)
        hutch__selection_clear(&review->volumes[i].selection);
    for (const char *const *path = review->options->paths; *path; path++)
        HUTCH_TRY(select_path(review, *path, must_exist, err));
    return 0;
}

int hutch__select_existing_paths(const struct hutch__review *review, hutch_error **err)
{
    return select_from_options(review, true, err);
}

int hutch__select_paths(const struct hutch__review *review, hutch_error **err)
{
    return select_from_options(review, false, err);
}

static bool means_current_directory(const char *path)
{
    struct hutch__path normalized;
    join_and_normalize("", path, &normalized);
    return *path != '/' && strcmp(normalized.text, "/") == 0;
}

int hutch__select_paths_to_discard(const struct hutch__review *review, hutch_error **err)
{
    const hutch_review_options *options = review->options;
    HUTCH_TRY(hutch__select_existing_paths(review, err));
    if (!options->paths || !options->directory)
        return 0;
    HUTCH_AUTO_FREE char *directory = realpath(options->directory, NULL);
    if (!directory)
        return errno == ENOMEM ? hutch__fail_memory(err) : 0;
    if (is_in_a_project(review, directory))
        return 0;
    for (const char *const *path = options->paths; *path; path++)
        if (means_current_directory(*path))
            return hutch__fail(err, HUTCH_EINVALID,
                               "the current directory, '%.300s', is in no review volume; name the "
                               "paths to discard, or none to discard everything",
                               directory);
    return 0;
}
