/* The options that are stored with a sandbox. A container's manifest keeps those that shape the
 * container (HUTCH_OPTION_HASHED), without the values of its variables. A sandbox's record keeps
 * those that also apply to later callers (HUTCH_OPTION_RECORDED). */
#pragma once

#include "base/buf.h"
#include "config/spec.h"

json_t *hutch__spec_manifest_options(const struct hutch__spec *spec);
json_t *hutch__spec_record_options(const struct hutch__spec *spec);

/* These make a spec from stored options. The first fills in the defaults, and the second does not.
 * Each takes only the options that belong in a manifest or a record, so a manifest cannot name a
 * host program. They fail with HUTCH_ESTATE if the options are damaged. */
int hutch__spec_from_manifest(const json_t *options, struct hutch__spec **out, hutch_error **err);
int hutch__spec_from_record(const json_t *options, struct hutch__spec **out, hutch_error **err);
/* Checks the options of a manifest that another program could have written, by the same rules as a
 * user's options. */
int hutch__manifest_options_check(const json_t *options, hutch_error **err);

/* What is known about a sandbox that exists. Any of it may be NULL. */
struct hutch__stored_sandbox {
    const char *id;
    const char *name; /* of its container, if that does not follow from the id */
    const char *engine;
    const json_t *manifest_options;
    /* True if only hutch can have written the manifest. Other manifests may be kept in a
     * container's labels, which an image can supply too. Options that the record has too, such as
     * `allowHosts` and `secrets`, are then taken from the record alone, because an image must not
     * choose what the host connects to. */
    bool manifest_is_trusted;
    /* These two stand in for the manifest of a container that another program made. */
    const char *image;
    const char *working_dir;
    const struct hutch__spec *record;
};

/* Makes the spec of an existing sandbox. The stored options override the defaults, and the caller's
 * `config`, which may be NULL, overrides both. */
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
