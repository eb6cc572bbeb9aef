#include "review/saved/inherited.h"

#include <string.h>

#include "review/git/repository/files.h"
#include "review/git/repository/fingerprint.h"

#define INHERITED_NAME "inherited"

void hutch__inherited_open(const struct hutch__volume *volume, struct hutch__entries *out)
{
    hutch__entries_open(out, hutch__volume_state_file(volume, INHERITED_NAME).text, NULL);
}

bool hutch__inherited_has(const struct hutch__entries *inherited, const char *path,
                          const struct hutch__side *side)
{
    struct hutch__entry entry;
    return hutch__entries_find(inherited, path, &entry) && hutch__sides_equal(&entry.side, side);
}

static struct hutch__side side_of_git(const struct hutch__volume *volume, const char *path)
{
    HUTCH_AUTO_CLOSE int git_dir = hutch__git_open_directory(volume->clone, path);
    struct hutch__buf fingerprint = { 0 };
    hutch__fingerprint_add_all(&fingerprint, git_dir, false);
    return (struct hutch__side){ .mode = S_IFDIR, .hash = hutch__fingerprint_take(&fingerprint) };
}

bool hutch__inherited_has_git(const struct hutch__entries *inherited,
                              const struct hutch__volume *volume, const char *path)
{
    if (!inherited->size)
        return false;
    struct hutch__side side = side_of_git(volume, path);
    return hutch__side_is_hashed(&side) && hutch__inherited_has(inherited, path, &side);
}

/* If `path` lies in another .git than *last, this adds that one, and makes it *last. */
static int add_git(const struct hutch__volume *volume, const char *path, char **last,
                   struct hutch__entry_list *list, hutch_error **err)
{
    const char *git = strncmp(path, ".git/", strlen(".git/")) == 0 ? path : strstr(path, "/.git/");
    if (!git || (*last && hutch__path_is_in_tree(path, *last)))
        return 0;
    free(*last);
    *last = strndup(path, (size_t)(strchr(git + 1, '/') - path));
    if (!*last)
        return hutch__fail_memory(err);
    struct hutch__entry entry = { .path = *last, .side = side_of_git(volume, *last) };
    return hutch__entry_list_add(list, entry, err);
}

static int write_list(const struct hutch__volume *volume, const struct hutch__entries *old,
                      const struct hutch__buf *text, hutch_error **err)
{
    return hutch__entries_replace(hutch__volume_state_file(volume, INHERITED_NAME).text, old, text,
                                  err);
}

int hutch__inherited_note(const struct hutch__volume *volume,
                          const struct hutch__saved_volume *saved, hutch_error **err)
{
    HUTCH_AUTO_ENTRY_LIST(list);
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    HUTCH_AUTO_FREE char *last_git = NULL;
    for (size_t offset = 0; offset < saved->changes.size;) {
        struct hutch__entry change;
        offset = hutch__entries_read(&saved->changes, offset, &change);
        enum hutch__path_kind kind;
        HUTCH_TRY(hutch__classify_path(volume, &change, &tree, &kind, err));
        if (kind == HUTCH_PATH_REVIEWED)
            HUTCH_TRY(hutch__entry_list_add(&list, change, err));
        else
            HUTCH_TRY(add_git(volume, change.path, &last_git, &list, err));
    }
    /* The view has the results of the merges, but no hash of a large file. */
    for (size_t offset = 0; offset < volume->view.size;) {
        struct hutch__entry viewed;
        offset = hutch__entries_read(&volume->view, offset, &viewed);
        if (!hutch__is_under_git(viewed.path) &&
            (!hutch__side_has_content(&viewed.side) || hutch__side_is_hashed(&viewed.side)))
            HUTCH_TRY(hutch__entry_list_add(&list, viewed, err));
    }
    hutch__entry_list_sort(&list);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    for (size_t i = 0; i < list.count; i++)
        hutch__entry_append_record(&text, &list.items[i].entry);
    return write_list(volume, &(struct hutch__entries){ 0 }, &text, err);
}

void hutch__inherited_follow(const struct hutch__volume *volume, const struct hutch__deltas *deltas)
{
    HUTCH_CLEANUP(hutch__entries_clear) struct hutch__entries inherited;
    hutch__inherited_open(volume, &inherited);
    HUTCH_AUTO_ENTRY_LIST(edits);
    for (size_t i = 0; inherited.size && i < deltas->count; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        struct hutch__entry merged = { .path = delta->path, .side = delta->after };
        if (delta->volume == volume && delta->place == HUTCH_DELTA_VIEW &&
            hutch__inherited_has(&inherited, delta->path, &delta->before))
            hutch__entry_list_add(&edits, merged, NULL);
    }
    hutch__entry_list_sort(&edits);
    if (edits.count)
        hutch__entries_write(hutch__volume_state_file(volume, INHERITED_NAME).text, &inherited,
                             &edits, NULL);
}
