/* A model of review while the agent is still writing. The user diffs, applies and discards at
 * random, and edits the top of a file that the agent appends to. No call may fail or end the
 * writer, the host may never get a version that the sandbox did not have, and nothing that the
 * writer wrote may be lost unless a discard named it. */
#include "e2e/review/model/oracle.h"

enum { HEAD_LINES = 10, VERSION_LINES = 50 };

/* Each turn writes its number in each of the ways in which programs write. The files below `churn`
 * come and go, and change their type. */
static const char writer[] =
    "exec 3>>held; i=0; until [ -e /tmp/stop ]; do i=$((i + 1))\n"
    "echo $i >&3; echo $i >>appended; echo $i >>shared; echo $i >made/$i\n"
    "yes $i | head -n 50 >replaced.tmp; mv replaced.tmp replaced\n"
    "{ mkdir -p churn/$((i % 3))/in; echo $i >churn/$((i % 3))/in/file\n"
    "rm -rf churn/$(((i + 1) % 3)); echo $i >churn/$(((i + 2) % 3)); } 2>/dev/null\n"
    "rm -rf churn/$(((i + 1) % 3)); echo $i >/tmp/turn; usleep 2000; done; echo $i >/tmp/last";

struct run {
    const char *project;
    hutch_sandbox *sandbox;
    unsigned host_edits;
};

static const char *content_of(const json_t *tree, const char *path)
{
    const char *content = json_string_value(json_object_get(tree, path));
    return content ? content : "";
}

/* Returns N, after checking that the text holds the numbers from 1 to N. */
static unsigned count_turns(const char *path, const char *lines)
{
    unsigned count = 0;
    for (char *end; *lines; lines = end + 1) {
        count++;
        require(strtoul(lines, &end, 10) == count && *end == '\n',
                "%s has '%.20s' in the place of turn %u", path, lines, count);
    }
    return count;
}

/* Returns the number of turns that all the growing files hold. */
static unsigned check_host(const struct run *run)
{
    json_t *host = snapshot_of(run->project).files;
    const char *shared = content_of(host, "shared");
    const char *top = text("edit %u\n", run->host_edits);
    require(strncmp(shared, top, strlen(top)) == 0, "the host has lost its edit %u",
            run->host_edits);
    for (unsigned i = 0; i < HEAD_LINES; i++)
        shared = strchr(shared, '\n') + 1;
    const unsigned counts[] = { count_turns("held", content_of(host, "held")),
                                count_turns("appended", content_of(host, "appended")),
                                count_turns("shared", shared) };

    const char *version = content_of(host, "replaced");
    size_t line_length = strcspn(version, "\n") + 1;
    require(strlen(version) == line_length * VERSION_LINES &&
                memcmp(version, version + line_length, line_length * (VERSION_LINES - 1)) == 0,
            "the host has got a mix of two versions: %s", version);
    unsigned least = counts[0] < counts[1] ? counts[0] : counts[1];
    return least < counts[2] ? least : counts[2];
}

static void add_size(void *sizes, const hutch_change *change)
{
    json_object_set_new(sizes, change->path, json_integer((json_int_t)change->new_size_bytes));
}

static void count_conflict(void *count, const hutch_change *change)
{
    *(unsigned *)count += change->conflicts;
}

/* Either the host gets the very bytes that were shown, or the apply is refused. */
static void apply_what_was_shown(const struct run *run)
{
    char digest[HUTCH_DIGEST_SIZE];
    json_t *sizes = new_object();
    const char *const *paths = WORDS("appended");
    assert_ok(hutch_review_diff(run->sandbox,
                                REVIEW(.paths = paths, .on_change = add_size, .user_data = sizes),
                                digest, &error));
    size_t expected = strlen(content_of(snapshot_of(run->project).files, "appended"));
    int r =
        hutch_review_apply(run->sandbox, REVIEW(.paths = paths, .expected_digest = digest), &error);
    if (r < 0)
        assert_fails(r, HUTCH_ECONFLICT, "digest");
    else if (json_object_size(sizes))
        expected = (size_t)json_integer_value(json_object_get(sizes, "appended"));
    require(strlen(content_of(snapshot_of(run->project).files, "appended")) == expected,
            "the host has got something other than what the diff showed");
}

