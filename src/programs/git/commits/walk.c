#include "programs/git/commits/walk.h"

#include <string.h>

enum {
    COMMITS_MAX = 5000000,
    /* The walk goes on for this many hidden commits, in case their clocks were wrong. */
    EXTRA_COMMITS = 100,
};

void walk_clear(struct walk *walk)
{
    while (walk->first) {
        struct commit *next = walk->first->next;
        free(walk->first);
        walk->first = next;
    }
    id_map_clear(&walk->by_id);
    free(walk->queue);
}

const struct commit *walk_find(const struct walk *walk, const git_oid *id)
{
    return id_map_get(&walk->by_id, id);
}

static int enqueue(struct walk *walk, struct commit *commit, hutch_error **err)
{
    if (walk->queue_length == walk->queue_capacity) {
        size_t capacity = walk->queue_capacity ? walk->queue_capacity * 2 : 64;
        struct commit **queue = realloc(walk->queue, capacity * sizeof(struct commit *));
        if (!queue)
            return hutch__fail_memory(err);
        walk->queue = queue;
        walk->queue_capacity = capacity;
    }
    size_t index = walk->queue_length++;
    for (; index && walk->queue[(index - 1) / 2]->time < commit->time; index = (index - 1) / 2)
        walk->queue[index] = walk->queue[(index - 1) / 2];
    walk->queue[index] = commit;
    commit->is_queued = true;
    if (!commit->is_hidden)
        walk->shown_in_queue++;
    return 0;
}

static struct commit *dequeue(struct walk *walk)
{
    struct commit **queue = walk->queue;
    struct commit *newest = queue[0];
    struct commit *last = queue[--walk->queue_length];
    size_t index = 0;
    for (size_t child = 1; child < walk->queue_length; child = index * 2 + 1) {
        if (child + 1 < walk->queue_length && queue[child + 1]->time > queue[child]->time)
            child++;
        if (queue[child]->time <= last->time)
            break;
        queue[index] = queue[child];
        index = child;
    }
    queue[index] = last;
    newest->is_queued = false;
    if (!newest->is_hidden)
        walk->shown_in_queue--;
    return newest;
}

static int load(const struct store *store, const git_oid *id, struct commit **out,
                hutch_error **err)
{
    AUTO_OBJECT(object);
    struct commit fields = { .id = *id, .is_missing = !store_has(store, id) };
    HUTCH_AUTO_BUF struct hutch__buf parents = { 0 };
    if (!fields.is_missing) {
        HUTCH_TRY(store_read(store, id, GIT_OBJECT_COMMIT, &object, err));
        if (!read_id_line(&object.bytes, "tree ", &fields.tree))
            return hutch__fail(err, HUTCH_ESTATE, "the commit %s names no tree",
                               git_oid_tostr_s(id));
        git_oid parent;
        while (read_id_line(&object.bytes, "parent ", &parent))
            if (!id_map_get(&store->shallow, id))
                hutch__buf_append(&parents, &parent, sizeof(parent));
        fields.time = read_commit_time(object.bytes);
    }
    fields.parent_count = parents.length / sizeof(git_oid);
    *out = parents.failed ? NULL : malloc(sizeof(fields) + parents.length);
    if (!*out)
        return hutch__fail_memory(err);
    **out = fields;
    memcpy((*out)->parents, hutch__buf_text(&parents), parents.length);
    return 0;
}

static int add_new(struct walk *walk, const git_oid *id, bool is_hidden, hutch_error **err)
{
    if (walk->by_id.count == COMMITS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "there are more than %d commits to compare",
                           COMMITS_MAX);
    struct commit *commit;
    HUTCH_TRY(load(walk->store, id, &commit, err));
    commit->next = walk->first;
    walk->first = commit;
    if (!id_map_put(&walk->by_id, id, commit))
        return hutch__fail_memory(err);
    bool is_end = walk->hides_what_host_has && store_host_has(walk->store, id);
    commit->is_hidden = is_hidden || is_end;
    return commit->is_missing || is_end ? 0 : enqueue(walk, commit, err);
}

static int add(struct walk *walk, const git_oid *id, bool is_hidden, hutch_error **err)
{
    struct commit *commit = (struct commit *)walk_find(walk, id);
    if (!commit)
        return add_new(walk, id, is_hidden, err);
    if (!is_hidden || commit->is_hidden)
        return 0;
    commit->is_hidden = true;
    if (commit->is_queued) {
        walk->shown_in_queue--;
        return 0;
    }
    /* Its parents have been shown, and must now be hidden too. */
    return commit->is_missing ? 0 : enqueue(walk, commit, err);
}

int walk_show(struct walk *walk, const git_oid *id, hutch_error **err)
{
    return add(walk, id, false, err);
}

int walk_hide(struct walk *walk, const git_oid *id, hutch_error **err)
{
    git_oid commit = *id;
    bool is_commit = false;
    /* Hiding less is always safe. */
    if (!store_has(walk->store, id) || store_peel(walk->store, &commit, &is_commit, NULL) < 0)
        return 0;
    return is_commit ? add(walk, &commit, true, err) : 0;
}

int walk_run(struct walk *walk, hutch_error **err)
{
    int64_t oldest_shown = INT64_MAX;
    int extra = EXTRA_COMMITS;
    while (walk->queue_length) {
        if (walk->shown_in_queue || walk->queue[0]->time >= oldest_shown)
            extra = EXTRA_COMMITS;
        else if (extra-- == 0)
            break;
        const struct commit *commit = dequeue(walk);
        if (!commit->is_hidden)
            oldest_shown = HUTCH_MIN(oldest_shown, commit->time);
        for (size_t i = 0; i < commit->parent_count; i++)
            HUTCH_TRY(add(walk, &commit->parents[i], commit->is_hidden, err));
    }
    return 0;
}
