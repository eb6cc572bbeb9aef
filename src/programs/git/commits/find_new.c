#include "programs/git/commits/find_new.h"

#include "programs/git/commits/walk.h"
#include "wire/git_commits.h"

struct item {
    enum hutch__git_role role;
    git_oid id;
    bool is_candidate; /* `id` is then that of a commit which the host lacks */
};

struct search {
    const struct store *store;
    struct item *items;
    size_t count;
    struct id_map made_here;
    struct id_map fetched;
};

static void search_clear(struct search *search)
{
    free(search->items);
    id_map_clear(&search->made_here);
    id_map_clear(&search->fetched);
}

static int read_items(struct search *search, struct hutch__reader *in, hutch_error **err)
{
    search->items = calloc(in->left / ID_DIGITS + 1, sizeof(*search->items));
    if (!search->items)
        return hutch__fail_memory(err);
    while (in->left > ID_DIGITS && !in->failed) {
        struct item *item = &search->items[search->count++];
        item->role = hutch__read_u8(in);
        item->id = read_id(in);
        if (git_oid_is_zero(&item->id))
            in->failed = true;
        if ((item->role == HUTCH_GIT_ROLE_MADE_HERE &&
             !id_map_add(&search->made_here, &item->id)) ||
            (item->role == HUTCH_GIT_ROLE_FETCHED && !id_map_add(&search->fetched, &item->id)))
            return hutch__fail_memory(err);
    }
    return hutch__git_check_fields(in, err);
}

/* This reads no object where the ids alone decide, so that the library seldom has to copy any. */
static int judge(const struct search *search, struct item *item, hutch_error **err)
{
    bool is_conditional = item->role == HUTCH_GIT_ROLE_TIP_IF_MADE_HERE;
    if (is_conditional ? !search->made_here.count : item->role != HUTCH_GIT_ROLE_TIP)
        return 0;
    if (id_map_get(&search->fetched, &item->id) || store_host_has(search->store, &item->id))
        return 0;
    bool is_commit = false;
    HUTCH_TRY(store_peel(search->store, &item->id, &is_commit, err));
    item->is_candidate =
        is_commit && (!is_conditional || id_map_get(&search->made_here, &item->id));
    return 0;
}

static int find_first(struct search *search, uint32_t *out, hutch_error **err)
{
    AUTO_WALK(walk, search->store);
    walk.hides_what_host_has = true;
    for (size_t i = 0; i < search->count; i++) {
        HUTCH_TRY(judge(search, &search->items[i], err));
        if (search->items[i].is_candidate)
            HUTCH_TRY(walk_show(&walk, &search->items[i].id, err));
    }
    if (!walk.first)
        return 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->items[i].role == HUTCH_GIT_ROLE_FETCHED)
            HUTCH_TRY(walk_hide(&walk, &search->items[i].id, err));
    HUTCH_TRY(walk_run(&walk, err));
    for (size_t i = 0; i < search->count && *out == UINT32_MAX; i++)
        if (search->items[i].is_candidate && !walk_find(&walk, &search->items[i].id)->is_hidden)
            *out = (uint32_t)i;
    return 0;
}

int hutch__git_serve_find_new_commit(struct hutch__reader *in, struct hutch__buf *out,
                                     hutch_error **err)
{
    AUTO_STORE(store);
    HUTCH_TRY(store_open(&store, in, err));
    HUTCH_CLEANUP(search_clear) struct search search = { .store = &store };
    HUTCH_TRY(read_items(&search, in, err));
    uint32_t index = UINT32_MAX;
    HUTCH_TRY(find_first(&search, &index, err));
    hutch__write_u32(out, index);
    return 0;
}
