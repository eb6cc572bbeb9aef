/* A write keeps all that belongs to the file, and an edit overwrites nothing that it did not see.
 */
#include "support/background.h"

#define WITH(...) (&(hutch_file_options){ .size = sizeof(hutch_file_options), __VA_ARGS__ })

/* The command appends numbered lines until it is told to stop, and then notes how many it wrote. */
#define COUNTING(append)                                                                           \
    "n=0; until [ -e /tmp/stop ]; do n=$((n + 1)); " append "; usleep 200; done"
#define REOPENING COUNTING("echo line $n >>$f || exit") "; echo $n >/tmp/count"
#define HOLDING COUNTING("echo line $n || exit") " >>$f; echo $n >/tmp/count"

/* Returns NULL for an edit that was acknowledged, and otherwise the reason. */
static const char *edit(hutch_workspace *workspace, const char *path, const char *old,
                        const char *new)
{
    const char *json =
        text("{\"path\": \"%s\", \"old_string\": \"%s\", \"new_string\": \"%s\"}", path, old, new);
    hutch_tool_result *result = NULL;
    if (hutch_workspace_call(workspace, "edit_file", json, strlen(json), NULL, &result, NULL) < 0)
        return "the call failed";
    const char *reason = result->is_error ? text("%s", result->text) : NULL;
    hutch_tool_result_free(result);
    return reason;
}

static void assert_edited(hutch_sandbox *box, const char *path, const char *old, const char *new)
{
    const char *reason = edit(workspace_of(box), path, old, new);
    if (reason)
        fail_msg("%s", reason);
}

static int put(hutch_sandbox *box, const char *path, const char *content,
               const hutch_file_options *options)
{
    return hutch_file_write(box, path, content, strlen(content), options, &error);
}

enum { EDITS_MAX = 100 };

struct race {
    const char *path;
    int edit_count;
    bool only_grows;
    hutch_workspace *servers[2];
    bool accepted[EDITS_MAX];
};

/* Each server has edits that grow the file, and edits that shrink it. */
static const char *edited_slot(const struct race *race, int slot)
{
    bool grows = race->only_grows || slot % 4 < 2;
    return text(grows ? "<%d is now longer>" : "<%d>", slot);
}

static bool edit_slots(void *context, int server)
{
    struct race *race = context;
    for (int slot = server; slot < race->edit_count; slot += 2)
        race->accepted[slot] = !edit(race->servers[server], race->path, text("<%d old>", slot),
                                     edited_slot(race, slot));
    return true;
}

/* Requires the file to hold exactly the acknowledged edits and all the appended lines. Returns how
 * many edits were acknowledged. */
static int run_race(hutch_sandbox *box, struct race race, const char *appender)
{
    output_of(box, text("rm -f /tmp/stop; seq 0 %d | sed 's/.*/<& old>/' >>%s", race.edit_count - 1,
                        race.path));
    uint64_t process = spawn(box, text("f=%s; %s", race.path, appender));
    await(box, text("grep -q line %s", race.path));
    for (int i = 0; i < 2; i++)
        race.servers[i] = workspace_of(opened(hutch_sandbox_id(box)));
    assert_int_equal(in_threads(2, edit_slots, &race), 2);
    output_of(box, "touch /tmp/stop");
    assert_true(hutch_result_success(waited(box, process)));

    char *expected;
    size_t length;
    FILE *stream = open_memstream(&expected, &length);
    int accepted = 0;
    for (int slot = 0; slot < race.edit_count; slot++) {
        accepted += race.accepted[slot];
        fprintf(stream, "%s\n",
                race.accepted[slot] ? edited_slot(&race, slot) : text("<%d old>", slot));
    }
    long line_count = strtol(output_of(box, "cat /tmp/count"), NULL, 10);
    for (long line = 1; line <= line_count; line++)
        fprintf(stream, "line %ld\n", line);
    fclose(stream);
    after_test(free, expected);
    print_message("%d of %d edits were accepted, beside %ld appended lines\n", accepted,
                  race.edit_count, line_count);
    assert_ok(put(box, "/tmp/expected", expected, NULL));
    hutch_result *comparison =
        sh(box, text("diff -U0 /tmp/expected %s >/tmp/differences || { grep -c '^-[^-]' "
                     "/tmp/differences; exit 1; }",
                     race.path));
    if (!hutch_result_success(comparison))
        fail_msg("the file differs; lines that are missing: %s", out(comparison));
    return accepted;
}

