/* Accepts links from hosts, reads their frames and writes what their streams have queued. The guest
 * never pauses its reading of a link, and has no timeout for one. A link ends when its host has
 * gone, breaks the protocol or leaves too much unread, or when the guest has no memory for it.
 *
 * A guest that is the container's init listens on a socket that is private to the host. A daemon
 * listens on an abstract socket, which works on a read-only root but is visible to a whole network
 * namespace, so each side checks who the other is. */
#pragma once

#include "programs/guest/link/stream.h"

struct server_hooks {
    find_request_fn find_request;
    /* The client's streams have been released, and the client is about to be freed. */
    void (*client_closing)(const struct client *client);
    /* A link has ended, and the sandbox must stop; see `is_owner` and `is_starter` in stream.h. */
    void (*owner_lost)(void);
};

/* Starts accepting links. If the guest is init, the first link comes from the process that started
 * the sandbox. With `first_is_owner`, the sandbox stops when that link ends. */
void server_start(int listener_fd, bool first_is_owner, const struct server_hooks *hooks);
void server_close_listener(void);
/* Stops accepting, but keeps the daemon's abstract socket bound, so that no other daemon can start.
 * Hosts that connect are left waiting. */
void server_ignore_listener(void);

/* Writes what the last event queued, and resumes the streams that were waiting for room. */
void server_flush(void);
/* Returns whether any output, or an answer that delays a shutdown, has yet to be sent. */
bool server_has_unsent_answers(void);
/* Gives an empty answer to every open request of one kind. */
void server_finish_requests(const struct request_ops *kind);
/* Tells each host that the sandbox stops because it is idle, so that the host may safely repeat a
 * request that was still on its way to the guest. */
void server_send_goodbye(void);
/* From now on, the sandbox outlives the link of its owner. */
void server_forget_owner(void);
