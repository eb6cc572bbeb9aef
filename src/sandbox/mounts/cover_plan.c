#include "sandbox/mounts/cover_plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "state/cover.h"

/* Each directory is a mount, and a runtime rereads the whole mount table for each of those. */
enum { WRITABLE_MAX = 256 };

int hutch__cover_refuse(const struct hutch__call *call, const struct hutch__mount *mount,
                        hutch_error **err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char why[2048];
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    return hutch__fail(err, HUTCH_EINVALID,
                       "the volume '%s' holds hutch's own state in '%s', and %s, or set HUTCH_HOME "
                       "to a directory outside the volume",
                       mount->source, call->home.text, why);
}

/* ---- Where the mounts land ----
 *
 * An engine's program finds the place of each mount through the container's own files, which
 * commands can change before a restart. With a link among them, the volume could land in one place
 * and its cover in another. So nothing that a command can replace may lie on the way to the volume.
 */

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        if (*path == '/')
            depth++;
    return depth;
}

/* A mount point at the top of the root cannot be renamed, and a tmpfs is empty at each start. */
static bool has_fixed_place(const struct hutch__spec *spec, const struct hutch__mount *mount)
{
    bool is_fixed = spec->read_only_root || depth_of(mount->target) == 1;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *outer = &spec->mounts.items[i];
        if (outer == mount || !outer->target || !hutch__path_within(mount->target, outer->target))
            continue;
        if (outer->kind != HUTCH_MOUNT_TMPFS)
            return false;
        if (depth_of(outer->target) == 1)
            is_fixed = true;
    }
    return is_fixed;
}

static int check_places(const struct hutch__call *call, const struct hutch__mount *holder,
                        hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    if (depth_of(holder->target) == 1)
        return 0;
    if (!has_fixed_place(spec, holder))
        return hutch__cover_refuse(
            call, holder, err,
            "a command could uncover it by putting a link on the way to '%s'; mount the volume at "
            "the "
            "top, such as at /host, or put only a tmpfs above it, with `--tmpfs %.*s`",
            holder->target, (int)strcspn(holder->target + 1, "/") + 1, holder->target);
    /* Mounts are made by depth. One that is made earlier could itself be led onto the volume's way.
     */
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *other = &spec->mounts.items[i];
        if (other->kind == HUTCH_MOUNT_TMPFS)
            continue;
        if (!other->target ||
            (depth_of(other->target) <= depth_of(holder->target) && !has_fixed_place(spec, other)))
            return hutch__cover_refuse(call, holder, err,
                                       "a command could uncover it by leading the mount '%.1024s' "
                                       "astray; mount the volume at the top, such as at /host",
                                       other->target ? other->target : other->text);
    }
    return 0;
}

/* ---- Other ways to the state ---- */

/* Whether `directory` holds a default place in which Docker or Podman mounts a container's root. A
 * bind of it would copy the mounts that the container has by then: the volume without its cover. */
static bool holds_container_roots(const char *directory)
{
    const char *home = getenv("HOME");
    const char *data = getenv("XDG_DATA_HOME");
    HUTCH_AUTO_FREE char *usual_data = hutch__text_format("%s/.local/share", home ? home : "");
    if (!usual_data)
        return true;
    const char *const parents[] = { "/var/lib", data && *data ? data : usual_data };
    static const char *const names[] = { "docker", "containers/storage" };
    for (size_t i = 0; i < HUTCH_COUNT(parents); i++) {
        for (size_t k = 0; k < HUTCH_COUNT(names); k++) {
            struct hutch__path real;
            if (realpath(hutch__path("%s/%s", parents[i], names[k]).text, real.text) &&
                hutch__path_below(real.text, directory))
                return true;
        }
    }
    return false;
}

static int check_other_sources(const struct hutch__call *call, const struct hutch__mount *holder,
                               hutch_error **err)
{
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *other = &call->spec->mounts.items[i];
        if (other != holder && other->source && holds_container_roots(other->source))
            return hutch__cover_refuse(call, holder, err,
                                       "'%.1024s' would show it through the engine's own storage; "
                                       "remove that volume",
                                       other->source);
    }
    return 0;
}

/* Docker before version 25 leaves the mounts below a read-only bind writable, so a command could
 * rename a parent of the state that is on one of them. */
static int check_one_file_system(const struct hutch__call *call, const struct hutch__mount *holder,
                                 const char *below, hutch_error **err)
{
    const char *home = call->home.text;
    struct stat volume;
    if (stat(holder->source, &volume) < 0)
        return hutch__fail_errno(err, "cannot reach '%s'", holder->source);
    for (const char *slash = strchr(below, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct hutch__path parent = hutch__path("%.*s", (int)(slash - home), home);
        struct stat status;
        if (stat(parent.text, &status) < 0)
            return hutch__fail_errno(err, "cannot reach '%s'", parent.text);
        if (status.st_dev != volume.st_dev)
            return hutch__cover_refuse(
                call, holder, err,
                "'%.1024s' is another file system, which the engine may leave "
                "writable; mount that directory instead",
                parent.text);
    }
    return 0;
}

/* ---- The plan ---- */

/* Whether another mount lies over `path`, which is a path inside the mount `holder`. */
static bool is_under_another_mount(const struct hutch__spec *spec,
                                   const struct hutch__mount *holder, const char *path)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const char *target = spec->mounts.items[i].target;
        if (target && hutch__path_within(path, target) &&
            !hutch__path_within(holder->target, target))
            return true;
    }
    return false;
}

