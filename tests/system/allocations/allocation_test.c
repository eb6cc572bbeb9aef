/* Makes each allocation of an operation fail in turn. The operation must then report a
 * failure or give the right result, and the sanitizers find any leak. With STRIDE=N, only every Nth
 * allocation is tried. */
#include "base/error.h"
#include "support/sandboxes.h"

/* This many allocations succeed before one fails. While it is negative, none fails. */
static long allocations_before_failure = -1;

static bool should_fail(void)
{
    if (allocations_before_failure < 0)
        return false;
    allocations_before_failure--;
    if (allocations_before_failure >= 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses):
 * the linker chooses these names. */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return should_fail() ? NULL : __real_##name arguments;                                     \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
/* jansson's parser drops characters when it cannot grow a token, so here it fails only as a whole.
 */
json_t *__real_json_loadb(const char *text, size_t length, size_t flags, json_error_t *json_error);
json_t *__wrap_json_loadb(const char *text, size_t length, size_t flags, json_error_t *json_error)
{
    if (should_fail())
        return NULL;
    long left = allocations_before_failure;
    allocations_before_failure = -1;
    json_t *value = __real_json_loadb(text, length, flags, json_error);
    allocations_before_failure = left;
    return value;
}

json_t *__wrap_json_loads(const char *text, size_t flags, json_error_t *json_error)
{
    return __wrap_json_loadb(text, strlen(text), flags, json_error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

/* Repeats `operation` until it ends before the failing allocation. After each try, `check` examines
 * the outcome, and none of its own allocations fails. */
static void fail_each_allocation(int (*operation)(void), void (*check)(bool succeeded))
{
    const char *given = getenv("STRIDE");
    long stride = given ? strtol(given, NULL, 10) : 1;
    json_set_alloc_funcs(malloc, free);
    for (long failing_index = 0;; failing_index += stride) {
        renew_deadline();
        allocations_before_failure = failing_index;
        int code = operation();
        bool had_no_failure = allocations_before_failure >= 0;
        allocations_before_failure = -1;
        if (had_no_failure)
            assert_ok(code);
        assert_true(code == 0 || *hutch_error_message(error));
        hutch_error_free(error);
        error = NULL;
        check(code == 0);
        if (had_no_failure) {
            print_message("%ld allocations\n", failing_index);
            return;
        }
    }
}

static const char *options;
static hutch_config *config;
static hutch_sandbox *box;
static hutch_result *result;
static char hash[HUTCH_CONFIG_HASH_SIZE];
static char expected_hash[HUTCH_CONFIG_HASH_SIZE];

static int read_config(void)
{
    HUTCH_TRY(hutch_config_new(&config, &error));
    HUTCH_TRY(hutch_config_load_json(config, options, strlen(options), 0, &error));
    HUTCH_TRY(hutch_config_set(config, "env", "B=flag", &error));
    return hutch_config_hash(config, hash, &error);
}

static void check_config(bool succeeded)
{
    if (succeeded)
        assert_string_equal(hash, expected_hash);
    hutch_config_free(config);
    config = NULL;
}

static void prepare_options(void)
{
    options = with_double_quotes(
        text("{'id': 'short', 'image': '%s', 'network': 'none', 'readonlyRootfs': true, "
             "'capDrop': ['ALL'], 'tmpfs': ['/workspace'], 'volumes': {'%s': '/data:ro'}, "
             "'env': {'A': 'file'}, 'user': '12', 'memory': '64M'}",
             image("busybox"), host_directory()));
    assert_ok(read_config());
    memcpy(expected_hash, hash, sizeof(hash));
}

TEST(allocation_fails_in_a_config)
{
    prepare_options();
    check_config(true);
    fail_each_allocation(read_config, check_config);
}

static int create(void)
{
    HUTCH_TRY(hutch_sandbox_new(&box, config, NULL, &error));
    return hutch_sandbox_start(box, NULL, NULL, &error);
}

/* A start that ran short of memory must never have dropped a restriction. */
static void check_created(bool succeeded)
{
    (void)succeeded;
    hutch_sandbox_free(box);
    box = NULL;
    assert_ok(create());
    assert_string_equal(
        output_of(box, "echo $A $B $(id -u) $(ls /sys/class/net) $(grep CapBnd /proc/self/status) "
                       "$(touch /tmp/x /data/x 2>&1 | grep -c Read-only) "
                       "$(cat /sys/fs/cgroup/memory*/*.limit_in_bytes /sys/fs/cgroup/memory.max "
                       "2>&- | grep -cx 67108864 | tr 2 1) $(wc -c </proc/keys) "
                       "$(cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>&-)"),
        "file flag 12 lo CapBnd: 0000000000000000 2 1 0 8192\n");
    assert_ok(hutch_sandbox_destroy(box, HUTCH_DESTROY_FORCE, NULL, &error));
    hutch_sandbox_free(box);
    box = NULL;
}

TEST(allocation_fails_in_a_start)
{
    prepare_options();
    fail_each_allocation(create, check_created);
    check_config(true);
}

static int open_and_start(void)
{
    hutch_sandbox_options permanent = { .size = sizeof(permanent),
                                        .flags = HUTCH_SANDBOX_PERMANENT };
    HUTCH_TRY(hutch_sandbox_open(&box, "recorded", NULL, &permanent, &error));
    return hutch_sandbox_start(box, NULL, NULL, &error);
}

static void check_recorded(bool succeeded)
{
    (void)succeeded;
    hutch_sandbox_free(box);
    char *instructions;
    assert_ok(hutch_sandbox_open(&box, "recorded", NULL, NULL, &error));
    assert_ok(hutch_sandbox_instructions(box, NULL, &instructions, &error));
    assert_string_equal(instructions, "Kept.");
    free(instructions);
    hutch_sandbox_free(box);
    box = NULL;
}

TEST(allocation_fails_in_a_reopening_and_the_recorded_options_stay)
{
    start(sandbox_from("{'id': 'recorded', 'network': 'none', 'instructions': 'Kept.'}"));
    fail_each_allocation(open_and_start, check_recorded);
}

static size_t file_bytes;
static uint64_t process;
static hutch_tool_result *answer;

static void count_bytes(__attribute__((unused)) void *unused,
                        __attribute__((unused)) const void *bytes, size_t length)
{
    file_bytes += length;
}

static int use_sandbox(void)
{
    const char *arguments = "{\"command\": \"cat file\"}";
    hutch_workspace *workspace;
    HUTCH_TRY(hutch_sandbox_open(&box, "warm", NULL, NULL, &error));
    HUTCH_TRY(hutch_file_write(box, "file", "text", 4, NULL, &error));
    HUTCH_TRY(hutch_file_read(box, "file", count_bytes, NULL, &error));
    HUTCH_TRY(hutch_process_spawn(box, COMMAND(.command = "true"), &process, &error));
    HUTCH_TRY(hutch_process_wait(box, process, 0, NULL, NULL, &error));
    HUTCH_TRY(hutch_sandbox_exec(box,
                                 COMMAND(.command = "cat; echo $A", .env = WORDS("A=call"),
                                         .stdin_data = "in ", .stdin_length = 3),
                                 &result, &error));
    HUTCH_TRY(hutch_workspace_new(&workspace, box, &error));
    int code = hutch_workspace_call(workspace, "execute_command", arguments, strlen(arguments),
                                    NULL, &answer, &error);
    hutch_workspace_free(workspace);
    return code;
}

static void check_use(bool succeeded)
{
    if (result)
        assert_string_equal(out(result), "in call\n");
    if (succeeded && !answer->is_error)
        assert_string_equal(answer->text, "text\n[Exit code 0]");
    assert_true(!succeeded || file_bytes == 4);
    hutch_result_free(result);
    hutch_tool_result_free(answer);
    hutch_sandbox_free(box);
    result = NULL;
    answer = NULL;
    box = NULL;
    file_bytes = 0;
}

TEST(allocation_fails_in_commands_processes_and_files)
{
    start(sandbox_from("{'id': 'warm', 'network': 'none'}"));
    fail_each_allocation(use_sandbox, check_use);
    assert_true(container_runs("warm"));
}

static hutch_workspace *listed_workspace;
static char *whole_list;

static int list_processes(void)
{
    return hutch_workspace_call(listed_workspace, "get_process_output", "{}", 2, NULL, &answer,
                                &error);
}

static void check_list(bool succeeded)
{
    if (succeeded && !answer->is_error)
        assert_string_equal(text("%s%s", answer->text, answer->json), whole_list);
    hutch_tool_result_free(answer);
    answer = NULL;
}

TEST(allocation_fails_in_a_list_and_no_entry_goes_missing)
{
    hutch_sandbox *sandbox = sandbox_from("{'network': 'none'}");
    for (int i = 0; i < 3; i++) {
        assert_ok(hutch_process_spawn(sandbox, COMMAND(.command = "exit 3"), &process, &error));
        assert_ok(hutch_process_wait(sandbox, process, 0, NULL, NULL, &error));
    }
    assert_ok(hutch_workspace_new(&listed_workspace, sandbox, &error));
    assert_ok(list_processes());
    whole_list = text("%s%s", answer->text, answer->json);
    assert_non_null(strstr(whole_list, "\"exitCode\":3"));
    check_list(true);
    fail_each_allocation(list_processes, check_list);
    hutch_workspace_free(listed_workspace);
}

static int destroy(void)
{
    return hutch_sandbox_destroy(box, 0, NULL, &error);
}

static void check_destroyed(bool succeeded)
{
    if (!succeeded)
        assert_ok(destroy());
    assert_false(container_exists("doomed"));
    box = sandbox_from("{'id': 'doomed', 'network': 'none'}");
    start(box);
}

TEST(allocation_fails_in_a_destroy)
{
    check_destroyed(true);
    fail_each_allocation(destroy, check_destroyed);
    box = NULL;
}

static char digest[HUTCH_DIGEST_SIZE];
static int changed_lines;

static void count_lines(__attribute__((unused)) void *unused, const hutch_change *change)
{
    changed_lines += (int)(change->added_lines + change->removed_lines);
}

static int review(void)
{
    changed_lines = 0;
    assert_int_not_equal(hutch_sandbox_destroy(box, 0, NULL, NULL), 0);
    HUTCH_TRY(hutch_checkpoint_save(box, "saved", NULL, NULL, NULL, &error));
    return hutch_review_diff(
        box,
        &(hutch_review_options){ .size = sizeof(hutch_review_options), .on_change = count_lines },
        digest, &error);
}

static void check_review(bool succeeded)
{
    char expected[HUTCH_DIGEST_SIZE];
    assert_ok(hutch_review_diff(box, NULL, expected, &error));
    assert_true(!succeeded || (changed_lines == 3 && strcmp(digest, expected) == 0));
    assert_string_equal(output_of(box, "cat b"), "new\n");
}

TEST(allocation_fails_in_a_review_and_a_checkpoint)
{
    char *project = host_directory();
    write_file(text("%s/a", project), "old\n");
    box = sandbox_from(text("{'network': 'none', 'reviewVolumes': {'%s': '/workspace'}}", project));
    output_of(box, "echo new | tee a b");
    fail_each_allocation(review, check_review);
    assert_ok(hutch_checkpoint_remove(NULL, "saved", &error));
    assert_ok(hutch_review_discard(box, NULL, &error));
    box = NULL;
}

#define BASE_LINES "1\n2\n3\n4\n5\n"
#define HOST_LINES BASE_LINES "host\n"
#define MERGED_LINES "sandbox\n" HOST_LINES

static const char *merged_file;

static const char *host_version(void)
{
    char content[64] = "";
    FILE *file = fopen(merged_file, "r");
    assert_non_null(file);
    assert_true(fread(content, 1, sizeof(content) - 1, file) > 0);
    fclose(file);
    return text("%s", content);
}

static void edit_both_sides(void)
{
    write_file(merged_file, BASE_LINES);
    assert_ok(hutch_review_discard(box, NULL, &error));
    output_of(box, "sed -i '1i sandbox' a; echo ignored >built");
    write_file(merged_file, HOST_LINES);
}

static void start_merging(void)
{
    char *project = host_directory();
    merged_file = text("%s/a", project);
    write_file(text("%s/.gitignore", project), "built\n");
    box = sandbox_from(text("{'network': 'none', 'reviewVolumes': {'%s': '/workspace'}}", project));
    start(box);
    edit_both_sides();
}

static int apply(void)
{
    return hutch_review_apply(box, NULL, &error);
}

/* Whatever has happened, the sandbox still has its work, and an apply brings that to the host. */
static void check_work_and_begin_again(void)
{
    assert_ok(apply());
    assert_string_equal(host_version(), MERGED_LINES);
    assert_string_equal(output_of(box, "cat a built"), MERGED_LINES "ignored\n");
    edit_both_sides();
}

static void check_applied(bool succeeded)
{
    assert_string_equal(host_version(), succeeded ? MERGED_LINES : HOST_LINES);
    check_work_and_begin_again();
}

TEST(allocation_fails_in_a_merge)
{
    start_merging();
    fail_each_allocation(apply, check_applied);
    box = NULL;
}

static int undo(void)
{
    return hutch_review_undo(box, NULL, &error);
}

static void check_undone(bool succeeded)
{
    const char *version = host_version();
    assert_true(strcmp(version, HOST_LINES) == 0 ||
                (!succeeded && strcmp(version, MERGED_LINES) == 0));
    check_work_and_begin_again();
    assert_ok(apply());
}

TEST(allocation_fails_in_the_undo_of_a_merge)
{
    start_merging();
    assert_ok(apply());
    fail_each_allocation(undo, check_undone);
    box = NULL;
}
