/* The embedded engine's prerequisites, for `hutch doctor`. */
#include <string.h>

#include "engine/embedded/embedded.h"
#include "engine/embedded/runtime.h"
#include "engine/embedded/shim.h"

struct examination {
    const struct hutch__call *call;
    hutch_check_fn visit;
};

static void report(const struct examination *exam, hutch_check check)
{
    exam->visit(exam->call->user_data, &check);
}

/* Passes with the first line that the program prints. */
static void try_program(const struct examination *exam, const char *name, const char *const *argv,
                        bool as_root, bool required)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__shim_job job = {
        { .name = name, .argv = argv, .timeout_ms = exam->call->timeout_ms, .output = &output },
        .directory = "/",
        .as_root = as_root,
    };
    bool passed = hutch__shim_run(exam->call, &job, &error) == 0;
    const char *text = hutch__buf_text(&output);
    struct hutch__path line = hutch__path("%.*s", (int)strcspn(text, "\n"), text);
    report(exam, (hutch_check){ name, passed ? line.text : hutch_error_message(error), passed,
                                required });
}

static void check_runtime(const struct examination *exam)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    struct hutch__runtimes runtimes;
    if (hutch__runtimes_find(exam->call, &runtimes, &error) < 0)
        report(exam, (hutch_check){ "runtime", hutch_error_message(error), false, true });
    else
        try_program(exam, "runtime", (const char *[]){ runtimes.paths[0].text, "--version", NULL },
                    false, true);
}

static void check_ids(const struct examination *exam)
{
    struct hutch__ids ids;
    hutch__ids_read(&ids);
    if (!ids.rootless)
        return;
    try_program(exam, "user namespace", (const char *[]){ "echo", "can be made", NULL }, true,
                true);
    report(exam,
           (hutch_check){ "subordinate ids",
                          ids.subordinate
                              ? "a sandbox can have many users"
                              : "none, so a sandbox has only root; for more, install "
                                "newuidmap and add your account to /etc/subuid and /etc/subgid",
                          ids.subordinate, false });
}

void hutch__embedded_diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    const struct examination exam = { call, visit };
    check_runtime(&exam);
    check_ids(&exam);
    /* The host image needs neither. */
    try_program(&exam, "skopeo", (const char *[]){ "skopeo", "--version", NULL }, false, false);
    try_program(&exam, "umoci", (const char *[]){ "umoci", "--version", NULL }, false, false);
}
