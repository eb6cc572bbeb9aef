#include "review/selection.h"

#include <string.h>

/* What follows `directory` in `path`, or NULL. */
static const char *below(const char *path, const char *directory)
{
    if (!hutch__path_within(path, directory))
        return NULL;
    path += strlen(directory);
    return path + (*path == '/');
}

static bool exists(int root, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__enter_parent(root, path, &name);
    struct stat status;
    return hutch__look(parent, name, &status) < 0 || status.st_mode;
}

/* A path within one volume. */
struct place {
    struct hutch__volume *volume; /* NULL if no volume has the path */
    struct hutch__path path;      /* relative and tidy */
};

static bool is_present(const struct place *place)
{
    const char *path = place->path.text;
    return place->volume &&
           (!*path || exists(place->volume->upper, path) || exists(place->volume->host, path));
}

enum side { INSIDE = 1, ON_HOST = 2 };

/* `path` is absolute and tidy. Of volumes that nest, the innermost has it. */
static struct place find_absolute(const struct hutch__review *review, const char *path,
                                  unsigned sides)
{
    struct hutch__volume *found = NULL;
    const char *rest = "";
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        const char *here = sides & INSIDE ? below(path, volume->target.text) : NULL;
        if (!here && sides & ON_HOST)
            here = below(path, volume->source);
        if (here && (!found || here > rest)) {
            found = volume;
            rest = here;
        }
    }
    return (struct place){ found, hutch__path("%s", rest) };
}

static struct hutch__path join(const char *directory, const char *relative)
{
    struct hutch__path joined = hutch__path("%s/%s", directory, relative);
    return hutch__path_tidy(joined.text, strlen(joined.text));
}

/* The host may reach the project through a link. The last part can be a link of the project's own,
 * or be missing, so only its directory is resolved. */
static struct place find_given_absolute(const struct hutch__review *review, const char *given)
{
    struct hutch__path path = join("", given);
    struct place place = find_absolute(review, path.text, INSIDE | ON_HOST);
    char *slash = strrchr(path.text, '/');
    *slash = '\0';
    struct hutch__path directory;
    if (place.volume || !realpath(path.text, directory.text))
        return place;
    return find_absolute(review, join(directory.text, slash + 1).text, ON_HOST);
}

static struct place find_as_shown(const struct hutch__review *review, const char *given)
{
    struct hutch__path path = join("", given);
    if (review->count == 1)
        return (struct place){ review->volumes, hutch__path("%s", path.text + 1) };
    return find_absolute(review, path.text, INSIDE);
}

static bool has_parent_part(const char *path)
{
    return strstr(hutch__path("/%s/", path).text, "/../");
}

/* `directory` is a real path, so a leading ".." can be taken off it without a look. */
static struct place find_from(const struct hutch__review *review, struct hutch__path directory,
                              const char *given)
{
    struct hutch__path relative = join("", given);
    const char *rest = relative.text;
    for (char *slash; hutch__path_within(rest, "/..") && (slash = strrchr(directory.text, '/'));) {
        *slash = '\0';
        rest += strlen("/..");
    }
    struct place place = find_absolute(review, join(directory.text, rest).text, ON_HOST);
    /* With several volumes, a path as the diff shows it names its volume, and so is still clear. */
    if (!is_present(&place) && review->count > 1 && !has_parent_part(given))
        return find_as_shown(review, given);
    return place;
}

/* `directory` is where the path starts, or NULL if it is absolute or as a diff shows it. */
static int select_one(const struct hutch__review *review, const struct hutch__path *directory,
                      const char *given, bool must_exist, hutch_error **err)
{
    if (!*given || strlen(given) + (directory ? strlen(directory->text) : 0) >= PATH_MAX - 3)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%.300s' is empty or too long; give a path as `hutch diff` shows it",
                           given);
    struct place place;
    if (directory)
        place = find_from(review, *directory, given);
    else if (*given == '/')
        place = find_given_absolute(review, given);
    else
        place = find_as_shown(review, given);
    if (has_parent_part(place.path.text))
        return hutch__fail(err, HUTCH_EINVALID, "give the path '%.300s' without '..'", given);
    if (place.volume && (!must_exist || is_present(&place)))
        return hutch__volume_want(place.volume, place.path.text, err);
    if (directory)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "no review volume has '%.300s'; in a project, a relative path starts at "
                           "the current directory, which is '%.300s'",
                           given, directory->text);
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "no review volume has '%.300s'; `hutch diff --stat` lists the changed paths",
                       given);
}

int hutch__select(const struct hutch__review *review, const char *const *paths, bool must_exist,
                  hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        json_object_clear(review->volumes[i].wanted);
        if (!paths)
            HUTCH_TRY(hutch__volume_want(&review->volumes[i], "", err));
    }
    for (; paths && *paths; paths++) {
        const char *start = **paths == '/' ? NULL : review->options->directory;
        struct hutch__path directory;
        if (start && !realpath(start, directory.text))
            return hutch__fail(err, HUTCH_EINVALID,
                               "'%.300s' starts at the directory '%.300s', which cannot be found "
                               "(%s); give an absolute path",
                               *paths, start, strerror(errno));
        bool is_in_project = start && find_absolute(review, directory.text, ON_HOST).volume;
        HUTCH_TRY(select_one(review, is_in_project ? &directory : NULL, *paths, must_exist, err));
    }
    return 0;
}

int hutch__select_for_discard(const struct hutch__review *review, hutch_error **err)
{
    const hutch_review_options *options = review->options;
    HUTCH_TRY(hutch__select(review, options->paths, true, err));
    struct hutch__path directory;
    if (!options->directory || !realpath(options->directory, directory.text) ||
        find_absolute(review, directory.text, ON_HOST).volume)
        return 0;
    for (const char *const *path = options->paths; path && *path; path++)
        if (**path != '/' && strcmp(join("", *path).text, "/") == 0)
            return hutch__fail(err, HUTCH_EINVALID,
                               "the current directory, '%.300s', is in no review volume; name the "
                               "paths to discard, or none to discard everything",
                               directory.text);
    return 0;
}

bool hutch__is_outermost(const struct hutch__volume *volume, const char *path)
{
    const char *slash = strrchr(path, '/');
    return json_is_true(json_object_get(volume->wanted, path)) &&
           (!*path || !hutch__volume_covers(
                          volume, hutch__path("%.*s", slash ? (int)(slash - path) : 0, path).text));
}
