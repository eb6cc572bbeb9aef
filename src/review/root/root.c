#include "review/root/root.h"

#include <string.h>

#include "base/text.h"
#include "review/directory.h"

enum {
    LINKS_MAX = 40, /* as in Linux */
    /* Each name costs a request, and forty links could hold 80,000 of them. */
    NAMES_MAX = 1000,
};

void hutch__root_file_clear(struct hutch__root_file *file)
{
    hutch__close(&file->fd);
    hutch__buf_clear(&file->target);
    file->mode = 0;
}

void hutch__root_path_to_parent(struct hutch__buf *path)
{
    const char *slash = strrchr(hutch__buf_text(path), '/');
    if (slash)
        hutch__path_pop(path, (size_t)(slash - path->data));
}

int hutch__root_mode(const struct hutch__root *root, enum hutch__root_tree tree, const char *path,
                     mode_t *out, hutch_error **err)
{
    *out = S_IFDIR;
    if (!*path)
        return 0;
    HUTCH_AUTO_ROOT_FILE(file);
    HUTCH_TRY(root->open(root->context, tree, path, &file, err));
    *out = file.mode;
    return 0;
}

/* Adds a name to the resolution's path. Returns 1 if that is a link which is to be followed. */
static int add_name(const struct hutch__root *root, struct hutch__root_resolution *resolution,
                    const char *name, struct hutch__root_file *file, hutch_error **err)
{
    struct hutch__buf *path = &resolution->path;
    size_t length = strcspn(name, "/");
    if (length <= 2 && strspn(name, ".") == length) {
        if (length == 2)
            hutch__root_path_to_parent(path);
        return 0;
    }
    hutch__buf_printf(path, "/%.*s", (int)length, name);
    if (path->failed)
        return hutch__fail_memory(err);
    HUTCH_TRY(root->open(root->context, resolution->tree, path->data, file, err));
    int follows = 1;
    if (resolution->check)
        follows = resolution->check(resolution->context, path->data, file, !name[length], err);
    HUTCH_TRY(follows);
    return follows && S_ISLNK(file->mode);
}

int hutch__root_resolve(const struct hutch__root *root, struct hutch__root_resolution *resolution,
                        const char *given, hutch_error **err)
{
    HUTCH_AUTO_FREE char *expanded = NULL;
    unsigned link_count = 0;
    unsigned name_count = 0;
    hutch__buf_clear(&resolution->path);
    for (const char *rest = given + strspn(given, "/"); *rest; rest += strspn(rest, "/")) {
        HUTCH_AUTO_ROOT_FILE(file);
        int is_link = add_name(root, resolution, rest, &file, err);
        HUTCH_TRY(is_link);
        rest += strcspn(rest, "/");
        if (++name_count > NAMES_MAX || (is_link && ++link_count > LINKS_MAX))
            return hutch__fail(err, HUTCH_ELIMIT,
                               "'%.300s' leads through more than %d symbolic links or %d names; "
                               "give a shorter real path",
                               given, LINKS_MAX, NAMES_MAX);
        if (!is_link)
            continue;
        const char *target = hutch__buf_text(&file.target);
        if (*target == '/')
            hutch__buf_clear(&resolution->path);
        else
            hutch__root_path_to_parent(&resolution->path);
        char *joined = hutch__text_format("%s%s", target, rest);
        if (!joined)
            return hutch__fail_memory(err);
        free(expanded);
        expanded = joined;
        rest = expanded;
    }
    return 0;
}
