/* Input and output are bytes, and none is lost. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "support/sandboxes.h"

static void assert_output(const hutch_result *result, const char *bytes, size_t length)
{
    size_t actual;
    const char *output = hutch_result_output(result, HUTCH_STDOUT, &actual);
    assert_int_equal(actual, length);
    assert_true(memcmp(output, bytes, length) == 0);
}

TEST(io_stdin_is_at_its_end_unless_given)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 5000}");
    assert_string_equal(output_of(box, "cat; echo end"), "end\n");
    assert_string_equal(out(run(box, COMMAND(.command = "cat; echo end", .stdin_data = ""))),
                        "end\n");
}

TEST(io_stdin_arrives_whole)
{
    hutch_sandbox *box = sandbox_from("{}");
    enum { SIZE = 10000000 };
    const char *bytes = random_bytes(1, SIZE);
    assert_string_equal(
        out(run(box, COMMAND(.command = "wc -c", .stdin_data = bytes, .stdin_length = 65537))),
        "65537\n");
    assert_output(run(box, COMMAND(.command = "cat", .stdin_data = bytes, .stdin_length = SIZE,
                                   .max_retained_bytes = SIZE)),
                  bytes, SIZE);
}

TEST(io_stdin_comes_from_a_descriptor)
{
    enum { SIZE = 3000000 };
    const char *bytes = random_bytes(2, SIZE);
    FILE *file = tmpfile();
    assert_int_equal(fwrite(bytes, 1, SIZE, file), SIZE);
    fseek(file, 0, SEEK_SET);
    hutch_exec_options *cat = COMMAND(.command = "cat", .flags = HUTCH_EXEC_STDIN_FD,
                                      .stdin_fd = fileno(file), .max_retained_bytes = SIZE);
    hutch_sandbox *box = sandbox_from("{}");
    assert_output(run(box, cat), bytes, SIZE);
    fclose(file);

    cat->stdin_fd = open("/", O_RDONLY);
    assert_fails(hutch_sandbox_exec(box, cat, NULL, &error), HUTCH_ESYSTEM, "input cannot be read");
    close((int)cat->stdin_fd);
}

TEST(io_unread_stdin_holds_nothing_up)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 10000}");
    hutch_exec_options *command =
        COMMAND(.stdin_data = repeated('x', 5000000), .stdin_length = 5000000);
    command->command = "exec <&-; sleep 0.1; echo ok";
    assert_string_equal(out(run(box, command)), "ok\n");
    command->command = "head -c 2";
    assert_string_equal(out(run(box, command)), "xx");
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return usage.ru_maxrss / 1024;
#else
    return usage.ru_maxrss;
#endif
}

static bool flood_in_flat_memory(void *box, __attribute__((unused)) int index)
{
    hutch_result *result;
    long before = peak_kib();
    if (hutch_sandbox_exec(box, COMMAND(.command = "head -c 700000000 /dev/zero; echo end"),
                           &result, &error) < 0)
        return false;
    size_t length;
    const char *tail = hutch_result_output(result, HUTCH_STDOUT, &length);
    return hutch_result_success(result) && length == 1 << 20 &&
           strcmp(tail + length - 4, "end\n") == 0 &&
           hutch_result_dropped_bytes(result, HUTCH_STDOUT) == 700000004 - length &&
           peak_kib() - before < 48 << 10;
}

/* This runs in a child process, whose peak memory starts afresh. */
TEST(io_flood_keeps_the_tail_in_flat_memory)
{
    assert_int_equal(in_processes(1, flood_in_flat_memory, sandbox_from("{}")), 1);
}

TEST(io_result_follows_the_last_byte)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *zeros = repeated(0, 500000);
    for (int i = 0; i < 100; i++)
        assert_output(sh(box, "head -c 500000 /dev/zero"), zeros, 500000);
}

TEST(io_bytes_become_text_only_in_json)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_output(sh(box, "printf abc"), "abc", 3);
    hutch_result *result = sh(box, "printf 'a\\377\\000b'");
    assert_output(result, "a\377\0b", 4);
    json_t *as_text = json_object_get(result_json(result), "stdout");
    assert_int_equal(json_string_length(as_text), 6);
    assert_memory_equal(json_string_value(as_text), "a\xef\xbf\xbd\0b", 6);
}

struct seen {
    char bytes[3][64];
    size_t total;
    int calls;
};

