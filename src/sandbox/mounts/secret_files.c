#include "sandbox/mounts/secret_files.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "config/secrets.h"

enum {
    FILE_MAX_BYTES = 1 << 20,
    /* A local server takes any word as its key, and such a word may well occur by chance. */
    VALUE_MIN_BYTES = 12,
};

/* The usual places of a key, from the top of a mounted directory. */
static const char *const patterns[] = {
    ".env*",       "*/.env*",          "*/*/.env*",   "*.env",       "settings*",
    ".[!.]*/.env", ".[!.]*/settings*", "*mise*.toml", ".mise*.toml",
};

/* The search of one mount. */
struct search {
    const struct hutch__mount_list *mounts; /* all of them, since another may hide a file */
    json_t *values;
    const char *source; /* a real path */
    const char *target;
};

/* Returns the name of a secret whose value the file holds, or NULL. The sandbox gets no file that
 * hutch cannot read. */
static const char *find_secret(json_t *values, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_MAX_BYTES ||
        hutch__file_read(path, FILE_MAX_BYTES, &text, NULL) < 0)
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach(values, name, value) {
        size_t length = json_string_length(value);
        if (length >= VALUE_MIN_BYTES &&
            memmem(hutch__buf_text(&text), text.length, json_string_value(value), length))
            return hutch__secret_shown_name(name);
    }
    return NULL;
}

/* Returns whether another mount lies over that path of this one. */
static bool is_hidden(const struct search *search, const char *inside)
{
    for (size_t i = 0; i < search->mounts->count; i++) {
        const char *target = search->mounts->items[i].target;
        if (target && strlen(target) > strlen(search->target) && hutch__path_within(inside, target))
            return true;
    }
    return false;
}

static int check_file(const struct search *search, const char *path, hutch_error **err)
{
    /* The sandbox cannot follow a symbolic link out of the directory. */
    HUTCH_AUTO_FREE char *real_path = realpath(path, NULL);
    if (!real_path || !hutch__path_within(real_path, search->source))
        return 0;
    const char *name = find_secret(search->values, real_path);
    struct hutch__path inside =
        hutch__path("%s%s", search->target, real_path + strlen(search->source));
    if (!name || is_hidden(search, inside.text))
        return 0;
    return hutch__fail(
        err, HUTCH_EINVALID,
        "the sandbox could read the secret %s, because '%s' holds its value; move "
        "it to a file that is not mounted, or create the sandbox with another file in that "
        "place, with -v FILE:%s:ro (volumes)",
        name, real_path, inside.text);
}

static int check_pattern(const struct search *search, const char *pattern, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf whole = { 0 };
    for (const char *next = search->source; *next; next++)
        hutch__buf_printf(&whole, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
    hutch__buf_printf(&whole, "/%s", pattern);
    HUTCH_CLEANUP(globfree) glob_t found = { 0 };
    if (whole.failed || glob(whole.data, 0, NULL, &found) == GLOB_NOSPACE)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < found.gl_pathc; i++)
        HUTCH_TRY(check_file(search, found.gl_pathv[i], err));
    return 0;
}

int hutch__secret_files_check(const struct hutch__spec *spec, json_t *values, hutch_error **err)
{
    if (!json_object_size(values))
        return 0;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        /* A later step of the start refuses a source that is missing. */
        HUTCH_AUTO_FREE char *source = mount->source ? realpath(mount->source, NULL) : NULL;
        if (!source || !mount->target)
            continue;
        struct search search = { &spec->mounts, values, source, mount->target };
        HUTCH_TRY(check_file(&search, source, err));
        for (size_t j = 0; j < HUTCH_COUNT(patterns); j++)
            HUTCH_TRY(check_pattern(&search, patterns[j], err));
    }
    return 0;
}
