/* How overlayfs records changes in a layer, and the mount options that keep that format the same on
 * every kernel. This module needs only the C library, so that the shim can use it too.
 *
 * A layer holds a whole copy of each file that was changed. A deleted name is a "whiteout", which
 * is a character device. An "opaque" directory has an extended attribute that hides everything that
 * the lower layers have at its path. A renamed directory has a "redirect", an attribute that says
 * where the lower layers have its entries.
 *
 * `xattr_prefix` is "user" for an overlay that is mounted in a user namespace, and "trusted" for
 * one that root mounts. Each `directory` is a descriptor. A function that changes a layer returns
 * false and sets errno if it fails. */
#pragma once

#include <stdbool.h>

/* The options of the mount of a sandbox's root, besides its directories. Where the kernel allows
 * redirects, they are turned on, so that a directory of a lower layer can be renamed. The string is
 * static. */
const char *hutch__overlay_root_mount_options(const char *xattr_prefix);

bool hutch__overlay_is_opaque(int directory, const char *xattr_prefix);
bool hutch__overlay_set_opaque(int directory, const char *xattr_prefix);

/* In bytes. ext4 keeps all of a directory's attributes in one block of 4096. */
enum { HUTCH_OVERLAY_REDIRECT_MAX = 3072 };

/* A redirect is either absolute, which is a path from the root of the lower layers, or relative,
 * which is one name among the entries that they have for the directory's parent.
 *
 * Sets *out to a string from malloc(), or to NULL if the directory has no redirect that a mount
 * would follow. No part of the string is empty, "." or "..": such a value fails with EINVAL, and
 * one that is too long with ENAMETOOLONG. */
bool hutch__overlay_get_redirect(int directory, const char *xattr_prefix, char **out);
bool hutch__overlay_set_redirect(int directory, const char *xattr_prefix, const char *redirect);
bool hutch__overlay_clear_redirect(int directory, const char *xattr_prefix);