static void remember(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    struct seen *seen = user_data;
    size_t room = sizeof(seen->bytes[0]) - 1 - strlen(seen->bytes[stream]);
    strncat(seen->bytes[stream], bytes, length < room ? length : room);
    seen->total += length;
    seen->calls++;
}

TEST(io_character_split_over_writes_stays_one)
{
    struct seen seen = { 0 };
    hutch_result *result =
        run(sandbox_from("{}"), COMMAND(.command = "printf '\\342\\230'; sleep 0.1; printf '\\225'",
                                        .on_output = remember, .user_data = &seen));
    assert_string_equal(seen.bytes[HUTCH_STDOUT], "\u2615");
    assert_field(result_json(result), "stdout", "\u2615");
}

TEST(io_retention_keeps_the_newest_and_callbacks_get_all)
{
    hutch_sandbox *box = sandbox_from("{}");
    struct seen seen = { 0 };
    hutch_exec_options *command =
        COMMAND(.command = "printf 'ab\u2615cd'; printf wxyz >&2", .max_retained_bytes = 4,
                .on_output = remember, .user_data = &seen);
    json_t *json = result_json(run(box, command));
    assert_field(json, "stdout", "cd");
    assert_true(json_is_true(json_object_get(json, "stdoutTruncated")));
    assert_int_equal(json_integer_value(json_object_get(json, "stdoutDroppedBytes")), 5);
    assert_field(json, "stderr", "wxyz");
    assert_true(json_is_false(json_object_get(json, "stderrTruncated")));
    assert_string_equal(seen.bytes[HUTCH_STDOUT], "ab\u2615cd");
    assert_string_equal(seen.bytes[HUTCH_STDERR], "wxyz");

    command->max_retained_bytes = HUTCH_RETAIN_NOTHING;
    hutch_result *result = run(box, command);
    assert_output(result, "", 0);
    assert_int_equal(hutch_result_dropped_bytes(result, HUTCH_STDERR), 4);
    assert_int_equal(seen.total, 22);
}

TEST(io_merged_streams_keep_their_order)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_result *result =
        run(box, COMMAND(.command = "for i in $(seq 1 2 999); do echo $i; echo $((i+1)) >&2; done",
                         .flags = HUTCH_EXEC_MERGE_STDERR));
    assert_string_equal(out(result), output_of(box, "seq 1000"));
    assert_string_equal(err(result), "");
}

struct stall {
    hutch_sandbox *box;
    atomic_bool stalled;
    atomic_bool released;
    size_t total;
    double until;
};

static void stall_until_released(void *user_data, __attribute__((unused)) hutch_stream stream,
                                 __attribute__((unused)) const void *bytes, size_t length)
{
    struct stall *stall = user_data;
    stall->total += length;
    stall->stalled = true;
    while (!stall->released && seconds_now() < stall->until)
        usleep(1000);
}

static bool stall_or_overtake(void *context, int index)
{
    struct stall *stall = context;
    hutch_exec_options *command = COMMAND(.command = "head -c 20000000 /dev/zero");
    if (index == 0) {
        command->on_output = stall_until_released;
        command->user_data = stall;
    }
    while (index != 0 && !stall->stalled)
        usleep(1000);
    hutch_result *result = NULL;
    bool succeeded = hutch_sandbox_exec(stall->box, command, &result, &error) == 0 &&
                     hutch_result_success(result);
    hutch_result_free(result);
    stall->released = true;
    stall->stalled = true;
    return succeeded;
}

TEST(io_slow_consumer_slows_only_its_own_command)
{
    struct stall stall = { sandbox_from("{'timeout': 30000}") };
    /* Without a link's window, a blocking relay holds the other command up until this one reads. */
    stall.until = seconds_now() + (is_exec_transport() && engine_has("blocking-relay") ? 3 : 1000);
    assert_int_equal(in_threads(2, stall_or_overtake, &stall), 2);
    assert_int_equal(stall.total, 20000000);
}

struct piped {
    hutch_sandbox *box;
    int ends[2];
    uint64_t dropped_bytes;
    size_t callback_bytes;
    const char *bytes;
    size_t length;
};

static void write_to_pipe(void *user_data, __attribute__((unused)) hutch_stream stream,
                          const void *bytes, size_t length)
{
    struct piped *piped = user_data;
    ssize_t written = write(piped->ends[1], bytes, length);
    piped->callback_bytes += written > 0 ? (size_t)written : 0;
}

