#include "overlay/format.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

struct xattr_name {
    char text[sizeof("trusted.overlay.redirect")]; /* no name in this file is longer */
};

static struct xattr_name xattr_name(const char *prefix, const char *suffix)
{
    struct xattr_name name;
    snprintf(name.text, sizeof(name.text), "%s.overlay.%s", prefix, suffix);
    return name;
}

static bool is_in_user_namespace(const char *xattr_prefix)
{
    return strcmp(xattr_prefix, "user") == 0;
}

/* These options make the upper directory hold whole files, so that it can be read without a mount.
 * "userxattr" turns metacopy off by itself. The kernel refuses redirects together with it, since
 * anyone who owns a directory could forge one. */
const char *hutch__overlay_root_mount_options(const char *xattr_prefix)
{
    if (is_in_user_namespace(xattr_prefix))
        return "index=off,userxattr";
    return "index=off,metacopy=off,redirect_dir=on";
}

bool hutch__overlay_is_opaque(int directory, const char *xattr_prefix)
{
    char value;
    ssize_t length = fgetxattr(directory, xattr_name(xattr_prefix, "opaque").text, &value, 1);
    return length == 1 && value == 'y';
}

bool hutch__overlay_set_opaque(int directory, const char *xattr_prefix)
{
    return fsetxattr(directory, xattr_name(xattr_prefix, "opaque").text, "y", 1, 0) == 0;
}

static bool is_plain_name(const char *name, size_t length)
{
    bool is_dot = length == 1 && name[0] == '.';
    bool is_dot_dot = length == 2 && name[0] == '.' && name[1] == '.';
    return length > 0 && length <= NAME_MAX && !is_dot && !is_dot_dot;
}

static bool is_valid_redirect(const char *text)
{
    if (text[0] != '/')
        return !strchr(text, '/') && is_plain_name(text, strlen(text));
    while (text[0] == '/') {
        size_t length = strcspn(text + 1, "/");
        if (!is_plain_name(text + 1, length))
            return false;
        text += 1 + length;
    }
    return true;
}

bool hutch__overlay_get_redirect(int directory, const char *xattr_prefix, char **out)
{
    *out = NULL;
    if (is_in_user_namespace(xattr_prefix))
        return true;
    char text[HUTCH_OVERLAY_REDIRECT_MAX + 1];
    ssize_t length = fgetxattr(directory, xattr_name(xattr_prefix, "redirect").text, text,
                               HUTCH_OVERLAY_REDIRECT_MAX);
    if (length < 0 && errno == ERANGE)
        errno = ENAMETOOLONG;
    if (length < 0)
        return errno == ENODATA || errno == ENOTSUP;
    text[length] = '\0';
    if (strlen(text) != (size_t)length || !is_valid_redirect(text)) {
        errno = EINVAL;
        return false;
    }
    *out = strdup(text);
    return *out != NULL;
}

bool hutch__overlay_set_redirect(int directory, const char *xattr_prefix, const char *redirect)
{
    size_t length = strlen(redirect);
    if (length > HUTCH_OVERLAY_REDIRECT_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return fsetxattr(directory, xattr_name(xattr_prefix, "redirect").text, redirect, length, 0) ==
           0;
}

bool hutch__overlay_clear_redirect(int directory, const char *xattr_prefix)
{
    return fremovexattr(directory, xattr_name(xattr_prefix, "redirect").text) == 0;
}
