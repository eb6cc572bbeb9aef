#include "cli/agent/key_files.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/output.h"

enum {
    FILE_MAX_BYTES = 1 << 20,
    /* A local server takes any word as its key, and such a word may well occur by chance. */
    KEY_MIN_BYTES = 12,
};

/* The usual places of a key, from the top of the project. */
static const char *const patterns[] = {
    ".env*", "*.env", ".*/.env", ".*/settings*.json", "*mise*.toml", ".mise*.toml",
};

/* Returns whether the text had the key. */
static bool copy_without_key(const struct hutch__buf *text, const char *key, struct hutch__buf *out)
{
    const char *rest = hutch__buf_text(text);
    const char *end = rest + text->length;
    const char *found;
    while ((found = memmem(rest, (size_t)(end - rest), key, strlen(key)))) {
        hutch__buf_append(out, rest, (size_t)(found - rest));
        rest = found + strlen(key);
    }
    hutch__buf_append(out, rest, (size_t)(end - rest));
    return rest != hutch__buf_text(text);
}

/* Each copy has a directory of its own, since Apple's engine shares a file's whole directory. */
static int mount_copy(const struct session *session, const char *path,
                      const struct hutch__buf *copy, hutch_error **err)
{
    HUTCH_AUTO_FREE char *directory = hutch__text_format("%s/covers/%.16s", session->own_directory,
                                                         hutch__sha256(path, strlen(path)).text);
    HUTCH_AUTO_FREE char *file = directory ? hutch__text_format("%s/file", directory) : NULL;
    if (!file || copy->failed)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make_all(directory, err));
    HUTCH_TRY(hutch__file_replace(file, hutch__buf_text(copy), copy->length, 0644, err));
    json_t *target =
        json_sprintf("%s/%s:ro", hutch__json_string(session->given, "workingDir"), path);
    return config_add(session->config, json_pack("{s{so}}", "volumes", file, target), err);
}

static int cover_if_it_has_key(const struct session *session, const char *path, const char *key,
                               hutch_error **err)
{
    /* A symbolic link is copied as one, so it takes nothing along. Neither does a file that cannot
     * be read. */
    HUTCH_AUTO_FREE char *real_path = realpath(path, NULL);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct stat status;
    if (!real_path || !hutch__path_within(real_path, session->project) ||
        stat(real_path, &status) < 0 || !S_ISREG(status.st_mode) ||
        hutch__file_read(real_path, FILE_MAX_BYTES, &text, NULL) < 0)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf copy = { 0 };
    if (!copy_without_key(&text, key, &copy))
        return 0;
    const char *in_project = real_path + strlen(session->project) + 1;
    int r = mount_copy(session, in_project, &copy, err);
    if (r < 0)
        return hutch__wrap(err, r, "cannot hide the key in '%s'", in_project);
    notice("%s holds %s, so the agent gets a read-only copy without that key", in_project,
           session->api.key_name);
    return 0;
}

int key_files_cover(struct session *session, hutch_error **err)
{
    const char *key = session->api.key_name ? getenv(session->api.key_name) : NULL;
    if (!key || strlen(key) < KEY_MIN_BYTES || !session->reviews_project)
        return 0;
    for (size_t i = 0; i < HUTCH_COUNT(patterns); i++) {
        HUTCH_CLEANUP(globfree) glob_t found = { 0 };
        if (glob(patterns[i], 0, NULL, &found) == GLOB_NOSPACE)
            return hutch__fail_memory(err);
        for (size_t k = 0; k < found.gl_pathc; k++) {
            /* A pattern that begins with a dot also matches "." itself. */
            if (!hutch__text_starts_with(found.gl_pathv[k], "./"))
                HUTCH_TRY(cover_if_it_has_key(session, found.gl_pathv[k], key, err));
        }
    }
    return 0;
}
