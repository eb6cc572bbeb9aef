/* What is kept of a background process's output, and who gets it. */
#include <stdatomic.h>

#include "support/background.h"

static long guest_kib(hutch_sandbox *box)
{
    return strtol(output_of(box, "awk '/^Name/ { name = $2 } /^RssAnon/ && name == \"hutch-guest\" "
                                 "{ print $2 }' /proc/[0-9]*/status"),
                  NULL, 10);
}

GUEST_TEST(output_is_read_by_stream_and_offset)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "printf abc >&2; printf '01\\0003456789'; read x; printf late");
    await_output(box, id, "01");
    struct transcript got = read_of(box, id, READING(.stdout_offset = 1, .stderr_offset = 2));
    assert_int_equal(got.length[HUTCH_STDOUT], 9);
    assert_memory_equal(got.text[HUTCH_STDOUT], "1\0003456789", 9);
    assert_string_equal(got.text[HUTCH_STDERR], "c");
    assert_int_equal(read_of(box, id, READING(.flags = HUTCH_READ_NO_STDOUT)).length[HUTCH_STDOUT],
                     0);
    assert_fails(read_into(&got, box, id, READING(.stderr_offset = 4)), HUTCH_EINVALID,
                 "past the 3 bytes");
    assert_fails(read_into(&got, box, id, READING(.detach_key = 1)), HUTCH_EINVALID,
                 "needs stdin_fd");

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[1]);
    got = read_of(box, id,
                  READING(.flags = HUTCH_READ_FOLLOW | HUTCH_READ_NO_STDERR | HUTCH_READ_STDIN_FD,
                          .stdin_fd = ends[0], .stdout_offset = 10));
    close(ends[0]);
    assert_string_equal(got.text[HUTCH_STDOUT], "late");
    assert_string_equal(got.text[HUTCH_STDERR], "");
    id = spawn_with(
        box, COMMAND(.command = "echo 1; echo 2 >&2; echo 3", .flags = HUTCH_EXEC_MERGE_STDERR));
    assert_string_equal(out(waited(box, id)), "1\n2\n3\n");
}

/* ASan's own memory would count as the guest's. */
TEST_IF(output_of_a_flood_with_no_reader_keeps_memory_flat,
        has_guest() && !engine_has("asan-guest"))
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "timeout 5 yes; echo end");
    hutch_result *result = waited(box, id);
    size_t length;
    const char *kept = hutch_result_output(result, HUTCH_STDOUT, &length);
    assert_int_equal(length, 1 << 20);
    assert_string_equal(kept + length - 4, "end\n");
    hutch_process *process = process_of(box, id);
    assert_true(process->total_bytes[HUTCH_STDOUT] > 8 << 20);
    assert_int_equal(process->dropped_bytes[HUTCH_STDOUT],
                     process->total_bytes[HUTCH_STDOUT] - length);
    assert_int_equal(hutch_result_dropped_bytes(result, HUTCH_STDOUT),
                     process->dropped_bytes[HUTCH_STDOUT]);
    assert_in_range(guest_kib(box), 1024, 3072);
}

GUEST_TEST(output_is_retained_as_asked)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn_with(
        box, COMMAND(.command = "printf 0123456789; printf ab >&2", .max_retained_bytes = 4));
    assert_string_equal(out(waited(box, id)), "6789");
    struct transcript got = read_of(box, id, READING(.stdout_offset = 1));
    assert_string_equal(got.text[HUTCH_STDOUT], "6789");
    assert_int_equal(got.missed[HUTCH_STDOUT], 5);
    assert_string_equal(got.text[HUTCH_STDERR], "ab");
    assert_int_equal(got.missed[HUTCH_STDERR], 0);

    hutch_result *result =
        waited(box, spawn_with(box, COMMAND(.command = "sleep 0.1; printf abc",
                                            .max_retained_bytes = HUTCH_RETAIN_NOTHING)));
    assert_string_equal(out(result), "");
    assert_int_equal(hutch_result_dropped_bytes(result, HUTCH_STDOUT), 3);
    assert_fails(hutch_process_spawn(
                     box, COMMAND(.command = "true", .max_retained_bytes = HUTCH_RETAIN_MAX + 1),
                     NULL, &error),
                 HUTCH_ELIMIT, "256 MiB");
}

