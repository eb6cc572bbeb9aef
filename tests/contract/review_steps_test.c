/* Which calls end with a step in the history of a review volume, and what that step is called. */
#include "support/tools.h"

#define STEP_TEST(name) TEST_IF(name, engine_has("review"))
#define GUEST_STEP_TEST(name) TEST_IF(name, engine_has("review") && has_guest())
#define FILE_OPTIONS(...) (&(hutch_file_options){ .size = sizeof(hutch_file_options), __VA_ARGS__ })

static void destroy_with_its_changes(void *box)
{
    hutch_sandbox_destroy(box, HUTCH_DESTROY_FORCE, NULL, NULL);
}

/* The project has the file "old", and is the working directory. */
static hutch_sandbox *reviewing_sandbox(void)
{
    char *project = host_directory();
    write_file(text("%s/old", project), "old\n");
    hutch_sandbox *box =
        sandbox_from(text("{'reviewVolumes': {'%s': '/work'}, 'workingDir': '/work'}", project));
    start(box);
    return after_test(destroy_with_its_changes, box);
}

static void add_command(void *user_data, const hutch_step *step)
{
    const char **lines = user_data;
    if (strcmp(step->kind, "command") == 0)
        *lines = text("%s%s\n", *lines, step->command);
}

/* Returns a line for each step of the kind "command". */
static const char *commands_in_history(hutch_sandbox *box)
{
    const char *lines = "";
    assert_ok(hutch_review_history(box, add_command, &lines, NULL, &error));
    return lines;
}

/* Changes a file without ending a step, so that the next call that scans gets a step for it. */
static void change_unrecorded(hutch_sandbox *box)
{
    assert_true(hutch_review_begin_step(box));
    output_of(box, "echo more >>unrecorded");
    hutch_review_end_step(box, NULL);
}

static void ignore_bytes(void *user_data, const void *bytes, size_t length)
{
    (void)user_data, (void)bytes, (void)length;
}

static void ignore_process(void *user_data, const hutch_process *process)
{
    (void)user_data, (void)process;
}

static void cancel_at_output(void *cancel, hutch_stream stream, const void *bytes, size_t length)
{
    (void)stream, (void)bytes, (void)length;
    hutch_cancel_trigger(cancel);
}

/* Waits for the file, without a step and without learning anything about processes. */
static void await_unrecorded(hutch_sandbox *box, const char *line)
{
    assert_true(hutch_review_begin_step(box));
    await(box, line);
    hutch_review_end_step(box, NULL);
}

STEP_TEST(review_step_of_a_command_has_its_line_or_argv_and_nothing_else)
{
    hutch_sandbox *box = reviewing_sandbox();
    run(box, COMMAND(.command = "cat >a; echo $KEY >>a; exit 3", .env = WORDS("KEY=value"),
                     .stdin_data = "input", .stdin_length = 5));
    output_of(box, "cat a");
    run(box, COMMAND(.argv = WORDS("touch", "two words")));
    change_unrecorded(box);
    assert_true(hutch_result_not_started(run(box, COMMAND(.argv = WORDS("missing")))));
    assert_string_equal(commands_in_history(box),
                        "cat >a; echo $KEY >>a; exit 3\ntouch 'two words'\n");
}

STEP_TEST(review_step_follows_a_cancel_and_a_timeout)
{
    hutch_sandbox *box = reviewing_sandbox();
    hutch_cancel *cancel = new_cancel();
    assert_true(hutch_result_killed(
        run(box, COMMAND(.command = "touch a; echo; sleep 600", .cancel = cancel,
                         .on_output = cancel_at_output, .user_data = cancel))));
    /* On a busy machine the timeout could come before a command's own write. */
    change_unrecorded(box);
    assert_true(
        hutch_result_timed_out(run(box, COMMAND(.command = "sleep 600", .timeout_ms = 300))));
    assert_string_equal(commands_in_history(box), "touch a; echo; sleep 600\nsleep 600\n");
}

GUEST_STEP_TEST(review_step_follows_a_terminal_and_each_file_call_that_writes)
{
    hutch_sandbox *box = reviewing_sandbox();
    char *source = text("%s/file", host_directory());
    write_file(source, "content");
    run(box, COMMAND(.command = "touch t", .terminal = new_terminal(24, 80)));
    assert_ok(hutch_file_write(box, "src/a.js", "content", 7, NULL, &error));
    assert_ok(
        hutch_file_write(box, "old", "more", 4, FILE_OPTIONS(.flags = HUTCH_FILE_APPEND), &error));
    assert_ok(hutch_file_mkdir(box, "empty", NULL, &error));
    assert_ok(hutch_file_rename(box, "old", "new name", NULL, &error));
    assert_ok(hutch_file_remove(box, "src", FILE_OPTIONS(.flags = HUTCH_FILE_RECURSIVE), &error));
    assert_ok(hutch_file_copy_in(box, source, "copied", NULL, &error));
    change_unrecorded(box);
    assert_ok(hutch_file_read(box, "copied", ignore_bytes, NULL, &error));
    assert_ok(hutch_file_copy_out(box, "copied", source, NULL, &error));
    assert_string_equal(commands_in_history(box),
                        text("touch t\nwrite src/a.js\nappend old\nmkdir empty\n"
                             "rename old 'new name'\nremove src\ncopy %s copied\n",
                             source));
}

