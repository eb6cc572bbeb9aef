#include "engine/docker/docker.h"

#include <signal.h>

#include "base/text.h"
#include "engine/program/build.h"
#include "engine/program/checkpoints/docker_like.h"
#include "engine/program/checkpoints/operations.h"
#include "engine/program/driver/docker_like.h"

/* Docker creates a missing working directory before it mounts anything. A tmpfs that is mounted
 * over that directory would take its mode, and then only root could write there. */
static bool makes_working_dir(const struct hutch__spec *spec)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (hutch__mount_is_from_tmpfs_option(mount) &&
            hutch__path_within(spec->working_dir, mount->target))
            return false;
    }
    return true;
}

static int add_run_flags(struct hutch__run_command *command, hutch_error **err)
{
    (void)err;
    hutch__docker_like_add_run_flags(command, "");
    return 0;
}

/* A rootless daemon on cgroup v1 cannot pause a container, and its commit goes ahead without. */
static int check_capture(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf driver = { 0 };
    if (container->running)
        hutch__engine_program_call(call, "info --format={{.CgroupDriver}}", NULL, &driver, NULL);
    if (!hutch__text_starts_with(hutch__buf_text(&driver), "none"))
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "this Docker has no cgroups, so it cannot pause the sandbox for the copy; "
                       "stop the sandbox first");
}

static const struct hutch__checkpoint_dialect checkpoint_dialect = {
    HUTCH_DOCKER_LIKE_CHECKPOINTS,
    .commit = "commit",
    .check_capture = check_capture,
};

static const struct hutch__engine_program program = {
    .name = "docker",
    .install_remedy = "install Docker 20.10 or later",
    .timeout_remedy = "If Docker is stuck, restart it",
    .known_errors = hutch__docker_like_errors,
};

static const struct hutch__build_dialect build_dialect = {
    .verb = "build --force-rm",
    .has_network_flag = true,
    .reads_arguments_from_environment = true,
    .heredoc_needs = "Docker's buildx plugin",
    .cancel_signal = SIGTERM,
};

static const struct hutch__dialect dialect = {
    HUTCH_DOCKER_LIKE_DIALECT,          .status = "version --format={{.Server.Version}}",
    .keeps_edited_resolv_conf = true,   .build = &build_dialect,
    .checkpoints = &checkpoint_dialect, .makes_working_dir = makes_working_dir,
    .add_run_flags = add_run_flags,
};

static const struct hutch__option_support support[] = {
    HUTCH_DOCKER_LIKE_SUPPORT,
    HUTCH_CHECKPOINT_SUPPORT,
    { .key = "noDns", .refusal = "Docker always writes a resolv.conf" },
    { 0 },
};

const struct hutch__engine hutch__engine_docker = {
    .name = "docker",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, Docker engine)",
    .doctor_image = "docker.io/library/alpine",
    .capabilities = HUTCH_ENGINE_PAUSES_GUEST,
    .support = support,
    .program = &program,
    .dialect = &dialect,
    .is_rootless = hutch__docker_like_is_rootless,
    .container_name_min = 2,
    .container_name_max = 128,
    HUTCH_DRIVER_OPERATIONS,
    HUTCH_PROGRAM_OPERATIONS,
    .build_image = hutch__program_build,
};