static bool fill_or_check_pipe(void *context, int index)
{
    struct piped *piped = context;
    if (index == 0) {
        hutch_result *result = NULL;
        int r = hutch_sandbox_exec(
            piped->box,
            COMMAND(.command = "cat", .stdin_data = piped->bytes, .stdin_length = piped->length,
                    .max_retained_bytes = HUTCH_RETAIN_NOTHING, .on_output = write_to_pipe,
                    .user_data = piped, .on_output_fd = piped->ends[1]),
            &result, &error);
        close(piped->ends[1]);
        piped->dropped_bytes = r == 0 ? hutch_result_dropped_bytes(result, HUTCH_STDOUT) : 0;
        hutch_result_free(result);
        return r == 0;
    }
    char chunk[10000];
    size_t offset = 0;
    bool same = true;
    for (ssize_t got; (got = read(piped->ends[0], chunk, sizeof(chunk))) > 0; offset += (size_t)got)
        same = same && offset + (size_t)got <= piped->length &&
               memcmp(chunk, piped->bytes + offset, (size_t)got) == 0;
    close(piped->ends[0]);
    return same && offset == piped->length;
}

static struct piped pass_through_pipe(size_t length)
{
    struct piped piped = { .box = sandbox_from("{}"),
                           .bytes = random_bytes(1, length),
                           .length = length };
    start(piped.box);
    assert_int_equal(pipe(piped.ends), 0);
    assert_int_equal(in_threads(2, fill_or_check_pipe, &piped), 2);
    assert_int_equal(piped.dropped_bytes, length);
    return piped;
}

TEST(io_pipe_behind_the_callback_gets_every_byte_in_order)
{
    pass_through_pipe(3000000);
}

TEST_IF(io_bulk_output_bypasses_the_callback, engine_has("guest-is-init"))
{
    enum { SIZE = 30000000 };
    assert_true(pass_through_pipe(SIZE).callback_bytes < SIZE);
}

TEST(io_on_output_fd_is_checked)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *command =
        COMMAND(.command = "true", .on_output = write_to_pipe, .on_output_fd = -1);
    assert_fails(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID,
                 "HUTCH_RETAIN_NOTHING");
    command->max_retained_bytes = HUTCH_RETAIN_NOTHING;
    assert_fails(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID, "not an open");
    command->on_output = NULL;
    assert_fails(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_EINVALID, "needs on_output");
}

static void run_another(void *box, __attribute__((unused)) hutch_stream stream,
                        __attribute__((unused)) const void *bytes,
                        __attribute__((unused)) size_t length)
{
    hutch_sandbox_exec(box, COMMAND(.command = "touch seen"), NULL, NULL);
}

TEST(io_callback_fires_during_the_command_with_no_lock_held)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 10000}");
    hutch_result *result =
        run(box, COMMAND(.command = "echo; until [ -e seen ]; do sleep 0.01; done",
                         .on_output = run_another, .user_data = box));
    assert_true(hutch_result_success(result));
}

static void dawdle_once(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    if (!((struct seen *)user_data)->calls)
        sleep(3);
    remember(user_data, stream, bytes, length);
}

TEST(io_finished_command_does_not_time_out_behind_a_slow_consumer)
{
    struct seen seen = { 0 };
    hutch_result *result =
        run(sandbox_from("{}"),
            COMMAND(.command = "echo; sleep 0.1; head -c 50000 /dev/zero", .timeout_ms = 1000,
                    .on_output = dawdle_once, .user_data = &seen));
    assert_true(hutch_result_success(result));
    assert_int_equal(seen.total, 50001);
}

static bool copy_or_chatter(void *box, int index)
{
    enum { SIZE = 10000000 };
    for (int round = 0; round < (index ? 3 : 1); round++) {
        size_t size = index ? 100000 : SIZE;
        const char *bytes = random_bytes((uint64_t)index, size);
        hutch_result *result;
        if (hutch_sandbox_exec(box,
                               COMMAND(.command = "cat", .stdin_data = bytes, .stdin_length = size,
                                       .max_retained_bytes = SIZE),
                               &result, &error) < 0)
            return false;
        size_t length;
        const char *copy = hutch_result_output(result, HUTCH_STDOUT, &length);
        bool whole = length == size && memcmp(copy, bytes, size) == 0;
        hutch_result_free(result);
        if (!whole)
            return false;
    }
    return true;
}

TEST(io_large_copy_beside_sixteen_commands_stalls_no_relay)
{
    assert_int_equal(in_threads(17, copy_or_chatter, sandbox_from("{'timeout': 120000}")), 17);
}
