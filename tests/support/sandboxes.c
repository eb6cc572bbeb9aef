#include "support/sandboxes.h"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { WORKERS_MAX = 64 };

static const char *required_variable(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        fprintf(stderr, "%s is not set; run this through tests/with_rig.sh\n", name);
        exit(1);
    }
    return value;
}

const char *image(const char *tag)
{
    return text("%s%s", required_variable("HUTCH_TEST_IMAGES"), tag);
}

bool engine_has(const char *trait)
{
    const char *traits = required_variable("HUTCH_TEST_TRAITS");
    size_t length = strlen(trait);
    for (const char *at = strstr(traits, trait); at; at = strstr(at + 1, trait)) {
        bool starts_word = at == traits || at[-1] == ' ';
        bool ends_word = at[length] == ' ' || at[length] == '\0';
        if (starts_word && ends_word)
            return true;
    }
    return false;
}

bool is_exec_transport(void)
{
    return getenv("HUTCH_TRANSPORT") || engine_has("refuses-guest");
}

bool has_guest(void)
{
    return !is_exec_transport();
}

bool has_volumes(void)
{
    return !engine_has("no-host-volumes");
}

bool has_idle_stop(void)
{
    return has_guest() && !engine_has("no-idle-stop");
}

char *rig(const char *words)
{
    FILE *pipe = popen(text("\"$HUTCH_TEST_RIG\" %s", words), "r");
    char *output = repeated(0, 65536);
    assert_true(fread(output, 1, 65536, pipe) < 65536);
    assert_int_equal(pclose(pipe), 0);
    return output;
}

bool container_exists(const char *name)
{
    return strstr(text("\n%s", rig("names")), text("\n%s\n", name));
}

bool container_runs(const char *name)
{
    return strcmp(rig(text("is_running %s && echo yes || true", name)), "yes\n") == 0;
}

char *host_directory(void)
{
    char *path = mkdtemp(text("%s/host-XXXXXX", required_variable("HUTCH_TEST_DIR")));
    assert_int_equal(chmod(path, 0777), 0);
    return path;
}

void write_file(const char *path, const char *content)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
}

static void release_sandbox(void *sandbox)
{
    char *id = strdup(hutch_sandbox_id(sandbox));
    hutch_sandbox_free(sandbox);
    /* The test's object may have hooks, or be set to keep its container. A new one has neither. */
    hutch_sandbox *reopened = NULL;
    if (hutch_sandbox_open(&reopened, id, NULL, NULL, NULL) == 0)
        hutch_sandbox_destroy(reopened, HUTCH_DESTROY_FORCE, NULL, NULL);
    hutch_sandbox_free(reopened);
    free(id);
}

hutch_config *sandbox_config(const char *json)
{
    hutch_config *config = config_from(text("{'image': '%s'}", image("busybox")));
    assert_ok(hutch_config_merge(config, config_from(json), &error));
    /* It is the guest that installs the fence. */
    if (engine_has("refuses-guest") && !strstr(json, "'network'"))
        assert_ok(hutch_config_set(config, "allowPrivate", "all", &error));
    return config;
}

hutch_sandbox *sandbox_with(const char *json, const hutch_sandbox_options *callbacks)
{
    hutch_config *config = sandbox_config(json);
    hutch_sandbox *sandbox;
    assert_ok(hutch_sandbox_new(&sandbox, config, callbacks, &error));
    return after_test(release_sandbox, sandbox);
}

hutch_sandbox *sandbox_from(const char *json)
{
    return sandbox_with(json, NULL);
}

hutch_sandbox *opened(const char *id)
{
    hutch_sandbox *sandbox;
    assert_ok(hutch_sandbox_open(&sandbox, id, NULL, NULL, &error));
    return after_test(release_sandbox, sandbox);
}

hutch_outcome start(hutch_sandbox *sandbox)
{
    hutch_outcome outcome;
    assert_ok(hutch_sandbox_start(sandbox, &outcome, NULL, &error));
    return outcome;
}

static void release_workspace(void *workspace)
{
    hutch_workspace_free(workspace);
}

hutch_workspace *workspace_of(hutch_sandbox *sandbox)
{
    hutch_workspace *workspace;
    assert_ok(hutch_workspace_new(&workspace, sandbox, &error));
    return after_test(release_workspace, workspace);
}

