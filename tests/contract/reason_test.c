/* Failures that share a code have different reasons, and a result says whether its program started.
 */
#include "support/background.h"

#define assert_fails_because(call, code, reason)                                                   \
    check_reason(call, code, reason, __FILE__, __LINE__)

/* It compares names, so that a failure is readable and the names are tested too. */
static void check_reason(int code, int expected_code, const char *expected_reason, const char *file,
                         int line)
{
    const char *reason = hutch_reason_name(hutch_error_reason(error));
    _assert_string_equal(reason ? reason : "none", expected_reason, file, line);
    check_fails(code, expected_code, "", file, line);
}

static void ignore_bytes(void *user_data, const void *bytes, size_t length)
{
    (void)user_data;
    (void)bytes;
    (void)length;
}

static void ignore_file(void *user_data, const hutch_file *file)
{
    (void)user_data;
    (void)file;
}

static int read_path(hutch_sandbox *box, const char *path)
{
    return hutch_file_read(box, path, ignore_bytes, NULL, &error);
}

GUEST_TEST(reason_of_a_failed_file_operation)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkdir dir && touch dir/file && ln -s loop loop && mkfifo fifo");
    assert_fails_because(read_path(box, "dir"), HUTCH_EINVALID, "is_a_directory");
    assert_fails_because(hutch_file_write(box, "dir", "x", 1, NULL, &error), HUTCH_EINVALID,
                         "is_a_directory");
    assert_fails_because(read_path(box, "dir/file/x"), HUTCH_EINVALID, "not_a_directory");
    assert_fails_because(hutch_file_list(box, "dir/file", ignore_file, NULL, &error),
                         HUTCH_EINVALID, "not_a_directory");
    assert_fails_because(read_path(box, "loop"), HUTCH_EINVALID, "link_loop");
    assert_fails_because(hutch_file_write(box, "loop", "x", 1, NULL, &error), HUTCH_EINVALID,
                         "link_loop");
    assert_fails_because(read_path(box, "fifo"), HUTCH_EINVALID, "not_a_regular_file");
    assert_fails_because(read_path(box, repeated('n', 300)), HUTCH_EINVALID, "name_too_long");
    assert_fails_because(read_path(box, "missing"), HUTCH_ENOT_FOUND, "no_such_file");
    assert_fails_because(hutch_file_remove(box, "dir", NULL, &error), HUTCH_EEXISTS,
                         "directory_not_empty");
    assert_fails_because(hutch_file_mkdir(box, "dir", NULL, &error), HUTCH_EEXISTS, "none");
}

GUEST_TEST(reason_of_a_write_to_a_read_only_root)
{
    hutch_sandbox *box = sandbox_from("{'readonlyRootfs': true, 'tmpfs': ['/workspace']}");
    assert_fails_because(hutch_file_write(box, "/etc/new", "x", 1, NULL, &error), HUTCH_EDENIED,
                         "read_only_file_system");
}

GUEST_TEST(reason_of_a_copy_on_either_side)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *host = host_directory();
    write_file(text("%s/file", host), "content");
    output_of(box, "touch file");
    assert_fails_because(hutch_file_copy_in(box, text("%s/missing", host), ".", NULL, &error),
                         HUTCH_ENOT_FOUND, "no_such_file");
    assert_fails_because(hutch_file_copy_in(box, text("%s/file/x", host), ".", NULL, &error),
                         HUTCH_EINVALID, "not_a_directory");
    assert_fails_because(hutch_file_copy_out(box, "file", text("%s/file/x", host), NULL, &error),
                         HUTCH_EINVALID, "not_a_directory");
    assert_fails_because(hutch_file_copy_out(box, "missing", host, NULL, &error), HUTCH_ENOT_FOUND,
                         "no_such_file");
}

TEST(reason_of_a_bad_cwd)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *command = COMMAND(.command = "true", .cwd = "missing");
    assert_fails_because(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID, "bad_cwd");
    command->cwd = "/etc/passwd";
    assert_fails_because(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID, "bad_cwd");
    if (has_guest())
        assert_fails_because(hutch_process_spawn(box, command, NULL, &error), HUTCH_EINVALID,
                             "bad_cwd");
}

/* Without a guest the engine looks the user up, and hutch does not know Apple's message for it. */
static bool recognises_unknown_users(hutch_sandbox *box)
{
    const char *engine = json_string_value(json_object_get(info_of(box), "engine"));
    return has_guest() || strcmp(engine, "apple") != 0;
}

TEST(reason_of_an_unknown_user)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *reason = recognises_unknown_users(box) ? "unknown_user" : "none";
    hutch_exec_options *command = COMMAND(.command = "true", .user = "nobody-here");
    assert_fails_because(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID, reason);
    if (!has_guest())
        return;
    assert_fails_because(hutch_process_spawn(box, command, NULL, &error), HUTCH_EINVALID, reason);
    hutch_file_options options = { .size = sizeof(options), .user = "nobody-here" };
    assert_fails_because(hutch_file_mkdir(box, "dir", &options, &error), HUTCH_EINVALID, reason);
}

