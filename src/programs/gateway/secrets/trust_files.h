/* The files through which programs in the sandbox trust its authority. wire/gateway.h lists them.
 */
#pragma once

/* Returns the path of the file with the roots that this machine trusts, or NULL if it has none. */
const char *system_roots_file(void);
/* This is `hutch-gateway trust`, and returns its exit status. `more_roots` may be NULL. */
int trust_files_write(const char *key_path, const char *directory, const char *more_roots);
