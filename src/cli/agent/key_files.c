#include "cli/agent/key_files.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"

enum {
    FILE_MAX_BYTES = 1 << 20,
    /* A local server takes any word as its key, and such a word may well occur by chance. */
    KEY_MIN_BYTES = 12,
};

/* The usual places of a key, from the top of the project. */
static const char *const patterns[] = {
    ".env*",       "*/.env*",          "*/*/.env*",   "*.env",       "settings*",
    ".[!.]*/.env", ".[!.]*/settings*", "*mise*.toml", ".mise*.toml",
};

/* Returns the name of the variable whose value the text holds, or NULL. */
static const char *find_key(const struct agent *agent, const struct hutch__buf *text)
{
    size_t i;
    json_t *name;
    json_array_foreach(agent->keys, i, name) {
        const char *key = getenv(json_string_value(name));
        if (key && strlen(key) >= KEY_MIN_BYTES &&
            memmem(hutch__buf_text(text), text->length, key, strlen(key)))
            return json_string_value(name);
    }
    return NULL;
}

/* Returns the name of the variable whose value the file holds, or NULL. The sandbox gets no file
 * that hutch cannot read. */
static const char *find_key_in_file(const struct agent *agent, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        hutch__file_read(path, FILE_MAX_BYTES, &text, NULL) < 0)
        return NULL;
    return find_key(agent, &text);
}

/* A directory of the host that the sandbox can read. */
struct shared_directory {
    const struct agent *agent;
    json_t *volumes; /* one of them may hide a file of the directory */
    char *source;    /* a real path */
    char *target;
};

static void shared_directory_clear(struct shared_directory *directory)
{
    free(directory->source);
    free(directory->target);
}

/* Returns whether a volume covers `inside`, or a directory between it and this one's top. */
static bool is_hidden(const struct shared_directory *directory, const char *inside)
{
    struct hutch__path path = hutch__path("%s", inside);
    for (char *end = strchr(path.text, '\0'); end && end > path.text + strlen(directory->target);
         end = strrchr(path.text, '/')) {
        *end = '\0';
        if (has_mount_at(directory->volumes, path.text))
            return true;
    }
    return false;
}

static int check_file(const struct shared_directory *directory, const char *path, hutch_error **err)
{
    /* The sandbox cannot follow a symbolic link out of the directory. */
    HUTCH_AUTO_FREE char *real_path = realpath(path, NULL);
    if (!real_path || !hutch__path_within(real_path, directory->source))
        return 0;
    const char *key_name = find_key_in_file(directory->agent, real_path);
    if (!key_name)
        return 0;
    HUTCH_AUTO_FREE char *inside =
        hutch__text_format("%s%s", directory->target, real_path + strlen(directory->source));
    if (!inside)
        return hutch__fail_memory(err);
    if (is_hidden(directory, inside))
        return 0;
    return hutch__fail(err, HUTCH_EINVALID,
                       "the agent could read its key, because '%s' holds %s; move the key to a "
                       "file outside the project, or put a file without it in that place with -v "
                       "FILE:%s:ro",
                       real_path, key_name, inside);
}

static int check_pattern(const struct shared_directory *directory, const char *pattern,
                         hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf whole = { 0 };
    for (const char *next = directory->source; *next; next++)
        hutch__buf_printf(&whole, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
    hutch__buf_printf(&whole, "/%s", pattern);
    HUTCH_CLEANUP(globfree) glob_t found = { 0 };
    if (whole.failed || glob(whole.data, 0, NULL, &found) == GLOB_NOSPACE)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < found.gl_pathc; i++)
        HUTCH_TRY(check_file(directory, found.gl_pathv[i], err));
    return 0;
}

/* `mounts` is the value of the option `volumes` or `reviewVolumes`. */
static int check_mounts(const struct session *session, json_t *mounts, json_t *volumes,
                        hutch_error **err)
{
    const char *source;
    json_t *value;
    json_object_foreach(mounts, source, value) {
        const char *target = json_string_value(value);
        HUTCH_CLEANUP(shared_directory_clear)
        struct shared_directory directory = { .agent = &session->agent,
                                              .volumes = volumes,
                                              .source = realpath(source, NULL),
                                              .target = strndup(target, strcspn(target, ":")) };
        if (!directory.target)
            return hutch__fail_memory(err);
        /* The start refuses a source that is missing, and the agent's home has none of the user's
         * files. */
        if (!directory.source || strcmp(source, session->home) == 0)
            continue;
        const char *key_name = find_key_in_file(&session->agent, directory.source);
        if (key_name)
            return hutch__fail(err, HUTCH_EINVALID,
                               "the agent could read its key, because '%s' holds %s; mount a copy "
                               "of that file without the key",
                               directory.source, key_name);
        for (size_t i = 0; i < HUTCH_COUNT(patterns); i++)
            HUTCH_TRY(check_pattern(&directory, patterns[i], err));
    }
    return 0;
}

int refuse_key_in_project(const struct session *session, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(config_read_given(session->config, &options, err));
    json_t *volumes = json_object_get(options, "volumes");
    HUTCH_TRY(check_mounts(session, json_object_get(options, "reviewVolumes"), volumes, err));
    return check_mounts(session, volumes, volumes, err);
}
