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
    ".env*",       "*/.env*",          "*/*/.env*",   "*.env",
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

static int check_file(const struct session *session, const char *path, hutch_error **err)
{
    /* The sandbox cannot follow a symbolic link out of the project, and gets no file that hutch
     * cannot read. */
    HUTCH_AUTO_FREE char *real_path = realpath(path, NULL);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct stat status;
    if (!real_path || !hutch__path_within(real_path, session->project) ||
        stat(real_path, &status) < 0 || !S_ISREG(status.st_mode) ||
        hutch__file_read(real_path, FILE_MAX_BYTES, &text, NULL) < 0)
        return 0;
    const char *key_name = find_key(&session->agent, &text);
    if (!key_name)
        return 0;
    const char *in_project = real_path + strlen(session->project) + 1;
    HUTCH_AUTO_FREE char *inside = hutch__text_format(
        "%s/%s", hutch__json_string(session->user_options, "workingDir"), in_project);
    if (!inside)
        return hutch__fail_memory(err);
    if (has_mount_at(json_object_get(session->user_options, "volumes"), inside))
        return 0;
    return hutch__fail(err, HUTCH_EINVALID,
                       "the agent could read its key, because '%s' in the project holds %s; move "
                       "the key to a file outside the project, or put a file without it in that "
                       "place with -v FILE:%s:ro",
                       in_project, key_name, inside);
}

int refuse_key_in_project(const struct session *session, hutch_error **err)
{
    for (size_t i = 0; i < HUTCH_COUNT(patterns); i++) {
        HUTCH_CLEANUP(globfree) glob_t found = { 0 };
        if (glob(patterns[i], 0, NULL, &found) == GLOB_NOSPACE)
            return hutch__fail_memory(err);
        for (size_t k = 0; k < found.gl_pathc; k++)
            HUTCH_TRY(check_file(session, found.gl_pathv[k], err));
    }
    return 0;
}
