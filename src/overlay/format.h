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
#include <sys/stat.h>

/* The options of a review volume's mount, besides its directories. Its layer gets no redirects.
 * The string is static. */
const char *hutch__overlay_mount_options(const char *xattr_prefix);
/* The same for a sandbox's root. Where the kernel allows redirects, they are turned on, so that a
 * directory of a lower layer can be renamed. */
const char *hutch__overlay_root_mount_options(const char *xattr_prefix);

bool hutch__overlay_is_opaque(int directory, const char *xattr_prefix);
bool hutch__overlay_set_opaque(int directory, const char *xattr_prefix);
bool hutch__overlay_clear_opaque(int directory, const char *xattr_prefix);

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

bool hutch__overlay_is_whiteout(const struct stat *status);
bool hutch__overlay_make_whiteout(int directory, const char *name);

/* An entry that the overlay has copied up from a lower layer has an "origin", which names the inode
 * that it came from. */
bool hutch__overlay_has_origin(int directory, const char *xattr_prefix);
/* Whether a mount looks up the inodes that origins name. One in a user namespace cannot. */
bool hutch__overlay_follows_origins(const char *xattr_prefix);
/* Whether any entry of the directory may have an origin, which overlayfs calls being "impure". */
bool hutch__overlay_holds_origins(int directory, const char *xattr_prefix);
bool hutch__overlay_remove_origin(int directory, const char *name, const char *xattr_prefix);
