#include "engine/embedded/diagnose.h"

#include <string.h>

#include "engine/embedded/build/build.h"
#include "engine/embedded/run/oci_runner.h"
#include "engine/embedded/shim.h"

struct doctor {
    const struct hutch__call *call;
    hutch_check_fn visit;
};

static void report(const struct doctor *doctor, hutch_check check)
{
    doctor->visit(doctor->call->user_data, &check);
}

/* Completes `check` by running `program --version`. Its detail is the first line of the output. */
static void check_program(const struct doctor *doctor, hutch_check check, const char *program)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__shim_job job = {
        .process = { .name = check.name,
                     .argv = (const char *[]){ program, "--version", NULL },
                     .timeout_ms = doctor->call->timeout_ms,
                     .output = &output },
        .directory = "/",
    };
    check.passed = hutch__shim_run(doctor->call, &job, &error) == 0;
    if (output.data)
        output.data[strcspn(output.data, "\n")] = '\0';
    check.detail = check.passed ? hutch__buf_text(&output) : hutch_error_message(error);
    report(doctor, check);
}

static void check_runtime(const struct doctor *doctor)
{
    hutch_check check = { .name = "runtime", .required = true };
    HUTCH_AUTO(hutch_error) error = NULL;
    struct hutch__path runtime;
    if (hutch__oci_runtime_find(doctor->call, &runtime, &error) == 0) {
        check_program(doctor, check, runtime.text);
        return;
    }
    check.detail = hutch_error_message(error);
    report(doctor, check);
}

/* A system may let a user namespace be made and then deny mounts in it. So the test program is
 * `unshare --mount`, which has to call mount(). */
static void check_user_namespace(const struct doctor *doctor)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    struct hutch__shim_job job = {
        .process = { .name = "mounting in a user namespace",
                     .argv = (const char *[]){ "unshare", "--mount", "true", NULL },
                     .timeout_ms = doctor->call->timeout_ms },
        .directory = "/",
        .as_root = true,
    };
    hutch_check check = { .name = "user namespace", .detail = "can be made", .required = true };
    check.passed = hutch__shim_run(doctor->call, &job, &error) == 0;
    if (!check.passed)
        check.detail = hutch_error_message(error);
    report(doctor, check);
}

static void check_subordinate_ids(const struct doctor *doctor,
                                  const struct hutch__identity *identity)
{
    hutch_check check = { .name = "subordinate ids" };
    HUTCH_AUTO(hutch_error) error = NULL;
    bool has_one_id;
    if (hutch__identity_has_one_id(identity, &has_one_id, &error) < 0) {
        check.detail = hutch_error_message(error);
    } else if (has_one_id) {
        check.detail =
            "none, so a sandbox has only one user; for more, install newuidmap and add your "
            "account to /etc/subuid and /etc/subgid";
    } else {
        check.passed = true;
        check.detail = "a sandbox can have many users";
    }
    report(doctor, check);
}

/* Only a build needs buildah, so it is not required. */
static void check_builder(const struct doctor *doctor)
{
    hutch_check check = { .name = "buildah" };
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__embedded_build_check(doctor->call, &error) == 0) {
        check_program(doctor, check, "buildah");
        return;
    }
    check.detail = hutch_error_message(error);
    report(doctor, check);
}

void hutch__embedded_diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    const struct doctor doctor = { .call = call, .visit = visit };
    if (call->spec->runtime)
        check_runtime(&doctor);
    struct hutch__identity identity = hutch__identity_current();
    if (identity.is_rootless) {
        check_user_namespace(&doctor);
        check_subordinate_ids(&doctor, &identity);
    }
    /* skopeo and umoci are not required, since the host image needs neither. */
    check_program(&doctor, (hutch_check){ .name = "skopeo" }, "skopeo");
    check_program(&doctor, (hutch_check){ .name = "umoci" }, "umoci");
    check_builder(&doctor);
}
