/* The links that hosts have opened. The guest always reads them; only end of file, or a frame that
 * breaks the protocol, ends one. */
#pragma once

#include "programs/guest/core/loop.h"
#include "programs/guest/core/stream.h"

struct client {
    struct hutch__node node;
    struct watch reading;
    struct watch writing;
    struct watch attach; /* the process that lent us its stdin and stdout, if any */
    struct hutch__buf in;
    struct hutch__buf out;
    struct hutch__list streams;
    struct hutch__link_window window;
    uint32_t stream_window; /* 0 until the hello */
    bool starved;           /* a stream found no room on the link */
    bool is_starter;        /* the sandbox stops if this link ends before its hello */
    bool is_owner;          /* or if it ends at all */
};

/* These take the descriptors over. A socket is the link; NULL without room. */
struct client *client_from_socket(int socket);
/* `attach` is about to send the link's descriptors. */
void client_from_attach(int attach);
size_t clients_count(void);
/* Writes what the last event queued. */
void clients_flush(void);
/* Whether any output, or an answer that a stop waits for, has yet to be sent. */
bool clients_owed(void);
void clients_finish_all(const struct request_ops *kind);
void clients_say_goodbye(void);
/* From now on, the sandbox outlives the link of its owner. */
void clients_disown(void);

size_t client_room(struct client *client);
/* True if nothing is left queued. */
bool client_flush(struct client *client);
