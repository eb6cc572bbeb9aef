/* A model of merges and of history. Both sides edit, move and delete text files at random, and the
 * user diffs, applies, discards and undoes. Git says what each apply must give. A call that fails
 * or is killed must leave the host as it was or as it would have become, and can be made again. */
#include "e2e/review/model/interrupt.h"
#include "e2e/review/model/sides.h"

enum { STEPS_MAX = 1000 };

enum event {
    MERGED,
    CONFLICT_REFUSED,
    CONFLICT_SETTLED,
    DISCARDED,
    COMMAND_UNDONE,
    APPLY_UNDONE,
    DISCARD_UNDONE,
    UNDO_UNDONE,
    WENT_BACK,
    RESTARTED,
    INTERRUPTED,
    EVENTS,
};
static unsigned tally[EVENTS];

struct game {
    struct sides sides;
    struct trees after_step[STEPS_MAX]; /* by the step's number; not every step is known */
    uint64_t newest_step;
    const char *newest_kind;
    uint64_t newest_change_count;
    bool is_newest_from_host;
    uint64_t newest_host_write; /* no step after this one has written to the host */
};

static json_t *copy_of(json_t *tree)
{
    json_t *copy = new_object();
    json_object_update(copy, tree);
    return copy;
}

static void note_step(void *user_data, const hutch_step *step)
{
    struct game *game = user_data;
    game->newest_step = step->number;
    game->newest_change_count = step->change_count;
    game->is_newest_from_host = strcmp(step->kind, "host") == 0;
    if (!game->is_newest_from_host)
        game->newest_kind = text("%s", step->kind);
}

static void read_history(struct game *game)
{
    assert_ok(hutch_review_history(game->sides.sandbox, note_step, game, NULL, &error));
}

/* Checks that a step of that kind has been recorded, or none for NULL, and remembers the files. */
static void expect_step(struct game *game, const char *kind)
{
    uint64_t before = game->newest_step;
    read_history(game);
    trace("step %u", (unsigned)game->newest_step);
    if (kind)
        require(game->newest_step > before && strcmp(game->newest_kind, kind) == 0,
                "no step of the kind %s was recorded", kind);
    else
        require(game->newest_step == before || !game->newest_change_count,
                "a step counts changed files, though there are none");
    assert_true(game->newest_step < STEPS_MAX);
    if (kind)
        game->after_step[game->newest_step] = game->sides.now;
}

struct listing {
    json_t *paths;
    json_t *renamed; /* both paths of each rename */
    unsigned conflicts;
    unsigned merges;
};

static void add_change(void *user_data, const hutch_change *change)
{
    struct listing *listing = user_data;
    trace("  %s %s %s%s%s", change->status, change->old_path ? change->old_path : "", change->path,
          change->conflicts ? ", conflicts" : "", change->merges ? ", merges" : "");
    listing->conflicts += change->conflicts;
    listing->merges += change->merges;
    if (change->old_type == HUTCH_TYPE_DIRECTORY || change->new_type == HUTCH_TYPE_DIRECTORY)
        return;
    json_object_set(listing->paths, change->path, json_true());
    if (change->old_path) {
        json_object_set(listing->paths, change->old_path, json_true());
        json_object_set(listing->renamed, change->path, json_true());
        json_object_set(listing->renamed, change->old_path, json_true());
    }
}

static bool does_host_have_edit(const struct trees *trees, const char *path)
{
    if (same_file(trees->host, trees->sandbox, path))
        return true;
    struct git_merge merge = git_merge(trees->base, trees->host, trees->sandbox, 0);
    return same_file(merge.tree, trees->host, path) && !json_object_get(merge.conflicts, path);
}

