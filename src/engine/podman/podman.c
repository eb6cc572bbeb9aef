#include "engine/podman/podman.h"

#include "engine/program/driver/docker_like.h"

static int add_run_flags(struct hutch__run_command *command, hutch_error **err)
{
    (void)err;
    const struct hutch__spec *spec = command->call->spec;
    struct hutch__words *words = &command->words;
    /* By default Podman copies the image's files into a tmpfs that is mounted over them. */
    hutch__docker_like_add_run_flags(command, ",notmpcopyup");
    /* By default Podman also passes on the host's proxy variables, and makes parts of a read-only
     * root writable. */
    hutch__words_split(words, "--http-proxy=false --read-only-tmpfs=false");
    if (spec->network.no_dns)
        hutch__words_add(words, "--dns=none");
    /* Podman refuses a missing working directory unless that lies on a mount, such as /proc, hence
     * HUTCH_ROOT_VIA_PROC. The default main process only sleeps and does not need the directory.
     * The flag is then left out, and the guest creates the directory later, unless `capDrop` may
     * have taken away its permission to do so. */
    bool guest_creates_working_dir =
        spec->command_is_default && !spec->dropped_capabilities.names.count;
    if (!guest_creates_working_dir)
        hutch__words_add(words, "--workdir=" HUTCH_ROOT_VIA_PROC "%s", spec->working_dir);
    return 0;
}

static const struct hutch__engine_program program = {
    .name = "podman",
    .install_remedy = "install Podman 4.3 or later",
    .timeout_remedy = "If Podman is stuck, look for a podman process that holds its locks",
    .known_errors = hutch__docker_like_errors,
};

static const struct hutch__dialect dialect = {
    HUTCH_DOCKER_LIKE_DIALECT,
    .status = "info --format={{.Version.Version}}",
    .add_run_flags = add_run_flags,
};

static const struct hutch__option_support support[] = {
    HUTCH_DOCKER_LIKE_SUPPORT,
    { .key = "noDns" },
    { 0 },
};

const struct hutch__engine hutch__engine_podman = {
    .name = "podman",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, Podman engine)",
    .doctor_image = "docker.io/library/alpine",
    .capabilities = HUTCH_ENGINE_CALLER_IS_ROOT,
    .support = support,
    .program = &program,
    .dialect = &dialect,
    .container_name_min = 2,
    .container_name_max = 128,
    HUTCH_DRIVER_OPERATIONS,
};
