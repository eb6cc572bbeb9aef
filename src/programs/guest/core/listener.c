#include "programs/guest/core/listener.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "programs/guest/core/client.h"
#include "programs/guest/core/defaults.h"

enum { CLIENTS_MAX = 1024 };

static struct watch listening = { .fd = -1 };
static bool owned;
static bool any_accepted;

pid_t listener_trusted_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    /* A process outside our pid namespace shows as pid 0. */
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()
               ? peer.pid
               : 0;
}

static void accept_one(struct watch *watch, uint32_t events)
{
    (void)events;
    /* A link takes two descriptors. Closing one for lack of the second would tell its host that the
     * sandbox has died. */
    int second = fcntl(watch->fd, F_DUPFD_CLOEXEC, 0);
    HUTCH_AUTO_CLOSE int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    hutch__close(&second);
    if (fd >= 0 && !defaults.is_init && !listener_trusted_peer(fd))
        return;
    /* Without room, callers wait in the backlog until a link closes. */
    if (clients_count() + 1 >= CLIENTS_MAX || (fd < 0 && errno == EMFILE && clients_count()))
        watch_set(watch, 0);
    if (fd >= 0 && !defaults.is_init)
        client_from_attach(hutch__take_fd(&fd));
    struct client *client = fd < 0 ? NULL : client_from_socket(hutch__take_fd(&fd));
    if (!client)
        return;
    client->is_starter = !any_accepted;
    client->is_owner = !any_accepted && owned;
    any_accepted = true;
}

void listener_open(int fd, bool first_is_owner)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    owned = first_is_owner;
    listening = (struct watch){ .fd = fd, .ready = accept_one };
    listener_resume();
}

void listener_close(void)
{
    watch_close(&listening);
}

void listener_resume(void)
{
    watch_set(&listening, EPOLLIN);
}

void listener_ignore(void)
{
    watch_set(&listening, 0);
    listening.fd = -1;
}