static void release_cancel(void *cancel)
{
    hutch_cancel_free(cancel);
}

hutch_cancel *new_cancel(void)
{
    hutch_cancel *cancel;
    assert_ok(hutch_cancel_new(&cancel, &error));
    return after_test(release_cancel, cancel);
}

json_t *info_of(hutch_sandbox *sandbox)
{
    hutch_info *info;
    char *json;
    assert_ok(hutch_sandbox_info(sandbox, &info, NULL, &error));
    assert_ok(hutch_info_to_json(info, &json, &error));
    hutch_info_free(info);
    return parsed(json);
}

static void release_result(void *result)
{
    hutch_result_free(result);
}

hutch_result *run(hutch_sandbox *sandbox, const hutch_exec_options *command)
{
    hutch_result *result;
    assert_ok(hutch_sandbox_exec(sandbox, command, &result, &error));
    return after_test(release_result, result);
}

hutch_result *sh(hutch_sandbox *sandbox, const char *line)
{
    return run(sandbox, COMMAND(.command = line));
}

const char *out(const hutch_result *result)
{
    return hutch_result_output(result, HUTCH_STDOUT, NULL);
}

const char *err(const hutch_result *result)
{
    return hutch_result_output(result, HUTCH_STDERR, NULL);
}

json_t *result_json(const hutch_result *result)
{
    char *json;
    assert_ok(hutch_result_to_json(result, &json, &error));
    return parsed(json);
}

/* Runs a line with a long timeout, since the test may have given its sandbox a short one. */
static hutch_result *run_with_long_timeout(hutch_sandbox *sandbox, const char *line)
{
    return run(sandbox, COMMAND(.command = line, .timeout_ms = 120000));
}

const char *output_of(hutch_sandbox *sandbox, const char *line)
{
    hutch_result *result = run_with_long_timeout(sandbox, line);
    if (!hutch_result_success(result))
        fail_msg("`%.200s` exited with %d: %s", line, hutch_result_exit_code(result), err(result));
    return out(result);
}

int process_count(hutch_sandbox *sandbox, const char *pattern)
{
    const char *line =
        text("ps -o args >/dev/shm/ps && { grep -cxE '%s' /dev/shm/ps; :; }", pattern);
    return (int)strtol(output_of(sandbox, line), NULL, 10);
}

void await(hutch_sandbox *sandbox, const char *line)
{
    double deadline = seconds_now() + 60;
    while (!hutch_result_success(run_with_long_timeout(sandbox, line))) {
        if (seconds_now() > deadline)
            fail_msg("`%s` never succeeded", line);
        usleep(10000);
    }
}

void leave_running(hutch_sandbox *sandbox, const char *command)
{
    output_of(sandbox,
              text("%s & until ps -o args | grep -qx '%s'; do sleep 0.01; done", command, command));
}

struct worker {
    pthread_t thread;
    bool (*work)(void *context, int index);
    void *context;
    int index;
};

/* Returns NULL if the work failed. */
static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    bool succeeded = worker->work(worker->context, worker->index);
    if (!succeeded && error)
        fprintf(stderr, "worker %d failed: %s\n", worker->index, hutch_error_message(error));
    hutch_error_free(error);
    return succeeded ? worker : NULL;
}

int in_threads(int count, bool (*work)(void *context, int index), void *context)
{
    struct worker workers[WORKERS_MAX];
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){ .work = work, .context = context, .index = i };
        assert_int_equal(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
    int successes = 0;
    for (int i = 0; i < count; i++) {
        void *succeeded;
        pthread_join(workers[i].thread, &succeeded);
        if (succeeded)
            successes++;
    }
    return successes;
}

pid_t in_child(bool (*work)(void *context, int index), void *context, int index)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        struct worker worker = { .work = work, .context = context, .index = index };
        _exit(run_worker(&worker) ? 0 : 1);
    }
    return pid;
}

int in_processes(int count, bool (*work)(void *context, int index), void *context)
{
    pid_t pids[WORKERS_MAX];
    for (int i = 0; i < count; i++)
        pids[i] = in_child(work, context, i);
    int successes = 0;
    for (int i = 0; i < count; i++) {
        int status = -1;
        waitpid(pids[i], &status, 0);
        if (status == 0)
            successes++;
    }
    return successes;
}
