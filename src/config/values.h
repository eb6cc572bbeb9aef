/* Checking and reading the values of single options. Code outside this folder uses a few of these
 * to check arguments of the same kind, such as an id or the name of a variable. */
#pragma once

#include <stdint.h>

#include "base/json/json.h"
#include "base/path.h"

/* Whether `text` is 1 to 1024 bytes long, the only rule for an id or a checkpoint's name. */
bool hutch__is_id(const char *text);
/* Whether `text` is an absolute path of fewer than 1024 bytes. */
bool hutch__is_absolute(const char *text);
/* Checks the first `length` bytes of `text`. */
bool hutch__is_mount_target(const char *text, size_t length);
bool hutch__is_tmpfs_path(const char *text);
bool hutch__is_image(const char *text);
bool hutch__is_address(const char *text);
/* These three are defined in network.c, and the next two in secrets.c, beside their parsers. */
bool hutch__is_published_port(const char *text);
bool hutch__is_host_pattern(const char *text);
bool hutch__is_private_range(const char *text);
bool hutch__is_secret(const char *text);
bool hutch__is_secret_header(const char *text);
/* Whether an image's name begins with that of a registry, by Docker's rule. */
bool hutch__image_names_registry(const char *reference);
/* Whether that registry is on the loopback, where Docker too accepts plain HTTP. */
int hutch__image_is_on_loopback(const char *reference, bool *out, hutch_error **err);
/* Puts Docker Hub before a name that has no registry. The result comes from malloc(), or is NULL.
 */
char *hutch__image_full_name(const char *reference);
bool hutch__is_entrypoint(const char *text);
bool hutch__is_user(const char *text);
bool hutch__has_control(const char *text);
/* Checks a variable's name and size. The error never quotes the value, which may be a secret. */
int hutch__env_check(const char *name, size_t name_length, size_t value_length, hutch_error **err);

/* The length of a volume's "PATH", "PATH:ro" or "PATH:rw" without that suffix. */
size_t hutch__volume_path_length(const char *text);
/* Whether the source of a volume is a name, by the rule of Apple's `container` and of Docker. */
bool hutch__is_volume_name(const char *source);
/* Refuses a volume that ends in one of Docker's options which hutch does not take, such as ":z". */
int hutch__volume_check_suffix(const char *text, hutch_error **err);
/* For an image in a local file or directory, returns where its path starts in `reference`. The path
 * ends at the next colon. For any other image it returns NULL. */
const char *hutch__image_local_path(const char *reference);

/* These two read a checked value of `cpus` or `memory`, which may be a number or a string. */
double hutch__cpu_count(const json_t *value);
uint64_t hutch__size_bytes(const json_t *value);
/* The bytes in a size such as "1.5G". Units are powers of 1024, and a bare number is bytes. */
uint64_t hutch__size_parse(const char *text);

/* Each of these gives `text` as a JSON string, in which a relative host path has been made
 * absolute. */
int hutch__make_absolute_path(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_image(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_socket(const char *text, json_t **out, hutch_error **err);
int hutch__make_absolute_program(const char *text, json_t **out, hutch_error **err);
