#include "engine/embedded/store/skopeo.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/process/words.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/image_names.h"
#include "engine/embedded/store/platform.h"
#include "engine/pull_failure.h"

#define LOGIN_COMMAND "skopeo login"
#define RUNTIME_VARIABLE "XDG_RUNTIME_DIR"

enum {
    /* skopeo may make no progress for this many times the call's timeout. It waits for half a
     * minute by itself before it reports a rate limit. */
    STALL_TIMEOUT_FACTOR = 4,
    EXIT_CODE_OF_SIGNAL_0 = 128,
};

struct run {
    const struct hutch__call *call;
    const char *name; /* for messages: "skopeo copy" */
    const char *reference;
    const char *directory;     /* where skopeo writes; NULL if it only prints */
    struct hutch__buf *output; /* may be NULL */
    bool uses_registry;
    struct hutch__words words;
    char *step; /* the progress message, such as "fetching alpine" */
    uint64_t written_bytes;
};

static void run_clear(struct run *run)
{
    hutch__words_clear(&run->words);
    free(run->step);
}

static uint64_t sum_file_sizes(const char *directory)
{
    FTS *walk = fts_open((char *[]){ (char *)directory, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return 0;
    uint64_t bytes = 0;
    for (const FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
        if (entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_size;
    fts_close(walk);
    return bytes;
}

/* The subprocess's periodic `tick`. skopeo prints no progress when its output is a pipe, so
 * progress is measured by what has reached the disk. */
static bool report_progress(void *context)
{
    struct run *run = context;
    uint64_t bytes = run->directory ? sum_file_sizes(run->directory) : 0;
    bool has_advanced = bytes != run->written_bytes;
    run->written_bytes = bytes;
    hutch__call_progress(run->call, run->step, bytes);
    return has_advanced;
}

/* `skopeo login` keeps its logins under XDG_RUNTIME_DIR, which MCP clients, cron and sudo do not
 * pass on. Without the variable skopeo looks under /run/containers, and fails every pull if it may
 * not read there. So unless that has logins, the variable gets its usual value.
 *
 * This adds nothing to `out` if skopeo can have the caller's environment. */
static void add_environment(struct hutch__words *out, const struct hutch__call *call)
{
    const char *given = getenv(RUNTIME_VARIABLE);
    if ((given && *given) ||
        access(hutch__path("/run/containers/%u/auth.json", getuid()).text, R_OK) == 0)
        return;
    for (char *const *entry = hutch__environment(); *entry; entry++)
        if (!hutch__text_starts_with(*entry, RUNTIME_VARIABLE "="))
            hutch__words_add(out, "%s", *entry);
    struct hutch__path usual = hutch__path(HUTCH_USER_RUNTIME_FORMAT, getuid());
    /* If the user has no such directory, any that holds no logins will do. */
    hutch__words_add(out, RUNTIME_VARIABLE "=%s",
                     access(usual.text, X_OK) == 0 ? usual.text : call->home.text);
}

/* A registry may ask skopeo to wait for minutes after a 429. Only its debug log shows that. */
static bool is_waiting_for_rate_limit(const struct hutch__buf *log)
{
    const char *text = hutch__buf_text(log);
    const char *last_line = log->length ? memrchr(text, '\n', log->length - 1) : NULL;
    return strstr(last_line ? last_line : text, "Too many requests to ") != NULL;
}

static int fail_stalled(const struct run *run, const struct hutch__buf *log, hutch_error **err)
{
    if (is_waiting_for_rate_limit(log))
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "%s failed: the registry keeps answering 429 Too Many Requests",
                           run->name);
    HUTCH_AUTO_BUF struct hutch__buf duration = { 0 };
    hutch__text_append_duration(&duration, run->call->timeout_ms * STALL_TIMEOUT_FACTOR);
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "%s made no progress for %s and was killed; try again, or raise "
                       "HUTCH_ENGINE_TIMEOUT to wait longer",
                       run->name, hutch__buf_text(&duration));
}

static int run_once(void *context, hutch_error **err)
{
    struct run *run = context;
    HUTCH_AUTO_WORDS(variables);
    add_environment(&variables, run->call);
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&run->words);
    if (!env || !argv)
        return hutch__fail_memory(err);
    if (run->output)
        hutch__buf_clear(run->output);
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    struct hutch__shim_job job = {
        .process = { .name = run->name,
                     .argv = argv,
                     .env = env[0] ? env : NULL,
                     .timeout_ms = run->call->timeout_ms * STALL_TIMEOUT_FACTOR,
                     .cancel = run->call->cancel,
                     .output = run->output,
                     .errors = &log,
                     .tick = report_progress,
                     .context = run },
        .directory = run->directory ? run->directory : "/",
    };
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = hutch__shim_run(run->call, &job, &error);
    if (r == 0)
        return 0;
    if (r == HUTCH_EDEADLINE)
        return fail_stalled(run, &log, err);
    /* The message would otherwise be a line of the debug log. */
    int signal_number = hutch_error_exit_code(error) - EXIT_CODE_OF_SIGNAL_0;
    if (signal_number > 0)
        return hutch__fail(err, r, "%s was killed by signal %d", run->name, signal_number);
    /* The rest of what skopeo printed is its debug log. */
    hutch__error_copy(err, error);
    hutch__error_set_output(err, "", hutch_error_message(error));
    return r;
}

/* A retry writes to the same layout, in which skopeo finds the layers that it has finished. */
static int run_on_registry(struct run *run, hutch_error **err)
{
    const struct hutch__pull_attempt attempt = {
        .run = run_once, .context = run, .reference = run->reference, .login_command = LOGIN_COMMAND
    };
    int r = hutch__pull_with_retries(run->call, &attempt, err);
    if (r < 0 && err && hutch__pull_failure_of(hutch_error_message(*err)) == HUTCH_PULL_UNREACHABLE)
        return hutch__error_add_remedy(err, r, "the image 'host' needs no download");
    return r;
}

/* `action` is a word for the progress message, such as "fetching". */
static int run_skopeo(struct run *run, const char *action, hutch_error **err)
{
    run->step = hutch__text_format("%s %s", action, run->reference);
    if (!run->step)
        return hutch__fail_memory(err);
    hutch__call_progress(run->call, run->step, 0);
    if (run->uses_registry)
        return run_on_registry(run, err);
    return hutch__pull_failure_add_local_remedy(err, run_once(run, err));
}

static void add_words(struct run *run, const char *const *words)
{
    for (; *words; words++)
        hutch__words_add(&run->words, "%s", *words);
}

/* Adds the reference as skopeo takes it. As in Docker, a registry on this machine needs no TLS, and
 * `no_tls_flag` says so. */
static int add_source(struct run *run, const char *no_tls_flag, hutch_error **err)
{
    if (hutch__image_local_path(run->reference)) {
        hutch__words_add(&run->words, "%s", run->reference);
        return 0;
    }
    run->uses_registry = true;
    HUTCH_AUTO_FREE char *name = hutch__image_registry_name(run->reference);
    if (!name)
        return hutch__fail_memory(err);
    bool is_on_loopback;
    HUTCH_TRY(hutch__image_is_on_loopback(name, &is_on_loopback, err));
    if (is_on_loopback)
        hutch__words_add(&run->words, "%s", no_tls_flag);
    hutch__words_add(&run->words, "docker://%s", name);
    return 0;
}

int hutch__skopeo_read_manifest(const struct hutch__call *call, const char *reference,
                                struct hutch__buf *out, hutch_error **err)
{
    HUTCH_CLEANUP(run_clear)
    struct run run = {
        .call = call, .name = "skopeo inspect", .reference = reference, .output = out
    };
    add_words(&run, (const char *[]){ "skopeo", "--debug", "inspect", "--raw", NULL });
    HUTCH_TRY(add_source(&run, "--tls-verify=false", err));
    return run_skopeo(&run, "looking up", err);
}

/* skopeo keeps its temporary files in the run's directory. */
static void begin_for_platform(struct run *run)
{
    struct hutch__platform platform = hutch__platform_of_spec(run->call->spec);
    /* clang-format off */
    add_words(run, (const char *[]){
        "skopeo", "--debug", "--tmpdir", ".",
        "--override-arch", platform.arch, "--override-variant", platform.variant, NULL,
    });
    /* clang-format on */
}

int hutch__skopeo_read_config(const struct hutch__call *call, const char *reference,
                              const char *directory, struct hutch__buf *out, hutch_error **err)
{
    HUTCH_CLEANUP(run_clear)
    struct run run = { .call = call,
                       .name = "skopeo inspect",
                       .reference = reference,
                       .directory = directory,
                       .output = out };
    begin_for_platform(&run);
    add_words(&run, (const char *[]){ "inspect", "--config", "--raw", NULL });
    HUTCH_TRY(add_source(&run, "--tls-verify=false", err));
    return run_skopeo(&run, "fetching", err);
}

static void begin_copy(struct run *run)
{
    run->name = "skopeo copy";
    begin_for_platform(run);
    add_words(run, (const char *[]){ "copy", "--quiet", "--remove-signatures", NULL });
}

int hutch__skopeo_download(const struct hutch__call *call, const char *reference,
                           const char *directory, uint64_t *size_bytes, hutch_error **err)
{
    HUTCH_CLEANUP(run_clear)
    struct run run = { .call = call, .reference = reference, .directory = directory };
    begin_copy(&run);
    HUTCH_TRY(add_source(&run, "--src-tls-verify=false", err));
    hutch__words_add(&run.words, "oci:" HUTCH_DOWNLOADED_LAYOUT HUTCH_LAYOUT_TAG);
    HUTCH_TRY(run_skopeo(&run, "fetching", err));
    report_progress(&run);
    *size_bytes = run.written_bytes;
    return 0;
}

int hutch__skopeo_convert_to_gzip(const struct hutch__call *call, const char *reference,
                                  const char *directory, hutch_error **err)
{
    HUTCH_CLEANUP(run_clear)
    struct run run = { .call = call, .reference = reference, .directory = directory };
    begin_copy(&run);
    /* The copy is read once and then deleted, so the fastest level is the best. */
    add_words(&run, (const char *[]){ "--dest-compress-format=gzip", "--dest-compress-level=1",
                                      "oci:" HUTCH_DOWNLOADED_LAYOUT HUTCH_LAYOUT_TAG,
                                      "oci:" HUTCH_GZIP_LAYOUT HUTCH_LAYOUT_TAG, NULL });
    return run_skopeo(&run, "converting", err);
}
