/* A model of apply, with two sandboxes and trees of any shape. Whatever goes wrong, no line that
 * the host had is lost unless the sandbox removed it, and nothing that a sandbox wrote is lost
 * unless a discard named it. */
#include <sys/stat.h>

#include "e2e/review/model/interrupt.h"
#include "e2e/review/model/world.h"

/* What a call has reported. */
struct report {
    json_t *modes; /* each path's new type and mode, or 0 if it goes */
    json_t *conflicts;
    json_t *merges;
};

struct attempt {
    struct reviewer *reviewer;
    const char *path; /* NULL: everything */
    struct mishap mishap;
    struct report diff;
};

enum outcome { NOT_TRIED, REFUSED, APPLIED, APPLIED_DESPITE_FAULT, ROLLED_BACK, OUTCOMES };
static unsigned tally[FAULT_KINDS][OUTCOMES];

static void add_change(void *user_data, const hutch_change *change)
{
    static const mode_t types[] = { 0, S_IFREG, S_IFDIR, S_IFLNK };
    struct report *report = user_data;
    json_object_set_new(report->modes, change->path,
                        json_integer(types[change->new_type] | change->new_mode));
    if (change->old_path)
        json_object_set_new(report->modes, change->old_path, json_integer(0));
    trace("  %s %s %s%s%s", change->status, change->old_path ? change->old_path : "", change->path,
          change->conflicts ? ", conflicts" : "", change->merges ? ", merges" : "");
    if (change->merges)
        json_object_set(report->merges, change->path, json_true());
    if (change->conflicts)
        json_object_set_new(report->conflicts, change->path,
                            json_string(change->old_path ? change->old_path : change->path));
}

/* `paths` has room for the path and its NULL. */
static hutch_review_options options_for(const char *path, const char *paths[2],
                                        struct report *report)
{
    *report = (struct report){ new_object(), new_object(), new_object() };
    paths[0] = path;
    paths[1] = NULL;
    return (hutch_review_options){ .size = sizeof(hutch_review_options),
                                   .paths = path ? paths : NULL,
                                   .on_change = add_change,
                                   .user_data = report };
}

static void check_unchanged(const struct world *world, const struct snapshot *before)
{
    json_t *changed = differences(before->shapes, snapshot_of(world->project).shapes);
    require(!json_object_size(changed), "the project differs at %s", names_of(changed));
}

static bool is_directory(const json_t *shapes, const char *path)
{
    const char *shape = json_string_value(json_object_get(shapes, path));
    return shape && S_ISDIR(strtol(shape, NULL, 8));
}

static void check_no_line_is_lost(const struct world *world, const struct snapshot *before,
                                  const struct snapshot *after, const struct reviewer *reviewer,
                                  const struct report *diff)
{
    json_t *applied = new_object();
    const char *path;
    json_t *content;
    json_object_foreach(reviewer->written, path, content)
        if (json_object_get(diff->modes, path))
            json_object_set(applied, path, content);
    for (unsigned i = 0; i < world->lines; i++) {
        const char *line = text("<%u>", i);
        if (any_file_has(after->files, line))
            continue;
        require(!any_file_has(before->files, line) || json_object_get(reviewer->removed, line),
                "the apply has dropped the line %s, which the sandbox had not removed", line);
        require(!any_file_has(applied, line) || any_file_has(reviewer->given, line),
                "the apply has not brought the sandbox's line %s", line);
    }
}

static void check_applied(const struct world *world, const struct snapshot *before,
                          const struct reviewer *reviewer, const struct report *diff)
{
    struct snapshot after = snapshot_of(world->project);
    check_no_line_is_lost(world, before, &after, reviewer, diff);
    const char *path;
    json_t *value;
    /* A merge may follow a rename to any path. A directory is implied by the files in it. */
    json_t *changed = differences(before->shapes, after.shapes);
    json_object_foreach(changed, path, value) {
        bool is_implied =
            (is_directory(before->shapes, path) || is_directory(after.shapes, path)) &&
            is_related(diff->modes, path);
        require(json_object_get(diff->modes, path) || is_implied || json_object_size(diff->merges),
                "%s has changed, and no apply reported it", path);
    }
    json_object_foreach(diff->modes, path, value) {
        if (json_object_get(diff->merges, path) ||
            (!json_integer_value(value) && is_directory(after.shapes, path)))
            continue;
        const char *shape = json_string_value(json_object_get(after.shapes, path));
        require((shape ? strtol(shape, NULL, 8) : 0) == json_integer_value(value),
                "%s is not as it was reported", path);
        json_t *content = json_object_get(reviewer->written, path);
        require(!content || json_equal(content, json_object_get(after.files, path)),
                "%s lacks what the sandbox wrote", path);
    }
}

