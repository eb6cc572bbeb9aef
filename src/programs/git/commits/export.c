#include "programs/git/commits/export.h"

#include "programs/git/commits/pack.h"

/* Counts the commits that `shown` leads to and `hidden` does not. Either may be zeros. */
static int count_between(const struct store *store, const git_oid *shown, const git_oid *hidden,
                         uint64_t *out, hutch_error **err)
{
    *out = 0;
    if (git_oid_is_zero(shown))
        return 0;
    AUTO_WALK(walk, store);
    HUTCH_TRY(walk_show(&walk, shown, err));
    HUTCH_TRY(walk_hide(&walk, hidden, err));
    HUTCH_TRY(walk_run(&walk, err));
    for (const struct commit *commit = walk.first; commit; commit = commit->next)
        *out += !commit->is_hidden;
    return 0;
}

int hutch__git_serve_export_commits(struct hutch__reader *in, struct hutch__buf *out,
                                    hutch_error **err)
{
    AUTO_STORE(store);
    HUTCH_TRY(store_open(&store, in, err));
    const char *directory = hutch__read_string(in);
    git_oid tip = read_id(in);
    git_oid head = read_id(in);
    git_oid branch = read_id(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));
    size_t size;
    HUTCH_TRY(store_examine(&store, &tip, GIT_OBJECT_COMMIT, &size, err));

    uint64_t new_count;
    uint64_t dropped_count;
    HUTCH_TRY(count_between(&store, &tip, &head, &new_count, err));
    HUTCH_TRY(count_between(&store, &branch, &tip, &dropped_count, err));
    hutch__write_u64(out, new_count);
    hutch__write_u8(out, dropped_count == 0);
    if (dropped_count)
        return 0;

    /* Only what a ref leads to is sure to be complete on the host. */
    AUTO_WALK(walk, &store);
    HUTCH_TRY(walk_show(&walk, &tip, err));
    HUTCH_TRY(walk_hide(&walk, &head, err));
    while (in->left) {
        git_oid ref = read_id(in);
        HUTCH_TRY(hutch__git_check_fields(in, err));
        if (store_host_has(&store, &ref))
            HUTCH_TRY(walk_hide(&walk, &ref, err));
    }
    HUTCH_TRY(walk_run(&walk, err));
    return pack_commits(&walk, directory, out, err);
}
