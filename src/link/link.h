/* The host's end of a link: many streams over one socket, with no thread of its own. Of the threads
 * that wait, one reads the socket for all, and hands that duty on when it leaves. Credit bounds
 * what the guest may send, so an idle link needs no reader. Nothing from the guest is trusted. */
#pragma once

#include <poll.h>

#include "base/list.h"
#include "link/transport.h"
#include "wire/frame.h"

enum {
    HUTCH_RECEIVE_WINDOW = 1 << 20,
    HUTCH_WAIT_FDS = 3,
};

struct hutch__link;

/* Takes the transport over and exchanges hellos. HUTCH_ELINK_LOST if the guest went away first. */
int hutch__link_open(struct hutch__link **out, struct hutch__transport *transport,
                     uint64_t patience_ms, const hutch_cancel *cancel, hutch_error **err);
/* Each reference is given back with hutch__link_free(); the last closes the link. */
struct hutch__link *hutch__link_share(struct hutch__link *link);
void hutch__link_free(struct hutch__link *link);
HUTCH_DEFINE_AUTO(hutch__link)

bool hutch__link_is_alive(struct hutch__link *link);
/* Ends it for every stream. `why` must be a literal. */
void hutch__link_cut(struct hutch__link *link, const char *why);
/* Returns how many frames the link has received so far. */
uint64_t hutch__link_ping(struct hutch__link *link);
/* Whether its guest could have gone without a sign yet, because a relay lies between. */
bool hutch__link_is_doubtful(struct hutch__link *link);
/* True for the first caller only, who deals with the link's loss. */
bool hutch__link_claim_recovery(struct hutch__link *link);
const struct hutch__hello *hutch__link_peer(const struct hutch__link *link);
/* How long the guest may be silent. */
uint64_t hutch__link_timeout_ms(const struct hutch__link *link);

/* One thread owns a stream. Its fields are the link's. */
struct hutch__stream {
    struct hutch__node node;
    struct hutch__link *link;
    uint32_t id;
    size_t send_credit;
    size_t receive_credit;
    uint64_t request_end; /* where on the link its last OPEN or body byte lies */
    uint64_t queued_end;  /* the same for any frame */
    struct hutch__buf inbox;
    int wake[2];
    bool waiting;
    bool stirred;
    bool has_heard;
    bool begun;
    bool output_ended;
    bool ended;
};

void hutch__stream_init(struct hutch__stream *stream, struct hutch__link *link);
/* Tells the guest to drop the stream, unless it has ended. */
void hutch__stream_clear(struct hutch__stream *stream);
/* These three only queue; hutch__stream_wait() writes. */
void hutch__stream_send(struct hutch__stream *stream, enum hutch__frame_type type,
                        const struct hutch__buf *payload);
/* Returns how many bytes the windows had room for. */
size_t hutch__stream_send_data(struct hutch__stream *stream, enum hutch__channel channel,
                               const char *bytes, size_t length);
void hutch__stream_grant(struct hutch__stream *stream, size_t length);
/* Writes what it can. True once nothing of this stream waits to be written, or ever can be. */
bool hutch__stream_flush(struct hutch__stream *stream);
/* Whether all of the request so far may have reached the guest. */
bool hutch__stream_was_sent(struct hutch__stream *stream);

struct hutch__wait {
    struct pollfd fds[HUTCH_WAIT_FDS]; /* the caller's own */
    int timeout_ms;
    /* Results. */
    struct hutch__buf
        frames; /* the stream's BEGUN, DATA and END, then DONE or FAIL; must be empty on entry */
    uint64_t link_frames; /* how many frames the link has ever received */
    const char *loss;     /* why the link has ended, or NULL */
};

/* Returns when there are frames, more room to send, an event on `fds`, or a timeout. */
void hutch__stream_wait(struct hutch__stream *stream, struct hutch__wait *wait);
