/* Building a Dockerfile with the `build` command of an engine's program. */
#pragma once

#include "base/process/words.h"
#include "engine/build_plan.h"

/* How one program's `build` differs from the others'. */
struct hutch__build_dialect {
    const char *verb;            /* with its fixed flags */
    const char *default_network; /* NULL leaves the choice to the program */
    /* What a name without a registry gets before it, if the program would otherwise give the new
     * image the name of any image that it finds by that one, such as "org/task" for "task". */
    const char *local_prefix;
    const char *heredoc_needs; /* NULL if every version has heredocs */
    int cancel_signal;
    bool has_network_flag;
    bool reads_file_as_csv;     /* the flag --file takes a list */
    bool needs_argument_labels; /* see engine/dockerfile.h */
    bool reads_arguments_from_environment;
};

/* This implements `build_image` of `struct hutch__engine`. */
int hutch__program_build(const struct hutch__call *call, const struct hutch__build_request *request,
                         hutch_error **err);

/* Adds a flag `--build-arg` for each argument. Docker, Podman and buildah read an argument's value
 * from their environment if the flag has only its name, which keeps it from other users of the
 * machine. So the value goes to `variables`, unless its name could steer the builder there.
 * `may_set_proxies` makes an exception for names such as https_proxy. If `variables` is NULL, every
 * value is in its flag. */
int hutch__build_add_arguments(const struct hutch__build_plan *plan, bool may_set_proxies,
                               struct hutch__words *words, struct hutch__words *variables,
                               hutch_error **err);
/* Adds the flags for the target and the cache, which all builders spell alike. */
void hutch__build_add_common_flags(const struct hutch__build_plan *plan,
                                   struct hutch__words *words);
