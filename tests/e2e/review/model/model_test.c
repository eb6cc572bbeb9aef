/* A model of review. Whatever goes wrong in an apply, no content that the host had is lost unless
 * an apply reported replacing it, and none that a sandbox wrote is lost unless a discard named it.
 * MODEL_ROUNDS and MODEL_SEED choose the run. */
#include <sys/stat.h>
#include <sys/wait.h>

#include "e2e/review/model/faults.h"
#include "e2e/review/model/world.h"

enum { ROUNDS_PER_WORLD = 20, WORLD_TIMEOUT_S = 180 };

/* What a call has reported. */
struct report {
    json_t *modes; /* each path's new type and mode, or 0 if it goes */
    json_t *conflicts;
};

struct attempt {
    struct reviewer *reviewer;
    const char *path; /* NULL: everything */
    enum fault fault;
    unsigned step;
    bool can_swap;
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
    if (change->conflicts)
        json_object_set_new(report->conflicts, change->path,
                            json_string(change->old_path ? change->old_path : change->path));
}

/* `paths` has room for the path and its NULL. */
static hutch_review_options options_for(const char *path, const char *paths[2],
                                        struct report *report)
{
    *report = (struct report){ new_object(), new_object() };
    paths[0] = path;
    paths[1] = NULL;
    return (hutch_review_options){ .size = sizeof(hutch_review_options),
                                   .paths = path ? paths : NULL,
                                   .on_change = add_change,
                                   .user_data = report };
}

static const char *names_of(const json_t *set)
{
    return after_test(free, json_dumps(set, JSON_COMPACT));
}

static void check_unchanged(const struct world *world, const struct snapshot *before)
{
    json_t *changed = differences(before->shapes, snapshot_of(world->project).shapes);
    require(world, !json_object_size(changed), "the project differs at %s", names_of(changed));
}

/* A name that the host has linked to an unedited file holds nothing that the sandbox has not seen.
 */
static bool is_new_link(const struct snapshot *before, const struct reviewer *reviewer,
                        json_t *reported, const char *path)
{
    const char *other;
    json_t *mode;
    json_object_foreach(reported, other, mode)
        if (!json_object_get(reviewer->edited, other) &&
            json_equal(json_object_get(before->stamps, other),
                       json_object_get(before->stamps, path)))
            return true;
    return false;
}

static void check_applied(const struct world *world, const struct snapshot *before,
                          const struct reviewer *reviewer, json_t *reported)
{
    struct snapshot after = snapshot_of(world->project);
    const char *path;
    json_t *value;
    json_t *changed = differences(before->shapes, after.shapes);
    json_object_foreach(changed, path, value)
        require(world, json_object_get(reported, path), "%s has changed, and no apply reported it",
                path);
    json_object_foreach(reported, path, value) {
        const char *shape = json_string_value(json_object_get(after.shapes, path));
        require(world, (shape ? strtol(shape, NULL, 8) : 0) == json_integer_value(value),
                "%s is not as it was reported", path);
        json_t *content = json_object_get(reviewer->written, path);
        require(world, !content || json_equal(content, json_object_get(after.files, path)),
                "%s lacks what the sandbox wrote", path);
        bool is_as_it_began =
            json_equal(json_object_get(reviewer->base, path), json_object_get(before->files, path));
        require(world,
                !json_object_get(reviewer->edited, path) || is_as_it_began ||
                    is_new_link(before, reviewer, reported, path),
                "the apply has replaced an edit of %s that the sandbox had not seen", path);
    }
}

static void discard(struct world *world, struct reviewer *reviewer, const char *named)
{
    struct report report;
    hutch_review_options options = options_for(named, (const char *[2]){ 0 }, &report);
    int r = hutch_review_discard(reviewer->sandbox, &options, &error);
    if (r == HUTCH_ENOT_FOUND || r == HUTCH_EINVALID) {
        assert_fails(r, r, r == HUTCH_EINVALID ? "no directory at" : "no review volume has");
        return;
    }
    assert_ok(r);
    const char *path;
    json_t *mode;
    json_object_foreach(report.modes, path, mode) {
        require(world, is_within(path, named), "a discard of %s has listed %s", named, path);
        json_object_del(reviewer->written, path);
    }
    renew(world, reviewer, named);
    check_unchanged(world, &world->host);
}