GUEST_TEST(output_of_all_processes_shares_one_bound)
{
    hutch_sandbox *box = sandbox_from(engine_has("limits") ? "{'memory': '256M'}" : "{}");
    start(box);
    json_t *resources = json_object_get(info_of(box), "resources");
    uint64_t budget =
        ((uint64_t)json_integer_value(json_object_get(resources, "memoryMB")) << 20) / 4;
    budget = budget < 2 * HUTCH_RETAIN_MAX ? budget : 2 * HUTCH_RETAIN_MAX;
    uint64_t quiet = spawn(box, "echo precious");
    uint64_t ids[3];
    for (size_t i = 0; i < 3; i++) {
        ids[i] =
            spawn_with(box, COMMAND(.command = text("dd if=/dev/zero bs=64k count=%d 2>/dev/null",
                                                    (int)(budget >> 17)),
                                    .max_retained_bytes = HUTCH_RETAIN_MAX));
        assert_ok(hutch_process_wait(box, ids[i], 0, NULL, NULL, &error));
        if (i == 0)
            assert_int_equal(process_of(box, ids[0])->dropped_bytes[HUTCH_STDOUT], 0);
    }
    uint64_t kept = 0;
    for (size_t i = 0; i < 3; i++)
        kept += process_of(box, ids[i])->total_bytes[HUTCH_STDOUT] -
                process_of(box, ids[i])->dropped_bytes[HUTCH_STDOUT];
    assert_in_range(kept, budget * 3 / 4, budget);
    assert_in_range(guest_kib(box), kept >> 10, (kept >> 10) + 2048);
    assert_string_equal(out(waited(box, quiet)), "precious\n");
    for (size_t i = 0; i < 3; i++)
        assert_ok(hutch_process_release(box, ids[i], NULL, &error));
    assert_in_range(guest_kib(box), 1, 2048);
}

static const char *counted_to(int last)
{
    char *numbers = repeated(0, 8UL * last);
    for (int i = 1, length = 0; i <= last; i++)
        length += sprintf(numbers + length, "%d\n", i);
    return numbers;
}

GUEST_TEST(output_waits_for_a_lossless_spawner_and_for_nobody_else)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *flood =
        COMMAND(.command = "seq 900000; touch done", .flags = HUTCH_EXEC_LOSSLESS,
                .max_retained_bytes = HUTCH_RETAIN_NOTHING);
    uint64_t id = spawn_with(box, flood);
    struct transcript got;
    assert_fails(
        read_into(&got, opened(hutch_sandbox_id(box)), id,
                  READING(.flags = HUTCH_READ_FOLLOW | HUTCH_READ_AS_SPAWNER, .timeout_ms = 300)),
        HUTCH_EDEADLINE, "wait again");
    assert_fails(read_into(&got, box, id, READING(.flags = HUTCH_READ_FOLLOW, .timeout_ms = 300)),
                 HUTCH_EDEADLINE, "wait again");
    assert_string_equal(output_of(box, "ls"), "");
    got = read_of(box, id, READING(.flags = HUTCH_READ_FOLLOW | HUTCH_READ_AS_SPAWNER));
    assert_int_equal(got.missed[HUTCH_STDOUT], 0);
    assert_true(strcmp(got.text[HUTCH_STDOUT], counted_to(900000)) == 0);

    id = spawn_with(box, flood);
    assert_fails(hutch_process_wait(box, id, 300, NULL, NULL, &error), HUTCH_EDEADLINE,
                 "wait again");
    assert_true(killed(box, id, NULL));
    got = read_of(box, id, READING(.flags = HUTCH_READ_AS_SPAWNER));
    assert_int_equal(got.length[HUTCH_STDOUT], process_of(box, id)->total_bytes[HUTCH_STDOUT]);

    id = spawn_with(box, flood);
    assert_ok(hutch_process_detach(box, id, NULL, &error));
    assert_true(hutch_result_success(waited(box, id)));
}

struct readers {
    hutch_sandbox *box;
    uint64_t id;
    const char *expected;
    atomic_int started;
    atomic_bool finished;
};

struct reader {
    struct readers *all;
    bool stalls;
    uint64_t offset;
    uint64_t missed;
    bool wrong;
};

static void compare(void *user_data, __attribute__((unused)) hutch_stream stream, const void *bytes,
                    size_t length)
{
    struct reader *reader = user_data;
    if (!reader->offset && ++reader->all->started == 2)
        hutch_process_write(reader->all->box, reader->all->id, "\n", 1, 0, NULL, NULL);
    while (reader->stalls && !reader->all->finished)
        usleep(1000);
    reader->wrong |= memcmp(bytes, reader->all->expected + reader->offset, length) != 0;
    reader->offset += length;
}

static void skip_ahead(void *user_data, __attribute__((unused)) hutch_stream stream,
                       uint64_t length)
{
    struct reader *reader = user_data;
    reader->offset += length;
    reader->missed += length;
}

static bool follow(void *context, int index)
{
    struct reader reader = { context, .stalls = index };
    int r = hutch_process_read(reader.all->box, reader.all->id,
                               &READING(.flags = HUTCH_READ_FOLLOW, .on_output = compare,
                                        .on_missed = skip_ahead, .user_data = &reader),
                               NULL, NULL);
    reader.all->finished = true;
    return r == 0 && !reader.wrong && reader.offset == strlen(reader.all->expected) &&
           (!reader.stalls || reader.missed);
}

GUEST_TEST(output_reaches_one_reader_while_another_stalls)
{
    hutch_sandbox *box = sandbox_from("{}");
    struct readers readers = { box, spawn(box, "echo 1; read x; seq 2 9999999"),
                               counted_to(9999999) };
    assert_int_equal(in_threads(2, follow, &readers), 2);
}
