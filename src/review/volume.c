#include "review/volume.h"

#include <fcntl.h>
#include <string.h>

int hutch__volume_open_layer(struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path upper = hutch__path("%s/upper", volume->directory.text);
    hutch__close(&volume->upper);
    volume->upper = hutch__enter(AT_FDCWD, upper.text);
    if (volume->upper < 0 && errno != ENOENT)
        return hutch__fail_errno(err, "cannot open '%s'", upper.text);
    return 0;
}

int hutch__volume_open(struct hutch__volume *volume, hutch_error **err)
{
    HUTCH_TRY(hutch__volume_open_layer(volume, err));
    volume->host = hutch__enter(AT_FDCWD, volume->source);
    if (volume->host < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the review volume '%s' cannot be opened (%s); it must be a directory "
                           "that you can read",
                           volume->source, strerror(errno));
    return (volume->wanted = json_object()) ? 0 : hutch__fail_memory(err);
}

void hutch__volume_clear(struct hutch__volume *volume)
{
    hutch__close(&volume->host);
    hutch__close(&volume->upper);
    json_decref(HUTCH_TAKE(volume->wanted));
}

static int want(struct hutch__volume *volume, const char *path, json_t *how, hutch_error **err)
{
    int r = json_object_set_nocheck(volume->wanted, path, how);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (!json_object_getn(volume->wanted, path, (size_t)(slash - path)))
            r |= json_object_setn_nocheck(volume->wanted, path, (size_t)(slash - path),
                                          json_false());
    return r < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__volume_want(struct hutch__volume *volume, const char *path, hutch_error **err)
{
    return want(volume, path, json_true(), err);
}

int hutch__volume_want_stamp(struct hutch__volume *volume, const char *path, hutch_error **err)
{
    return hutch__volume_covers(volume, path) ? 0 : want(volume, path, json_null(), err);
}

bool hutch__volume_covers(const struct hutch__volume *volume, const char *path)
{
    for (size_t end = 0;; end += 1 + strcspn(path + end + 1, "/")) {
        if (json_is_true(json_object_getn(volume->wanted, path, end)))
            return true;
        if (!path[end])
            return false;
    }
}
