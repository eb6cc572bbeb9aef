#include "e2e/review/model/snapshot.h"

#include <ftw.h>
#include <sys/stat.h>

enum { CONTENT_MAX = 1 << 16 };

static void release_json(void *value)
{
    json_decref(value);
}

json_t *new_object(void)
{
    return after_test(release_json, json_object());
}

/* nftw() passes no context. */
static struct snapshot taking;
static size_t top_length;

static int add_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind;
    if (place->level == 0)
        return 0;
    const char *name = path + top_length + 1;
    static char content[CONTENT_MAX];
    size_t length = 0;
    if (S_ISLNK(status->st_mode))
        length = (size_t)readlink(path, content, sizeof(content) - 1);
    if (S_ISREG(status->st_mode)) {
        FILE *file = fopen(path, "r");
        assert_non_null(file);
        length = fread(content, 1, sizeof(content) - 1, file);
        fclose(file);
    }
    content[length] = '\0';
    if (S_ISREG(status->st_mode))
        json_object_set_new(taking.files, name, json_string(content));
    if (S_ISREG(status->st_mode) && status->st_nlink > 1)
        json_object_set(taking.linked, name, json_true());
    json_object_set_new(taking.shapes, name, json_sprintf("%o %s", status->st_mode, content));
    json_object_set_new(taking.stamps, name,
                        S_ISDIR(status->st_mode)
                            ? json_integer(status->st_mode)
                            : json_sprintf("%lu %ld.%ld %s", status->st_ino, status->st_ctim.tv_sec,
                                           status->st_ctim.tv_nsec, content));
    return 0;
}

struct snapshot snapshot_of(const char *directory)
{
    taking = (struct snapshot){ new_object(), new_object(), new_object(), new_object() };
    top_length = strlen(directory);
    assert_int_equal(nftw(directory, add_entry, 16, FTW_PHYS), 0);
    return taking;
}

json_t *files_from_grep(const char *lines)
{
    json_t *files = new_object();
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1) {
        const char *path = line + strlen("./");
        const char *content = strchr(path, ':') + 1;
        size_t length = (size_t)(content - 1 - path);
        const char *earlier = json_string_value(json_object_getn(files, path, length));
        json_object_setn_new(
            files, path, length,
            json_sprintf("%s%.*s\n", earlier ? earlier : "", (int)strcspn(content, "\n"), content));
    }
    return files;
}

json_t *differences(const json_t *one, const json_t *other)
{
    json_t *keys = new_object();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)one, key, value)
        if (!json_equal(value, json_object_get(other, key)))
            json_object_set(keys, key, json_true());
    json_object_foreach((json_t *)other, key, value)
        if (!json_object_get(one, key))
            json_object_set(keys, key, json_true());
    return keys;
}

bool any_file_has(const json_t *files, const char *part)
{
    const char *path;
    json_t *content;
    json_object_foreach((json_t *)files, path, content)
        if (strstr(json_string_value(content), part))
            return true;
    return false;
}

const char *names_of(const json_t *set)
{
    const char *names = "";
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)set, key, value)
        names = text("%s%s'%s'", names, *names ? ", " : "", key);
    return names;
}
