#include "engine/embedded/net/sockets.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/net/unix_socket.h"

#define OPTION "publishedSockets"

enum { INSIDE_PATH_MAX = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1 };

const char *hutch__sockets_ssh_agent(void)
{
    const char *path = getenv("SSH_AUTH_SOCK");
    return path && *path == '/' ? path : "";
}

/* The host path of a published socket is absolute, so it has a slash. */
static const char *name_of(const char *host_path)
{
    return strrchr(host_path, '/') + 1;
}

static struct hutch__path directory_of(const char *host_path)
{
    return hutch__path("%.*s", (int)(name_of(host_path) - host_path), host_path);
}

static bool is_stale(const char *host_path)
{
    return hutch__socket_is_stale(directory_of(host_path).text, name_of(host_path));
}

/* Whether any ancestor directory of `host_path` is inside `source`, once links are resolved. */
static bool has_ancestor_within(const char *host_path, const char *source)
{
    struct hutch__path real_source;
    if (!realpath(source, real_source.text))
        return false;
    struct hutch__path ancestor = hutch__path("%s", host_path);
    for (char *slash = strrchr(ancestor.text, '/'); slash; slash = strrchr(ancestor.text, '/')) {
        *slash = '\0';
        struct hutch__path real;
        if (realpath(ancestor.text, real.text) && hutch__path_within(real.text, real_source.text))
            return true;
    }
    return false;
}

/* In a writable volume, a command could replace a directory with a symbolic link, and so choose
 * where on the host the next start creates the socket. */
static bool is_in_writable_volume(const char *host_path, const struct hutch__mount_list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct hutch__mount *mount = &mounts->items[i];
        if (mount->kind == HUTCH_MOUNT_BIND && !mount->read_only &&
            has_ancestor_within(host_path, mount->source))
            return true;
    }
    return false;
}

static int check_socket(const struct hutch__call *call, const struct hutch__spec *spec,
                        const struct hutch__published_socket *published, hutch_error **err)
{
    const char *host_path = published->host_path;
    if (strlen(name_of(host_path)) > HUTCH_SOCKET_NAME_MAX ||
        strlen(published->inside_path) > INSIDE_PATH_MAX)
        return hutch__engine_refuse(
            call, err, OPTION, "keep the host's file name to %d bytes, and the path inside to %d",
            HUTCH_SOCKET_NAME_MAX, INSIDE_PATH_MAX);
    if (is_in_writable_volume(host_path, &spec->mounts))
        return hutch__engine_refuse(call, err, OPTION,
                                    "the host's path lies in a writable volume; choose one "
                                    "outside, or let the server listen in the volume itself");
    struct stat status;
    if (lstat(host_path, &status) == 0 && !is_stale(host_path))
        return hutch__engine_refuse(
            call, err, OPTION, "'%s' already exists and is not a stale socket; choose another path",
            host_path);
    return 0;
}

int hutch__sockets_check(const struct hutch__call *call, const struct hutch__spec *spec,
                         hutch_error **err)
{
    struct stat status;
    if (spec->ssh && (stat(hutch__sockets_ssh_agent(), &status) < 0 || !S_ISSOCK(status.st_mode)))
        return hutch__engine_refuse(
            call, err, "ssh",
            "SSH_AUTH_SOCK is not the path of a socket; start an agent with `eval $(ssh-agent)`");
    if (spec->network.socket_count > HUTCH_SOCKETS_MAX)
        return hutch__engine_refuse(call, err, OPTION, "it publishes at most %d; give fewer",
                                    HUTCH_SOCKETS_MAX);
    for (size_t i = 0; i < spec->network.socket_count; i++)
        HUTCH_TRY(check_socket(call, spec, &spec->network.sockets[i], err));
    return 0;
}

int hutch__sockets_listen(const struct hutch__published_socket *published, int *fd,
                          hutch_error **err)
{
    struct hutch__path directory = directory_of(published->host_path);
    HUTCH_TRY(hutch__directory_make_all(directory.text, err));
    *fd = hutch__socket_listen(directory.text, name_of(published->host_path));
    if (*fd < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "cannot publish the socket '%s' (%s); choose another path",
                           published->host_path, strerror(errno));
    return 0;
}

void hutch__sockets_remove_stale(const struct hutch__network_spec *network)
{
    for (size_t i = 0; i < network->socket_count; i++)
        if (is_stale(network->sockets[i].host_path))
            unlink(network->sockets[i].host_path);
}