/* The diff shows what the sandbox has changed and the host lacks, and nothing that the host did. */
static struct listing check_diff(const struct sides *sides)
{
    struct listing listing = { new_object(), new_object() };
    assert_ok(hutch_review_diff(
        sides->sandbox, REVIEW(.on_change = add_change, .user_data = &listing), NULL, &error));
    const struct trees *now = &sides->now;
    json_t *changed = differences(now->base, now->sandbox);
    const char *path;
    json_t *value;
    json_object_foreach(changed, path, value)
        require(json_object_get(listing.paths, path) || does_host_have_edit(now, path),
                "the diff lacks %s", path);
    json_object_foreach(listing.paths, path, value)
        require(json_object_get(changed, path) && (!same_file(now->host, now->sandbox, path) ||
                                                   json_object_get(listing.renamed, path)),
                "the diff shows %s, which is no change of the sandbox's", path);
    return listing;
}

/* Makes the call, which may first go wrong. Whatever happens, the host is whole, and the call has
 * been made in the end. Returns whether it went smoothly. */
static bool call(struct sides *sides, review_call *function, uint64_t flags, uint64_t step,
                 const json_t *next_host)
{
    hutch_review_options options = *REVIEW(.flags = flags, .step = step);
    struct mishap mishap = { NO_FAULT, .can_swap = true };
    /* Half of the seeds have no faults, so that their histories are known in full. */
    if (current_seed() % 4 >= 2 && one_in(2)) {
        mishap.fault = (enum fault)(1 + random_below(FAULT_KINDS - 1));
        mishap.step = random_below(one_in(2) ? 30 : 120);
        mishap.can_swap = !one_in(4);
    }
    enum ending ending = call_with_mishap(function, sides->sandbox, &options, mishap);
    if (ending != UNDISTURBED && ending != SUCCEEDED_ANYWAY) {
        tally[INTERRUPTED]++;
        assert_ok(hutch_review_diff(sides->sandbox, NULL, NULL, &error));
        bool is_done = ending == KILLED && !json_equal(look_at_host(sides), sides->now.host);
        if (!is_done) {
            require_equal_trees("the host after a failure", look_at_host(sides), sides->now.host);
            assert_ok(function(sides->sandbox, &options, &error));
        }
    }
    require_equal_trees("the host", look_at_host(sides), next_host);
    /* A call that was disturbed at its end may not have brought the host's edits to the sandbox. */
    if (ending != UNDISTURBED && function != hutch_review_undo) {
        assert_ok(function(sides->sandbox, &options, &error));
        require_equal_trees("the host after the same call again", look_at_host(sides), next_host);
    }
    return ending == UNDISTURBED;
}

/* The sandbox has been given the host's edits. Those that merge are merged as git would. A conflict
 * is left for the user, who here discards everything, and the result is then false. */
static bool check_refreshed(struct game *game)
{
    struct sides *sides = &game->sides;
    json_t *host = sides->now.host;
    struct git_merge merge = git_merge(sides->now.base, host, sides->now.sandbox, 0);
    bool conflicts = json_object_size(merge.conflicts);
    if (conflicts) {
        assert_fails(hutch_review_apply(sides->sandbox, NULL, &error), HUTCH_ECONFLICT, "");
        trace("discard");
        assert_ok(hutch_review_discard(sides->sandbox, NULL, &error));
    }
    sides->now = (struct trees){ host, host, conflicts ? host : merge.tree };
    require_equal_trees("the host after a refresh", look_at_host(sides), host);
    require_equal_trees("the sandbox after a refresh", look_at_sandbox(sides), sides->now.sandbox);
    read_history(game);
    return !conflicts;
}

/* Takes back the step that has just been made, and then perhaps that undo, and so on. */
static void undo_at_times(struct game *game, struct trees before, enum event event)
{
    struct sides *sides = &game->sides;
    for (; one_in(3); event = UNDO_UNDONE) {
        trace("undo");
        struct trees after = sides->now;
        assert_ok(hutch_review_undo(sides->sandbox, NULL, &error));
        require_equal_trees("the host after an undo", look_at_host(sides), before.host);
        sides->now = before;
        expect_step(game, "undo");
        tally[event]++;
        if (!json_equal(before.host, after.host))
            game->newest_host_write = game->newest_step;
        /* An undo that passes the host's edits brings them back. */
        if (game->is_newest_from_host) {
            game->after_step[game->newest_step] = (struct trees){ 0 };
            if (!check_refreshed(game))
                return;
        }
        require_equal_trees("the sandbox after an undo", look_at_sandbox(sides),
                            sides->now.sandbox);
        check_diff(sides);
        before = after;
    }
}

