#include "sandbox/mounts/state_guard.h"

#include <string.h>

#include "base/text.h"
#include "config/capabilities.h"
#include "sandbox/mounts/cover_plan.h"
#include "state/cover.h"
#include "state/home.h"

/* Linux follows no more links than this in one path. */
enum { LINKS_MAX = 40 };

int hutch__state_guard_refuse_part(const char *source, const char *real_path, const char *home,
                                   hutch_error **err)
{
    const char *below = hutch__path_below(real_path, home);
    if (!below || hutch__text_starts_with(below, HUTCH_VOLUMES_NAME "/"))
        return 0;
    return hutch__fail(
        err, HUTCH_EINVALID,
        "the volume '%s' lies in hutch's own state in '%s'; mount another directory, "
        "or move HUTCH_HOME",
        source, home);
}

/* No mount point can be made in the cover. */
static int check_no_mount_in_cover(const struct hutch__call *call,
                                   const struct hutch__mount *holder, hutch_error **err)
{
    const char *below = hutch__path_below(call->home.text, holder->source);
    struct hutch__path covered = hutch__path("%s/%s", holder->target, below ? below : "");
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const char *target = call->spec->mounts.items[i].target;
        if (target && hutch__path_within(target, covered.text) && strcmp(target, covered.text) != 0)
            return hutch__cover_refuse(
                call, holder, err, "the mount at '%s' would lie in it; choose another path inside",
                target);
    }
    return 0;
}

/* Checks a mount that holds the state. */
static int check_holder(const struct hutch__call *call, const struct hutch__mount *mount,
                        hutch_error **err)
{
    const struct hutch__capability_set *added = &call->spec->added_capabilities;
    uint64_t too_strong =
        hutch__capability_bits("SYS_ADMIN") | hutch__capability_bits("DAC_READ_SEARCH");
    if (mount->kind == HUTCH_MOUNT_REVIEW)
        return hutch__cover_refuse(
            call, mount, err,
            "a review volume cannot hold the place where its own changes are "
            "kept; review a narrower directory");
    if (mount->kind == HUTCH_MOUNT_OTHER)
        return hutch__cover_refuse(
            call, mount, err,
            "hutch cannot hide that in an entry of `mounts` that it does not "
            "understand; use `volumes`");
    if (hutch__path_below("/", mount->source))
        return hutch__cover_refuse(call, mount, err,
                                   "the host's root has other ways to it, such as /proc; mount a "
                                   "narrower directory");
    if (added->has_all || added->bits & too_strong)
        return hutch__cover_refuse(call, mount, err,
                                   "a command with SYS_ADMIN or DAC_READ_SEARCH could uncover it; "
                                   "remove those from `capAdd`");
    /* A mount point cannot be renamed, but that holds only within its own mount namespace. */
    if (call->spec->nested)
        return hutch__cover_refuse(call, mount, err,
                                   "a command with a mount namespace of its own could move it; "
                                   "remove `nested`");
    return check_no_mount_in_cover(call, mount, err);
}

static const struct hutch__mount *find_writable_mount_of(const struct hutch__spec *spec,
                                                         const char *real_directory)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->source && mount->kind != HUTCH_MOUNT_REVIEW && !mount->read_only &&
            hutch__path_below(real_directory, mount->source))
            return mount;
    }
    return NULL;
}

/* Checks the name `path`, which is passed on the way to the state. The state's real parents are
 * safe from renaming. Any other name is not, such as a link, if a writable volume holds it. */
static int check_step(const struct hutch__call *call, const char *path, bool is_link,
                      const char *real_parent, hutch_error **err)
{
    if (!is_link && hutch__path_below(call->home.text, path))
        return 0;
    const struct hutch__mount *mount = find_writable_mount_of(call->spec, real_parent);
    if (!mount)
        return 0;
    return hutch__fail(err, HUTCH_EINVALID,
                       "the way to hutch's own state passes '%s', which a command could replace "
                       "through the volume '%s'; set HUTCH_HOME to the real path '%s', or make the "
                       "volume read-only",
                       path, mount->source, call->home.text);
}

