#include "engine/embedded/store/layout.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

const char *hutch__image_directory_name(const char *digest)
{
    const char *colon = strchr(digest, ':');
    return colon ? colon + 1 : digest;
}

bool hutch__is_same_digest(const char *one, const char *other)
{
    return strcmp(hutch__image_directory_name(one), hutch__image_directory_name(other)) == 0;
}

struct hutch__path hutch__image_path(const struct hutch__call *call, const char *digest,
                                     const char *file)
{
    return hutch__path("%s/embedded/images/%s/%s", call->home.text,
                       hutch__image_directory_name(digest), file);
}

struct hutch__path hutch__container_path(const struct hutch__call *call, const char *name,
                                         const char *file)
{
    return hutch__path("%s/embedded/containers/%s/%s", call->home.text, name, file);
}

struct hutch__path hutch__layer_path(const struct hutch__call *call, const char *layer)
{
    return hutch__path("%s/embedded/layers/%s", call->home.text, layer);
}

bool hutch__container_has_file(const struct hutch__call *call, const char *name, const char *file)
{
    return access(hutch__container_path(call, name, file).text, F_OK) == 0;
}

int hutch__layout_make_directory(const struct hutch__call *call, const char *name,
                                 hutch_error **err)
{
    return hutch__directory_make_all(hutch__path("%s/embedded/%s", call->home.text, name).text,
                                     err);
}

int hutch__layout_flush(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(call->home.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0)
        return hutch__fail_errno(err, "cannot flush the files in '%s'", call->home.text);
    return 0;
}