TEST(reason_of_a_wrong_option)
{
    hutch_config *config = config_from("{}");
    assert_fails_because(hutch_config_set(config, "imgae", "host", &error), HUTCH_EINVALID,
                         "unknown_option");
    const char *json = "{\"imgae\": \"host\"}";
    assert_fails_because(hutch_config_load_json(config, json, strlen(json), 0, &error),
                         HUTCH_EINVALID, "unknown_option");
    assert_fails_because(hutch_config_set(config, "memory", "plenty", &error), HUTCH_EINVALID,
                         "bad_option_value");
}

TEST(reason_of_a_missing_sandbox)
{
    hutch_sandbox *missing;
    assert_fails_because(hutch_sandbox_open(&missing, "never-made", NULL, NULL, &error),
                         HUTCH_ENOT_FOUND, "no_such_sandbox");

    hutch_sandbox *box = sandbox_from("{}");
    start(box);
    hutch_sandbox *other_client = opened(hutch_sandbox_id(box));
    assert_ok(hutch_sandbox_destroy(box, 0, NULL, &error));
    assert_fails_because(hutch_sandbox_exec(other_client, COMMAND(.command = "true"), NULL, &error),
                         HUTCH_ENOT_FOUND, "no_such_sandbox");
    if (has_guest())
        assert_fails_because(hutch_process_get(other_client, 1, 0, NULL, NULL, &error),
                             HUTCH_ENOT_FOUND, "no_such_sandbox");
}

GUEST_TEST(reason_of_a_missing_process)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "sleep 600");
    assert_fails_because(hutch_process_get(box, 1, 0, NULL, NULL, &error), HUTCH_ENOT_FOUND,
                         "no_such_process");
    assert_fails_because(hutch_process_wait(box, 1, 0, NULL, NULL, &error), HUTCH_ENOT_FOUND,
                         "no_such_process");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_fails_because(hutch_process_get(box, id, 0, NULL, NULL, &error), HUTCH_ENOT_FOUND,
                         "no_such_process");
}

typedef hutch_result *(*run_fn)(hutch_sandbox *box, const hutch_exec_options *command);

static void check_which_programs_start(run_fn run_to_end)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "printf '#!/bin/sh\\nexit $1\\n' >exits; cp exits data; chmod +x exits");
    const struct {
        const hutch_exec_options *command;
        int exit_code;
        bool not_started;
    } cases[] = {
        { COMMAND(.argv = WORDS("no-such-program")), 127, true },
        { COMMAND(.argv = WORDS("./no-such-program")), 127, true },
        { COMMAND(.argv = WORDS("./data", "0")), 126, true },
        /* The script of the transport 'exec' has a function of this name. */
        { COMMAND(.argv = WORDS("run")), 127, true },
        { COMMAND(.argv = WORDS("./exits", "126")), 126, false },
        { COMMAND(.argv = WORDS("./exits", "127")), 127, false },
        { COMMAND(.argv = WORDS("sh", "-c", "exit 127")), 127, false },
        { COMMAND(.argv = WORDS("exit", "127")), 127, false },
        { COMMAND(.command = "no-such-program"), 127, false },
        { COMMAND(.argv = WORDS("true")), 0, false },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        hutch_result *result = run_to_end(box, cases[i].command);
        if (hutch_result_exit_code(result) != cases[i].exit_code ||
            hutch_result_not_started(result) != cases[i].not_started)
            fail_msg("case %zu exited with %d, and not_started is %d: %s", i,
                     hutch_result_exit_code(result), hutch_result_not_started(result), err(result));
        assert_string_equal(out(result), "");
        assert_ptr_equal(json_object_get(result_json(result), "notStarted"),
                         json_boolean(cases[i].not_started));
    }
}

TEST(reason_tells_a_program_that_never_started)
{
    check_which_programs_start(run);
}

GUEST_TEST(reason_names_the_interpreter_of_a_script_that_exists)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "printf '#!/bin/sh\\r\\n' >crlf; chmod +x crlf");
    hutch_result *result = run(box, COMMAND(.argv = WORDS("./crlf")));
    assert_int_equal(hutch_result_exit_code(result), 127);
    assert_true(hutch_result_not_started(result));
    assert_non_null(strstr(err(result), "./crlf: its interpreter was not found"));
}

static hutch_result *run_in_background(hutch_sandbox *box, const hutch_exec_options *command)
{
    uint64_t id = spawn_with(box, command);
    hutch_result *result = waited(box, id);
    assert_int_equal(hutch_result_not_started(process_of(box, id)->result),
                     hutch_result_not_started(result));
    return result;
}

GUEST_TEST(reason_tells_a_background_program_that_never_started)
{
    check_which_programs_start(run_in_background);
}