/* Fills in the diff. Anything but APPLIED means that there is no apply to make go wrong. */
static enum outcome predict_outcome(struct world *world, struct attempt *attempt)
{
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
        require(world,
                json_object_get(reviewer->touched, path) ||
                    json_object_get(reviewer->touched, json_string_value(old_path)),
                "%s is called a conflict, and nobody has touched it", path);
    options.on_change = NULL;
    assert_fails(hutch_review_apply(reviewer->sandbox, &options, &error), HUTCH_ECONFLICT,
                 "the host has changed");
    check_unchanged(world, &world->host);
    return REFUSED;
}

/* Makes the call in a child process, and returns whether the fault killed that child. */
static bool apply_or_diff_in_child(const struct attempt *attempt, unsigned step, bool applies)
{
    pid_t child = fork();
    if (child == 0) {
        hutch_sandbox *sandbox;
        hutch_review_options options = options_for(applies ? attempt->path : NULL,
                                                   (const char *[2]){ 0 }, &(struct report){ 0 });
        int r = hutch_sandbox_open(&sandbox, hutch_sandbox_id(attempt->reviewer->sandbox), NULL,
                                   NULL, NULL);
        fault_arm(KILL, step, NULL, attempt->can_swap);
        if (r == 0)
            r = applies ? hutch_review_apply(sandbox, &options, NULL)
                        : hutch_review_diff(sandbox, &options, NULL, NULL);
        _exit(r < 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : status == 0);
    return WIFSIGNALED(status);
}

/* Runs a diff or a start, by either sandbox. That call fails once if its recovery had to keep two
 * versions of a file. */
static void recover_by_next_call(struct world *world, bool may_keep_both)
{
    hutch_sandbox *sandbox = world->reviewers[random_below(world, REVIEWERS)].sandbox;
    assert_ok(hutch_sandbox_stop(sandbox, NULL, &error));
    int r = random_below(world, 2) ? hutch_review_diff(sandbox, NULL, NULL, &error)
                                   : hutch_sandbox_start(sandbox, NULL, NULL, &error);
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
        if (may_be_committed && json_object_get(attempt->diff.modes, path))
            json_object_set(replaced, path, content);

    edit_on_host(world, random_edits(world, 4, ON_HOST_FILES_ONLY));
    struct snapshot edited = world->host;
    recover_by_next_call(world, true);
    observe_host(world, NULL, NULL);
    for (unsigned i = 0; i < world->lines; i++) {
        const char *line = text("<%u>", i);
        bool is_users = i >= first_new_line ||
                        (any_file_has(before.files, line) && !any_file_has(replaced, line));
        require(world,
                !is_users || !any_file_has(edited.files, line) ||
                    any_file_has(world->host.files, line),
                "the recovery has lost the line %s", line);
    }
    json_object_foreach(world->host.shapes, path, content)
        require(world, !strstr(path, ".hutch-apply"), "the recovery has left %s", path);
    /* The model cannot tell which of the sandbox's files the user has edited after they arrived. */
    for (size_t i = 0; i < REVIEWERS; i++)
        json_object_clear(world->reviewers[i].edited);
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
        if (attempt->fault != FULL_DISK && !json_object_get(world->host.linked, path))
            json_object_set(own, path, mode);
    return own;
}

static enum outcome judge(struct world *world, const struct attempt *attempt, bool is_applied,
                          bool has_fired)
{
    if (is_applied)
        check_applied(world, &world->host, attempt->reviewer, attempt->diff.modes);
    else
        check_unchanged(world, &world->host);
    observe_host(world, attempt->reviewer,
                 has_fired ? paths_still_owned(world, attempt) : attempt->diff.modes);
    if (!is_applied)
        return ROLLED_BACK;
    if (has_fired) {
        json_object_clear(attempt->reviewer->edited);
        return APPLIED_DESPITE_FAULT;
    }
    renew(world, attempt->reviewer, attempt->path);
    return APPLIED;
}

static enum outcome apply_with_kill(struct world *world, const struct attempt *attempt,
                                    bool may_edit)
{
    if (!apply_or_diff_in_child(attempt, attempt->step, true))
        return judge(world, attempt, true, false);
    if (may_edit && random_below(world, 3) == 0) {
        edit_after_kill(world, attempt);
        return NOT_TRIED;
    }
    if (random_below(world, 3) == 0)
        apply_or_diff_in_child(attempt, random_below(world, 12), false);
    recover_by_next_call(world, false);
    json_t *changed = differences(world->host.shapes, snapshot_of(world->project).shapes);
    return judge(world, attempt, json_object_size(changed) != 0, true);
}

static enum outcome apply_with_failure(struct world *world, const struct attempt *attempt)
{
    struct report report;
    hutch_review_options options = options_for(attempt->path, (const char *[2]){ 0 }, &report);
    options.cancel = new_cancel();
    fault_arm(attempt->fault, attempt->step, options.cancel, attempt->can_swap);
    int r = hutch_review_apply(attempt->reviewer->sandbox, &options, &error);
    bool has_fired = fault_disarm();
    if (r == 0 || !has_fired) {
        assert_ok(r);
        require(world, json_equal(report.modes, attempt->diff.modes),
                "the apply has reported %s, and the diff %s", names_of(report.modes),
                names_of(attempt->diff.modes));
        return judge(world, attempt, true, has_fired);
    }
    /* Putting back a file that was written in place can need room too. */
    bool is_unfinished =
        attempt->fault == FULL_DISK && strstr(hutch_error_message(error), "unfinished");
    if (attempt->fault == CANCEL)
        assert_fails(r, HUTCH_ECANCELLED, "cancelled");
    else
        assert_fails(r, r, "No space left on device");
    if (is_unfinished)
        recover_by_next_call(world, false);
    return judge(world, attempt, false, true);
}

static enum outcome apply(struct world *world, struct attempt *attempt, bool may_edit)
{
    enum outcome outcome = attempt->fault == KILL ? apply_with_kill(world, attempt, may_edit)
                                                  : apply_with_failure(world, attempt);
    tally[attempt->fault][outcome]++;
    return outcome;
}

static void play_round(struct world *world)
{
    struct reviewer *reviewer = &world->reviewers[random_below(world, REVIEWERS)];
    if (random_below(world, 3) == 0)
        edit_on_host(world, random_edits(world, 2, ON_HOST));
    edit_in_sandbox(world, reviewer, random_edits(world, 1 + random_below(world, 8), IN_SANDBOX));
    if (random_below(world, 8) == 0)
        discard(world, reviewer, random_below(world, 3) ? random_path(world) : NULL);
    struct attempt attempt = { reviewer };
    attempt.path = random_below(world, 4) ? NULL : random_path(world);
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
    attempt.fault = (enum fault)random_below(world, FAULT_KINDS);
    attempt.step = random_below(world, 35 + 6 * (unsigned)json_object_size(attempt.diff.modes));
    attempt.can_swap = random_below(world, 4) != 0;
    apply(world, &attempt, true);
}

static unsigned setting(const char *name, unsigned fallback)
{
    const char *value = getenv(name);
    return value ? (unsigned)strtoul(value, NULL, 10) : fallback;
}

TEST(model_of_random_edits_loses_nothing)
{
    static const char *const names[] = { "no fault", "full disk", "cancel", "kill" };
    memset(tally, 0, sizeof(tally));
    unsigned seed = setting("MODEL_SEED", 1);
    unsigned rounds = setting("MODEL_ROUNDS", 60);
    for (unsigned played = 0; played < rounds; seed++) {
        /* The harness's limit on a test's time would cut a long run short. */
        alarm(WORLD_TIMEOUT_S);
        struct world world;
        world_begin(&world, seed, NULL);
        for (unsigned i = 0; i < ROUNDS_PER_WORLD && played < rounds; i++, played++)
            play_round(&world);
        world_end(&world);
    }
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
    world_begin(&world, 1, ":");
    struct attempt attempt = { world.reviewers, .fault = fault, .can_swap = can_swap };
    enum outcome outcome = APPLIED_DESPITE_FAULT;
    for (; outcome != APPLIED; attempt.step++) {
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