GUEST_TEST(edit_loses_nothing_beside_an_appender_that_reopens_the_file)
{
    struct race race = { "shared", 100 };
    assert_in_range(run_race(sandbox_from("{}"), race, REOPENING), 90, 100);
}

/* Not every filesystem can shrink a file that is being appended to. */
static bool can_shrink_beside_appender(hutch_sandbox *box, const char *path)
{
    uint64_t holder = spawn(box, text("exec 3>>%s; echo long >&3; echo up; sleep 600", path));
    await_output(box, holder, "up");
    const char *reason = edit(workspace_of(box), path, "long", "s");
    if (reason)
        assert_contains(reason, "could be lost if the file were shortened");
    assert_string_equal(output_of(box, text("cat %s", path)), reason ? "long\n" : "s\n");
    assert_true(killed(box, holder, "KILL"));
    return !reason;
}

GUEST_TEST(edit_loses_nothing_beside_an_appender_that_holds_the_file_open)
{
    hutch_sandbox *box = sandbox_from("{}");
    struct race race = { "held", 100, .only_grows = !can_shrink_beside_appender(box, "probe") };
    assert_in_range(run_race(box, race, HOLDING), 90, 100);
    race.path = "followed";
    output_of(box, "touch followed");
    spawn(box, "tail -f followed >/dev/null");
    assert_in_range(run_race(box, race, REOPENING), 90, 100);

    assert_false(can_shrink_beside_appender(box, "/dev/shm/probe"));
    race = (struct race){ "/dev/shm/held", 100, .only_grows = true };
    assert_in_range(run_race(box, race, HOLDING), 90, 100);
}

TEST_IF(edit_loses_nothing_in_a_file_of_another_user, has_guest() && engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "touch /dev/shm/f; chown agent /dev/shm/f");
    assert_in_range(run_race(box, (struct race){ "/dev/shm/f", 100 }, REOPENING), 90, 100);
    /* Without this capability root cannot act as the owner, and so gets no lease. */
    box = sandbox_from("{'capDrop': ['SETUID']}");
    output_of(box, "touch /dev/shm/f; chown agent /dev/shm/f");
    struct race race = { "/dev/shm/f", 100, .only_grows = true };
    assert_in_range(run_race(box, race, REOPENING), 90, 100);
    assert_edited(box, "/dev/shm/f", "line 1\\n", "");
    assert_string_equal(output_of(box, "stat -c %U /dev/shm/f"), "agent\n");
}

GUEST_TEST(edit_waits_for_no_reader_and_refuses_a_writer_that_would_undo_it)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t reader = spawn(box, "echo one two >/dev/shm/f; exec 3</dev/shm/f; echo up; read _; "
                                 "cat <&3");
    await_output(box, reader, "up");
    assert_edited(box, "/dev/shm/f", "one", "first");
    assert_edited(box, "/dev/shm/f", "two", "2");
    type(box, reader, "\n");
    assert_string_equal(out(waited(box, reader)), "up\nfirst 2\n");

    uint64_t writer = spawn(box, "exec 3>log; echo one >&3; echo up; read _; echo two >&3");
    await_output(box, writer, "up");
    const char *reason = edit(workspace_of(box), "log", "one", "a longer line");
    assert_non_null(reason);
    assert_contains(reason, "open for writing in another process");
    type(box, writer, "\n");
    waited(box, writer);
    assert_string_equal(output_of(box, "cat log; ls -A"), "one\ntwo\nlog\n");
}

