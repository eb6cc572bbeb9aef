#include "engine/podman/podman.h"

#include <signal.h>
#include <string.h>

#include "engine/program/build.h"
#include "engine/program/checkpoints/docker_like.h"
#include "engine/program/checkpoints/operations.h"
#include "engine/program/driver/docker_like.h"

/* Podman refuses a working directory that the image lacks. */
static bool makes_working_dir(const struct hutch__spec *spec)
{
    (void)spec;
    return false;
}

/* Docker lets every user listen on a low port and use `ping`, and Podman does so only if told. */
static void add_network_settings(struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    if (spec->network.kind == HUTCH_NETWORK_KIND_HOST || hutch__docker_like_shares_network(spec))
        return;
    hutch__words_add(&command->words, "--sysctl=net.ipv4.ip_unprivileged_port_start=0");
    if (command->wants_ping_for_all)
        hutch__words_add(&command->words, "--sysctl=net.ipv4.ping_group_range=0 65535");
}

/* Podman 5 makes /dev/shm read-only along with the root, which no other engine does. */
static void add_shared_memory(struct hutch__run_command *command)
{
    const struct hutch__mount_list *mounts = &command->call->spec->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        const char *place =
            mounts->items[i].target ? mounts->items[i].target : mounts->items[i].text;
        if (strstr(place, "/dev/shm"))
            return;
    }
    hutch__words_add(&command->words, "--tmpfs=/dev/shm:mode=1777,size=64m,noexec,notmpcopyup");
}

/* Podman would list a numeric user itself, with no home. On a writable root the guest does that.
 * `create` cannot be told to leave it to the guest, so it is given the guest's line. */
static void add_user_entry(struct hutch__run_command *command)
{
    if (command->only_creates)
        hutch__words_add(&command->words,
                         "--passwd-entry=user$UID:*:$UID:$GID::/home/user$UID:/bin/sh");
    else
        hutch__words_add(&command->words, "--passwd=false");
}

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
    if (!spec->read_only_root)
        add_user_entry(command);
    else
        add_shared_memory(command);
    add_network_settings(command);
    return 0;
}

static const struct hutch__checkpoint_dialect checkpoint_dialect = {
    HUTCH_DOCKER_LIKE_CHECKPOINTS,
    .commit = "commit --quiet --pause=true",
    .wants_every_layer_file = true,
    .refuses_colon_in_path = true,
};

static const struct hutch__engine_program program = {
    .name = "podman",
    .install_remedy = "install Podman 4.3 or later",
    .timeout_remedy = "If Podman is stuck, look for a podman process that holds its locks",
    .known_errors = hutch__docker_like_errors,
};

/* In its own format Podman ignores SHELL. By default it also gives a step the host's proxy
 * variables, and some versions the host's network. */
static const struct hutch__build_dialect build_dialect = {
    .verb = "build --force-rm --layers --format=docker --http-proxy=false",
    .has_network_flag = true,
    .default_network = "private",
    .reads_arguments_from_environment = true,
    .local_prefix = "localhost/",
    .needs_argument_labels = true,
    .reads_file_as_csv = true,
    .heredoc_needs = "a recent Podman",
    /* At SIGTERM it exits at once, and leaves the step running. */
    .cancel_signal = SIGHUP,
};

static const struct hutch__dialect dialect = {
    HUTCH_DOCKER_LIKE_DIALECT,
    .status = "info --format={{.Version.Version}}",
    .build = &build_dialect,
    .checkpoints = &checkpoint_dialect,
    .makes_working_dir = makes_working_dir,
    .add_run_flags = add_run_flags,
};

static const struct hutch__option_support support[] = {
    HUTCH_DOCKER_LIKE_SUPPORT,
    HUTCH_CHECKPOINT_SUPPORT,
    { .key = "noDns" },
    { 0 },
};

const struct hutch__engine hutch__engine_podman = {
    .name = "podman",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, Podman engine)",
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
