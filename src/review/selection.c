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

static int select_one(const struct hutch__review *review, const char *given, bool must_exist,
                      hutch_error **err)
{
    struct hutch__path rooted = hutch__path("/%s", given);
    struct hutch__path path = hutch__path_tidy(rooted.text, strlen(rooted.text));
    if (!*given || strlen(given) >= PATH_MAX - 2 ||
        strstr(hutch__path("%s/", path.text).text, "/../"))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "'%.300s' is no path to review; give one as `hutch diff` shows it, without '..'",
            given);
    struct hutch__volume *found = NULL;
    const char *rest = NULL;
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        const char *here = *given != '/' && !*volume->shown_as
                               ? path.text + 1
                               : below(path.text, volume->target.text);
        here = here || *given != '/' ? here : below(path.text, volume->source);
        /* Of volumes that nest, the innermost. */
        if (here && (!found || here > rest)) {
            found = volume;
            rest = here;
        }
    }
    if (!found ||
        (must_exist && *rest && !exists(found->upper, rest) && !exists(found->host, rest)))
        return hutch__fail(
            err, HUTCH_ENOT_FOUND,
            "no review volume has '%.300s'; `hutch diff --stat` lists the changed paths", given);
    return hutch__volume_want(found, rest, err);
}

int hutch__select(const struct hutch__review *review, const char *const *paths, bool must_exist,
                  hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        json_object_clear(review->volumes[i].wanted);
        if (!paths)
            HUTCH_TRY(hutch__volume_want(&review->volumes[i], "", err));
    }
    for (; paths && *paths; paths++)
        HUTCH_TRY(select_one(review, *paths, must_exist, err));
    return 0;
}

bool hutch__is_outermost(const struct hutch__volume *volume, const char *path)
{
    const char *slash = strrchr(path, '/');
    return json_is_true(json_object_get(volume->wanted, path)) &&
           (!*path || !hutch__volume_covers(
                          volume, hutch__path("%.*s", slash ? (int)(slash - path) : 0, path).text));
}