/* Checks each name in the absolute path `way`, and in the targets of the links among them. */
/* NOLINTNEXTLINE(misc-no-recursion): `links_left` bounds it */
static int check_way(const struct hutch__call *call, const char *way, int *links_left,
                     hutch_error **err)
{
    for (const char *name = way + strspn(way, "/"); *name; name += strspn(name, "/")) {
        HUTCH_AUTO_FREE char *parent = strndup(way, (size_t)(name - way));
        name += strcspn(name, "/");
        HUTCH_AUTO_FREE char *path = strndup(way, (size_t)(name - way));
        HUTCH_AUTO_FREE char *target = calloc(1, PATH_MAX);
        if (!parent || !path || !target)
            return hutch__fail_memory(err);
        HUTCH_AUTO_FREE char *real_parent = realpath(parent, NULL);
        if (!real_parent)
            return hutch__fail_errno(err, "cannot reach '%s'", parent);
        bool is_link = readlink(path, target, PATH_MAX - 1) > 0;
        HUTCH_TRY(check_step(call, path, is_link, real_parent, err));
        if (!is_link)
            continue;
        if (--*links_left < 0)
            return hutch__fail(err, HUTCH_ESTATE, "the way to HUTCH_HOME has too many links");
        HUTCH_AUTO_FREE char *next =
            hutch__text_format("%s/%s", *target == '/' ? "" : real_parent, target);
        if (!next)
            return hutch__fail_memory(err);
        HUTCH_TRY(check_way(call, next, links_left, err));
    }
    return 0;
}

/* The next hutch finds its state by the same way as this one did, so no command may change where
 * that way leads. */
static int check_way_to_state(const struct hutch__call *call, const char *location,
                              hutch_error **err)
{
    if (!call->spec->mounts.count)
        return 0;
    /* If `location` came from HUTCH_HOME, its links have been resolved already. */
    const char *variable = getenv("HUTCH_HOME");
    const char *rest = variable ? hutch__path_below(call->home.text, variable) : NULL;
    if (rest && !*rest)
        location = variable;
    struct hutch__path directory = { "" };
    if (*location != '/')
        HUTCH_TRY(hutch__path_absolute(".", &directory, err));
    HUTCH_AUTO_FREE char *way =
        hutch__text_format("%s%s%s", directory.text, *directory.text ? "/" : "", location);
    if (!way)
        return hutch__fail_memory(err);
    int links_left = LINKS_MAX;
    return check_way(call, way, &links_left, err);
}

/* Checks the mounts whose host paths are in `sources`. It sets *holder to the one for which the
 * engine's program needs a cover, or to NULL. */
static int check_mounts(const struct hutch__call *call, const char *location, const json_t *sources,
                        const struct hutch__mount **holder, hutch_error **err)
{
    HUTCH_TRY(check_way_to_state(call, location, err));
    *holder = NULL;
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        if (!mount->source || !json_object_get(sources, mount->source) ||
            !hutch__path_below(call->home.text, mount->source))
            continue;
        HUTCH_TRY(check_holder(call, mount, err));
        /* An engine that makes its mounts itself also finds and covers the state itself. */
        if (call->engine->capabilities & HUTCH_ENGINE_PARSES_MOUNTS)
            continue;
        if (*holder)
            return hutch__cover_refuse(call, mount, err,
                                       "this engine can hide that in only one volume; remove this "
                                       "one or '%s'",
                                       (*holder)->source);
        *holder = mount;
    }
    return 0;
}

int hutch__state_guard_plan(const struct hutch__call *call, const char *location,
                            const json_t *sources, json_t **cover, hutch_error **err)
{
    const struct hutch__mount *holder;
    HUTCH_TRY(check_mounts(call, location, sources, &holder, err));
    return holder ? hutch__cover_plan(call, holder, cover, err) : 0;
}

int hutch__state_guard_recheck(const struct hutch__call *call, const char *location,
                               const json_t *manifest, hutch_error **err)
{
    const struct hutch__mount *holder;
    HUTCH_TRY(check_mounts(call, location, json_object_get(manifest, "sources"), &holder, err));
    const json_t *cover = json_object_get(manifest, HUTCH_COVER_MEMBER);
    bool is_for_this_state = strcmp(hutch__json_string_or(cover, "home", ""), call->home.text) == 0;
    if (holder && !is_for_this_state)
        return hutch__cover_refuse(
            call, holder, err,
            "the sandbox was not created to hide that; destroy it and create "
            "it again");
    return cover ? hutch__cover_prepare_restart(call, cover, err) : 0;
}
