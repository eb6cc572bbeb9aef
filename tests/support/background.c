#include "support/background.h"

uint64_t spawn_with(hutch_sandbox *sandbox, const hutch_exec_options *command)
{
    uint64_t id;
    assert_ok(hutch_process_spawn(sandbox, command, &id, &error));
    return id;
}

uint64_t spawn(hutch_sandbox *sandbox, const char *line)
{
    return spawn_with(sandbox, COMMAND(.command = line));
}

static void release_result(void *result)
{
    hutch_result_free(result);
}

hutch_result *waited(hutch_sandbox *sandbox, uint64_t id)
{
    hutch_result *result;
    assert_ok(hutch_process_wait(sandbox, id, 60000, &result, NULL, &error));
    return after_test(release_result, result);
}

static void release_process(void *process)
{
    hutch_process_free(process);
}

hutch_process *process_of(hutch_sandbox *sandbox, uint64_t id)
{
    hutch_process *process;
    assert_ok(hutch_process_get(sandbox, id, 0, &process, NULL, &error));
    return after_test(release_process, process);
}

bool killed(hutch_sandbox *sandbox, uint64_t id, const char *signal)
{
    bool was_running;
    assert_ok(hutch_process_kill(sandbox, id, signal, &was_running, NULL, &error));
    return was_running;
}

void type(hutch_sandbox *sandbox, uint64_t id, const char *input)
{
    assert_ok(hutch_process_write(sandbox, id, input, strlen(input), 0, NULL, &error));
}

static void release_terminal(void *terminal)
{
    hutch_terminal_free(terminal);
}

hutch_terminal *new_terminal(unsigned rows, unsigned columns)
{
    hutch_terminal *terminal;
    assert_ok(hutch_terminal_new(&terminal, rows, columns, &error));
    return after_test(release_terminal, terminal);
}

struct recording {
    FILE *files[3];
    uint64_t *missed;
};

static void record(void *recording, hutch_stream stream, const void *bytes, size_t length)
{
    fwrite(bytes, 1, length, ((struct recording *)recording)->files[stream]);
}

static void count_missed(void *recording, hutch_stream stream, uint64_t length)
{
    ((struct recording *)recording)->missed[stream] += length;
}

int read_into(struct transcript *transcript, hutch_sandbox *sandbox, uint64_t id,
              hutch_read_options options)
{
    *transcript = (struct transcript){ 0 };
    struct recording recording = { .missed = transcript->missed };
    for (int i = HUTCH_STDOUT; i <= HUTCH_STDERR; i++)
        recording.files[i] = open_memstream(&transcript->text[i], &transcript->length[i]);
    options.on_output = record;
    options.on_missed = count_missed;
    options.user_data = &recording;
    int r = hutch_process_read(sandbox, id, &options, NULL, &error);
    for (int i = HUTCH_STDOUT; i <= HUTCH_STDERR; i++) {
        fclose(recording.files[i]);
        after_test(free, transcript->text[i]);
    }
    return r;
}

struct transcript read_of(hutch_sandbox *sandbox, uint64_t id, hutch_read_options options)
{
    struct transcript transcript;
    assert_ok(read_into(&transcript, sandbox, id, options));
    return transcript;
}

void await_output(hutch_sandbox *sandbox, uint64_t id, const char *part)
{
    double deadline = seconds_now() + 10;
    for (;;) {
        const char *output = read_of(sandbox, id, READING()).text[HUTCH_STDOUT];
        if (strstr(output, part))
            return;
        if (seconds_now() > deadline)
            fail_msg("'%s' never appeared in '%s'", part, output);
        usleep(10000);
    }
}
