/* The rules that concern several options at once. Each function refuses a spec that breaks one. */
#pragma once

#include "config/spec.h"

/* Checks that `allowHosts`, `allowPrivate`, `secrets` and `idleTimeout`, which the guest provides,
 * do not conflict with other options. */
int hutch__spec_check_guest_features(const struct hutch__spec *spec, hutch_error **err);
/* Refuses a mount target that is used twice, or that the container needs for itself. If
 * `parses_mounts` is set, it also checks the entries of the option `mounts`, and refuses any that
 * hutch could not parse. */
int hutch__spec_check_mounts(const struct hutch__spec *spec, bool parses_mounts, hutch_error **err);
/* Checks the rules that apply only when a container is created: the number of mounts, and network
 * or platform options that contradict each other. */
int hutch__spec_check_creation(const struct hutch__spec *spec, const char *engine_name,
                               hutch_error **err);

/* Refuses the options that need hutch's guest, for a sandbox that has none. The idle timeout is a
 * parameter because the sandbox's record may hold a different value from the spec. */
int hutch__spec_check_without_guest(const struct hutch__spec *spec, uint64_t idle_timeout_ms,
                                    hutch_error **err);
/* The error for `feature`, such as "a terminal", in a sandbox that has no guest. */
int hutch__fail_without_guest(const char *feature, hutch_error **err);
/* Whether the container itself needs the normalized path `path`, so that nothing can be mounted
 * there. */
bool hutch__is_reserved_target(const char *path);