static bool is_real_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_utf8(const char *text)
{
    HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
    hutch__text_append_utf8(&valid, text, strlen(text));
    return valid.failed || strcmp(hutch__buf_text(&valid), text) == 0;
}

/* A name that some engine could not be given stays read-only, like the volume around it. So does a
 * directory that the user may not read, such as one that macOS protects. */
static bool can_be_writable(const struct hutch__call *call, const struct hutch__mount *holder,
                            const char *name, const char *path)
{
    if (hutch__text_is_one_of(name, ".", "..", NULL) || strchr(name, ':') ||
        hutch__has_control(name) || !is_utf8(name))
        return false;
    return is_real_directory(path) && access(path, R_OK | X_OK) == 0 &&
           !hutch__path_below(call->home.text, path) && !holds_container_roots(path) &&
           !is_under_another_mount(call->spec, holder,
                                   hutch__path("%s/%s", holder->target, name).text);
}

static int list_writable(const struct hutch__call *call, const struct hutch__mount *holder,
                         json_t *names, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    int count = scandir(holder->source, &listing.entries, NULL, alphasort);
    if (count < 0)
        return hutch__fail_errno(err, "cannot list the volume '%s'", holder->source);
    listing.count = count;
    for (int i = 0; i < count; i++) {
        const char *name = listing.entries[i]->d_name;
        HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", holder->source, name);
        if (!path)
            return hutch__fail_memory(err);
        if (can_be_writable(call, holder, name, path) &&
            json_array_append_new(names, json_string(name)) < 0)
            return hutch__fail_memory(err);
    }
    if (json_array_size(names) > WRITABLE_MAX)
        return hutch__cover_refuse(call, holder, err,
                                   "this engine then needs a mount for each writable directory in "
                                   "it, of which there are over %d; make it read-only",
                                   WRITABLE_MAX);
    return 0;
}

static int warn_of_read_only_parts(const struct hutch__call *call,
                                   const struct hutch__mount *holder, const char *below,
                                   hutch_error **err)
{
    if (!call->on_warning)
        return 0;
    HUTCH_AUTO_FREE char *warning = hutch__text_format(
        "'%s' holds hutch's own state, so its top level and '%.*s' are read-only, and only its "
        "other "
        "directories are writable; to write everywhere, set HUTCH_HOME to a directory outside it",
        holder->source, (int)strcspn(below, "/"), below);
    HUTCH_AUTO_FREE char *shown = warning ? hutch__text_printable(warning) : NULL;
    if (!shown)
        return hutch__fail_memory(err);
    call->on_warning(call->warning_data, shown);
    return 0;
}

int hutch__cover_plan(const struct hutch__call *call, const struct hutch__mount *holder,
                      json_t **out, hutch_error **err)
{
    const char *home = call->home.text;
    const char *below = hutch__path_below(home, holder->source);
    if (!below)
        return hutch__fail(err, HUTCH_EINVALID, "the volume '%s' has just moved; try again",
                           holder->source);
    if (!is_utf8(home) || hutch__has_control(home))
        return hutch__cover_refuse(call, holder, err,
                                   "the engine cannot be given that path; rename it");
    HUTCH_TRY(check_places(call, holder, err));
    HUTCH_TRY(check_other_sources(call, holder, err));
    HUTCH_TRY(check_one_file_system(call, holder, below, err));

    json_auto_t *cover =
        json_pack("{ss ss s[]}", "home", home, "source", holder->source, "writable");
    HUTCH_AUTO_FREE char *inside = hutch__text_format("%s/%s", holder->target, below);
    if (inside && !is_under_another_mount(call->spec, holder, inside))
        hutch__json_set_text(&cover, "path", inside);
    if (!cover || !inside)
        return hutch__fail_memory(err);
    if (!holder->read_only) {
        HUTCH_TRY(list_writable(call, holder, json_object_get(cover, "writable"), err));
        HUTCH_TRY(warn_of_read_only_parts(call, holder, below, err));
    }
    *out = HUTCH_TAKE(cover);
    return 0;
}

int hutch__cover_prepare_restart(const struct hutch__call *call, const json_t *cover,
                                 hutch_error **err)
{
    const char *source = hutch__json_string_or(cover, "source", "");
    const json_t *names = json_object_get(cover, "writable");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", source, name ? name : "");
        if (!path)
            return hutch__fail_memory(err);
        if (!is_real_directory(path))
            return hutch__fail(err, HUTCH_EINVALID,
                               "'%s' is mounted by itself, and is no longer a directory; create it "
                               "again, even empty, or destroy the sandbox",
                               path);
    }
    struct hutch__path empty;
    return hutch__cover_make_directory(call->home.text, &empty, err);
}