GUEST_TEST(edit_moves_a_large_file_whole_beside_an_appender)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t holder = spawn(box, "exec 3>>f; { echo start; seq 100000; } >&3; echo up; read _; "
                                 "echo end >&3");
    await_output(box, holder, "up");
    assert_edited(box, "f", "start", repeated('x', 300000));
    type(box, holder, "\n");
    waited(box, holder);
    output_of(box, "{ printf %0300000d 0 | tr 0 x; echo; seq 100000; echo end; } | cmp - f");
}

GUEST_TEST(write_keeps_the_later_output_of_a_process_that_has_the_file_open)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *source = text("%s/source", host_directory());
    write_file(source, "copied\n");
    uint64_t holder = spawn(box, "exec 3>>a 4>>b; echo up; read _; echo later >&3; echo later >&4");
    await_output(box, holder, "up");
    assert_ok(put(box, "a", "written\n", NULL));
    assert_ok(hutch_file_copy_in(box, source, "b", NULL, &error));
    type(box, holder, "\n");
    waited(box, holder);
    assert_string_equal(output_of(box, "cat a b"), "written\nlater\ncopied\nlater\n");
}

GUEST_TEST(write_keeps_hard_links)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "echo old content >a; ln a b; chmod 640 a");
    assert_ok(put(box, "a", "new", NULL));
    assert_string_equal(output_of(box, "cat b"), "new");
    assert_edited(box, "a", "new", "edited");
    assert_string_equal(output_of(box, "cat b; stat -c ' %h %a' b"), "edited 2 640\n");

    const char *host = host_directory();
    assert_ok(hutch_file_copy_out(box, "a", text("%s/d", host), NULL, &error));
    assert_ok(put(box, "a", "", WITH(.mode = 0600)));
    assert_string_equal(output_of(box, "stat -c '%s %a' b"), "0 600\n");
    assert_ok(hutch_file_copy_in(box, text("%s/d", host), "a", NULL, &error));
    assert_string_equal(output_of(box, "cat b; stat -c ' %h %a' b; ls -A"), "edited 2 640\na\nb\n");
}

GUEST_TEST(write_replaces_a_running_program)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "cp /bin/busybox sh");
    uint64_t program = spawn(box, "./sh -c 'echo up; read _; echo alive'");
    await_output(box, program, "up");
    assert_ok(put(box, "sh", "new", NULL));
    type(box, program, "\n");
    assert_string_equal(out(waited(box, program)), "up\nalive\n");
    assert_string_equal(output_of(box, "cat sh"), "new");
}

GUEST_TEST(write_in_place_leaves_the_old_content_when_the_disk_is_full)
{
    hutch_sandbox *box = sandbox_from("{}");
    /* There is room for the draft, but not for the file to grow as well. */
    output_of(box, "cd /dev/shm; echo old >a; ln a b; head -c 1500000 /dev/zero >room; "
                   "cat /dev/zero >filler; rm room");
    const char *content = repeated('n', 1000000);
    assert_fails(put(box, "/dev/shm/a", content, WITH(.mode = 0600)), HUTCH_ENO_SPACE, "no space");
    const char *reason = edit(workspace_of(box), "/dev/shm/a", "old", content);
    assert_non_null(reason);
    assert_contains(reason, "no space");
    assert_string_equal(output_of(box, "cd /dev/shm; cat a b; stat -c %a a; ls -A"),
                        "old\nold\n644\na\nb\nfiller\n");
}

GUEST_TEST(write_reaches_a_file_in_a_read_only_directory)
{
    /* Without this capability, the modes apply to root too. */
    hutch_sandbox *box = engine_has("many-users")
                             ? sandbox_from(text("{'image': '%s'}", image("user")))
                             : sandbox_from("{'capDrop': ['DAC_OVERRIDE']}");
    output_of(box, "mkdir d; echo old >d/f; chmod 555 d; ! touch d/other");
    assert_ok(put(box, "d/f", "written", NULL));
    assert_edited(box, "d/f", "written", "edited");
    assert_string_equal(output_of(box, "cat d/f; ls -A d"), "editedf\n");
    assert_fails(put(box, "d/new", "", NULL), HUTCH_EDENIED, "permission denied");
}

