/* The rules that concern several options at once. Each function refuses a spec that breaks one. */
#pragma once

#include "config/spec.h"

/* What `allowHosts` and `idleTimeout` need of the other options. */
int hutch__spec_check_guest_features(const struct hutch__spec *spec, hutch_error **err);
/* Refuses a path inside that is taken twice, or that the container needs for itself. With
 * `parses_mounts`, the entries of `mounts` count too, and each must have been understood. */
int hutch__spec_check_mounts(const struct hutch__spec *spec, bool parses_mounts, hutch_error **err);
/* The remaining rules apply only when a container is created. */
int hutch__spec_check_creation(const struct hutch__spec *spec, const char *engine_name,
                               hutch_error **err);

/* Refuses the options that need hutch's guest, for a sandbox that has none. The idle timeout is a
 * parameter because the sandbox's record may hold another one than the spec. */
int hutch__spec_check_without_guest(const struct hutch__spec *spec, uint64_t idle_timeout_ms,
                                    hutch_error **err);
/* The error for `feature`, such as "a terminal", in a sandbox that has no guest. */
int hutch__fail_without_guest(const char *feature, hutch_error **err);
