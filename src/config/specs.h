/* The small grammars inside option values. */
#pragma once

#include "base/json.h"
#include "base/path.h"

bool hutch__is_id(const char *text);
bool hutch__is_absolute(const char *text);
bool hutch__is_mount_target(const char *text);
bool hutch__is_image(const char *text);
bool hutch__is_address(const char *text);
bool hutch__is_port_spec(const char *text);
bool hutch__is_user(const char *text);
bool hutch__has_control(const char *text);
/* Checks an environment entry without ever quoting a value. */
int hutch__env_check(const char *name, size_t name_length, size_t value_length, hutch_error **err);

/* The value of a volume: "PATH", "PATH:ro" or "PATH:rw". */
struct hutch__volume_target {
    struct hutch__path path;
    bool read_only;
};
struct hutch__volume_target hutch__volume_target(const char *text);
/* The length of `text` without its ":ro" or ":rw". */
size_t hutch__volume_path_length(const char *text);

/* For an image in a local file or directory, where its path starts in `reference`; else NULL. The
 * path ends at the next colon. */
const char *hutch__image_local_path(const char *reference);

/* The numbers behind checked values of `cpus` and `memory`; 0 for NULL. */
double hutch__cpu_count(const json_t *value);
unsigned long long hutch__size_bytes(const json_t *value);
/* Whether `command` is the default, which needs nothing of the sandbox. */
bool hutch__main_process_idles(const json_t *options);

int hutch__resolve_host_path(const char *text, json_t **out, hutch_error **err);
int hutch__resolve_image(const char *text, json_t **out, hutch_error **err);
int hutch__resolve_socket(const char *text, json_t **out, hutch_error **err);
int hutch__resolve_program(const char *text, json_t **out, hutch_error **err);

/* Whether a new sandbox with these options may start from a checkpoint. */
bool hutch__names_a_checkpoint(const json_t *options);

/* For a sandbox without `pidsLimit`. It is not the option's default, which would enter the hash and
 * be refused by an engine that cannot set it. */
enum { HUTCH_DEFAULT_PIDS_LIMIT = 8192 };