static void run_command(struct game *game)
{
    struct sides *sides = &game->sides;
    struct trees before = sides->now;
    const char *script = random_text_edits(sides, before.sandbox, 1 + random_below(3));
    run_in_the_sandbox(sides, script);
    /* An edit of the very version that the host has builds on that version. */
    sides->now.base = copy_of(before.base);
    const char *path;
    json_t *value;
    json_t *changed = differences(before.sandbox, sides->now.sandbox);
    json_object_foreach(changed, path, value)
        if (json_object_get(before.host, path) && same_file(before.sandbox, before.host, path))
            put_file(sides->now.base, path, json_object_get(before.host, path));
    bool has_changed = !json_equal(before.sandbox, sides->now.sandbox);
    expect_step(game, has_changed ? "command" : NULL);
    if (has_changed)
        undo_at_times(game, before, COMMAND_UNDONE);
    /* The user has had the same idea. */
    if (one_in(10))
        run_on_the_host(sides, script);
}

/* After an apply or a discard of everything, the two sides are the same. */
static void finish_step(struct game *game, json_t *host, enum event event, bool can_undo)
{
    struct sides *sides = &game->sides;
    struct trees before = sides->now;
    sides->now = (struct trees){ host, host, host };
    require_equal_trees("the sandbox afterwards", look_at_sandbox(sides), host);
    tally[event]++;
    if (can_undo)
        expect_step(game, event == DISCARDED ? "discard" : "apply");
    else
        read_history(game);
    if (event != DISCARDED)
        game->newest_host_write = game->newest_step;
    if (can_undo)
        undo_at_times(game, before, event == DISCARDED ? DISCARD_UNDONE : APPLY_UNDONE);
}

static void discard(struct game *game)
{
    struct sides *sides = &game->sides;
    trace("discard");
    bool has_changes = json_object_size(check_diff(sides).paths);
    bool is_smooth = call(sides, hutch_review_discard, 0, 0, sides->now.host);
    finish_step(game, sides->now.host, DISCARDED, has_changes && is_smooth);
}

/* `undo --apply` gives the host its files back, though a command has run since. The sandbox still
 * has its work, so another apply gives what the first one gave. */
static void undo_apply_later(struct game *game, json_t *earlier_host)
{
    struct sides *sides = &game->sides;
    run_in_the_sandbox(sides, text("echo 'note <%u>' >notes", sides->lines++));
    trace("undo --apply");
    call(sides, hutch_review_undo, HUTCH_UNDO_APPLY, 0, earlier_host);
    tally[APPLY_UNDONE]++;
    trace("apply again");
    assert_ok(hutch_review_apply(sides->sandbox, NULL, &error));
    require_equal_trees("the host after another apply", look_at_host(sides), sides->now.sandbox);
    finish_step(game, sides->now.sandbox, MERGED, false);
}

static void restart(struct game *game)
{
    trace("restart");
    assert_ok(hutch_sandbox_stop(game->sides.sandbox, NULL, &error));
    start(game->sides.sandbox);
    check_refreshed(game);
    tally[RESTARTED]++;
}

