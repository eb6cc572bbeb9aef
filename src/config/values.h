/* Checking and reading the values of single options. */
#pragma once

#include "base/json.h"
#include "base/path.h"
#include "config/spec.h"

bool hutch__is_id(const char *text);
bool hutch__is_absolute(const char *text);
/* Checks the first `length` bytes of `text`. */
bool hutch__is_mount_target(const char *text, size_t length);
bool hutch__is_tmpfs_path(const char *text);
bool hutch__is_image(const char *text);
bool hutch__is_address(const char *text);
bool hutch__is_published_port(const char *text);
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
uint64_t hutch__size_bytes(const json_t *value);
/* The bytes in a size such as "1.5G". Units are powers of 1024, and a bare number is bytes. */
uint64_t hutch__size_parse(const char *text);
/* Whether `command` is the default, which needs nothing of the sandbox. */
bool hutch__main_process_idles(const json_t *options);

int hutch__make_absolute_path(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_image(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_socket(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_program(const char *text, json_t **out, hutch_error **err);

/* Whether a new sandbox with these options may start from a checkpoint. */
bool hutch__names_a_checkpoint(const json_t *options);