static void discard_beside_the_writer(const struct run *run)
{
    output_of(run->sandbox, "echo unwanted >>quiet");
    assert_ok(hutch_review_discard(run->sandbox, REVIEW(.paths = WORDS("quiet", "churn")), &error));
    assert_string_equal(output_of(run->sandbox, "cat quiet"), "quiet\n");
}

static void play_round(struct run *run)
{
    /* The writer must have made a turn since the last round, which also shows that it lives. */
    await(run->sandbox, "rm -f /tmp/turn; usleep 10000; [ -e /tmp/turn ]");
    unsigned choice = random_below(6);
    trace("choice %u", choice);
    if (choice == 0) {
        unsigned conflicts = 0;
        assert_ok(hutch_review_diff(run->sandbox,
                                    REVIEW(.on_change = count_conflict, .user_data = &conflicts),
                                    NULL, &error));
        require(!conflicts, "the diff has %u conflicts", conflicts);
    } else if (choice == 1) {
        apply_what_was_shown(run);
    } else if (choice == 2) {
        discard_beside_the_writer(run);
    } else {
        if (choice == 3)
            host_output(run->project, text("sed -i '1s/.*/edit %u/' shared", ++run->host_edits));
        assert_ok(hutch_review_apply(run->sandbox, NULL, &error));
    }
    check_host(run);
}

static struct run start_writer(void)
{
    struct run run = { .project = host_directory() };
    host_output(run.project,
                text("mkdir made churn; : >held; : >appended; echo quiet >quiet; echo '*.tmp' "
                     ">.gitignore; (echo edit 0; seq -f 'head %%g' 2 %d) >shared; "
                     "for i in $(seq %d); do echo 0; done >replaced",
                     HEAD_LINES, VERSION_LINES));
    run.sandbox = start_reviewing(run.project);
    output_of(run.sandbox, text("(%s) >/dev/null 2>&1 &", writer));
    return run;
}

/* Ends the writer, applies the rest, and returns the number of turns that the writer has made. */
static unsigned finish(const struct run *run)
{
    await(run->sandbox, "touch /tmp/stop; [ -s /tmp/last ]");
    assert_ok(hutch_review_apply(run->sandbox, REVIEW(.flags = HUTCH_REVIEW_IGNORED), &error));
    json_t *wrong = differences(tree_on_host(run->project), tree_in_sandbox(run->sandbox));
    require(!json_object_size(wrong), "the two sides differ at %s", names_of(wrong));
    unsigned turns = (unsigned)strtoul(output_of(run->sandbox, "cat /tmp/last"), NULL, 10);
    assert_ok(hutch_sandbox_destroy(run->sandbox, 0, NULL, &error));
    return turns;
}

static void play(unsigned rounds)
{
    struct run run = start_writer();
    for (unsigned i = 0; i < rounds; i++)
        play_round(&run);
    unsigned turns = finish(&run);
    require(check_host(&run) == turns, "the host has %u of %u turns", check_host(&run), turns);
    json_t *made = tree_on_host(text("%s/made", run.project));
    for (unsigned turn = 1; turn <= turns; turn++)
        require(strtoul(content_of(made, text("%u", turn)), NULL, 10) == turn,
                "the file of turn %u is lost", turn);
}

TEST(model_of_a_writing_agent_loses_nothing)
{
    play_seeds(play, 30, 15);
}

TEST(model_of_a_writing_agent_can_be_discarded_whole)
{
    use_seed(1);
    struct run run = start_writer();
    json_t *before = snapshot_of(run.project).stamps;
    for (unsigned i = 0; i < 10; i++) {
        await(run.sandbox, "rm -f /tmp/turn; usleep 10000; [ -e /tmp/turn ]");
        assert_ok(hutch_review_discard(run.sandbox, NULL, &error));
    }
    json_t *touched = differences(before, snapshot_of(run.project).stamps);
    require(!json_object_size(touched), "a discard has touched the host's %s", names_of(touched));
    finish(&run);
}
