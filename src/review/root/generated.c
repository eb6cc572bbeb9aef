#include "review/root/generated.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "wire/machine.h"

static bool is_generated_directory(const struct hutch__root *root, const char *path, mode_t mode)
{
    if (hutch__path_within(root->working_directory, path) ||
        hutch__text_is_one_of(path, "/tmp", "/home", "/root", NULL))
        return true;
    return mode == (S_IFDIR | 0700) && (fnmatch("/home/*", path, FNM_PATHNAME) == 0 ||
                                        fnmatch("/tmp/home-*", path, FNM_PATHNAME) == 0);
}

static bool adds_only_git_settings(const char *old, const char *new)
{
    if (hutch__text_starts_with(old, HUTCH_BOM))
        old += strlen(HUTCH_BOM);
    return hutch__text_starts_with(new, HUTCH_GIT_SETTINGS) &&
           strcmp(new + strlen(HUTCH_GIT_SETTINGS), old) == 0;
}

/* Whether one of the lines has the same name as `entry`. */
static bool has_name(const char *lines, const char *entry)
{
    size_t length = strcspn(entry, ":") + 1;
    for (const char *line = lines; *line; line += strspn(line, "\n")) {
        if (strncmp(line, entry, length) == 0)
            return true;
        line += strcspn(line, "\n");
    }
    return false;
}

/* Whether the line of /etc/passwd or /etc/group has the name that the guest makes from its id.
 * `password` is the second field. */
static bool is_generated_entry(const char *old, const char *line, const char *name_prefix,
                               char password)
{
    unsigned long id = strtoul(line + strcspn(line, "0123456789"), NULL, 10);
    char start[64];
    if (id == 0)
        snprintf(start, sizeof(start), "root:%c:0:", password);
    else
        snprintf(start, sizeof(start), "%s%lu:%c:%lu:", name_prefix, id, password, id);
    if (!hutch__text_starts_with(line, start))
        return false;
    /* A generated user has the usual shell, and a generated group has no members. */
    const char *rest = line + strlen(start);
    HUTCH_AUTO_FREE char *fields = strndup(rest, strcspn(rest, "\n"));
    if (!fields || has_name(old, line))
        return false;
    return password == '*' ? fnmatch("[0-9]*::/*:/bin/sh", fields, 0) == 0 : !*fields;
}

static bool adds_only_entries(const char *old, const char *new, const char *name_prefix,
                              char password)
{
    if (!hutch__text_starts_with(new, old))
        return false;
    const char *line = new + strlen(old);
    if (*old && !hutch__text_ends_with(old, "\n") && *line == '\n')
        line++;
    for (; *line; line = strchr(line, '\n') + 1)
        if (!strchr(line, '\n') || !is_generated_entry(old, line, name_prefix, password))
            return false;
    return true;
}

static bool is_generated_text(const char *path, const struct hutch__change *change)
{
    const char *old = change->old.mode ? change->old_text : "";
    const char *new = change->new_text;
    mode_t mode = change->old.mode ? change->old.mode : S_IFREG | 0644;
    if (!old || !new || change->old.is_binary || change->new.is_binary || !S_ISREG(mode) ||
        change->new.mode != mode)
        return false;
    if (strcmp(path, HUTCH_GIT_CONFIG) == 0)
        return adds_only_git_settings(old, new);
    if (strcmp(path, "/etc/passwd") == 0)
        return adds_only_entries(old, new, HUTCH_USER_NAME_PREFIX, '*');
    return strcmp(path, "/etc/group") == 0 && adds_only_entries(old, new, "group", 'x');
}

int hutch__root_drop_generated(const struct hutch__root *root, struct hutch__changes *changes,
                               hutch_error **err)
{
    const char *next_kept = "";
    for (size_t left = changes->count; left > 0; left--) {
        struct hutch__change *change = &changes->items[left - 1];
        HUTCH_AUTO_FREE char *path =
            hutch__text_format("%s/%s", change->volume->target, change->path);
        if (!path)
            return hutch__fail_memory(err);
        bool is_empty_and_new = !change->old.mode && S_ISDIR(change->new.mode) &&
                                !hutch__path_within(next_kept, change->path);
        if (is_empty_and_new ? is_generated_directory(root, path, change->new.mode)
                             : is_generated_text(path, change)) {
            free(HUTCH_TAKE(change->path));
            free(HUTCH_TAKE(change->old_text));
            free(HUTCH_TAKE(change->new_text));
        } else {
            next_kept = change->path;
        }
    }
    hutch__changes_compact(changes);
    return 0;
}