static void discard(struct world *world, struct reviewer *reviewer, const char *named)
{
    trace("discard %s", named ? named : "");
    struct report report;
    hutch_review_options options = options_for(named, (const char *[2]){ 0 }, &report);
    int r = hutch_review_discard(reviewer->sandbox, &options, &error);
    if (r == HUTCH_ENOT_FOUND || r == HUTCH_EINVALID) {
        assert_fails(r, r, r == HUTCH_EINVALID ? "in the way of" : "no review volume has");
        return;
    }
    assert_ok(r);
    const char *path;
    json_t *mode;
    json_object_foreach(report.modes, path, mode)
        require(is_within(path, named) || is_within(named, path), "a discard of %s has listed %s",
                named, path);
    json_object_foreach(reviewer->written, path, mode)
        require(!is_within(path, named) || json_object_get(report.modes, path),
                "a discard has dropped %s without listing it", path);
    renew(reviewer, named);
    check_work_is_kept(world, reviewer);
    check_unchanged(world, &world->host);
}

/* Fills in the diff. Anything but APPLIED means that there is no apply to make go wrong. */
static enum outcome predict_outcome(struct world *world, struct attempt *attempt)
{
    trace("diff %s", attempt->path ? attempt->path : "");
    struct reviewer *reviewer = attempt->reviewer;
    hutch_review_options options =
        options_for(attempt->path, (const char *[2]){ 0 }, &attempt->diff);
    int r = hutch_review_diff(reviewer->sandbox, &options, NULL, &error);
    if (r == HUTCH_ENOT_FOUND) {
        assert_fails(r, r, "no review volume has");
        return NOT_TRIED;
    }
    assert_ok(r);
    if (!json_object_size(attempt->diff.conflicts))
        return json_object_size(attempt->diff.modes) ? APPLIED : NOT_TRIED;
    const char *path;
    json_t *old_path;
    json_object_foreach(attempt->diff.conflicts, path, old_path)
        require(is_related(reviewer->touched, path) ||
                    is_related(reviewer->touched, json_string_value(old_path)),
                "%s is called a conflict, and nobody has touched it", path);
    options.on_change = NULL;
    assert_fails(hutch_review_apply(reviewer->sandbox, &options, &error), HUTCH_ECONFLICT, "");
    check_unchanged(world, &world->host);
    return REFUSED;
}

/* Runs a diff or a start, by either sandbox. That call fails once if its recovery had to keep two
 * versions of a file. */
static void recover_by_next_call(struct world *world, bool may_keep_both)
{
    hutch_sandbox *sandbox = world->reviewers[random_below(REVIEWERS)].sandbox;
    bool restarts = one_in(4);
    if (restarts)
        assert_ok(hutch_sandbox_stop(sandbox, NULL, &error));
    int r = restarts ? hutch_sandbox_start(sandbox, NULL, NULL, &error)
                     : hutch_review_diff(sandbox, NULL, NULL, &error);
    if (r < 0 && may_keep_both)
        assert_fails(r, HUTCH_ECONFLICT, "was rolled back, except");
    else
        assert_ok(r);
}

/* The user goes on working in the half-applied project. All lines that the user has written, before
 * or now, and has not deleted, must survive the recovery, except those that the apply replaces. */
