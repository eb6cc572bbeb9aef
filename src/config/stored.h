/* The options that outlive a caller. A container's manifest keeps those that shape it, without the
 * values of its variables. A sandbox's record keeps those that later callers take over. */
#pragma once

#include "base/buf.h"
#include "config/spec.h"

json_t *hutch__spec_manifest_options(const struct hutch__spec *spec);
json_t *hutch__spec_record_options(const struct hutch__spec *spec);

/* The defaults, with the options of a manifest or of a record over them. Each takes only the
 * options that belong there, so a manifest cannot name a host program. HUTCH_ESTATE if they are
 * damaged. */
int hutch__spec_from_manifest(const json_t *options, struct hutch__spec **out, hutch_error **err);
int hutch__spec_from_record(const json_t *options, struct hutch__spec **out, hutch_error **err);
/* Whether a manifest that others could have written holds options that a user could have given. */
bool hutch__manifest_options_are_valid(const json_t *options);

/* What is known about a sandbox that exists. Any of it may be NULL. */
struct hutch__stored_sandbox {
    const char *id;
    const char *name; /* of its container, if that does not follow from the id */
    const char *engine;
    const json_t *manifest_options;
    /* Only hutch can have written the manifest. An image can bring labels of its own, and must not
     * choose what the host connects to, so `allowHosts` is otherwise taken from the record alone.
     */
    bool manifest_is_trusted;
    /* These two stand in for the manifest of a container that another program made. */
    const char *image;
    const char *working_dir;
    const struct hutch__spec *record;
};

/* The defaults, then what is stored, then the caller's config, which may be NULL. */
int hutch__spec_reopen(const struct hutch__stored_sandbox *stored, const hutch_config *config,
                       struct hutch__spec **out, hutch_error **err);
/* Refuses the options that a caller cannot give to a sandbox that exists. `updates_record` says
 * that this caller's options are going to be stored, so those that only the record holds can
 * change. */
int hutch__spec_check_openable(const struct hutch__spec *spec, bool updates_record,
                               hutch_error **err);

/* Whether both name the same place in their engine, such as a Kubernetes namespace. */
bool hutch__spec_same_location(const struct hutch__spec *one, const struct hutch__spec *other);
/* Makes a copy of `spec` that names the same place as `model`. */
int hutch__spec_with_location(const struct hutch__spec *spec, const struct hutch__spec *model,
                              struct hutch__spec **out, hutch_error **err);

int hutch__spec_hash(const struct hutch__spec *spec, char out[HUTCH_CONFIG_HASH_SIZE],
                     hutch_error **err);
/* Appends the keys of the options in which the spec differs from a manifest, as in "image, cpus".
 */
void hutch__spec_list_differences(const struct hutch__spec *spec, const json_t *manifest_options,
                                  struct hutch__buf *out);
