/* The embedded engine's prerequisites, for `hutch doctor`. */
#include <string.h>

#include "base/file.h"
#include "engine/embedded/embedded.h"
#include "engine/embedded/run/runtime.h"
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
                        bool required)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__shim_job job = {
        { .name = name, .argv = argv, .timeout_ms = exam->call->timeout_ms, .output = &output },
        .directory = "/",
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
                    true);
}

static bool sysctl_is(const char *name, char digit)
{
    HUTCH_AUTO_BUF struct hutch__buf value = { 0 };
    return hutch__file_read(hutch__path("/proc/sys/%s", name).text, 64, &value, NULL) == 0 &&
           value.length == 2 && *value.data == digit;
}

static struct hutch__path namespace_remedy(const struct hutch__call *call, const char *complaint)
{
    struct hutch__path shim;
    if (sysctl_is("kernel/apparmor_restrict_unprivileged_userns", '1') &&
        hutch__shim_locate(call, &shim, NULL) == 0)
        return hutch__path(
            "AppArmor restricts them; %sas root, put the line `abi <abi/4.0>, profile hutch-shim "
            "\"%s\" flags=(unconfined) { userns, }` in /etc/apparmor.d/hutch, and run "
            "`apparmor_parser -r /etc/apparmor.d/hutch`",
            hutch__path_within(shim.text, call->home.text)
                ? "after `make install` this rule lasts across upgrades, but for now, "
                : "",
            shim.text);
    if (sysctl_is("kernel/unprivileged_userns_clone", '0'))
        return hutch__path(
            "they are turned off; as root, run `sysctl kernel.unprivileged_userns_clone=1`");
    if (sysctl_is("user/max_user_namespaces", '0'))
        return hutch__path(
            "they are turned off; as root, run `sysctl user.max_user_namespaces=16384`");
    return hutch__path(
        "%.*s; check /etc/subuid and /etc/subgid, or if this is a container, make it privileged",
        (int)strcspn(complaint, ";"), complaint);
}

/* AppArmor lets one be made, and then denies what it is for. */
static void check_namespace(const struct examination *exam)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    struct hutch__shim_job job = {
        { .name = "mounting in one",
          .argv = (const char *[]){ "unshare", "--mount", "true", NULL },
          .timeout_ms = exam->call->timeout_ms },
        .directory = "/",
        .as_root = true,
    };
    bool passed = hutch__shim_run(exam->call, &job, &error) == 0;
    struct hutch__path detail = passed ? hutch__path("can be made")
                                       : namespace_remedy(exam->call, hutch_error_message(error));
    report(exam, (hutch_check){ "user namespace", detail.text, passed, true });
}

static void check_ids(const struct examination *exam)
{
    struct hutch__ids ids;
    hutch__ids_read(&ids);
    if (!ids.rootless)
        return;
    check_namespace(exam);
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
    try_program(&exam, "skopeo", (const char *[]){ "skopeo", "--version", NULL }, false);
    try_program(&exam, "umoci", (const char *[]){ "umoci", "--version", NULL }, false);
}
