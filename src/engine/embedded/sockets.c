#include "engine/embedded/sockets.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "engine/embedded/unix_socket.h"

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
        if (lstat(place.path.text, &status) == 0 && !is_dead_socket(&place))
            return hutch__refuse(
                call, "publishedSockets",
                hutch__path("'%s' exists and is no dead socket; remove it, or choose another path",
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
    return *fd < 0 ? hutch__fail_errno(err, "cannot publish the socket '%s'", place.path.text) : 0;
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