GUEST_STEP_TEST(review_step_of_a_process_is_recorded_once_by_whoever_learns_of_its_end)
{
    hutch_sandbox *box = reviewing_sandbox();
    uint64_t id = spawn(box, "touch a; read line; touch b");
    await_unrecorded(box, "test -e a");
    assert_null(process_of(box, id)->result);
    type(box, id, "\n");
    waited(box, id);

    change_unrecorded(box);
    hutch_sandbox *other = opened(hutch_sandbox_id(box));
    waited(other, id);
    assert_ok(hutch_process_list(other, ignore_process, NULL, NULL, &error));
    assert_ok(hutch_process_release(box, id, NULL, &error));
    assert_string_equal(commands_in_history(box), "touch a; read line; touch b\n");
}

static void note_if_running(void *is_running, const hutch_process *process)
{
    if (!process->result)
        *(bool *)is_running = true;
}

GUEST_STEP_TEST(review_step_of_a_process_follows_a_kill_and_a_list)
{
    hutch_sandbox *box = reviewing_sandbox();
    uint64_t id = spawn_with(box, COMMAND(.command = "touch a; sleep 600", .label = "server"));
    await_unrecorded(box, "test -e a");
    assert_true(killed(box, id, NULL));
    spawn_with(box, COMMAND(.argv = WORDS("touch", "b")));
    for (bool is_running = true; is_running; usleep(1000)) {
        is_running = false;
        assert_ok(hutch_process_list(box, note_if_running, &is_running, NULL, &error));
    }
    assert_string_equal(commands_in_history(box), "server\ntouch b\n");
}

static bool touch_file(void *box, int index)
{
    (void)index;
    return hutch_sandbox_exec(box, COMMAND(.command = "touch other"), NULL, NULL) == 0;
}

STEP_TEST(review_step_spans_the_calls_of_one_thread_between_begin_and_end)
{
    hutch_sandbox *box = reviewing_sandbox();
    assert_false(hutch_review_begin_step(sandbox_from("{}")));
    assert_true(hutch_review_begin_step(box));
    assert_int_equal(in_threads(1, touch_file, box), 1);
    output_of(box, "touch a");
    assert_true(hutch_review_begin_step(box));
    output_of(box, "touch b");
    hutch_review_end_step(box, "inner");
    output_of(box, "touch c");
    hutch_review_end_step(box, "outer");
    output_of(box, "touch d");
    assert_string_equal(commands_in_history(box), "touch other\nouter\ntouch d\n");
}

STEP_TEST(review_step_of_the_shell_tool_has_the_command_of_the_model)
{
    hutch_sandbox *box = reviewing_sandbox();
    hutch_workspace *workspace = workspace_of(box);
    ran(workspace, "mkdir src; cd src; export KEY=value; touch a");
    ran(workspace, "echo $KEY >b");
    change_unrecorded(box);
    tool_error(workspace, "execute_command", "{'command': 'true', 'cwd': '/missing'}");
    assert_string_equal(commands_in_history(box),
                        "mkdir src; cd src; export KEY=value; touch a\necho $KEY >b\n");
}

/* While the writer runs, every scan finds a change, so a second scan would be a second step. */
GUEST_STEP_TEST(review_step_is_one_for_each_tool_that_writes_and_none_for_one_that_reads)
{
    hutch_sandbox *box = reviewing_sandbox();
    hutch_workspace *workspace = workspace_of(box);
    uint64_t writer = spawn(box, "while :; do printf . >>growing; usleep 200; done");
    await_unrecorded(box, "test -e growing");
    ran(workspace, "touch a");
    said(workspace, "write_file", "{'path': 'src/a.js', 'content': 'one'}");
    said(workspace, "edit_file", "{'path': 'src/a.js', 'old_string': 'one', 'new_string': 'two'}");
    tool_error(workspace, "edit_file", "{'path': 'src/a.js', 'old_string': 'x', 'new_string': ''}");
    said(workspace, "read_file", "{'path': 'src/a.js'}");
    said(workspace, "list_files", "{}");
    said(workspace, "search_files", "{'pattern': 'two'}");
    said(workspace, "get_process_output", "{}");
    said_about(workspace, "get_process_output", text("%llu", (unsigned long long)writer), "");
    assert_string_equal(commands_in_history(box),
                        "touch a\nwrite_file src/a.js\nedit_file src/a.js\n");
}

GUEST_STEP_TEST(review_step_of_the_process_tools_names_the_process_and_never_its_input)
{
    hutch_sandbox *box = reviewing_sandbox();
    hutch_workspace *workspace = workspace_of(box);
    const char *line = "touch a; echo up; read x; touch b; echo done; sleep 600";
    const char *pid = number_after(
        said(workspace, "execute_command", text("{'command': '%s', 'wait_for': 'up'}", line)),
        "pid ");
    said_about(workspace, "send_input", pid, "'input': 'password\\n', 'wait_for': 'done'");
    change_unrecorded(box);
    said_about(workspace, "kill_process", pid, "");
    change_unrecorded(box);
    said_about(workspace, "get_process_output", pid, "");
    assert_string_equal(commands_in_history(box),
                        text("%s\nsend_input to %s\n%s\n", line, line, line));
}