static void note_time(void *ms, const hutch_file *file)
{
    *(int64_t *)ms = file->modified_s * 1000 + file->modified_ns / 1000000;
}

struct contest {
    hutch_sandbox *box;
    hutch_file_options *options;
    int refusal;
    int codes[8];
};

static bool compete(void *context, int index)
{
    struct contest *contest = context;
    contest->codes[index] =
        hutch_file_write(contest->box, "f", text("%d", index), 1, contest->options, NULL);
    return contest->codes[index] == contest->refusal;
}

static void assert_one_wins(struct contest contest)
{
    assert_int_equal(in_threads(8, compete, &contest), 7);
    assert_int_equal(contest.codes[strtol(output_of(contest.box, "cat f"), NULL, 10)], 0);
    assert_string_equal(output_of(contest.box, "ls -A"), "f\n");
}

GUEST_TEST(write_condition_holds_for_only_one_of_racing_writes)
{
    hutch_sandbox *box = sandbox_from("{}");
    for (int round = 0; round < 10; round++) {
        output_of(box, "rm -f f");
        assert_one_wins(
            (struct contest){ box, WITH(.flags = HUTCH_FILE_NO_REPLACE), HUTCH_EEXISTS });
        int64_t ms;
        assert_ok(hutch_file_stat(box, "f", note_time, WITH(.user_data = &ms), &error));
        assert_one_wins((struct contest){
            box, WITH(.flags = HUTCH_FILE_IF_UNMODIFIED, .expected_modified_ms = ms),
            HUTCH_ECONFLICT });
    }
}

static int64_t give_after_a_change(void *box, __attribute__((unused)) void *buffer,
                                   __attribute__((unused)) size_t size)
{
    output_of(box, "echo theirs >>f");
    return 0;
}

GUEST_TEST(write_condition_is_checked_when_the_content_has_arrived)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_file_options *absent = WITH(.flags = HUTCH_FILE_NO_REPLACE, .user_data = box);
    hutch_file_options *unmodified =
        WITH(.flags = HUTCH_FILE_IF_UNMODIFIED, .expected_modified_ms = 5000, .user_data = box);
    assert_fails(hutch_file_write_from(box, "f", give_after_a_change, absent, &error),
                 HUTCH_EEXISTS, "exists");
    output_of(box, "touch -d @5 f");
    assert_fails(hutch_file_write_from(box, "f", give_after_a_change, unmodified, &error),
                 HUTCH_ECONFLICT, "has changed");
    assert_string_equal(output_of(box, "cat f; touch -d @5 f"), "theirs\ntheirs\n");
    assert_ok(put(box, "f", "mine", unmodified));
    assert_ok(put(box, "d/missing", "made", unmodified));
    assert_fails(hutch_file_rename(box, "f", "d/missing", absent, &error), HUTCH_EEXISTS, "exists");
    assert_ok(hutch_file_rename(box, "f", "g", absent, &error));
    assert_string_equal(output_of(box, "cat g d/missing; ln -s nowhere link"), "minemade");
    assert_fails(put(box, "link", "", absent), HUTCH_EEXISTS, "exists");

    assert_fails(put(box, "g", "", WITH(.flags = HUTCH_FILE_APPEND | HUTCH_FILE_NO_REPLACE)),
                 HUTCH_EINVALID, "HUTCH_FILE_NO_REPLACE");
    assert_fails(put(box, "g", "", WITH(.expected_modified_ms = 1)), HUTCH_EINVALID,
                 "without HUTCH_FILE_IF_UNMODIFIED");
    assert_fails(hutch_file_rename(box, "g", "h", unmodified, &error), HUTCH_EINVALID,
                 "HUTCH_FILE_IF_UNMODIFIED");
}
