/* The option `secrets`: which hosts get which credential, and what a sandbox sees in its place. */
#pragma once

#include "config/spec.h"

enum { HUTCH_SECRET_HOSTS_MAX = 128, HUTCH_SECRET_VALUE_MAX = 16 << 10 };

#define HUTCH_PLACEHOLDER_PREFIX "hutch-secret-"

struct hutch__placeholder {
    char text[sizeof(HUTCH_PLACEHOLDER_PREFIX) + 32];
};

/* `salt` is random, and is stored with the container, so a placeholder lasts as long as that. */
struct hutch__placeholder hutch__secret_placeholder(const char *salt, const char *name);
/* Makes a copy of the spec for creating a container. Its `env` also has each placeholder, and the
 * variables that make programs trust the gateway's certificates. */
int hutch__spec_with_placeholders(const struct hutch__spec *spec, const char *salt,
                                  struct hutch__spec **out, hutch_error **err);

/* Checks that the secrets fit the sandbox's other options. */
int hutch__secrets_check(const struct hutch__spec *spec, hutch_error **err);
/* Checks that the spec has a secret of that name, and that the value can stand in a header. */
int hutch__secret_check_value(const struct hutch__spec *spec, const char *name, const char *value,
                              hutch_error **err);

/* Refuses a command's NAME=value if it would bring a value for a secret into the sandbox. */
int hutch__secret_check_variable(const struct hutch__spec *spec, const char *entry,
                                 hutch_error **err);
/* Returns the name for a message, or "NAME" if it looks like a credential that was typed in its
 * place. */
const char *hutch__secret_shown_name(const char *name);

/* Whether this entry of spec->secrets.hosts is the first that has its secret's name. */
bool hutch__secret_is_first_entry(const struct hutch__spec *spec, size_t index);
/* Gives the address that the name of that entry's host has in the sandbox's /etc/hosts. It returns
 * false if the entry needs no line there. */
bool hutch__secret_stand_in_address(const struct hutch__spec *spec, size_t index,
                                    struct hutch__range_text *out);