static void edit_after_kill(struct world *world, const struct attempt *attempt)
{
    struct snapshot before = world->host;
    unsigned first_new_line = world->lines;
    observe_host(world, NULL, NULL);
    json_t *journal = json_object_get(world->host.files, ".hutch-apply");
    bool may_be_committed = !journal || !strstr(json_string_value(journal), "journal 1 r");
    json_t *replaced = new_object();
    const char *path;
    json_t *content;
    json_object_foreach(before.files, path, content)
        if (may_be_committed &&
            (json_object_get(attempt->diff.modes, path) || json_object_size(attempt->diff.merges)))
            json_object_set(replaced, path, content);

    edit_on_host(world, random_edits(world, 4, ON_HOST_FILES_ONLY));
    struct snapshot edited = world->host;
    recover_by_next_call(world, true);
    observe_host(world, NULL, NULL);
    for (unsigned i = 0; i < world->lines; i++) {
        const char *line = text("<%u>", i);
        bool is_users = i >= first_new_line ||
                        (any_file_has(before.files, line) && !any_file_has(replaced, line));
        require(!is_users || !any_file_has(edited.files, line) ||
                    any_file_has(world->host.files, line),
                "the recovery has lost the line %s", line);
    }
    json_object_foreach(world->host.shapes, path, content)
        require(!strstr(path, ".hutch-apply"), "the recovery has left %s", path);
    /* The model cannot tell whether the sandbox has got the merged versions. */
    json_object_foreach(attempt->diff.merges, path, content)
        json_object_del(attempt->reviewer->written, path);
}

/* Returns the paths of an interrupted apply that the sandbox must still know as its own work. It
 * may report a conflict where it cannot know: after a full disk, and for a file that has several
 * names. */
static json_t *paths_still_owned(const struct world *world, const struct attempt *attempt)
{
    json_t *own = new_object();
    const char *path;
    json_t *mode;
    json_object_foreach(attempt->diff.modes, path, mode)
        if (attempt->mishap.fault != FULL_DISK && !json_object_get(world->host.linked, path))
            json_object_set(own, path, mode);
    return own;
}

static enum outcome judge(struct world *world, const struct attempt *attempt, bool is_applied,
                          bool has_fired)
{
    if (is_applied)
        check_applied(world, &world->host, attempt->reviewer, &attempt->diff);
    else
        check_unchanged(world, &world->host);
    observe_host(world, attempt->reviewer,
                 has_fired ? paths_still_owned(world, attempt) : attempt->diff.modes);
    if (!is_applied)
        return ROLLED_BACK;
    const char *path;
    json_t *mode;
    json_object_foreach(attempt->diff.modes, path, mode)
        json_object_del(attempt->reviewer->written, path);
    if (has_fired)
        return APPLIED_DESPITE_FAULT;
    renew(attempt->reviewer, attempt->path);
    return APPLIED;
}

static enum outcome apply_with_kill(struct world *world, const struct attempt *attempt,
                                    bool may_edit)
{
    hutch_sandbox *sandbox = attempt->reviewer->sandbox;
    const char *const *paths = attempt->path ? WORDS(attempt->path) : NULL;
    if (call_with_mishap(hutch_review_apply, sandbox, REVIEW(.paths = paths), attempt->mishap) !=
        KILLED)
        return judge(world, attempt, true, false);
    if (may_edit && one_in(3)) {
        edit_after_kill(world, attempt);
        return NOT_TRIED;
    }
    if (one_in(3))
        call_with_mishap(diff_without_digest, sandbox, REVIEW(),
                         (struct mishap){ KILL, random_below(12), attempt->mishap.can_swap });
    recover_by_next_call(world, false);
    json_t *changed = differences(world->host.shapes, snapshot_of(world->project).shapes);
    return judge(world, attempt, json_object_size(changed) != 0, true);
}

static enum outcome apply_with_failure(struct world *world, const struct attempt *attempt)
{
    struct report report;
    hutch_review_options options = options_for(attempt->path, (const char *[2]){ 0 }, &report);
    enum ending ending =
        call_with_mishap(hutch_review_apply, attempt->reviewer->sandbox, &options, attempt->mishap);
    if (ending == FAILED_UNFINISHED)
        recover_by_next_call(world, false);
    if (ending == FAILED || ending == FAILED_UNFINISHED)
        return judge(world, attempt, false, true);
    require(json_equal(report.modes, attempt->diff.modes),
            "the apply has reported %s, and the diff %s", names_of(report.modes),
            names_of(attempt->diff.modes));
    return judge(world, attempt, true, ending == SUCCEEDED_ANYWAY);
}

