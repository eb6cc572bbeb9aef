#include "review/links.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "review/layer.h"

struct search {
    const struct hutch__volume *volume;
    /* For each changed file that has several names, by its key: an object that maps each name to
     * the index of its change, or to null if it has none. */
    json_t *files;
    struct hutch__buf trail;
};

struct file_key {
    char text[40];
};

static struct file_key key_of(dev_t device, unsigned long long inode)
{
    struct file_key key;
    snprintf(key.text, sizeof(key.text), "%llx:%llx", (unsigned long long)device, inode);
    return key;
}

/* A name that cannot be read is not found, and so counts as one outside the project. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int find_names(struct search *search, int directory, unsigned depth, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(search->volume->cancel, err));
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct stat status;
        if (hutch__is_under_git(name) || hutch__look(directory, name, &status) < 0)
            continue;
        size_t length = hutch__trail_push(&search->trail, name);
        const char *path = hutch__buf_text(&search->trail);
        json_t *file = json_object_get(search->files, key_of(status.st_dev, status.st_ino).text);
        if (search->trail.failed || (file && !json_object_get(file, path) &&
                                     json_object_set_nocheck(file, path, json_null()) < 0))
            return hutch__fail_memory(err);
        if (S_ISDIR(status.st_mode) && depth < HUTCH_REVIEW_DEPTH_MAX &&
            !hutch__is_mount_point(directory, name)) {
            HUTCH_AUTO_CLOSE int child = hutch__enter(directory, name);
            HUTCH_TRY(find_names(search, child, depth + 1, err));
        }
        hutch__trail_pop(&search->trail, length);
    }
    return 0;
}

static bool can_stay_linked(const struct hutch__changes *changes, const struct hutch__change *first,
                            json_t *names)
{
    if (!S_ISREG(first->new.mode) || json_object_size(names) != first->stamp.links)
        return false;
    const char *path;
    json_t *index;
    json_object_foreach(names, path, index) {
        if (json_is_null(index)) {
            if (hutch__layer_hides(first->volume, path))
                return false;
            continue;
        }
        const struct hutch__change *other = &changes->items[json_integer_value(index)];
        if (hutch__is_under_git(path) || other->new.mode != first->new.mode ||
            strcmp(other->new.hash.text, first->new.hash.text) != 0)
            return false;
    }
    return true;
}

static int resolve_file(struct hutch__changes *changes, json_t *names, hutch_error **err)
{
    /* An object keeps its keys in order, and the changed names were added first. */
    json_int_t first = json_integer_value(json_object_iter_value(json_object_iter(names)));
    bool stays_linked = can_stay_linked(changes, &changes->items[first], names);
    const char *path;
    json_t *index;
    json_object_foreach(names, path, index) {
        if (json_is_integer(index)) {
            changes->items[json_integer_value(index)].links =
                stays_linked ? HUTCH_LINKS_ALREADY_WRITTEN : HUTCH_LINKS_SPLIT;
        } else if (stays_linked) {
            struct hutch__change added = changes->items[first];
            added.links = HUTCH_LINKS_ALREADY_WRITTEN;
            added.is_only_a_link = true;
            added.conflicts = false;
            HUTCH_TRY(hutch__changes_append(changes, added, path, err));
        }
    }
    if (stays_linked)
        changes->items[first].links = HUTCH_LINKS_KEPT;
    return 0;
}

int hutch__links_resolve(struct hutch__changes *changes, size_t first, hutch_error **err)
{
    json_auto_t *files = json_object();
    bool is_any_rewritten = false;
    for (size_t i = first; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (!S_ISREG(change->old.mode) || change->stamp.links < 2)
            continue;
        is_any_rewritten = is_any_rewritten || S_ISREG(change->new.mode);
        struct file_key key = key_of(change->device, change->stamp.inode);
        if ((!json_object_get(files, key.text) &&
             json_object_set_new(files, key.text, json_object()) < 0) ||
            json_object_set_new_nocheck(json_object_get(files, key.text), change->path,
                                        json_integer((json_int_t)i)) < 0)
            return hutch__fail_memory(err);
    }
    /* Finding the other names takes a walk of the whole project, which most reviews are spared. */
    if (!is_any_rewritten)
        return 0;
    struct search search = { changes->items[first].volume, files };
    int r = find_names(&search, search.volume->host, 0, err);
    hutch__buf_clear(&search.trail);
    HUTCH_TRY(r);
    const char *key;
    json_t *names;
    json_object_foreach(files, key, names)
        HUTCH_TRY(resolve_file(changes, names, err));
    return 0;
}
