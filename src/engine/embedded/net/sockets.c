#include "engine/embedded/net/sockets.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "config/values.h"
#include "engine/embedded/net/unix_socket.h"
#include "engine/embedded/run/mounts.h"

/* What fits in an address after the name of a directory's descriptor. */
enum { NAME_LENGTH_MAX = 76 };

struct place {
    struct hutch__path path;
    struct hutch__path directory;
    struct hutch__path name;
};

const char *hutch__sockets_agent(void)
{
    const char *path = getenv("SSH_AUTH_SOCK");
    return path && *path == '/' ? path : "";
}

const char *hutch__sockets_inner_path(const json_t *spec)
{
    return strrchr(json_string_value(spec), ':') + 1;
}

static struct place place_of(const json_t *spec)
{
    const char *text = json_string_value(spec);
    struct place place = { hutch__path("%.*s", (int)(strrchr(text, ':') - text), text) };
    const char *name = strrchr(place.path.text, '/') + 1;
    place.directory = hutch__path("%.*s", (int)(name - place.path.text), place.path.text);
    place.name = hutch__path("%s", name);
    return place;
}

static bool is_dead_socket(const struct place *place)
{
    struct stat status;
    if (lstat(place->path.text, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    HUTCH_AUTO_CLOSE int fd = hutch__socket_connect(place->directory.text, place->name.text);
    return fd < 0 && errno == ECONNREFUSED;
}

static bool lies_in(const struct place *place, const char *source)
{
    struct hutch__path real_source;
    struct hutch__path real;
    struct hutch__path ancestor = place->path;
    for (char *slash;
         realpath(source, real_source.text) && (slash = strrchr(ancestor.text, '/'));) {
        *slash = '\0';
        if (realpath(ancestor.text, real.text) && hutch__path_within(real.text, real_source.text))
            return true;
    }
    return false;
}

/* A command could swap a directory there for a link, and so choose where the next start listens. */
static bool is_in_writable_volume(const struct place *place, const json_t *config)
{
    bool found = false;
    const char *source;
    json_t *target;
    json_object_foreach(json_object_get(config, "volumes"), source, target)
        found |=
            !hutch__volume_target(json_string_value(target)).read_only && lies_in(place, source);
    for (size_t i = 0; i < hutch__mounts_count(config); i++) {
        struct hutch__old_mount mount = hutch__mounts_at(config, i);
        found |= !mount.read_only && lies_in(place, mount.source.text);
    }
    return found;
}

int hutch__sockets_check(const struct hutch__call *call, const json_t *config, hutch_error **err)
{
    struct stat status;
    if (hutch__json_flag(config, "ssh") &&
        (stat(hutch__sockets_agent(), &status) < 0 || !S_ISSOCK(status.st_mode)))
        return hutch__refuse(
            call, "ssh", "SSH_AUTH_SOCK names no socket; start an agent with `eval $(ssh-agent)`",
            err);
    size_t i;
    json_t *spec;
    json_array_foreach(json_object_get(config, "publishedSockets"), i, spec) {
        struct place place = place_of(spec);
        if (i >= HUTCH_SOCKETS_MAX)
            return hutch__refuse(call, "publishedSockets", "it publishes at most 32; give fewer",
                                 err);
        if (strlen(place.name.text) > NAME_LENGTH_MAX ||
            strlen(hutch__sockets_inner_path(spec)) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
            return hutch__refuse(
                call, "publishedSockets",
                "keep the host's file name to 76 bytes, and the path inside to 107", err);
        if (is_in_writable_volume(&place, config))
            return hutch__refuse(call, "publishedSockets",
                                 "the host's path lies in a writable volume; choose one outside, "
                                 "or let the server listen in the volume itself",
                                 err);
        if (lstat(place.path.text, &status) == 0 && !is_dead_socket(&place))
            return hutch__refuse(
                call, "publishedSockets",
                hutch__path("'%s' exists and is no dead socket; choose another path",
                            place.path.text)
                    .text,
                err);
    }
    return 0;
}

int hutch__sockets_listen(const json_t *spec, int *fd, hutch_error **err)
{
    struct place place = place_of(spec);
    HUTCH_TRY(hutch__directory_make_all(place.directory.text, err));
    *fd = hutch__socket_listen(place.directory.text, place.name.text);
    return *fd < 0 ? hutch__fail(err, HUTCH_EINVALID,
                                 "cannot publish the socket '%s' (%s); choose another path",
                                 place.path.text, strerror(errno))
                   : 0;
}

void hutch__sockets_remove(const json_t *config)
{
    size_t i;
    json_t *spec;
    json_array_foreach(json_object_get(config, "publishedSockets"), i, spec) {
        struct place place = place_of(spec);
        if (is_dead_socket(&place))
            unlink(place.path.text);
    }
}
