/* Where the engine keeps things under HUTCH_HOME, and in what form. */
#pragma once

#include <string.h>

#include "engine/engine.h"

static inline const char *hutch__image_directory_name(const char *digest)
{
    const char *colon = strchr(digest, ':');
    return colon ? colon + 1 : digest;
}

static inline struct hutch__path hutch__image_path(const struct hutch__call *call,
                                                   const char *digest, const char *file)
{
    return hutch__path("%s/embedded/images/%s/%s", call->home.text,
                       hutch__image_directory_name(digest), file);
}

static inline struct hutch__path hutch__container_path(const struct hutch__call *call,
                                                       const char *name, const char *file)
{
    return hutch__path("%s/embedded/containers/%s/%s", call->home.text, name, file);
}

/* The same on every kernel, so that an upper directory holds whole files and can be read without a
 * mount. */
static inline const char *hutch__overlay_features(void)
{
    return geteuid() ? "index=off,userxattr" : "index=off,metacopy=off,redirect_dir=nofollow";
}