static void apply(struct game *game)
{
    struct sides *sides = &game->sides;
    struct trees before = sides->now;
    trace("apply");
    struct listing diff = check_diff(sides);
    struct git_merge merge = git_merge(before.base, before.host, before.sandbox, 0);
    bool conflicts = json_object_size(merge.conflicts);
    require(conflicts == (diff.conflicts > 0), "the diff has %u conflicts, and git has [%s]",
            diff.conflicts, names_of(merge.conflicts));
    uint64_t flags = 0;
    if (conflicts) {
        assert_fails(hutch_review_apply(sides->sandbox, NULL, &error), HUTCH_ECONFLICT, "");
        require_equal_trees("the host after a refusal", look_at_host(sides), before.host);
        require_equal_trees("the sandbox after a refusal", look_at_sandbox(sides), before.sandbox);
        tally[CONFLICT_REFUSED]++;
        /* Git's -X options settle only the conflicts of lines. */
        if (merge.has_tree_conflict) {
            discard(game);
            return;
        }
        const uint64_t choices[] = { HUTCH_CONFLICT_HOST, HUTCH_CONFLICT_SANDBOX,
                                     HUTCH_CONFLICT_MARKERS };
        flags = choices[random_below(3)];
        trace("with the flag %u", (unsigned)flags);
        merge = git_merge(before.base, before.host, before.sandbox, flags);
    }
    bool is_smooth = call(sides, hutch_review_apply, flags, 0, merge.tree);
    bool can_undo = is_smooth && !json_equal(merge.tree, before.host);
    bool undoes_later = can_undo && !conflicts && one_in(5);
    finish_step(game, merge.tree, conflicts ? CONFLICT_SETTLED : MERGED, can_undo && !undoes_later);
    if (undoes_later)
        undo_apply_later(game, before.host);
}

/* The sandbox has gone back to before an apply. Another apply may drop none of the user's lines. */
static void apply_what_went_back(struct game *game)
{
    struct sides *sides = &game->sides;
    trace("apply after going back");
    assert_ok(hutch_review_apply(sides->sandbox, REVIEW(.flags = HUTCH_CONFLICT_HOST), &error));
    json_t *host = look_at_host(sides);
    const char *line;
    json_t *value;
    json_t *changed_lines = differences(lines_of(sides->now.host), lines_of(host));
    json_object_foreach(changed_lines, line, value)
        require(!json_object_get(sides->users_lines, line) || any_file_has(host, line),
                "the apply has dropped the user's '%s'", line);
    finish_step(game, host, MERGED, false);
}

static void go_back(struct game *game)
{
    struct sides *sides = &game->sides;
    unsigned step = random_below((unsigned)game->newest_step + 1);
    while (!game->after_step[step].sandbox)
        step--;
    trace("undo --to %u", step);
    struct trees before = sides->now;
    bool is_smooth = call(sides, hutch_review_undo, HUTCH_REVIEW_STEP, step, before.host);
    sides->now.base = game->after_step[step].base;
    sides->now.sandbox = game->after_step[step].sandbox;
    require_equal_trees("the sandbox at an earlier step", look_at_sandbox(sides),
                        sides->now.sandbox);
    tally[WENT_BACK]++;
    if (step < game->newest_host_write) {
        apply_what_went_back(game);
    } else if (is_smooth && !json_equal(before.sandbox, sides->now.sandbox)) {
        expect_step(game, "undo");
        undo_at_times(game, before, UNDO_UNDONE);
    }
    read_history(game);
}

static void play(unsigned rounds)
{
    struct game *game = after_test(free, calloc(1, sizeof(*game)));
    struct sides *sides = &game->sides;
    sides_begin(sides);
    game->after_step[0] = sides->now;
    game->newest_kind = "";
    for (unsigned round = 0; round < rounds; round++) {
        renew_deadline();
        run_on_the_host(sides, random_text_edits(sides, sides->now.host, random_below(5)));
        for (unsigned count = 1 + random_below(2); count; count--)
            run_command(game);
        unsigned choice = random_below(12);
        if (choice < 8)
            apply(game);
        else if (choice == 8)
            discard(game);
        else if (choice == 9)
            restart(game);
        else
            go_back(game);
        check_diff(sides);
    }
    assert_ok(hutch_sandbox_destroy(sides->sandbox, HUTCH_DESTROY_FORCE, NULL, &error));
}

TEST(model_merges_as_git_does_and_undoes_each_step)
{
    static const char *const names[EVENTS] = {
        "clean applies",   "refused for a conflict", "conflicts settled",
        "discards",        "commands undone",        "applies undone",
        "discards undone", "undos undone",           "returns to a step",
        "restarts",        "interrupted calls",
    };
    play_seeds(play, 60, 15);
    for (size_t i = 0; i < EVENTS; i++)
        printf("%s: %u\n", names[i], tally[i]);
}