static enum outcome apply(struct world *world, struct attempt *attempt, bool may_edit)
{
    enum outcome outcome = attempt->mishap.fault == KILL ? apply_with_kill(world, attempt, may_edit)
                                                         : apply_with_failure(world, attempt);
    tally[attempt->mishap.fault][outcome]++;
    return outcome;
}

static void play_round(struct world *world)
{
    struct reviewer *reviewer = &world->reviewers[random_below(REVIEWERS)];
    if (one_in(3))
        edit_on_host(world, random_edits(world, 2, ON_HOST));
    if (one_in(8)) {
        trace("restart");
        assert_ok(hutch_sandbox_stop(reviewer->sandbox, NULL, &error));
    }
    edit_in_sandbox(world, reviewer, random_edits(world, 1 + random_below(8), IN_SANDBOX));
    if (one_in(8))
        discard(world, reviewer, random_below(3) ? random_path() : NULL);
    struct attempt attempt = { reviewer };
    attempt.path = random_below(4) ? NULL : random_path();
    enum outcome foreseen = predict_outcome(world, &attempt);
    if (foreseen == REFUSED) {
        tally[NO_FAULT][REFUSED]++;
        const char *path;
        json_t *old_path;
        json_object_foreach(attempt.diff.conflicts, path, old_path) {
            discard(world, reviewer, path);
            discard(world, reviewer, json_string_value(old_path));
        }
        foreseen = predict_outcome(world, &attempt);
    }
    if (foreseen != APPLIED)
        return;
    attempt.mishap.fault = (enum fault)random_below(FAULT_KINDS);
    attempt.mishap.step = random_below(50 + 10 * (unsigned)json_object_size(attempt.diff.modes));
    attempt.mishap.can_swap = random_below(4) != 0;
    apply(world, &attempt, true);
}

static void play(unsigned rounds)
{
    struct world world;
    world_begin(&world, NULL);
    for (unsigned i = 0; i < rounds; i++)
        play_round(&world);
    world_end(&world);
}

TEST(model_of_random_edits_loses_nothing)
{
    static const char *const names[] = { "no fault", "full disk", "cancel", "kill" };
    memset(tally, 0, sizeof(tally));
    play_seeds(play, 60, 20);
    for (size_t i = 0; i < FAULT_KINDS; i++)
        printf(
            "%s: %u applied, %u applied despite it, %u rolled back, %u refused, %u edited after\n",
            names[i], tally[i][APPLIED], tally[i][APPLIED_DESPITE_FAULT], tally[i][ROLLED_BACK],
            tally[i][REFUSED], tally[i][NOT_TRIED]);
}

/* One change of each kind, with the fault at the first step, then at the second, and so on. */
static void try_every_step(enum fault fault, bool can_swap)
{
    memset(tally, 0, sizeof(tally));
    struct world world;
    use_seed(1);
    world_begin(&world, ":");
    struct attempt attempt = { world.reviewers, .mishap = { fault, 0, can_swap } };
    enum outcome outcome = APPLIED_DESPITE_FAULT;
    for (; outcome != APPLIED; attempt.mishap.step++) {
        if (outcome != ROLLED_BACK) {
            edit_on_host(&world, "rm -rf *; mkdir tree mode; ln -s one link\n"
                                 "for f in file gone shared tree/a; do echo old $f >$f; done\n"
                                 "ln shared twin");
            discard(&world, world.reviewers, NULL);
            edit_in_sandbox(&world, world.reviewers,
                            "rm -r gone tree link; mkdir new; chmod 700 mode; ln -s two link\n"
                            "for f in file shared tree new/a; do echo $f >$f; done");
        }
        assert_int_equal(predict_outcome(&world, &attempt), APPLIED);
        outcome = apply(&world, &attempt, false);
        renew_deadline();
    }
    world_end(&world);
    assert_true(tally[fault][ROLLED_BACK] > 30);
    assert_true(tally[fault][APPLIED_DESPITE_FAULT] > 5);
}

TEST(model_survives_a_full_disk_at_every_step)
{
    try_every_step(FULL_DISK, true);
}

TEST(model_survives_a_cancel_at_every_step)
{
    try_every_step(CANCEL, true);
}

TEST(model_survives_a_kill_at_every_step)
{
    try_every_step(KILL, true);
    try_every_step(KILL, false);
}
