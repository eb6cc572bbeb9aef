/* The host's end of a link, which carries many streams over one socket and has no thread of its
 * own. Of the threads that wait, one reads the socket for all, and passes that role on when it
 * leaves. Credit bounds what the guest may send, so an idle link needs no reader. Nothing from the
 * guest is trusted. */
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

/* Takes over the transport and exchanges hellos. The guest may be silent for `timeout_ms`, now and
 * later. The call fails with HUTCH_ELINK_LOST if the guest goes away first. */
int hutch__link_open(struct hutch__link **out, struct hutch__transport *transport,
                     uint64_t timeout_ms, const hutch_cancel *cancel, hutch_error **err);
/* Adds a reference. Each is given back with hutch__link_free(), and the last one closes the link.
 */
struct hutch__link *hutch__link_share(struct hutch__link *link);
void hutch__link_free(struct hutch__link *link);
HUTCH_DEFINE_AUTO(hutch__link)

bool hutch__link_is_alive(struct hutch__link *link);
/* Ends the link for every stream. `why` must be a string literal. */
void hutch__link_abort(struct hutch__link *link, const char *why);
/* Queues a ping, and returns how many frames the link has received so far. */
uint64_t hutch__link_ping(struct hutch__link *link);
/* Returns whether the guest could have gone without the link showing it yet, which can happen
 * behind a relay. */
bool hutch__link_may_be_stale(struct hutch__link *link);
/* Returns true for the first caller only, who then recovers from the link's loss. */
bool hutch__link_claim_recovery(struct hutch__link *link);
const struct hutch__hello *hutch__link_peer(const struct hutch__link *link);
/* Returns how long the guest may be silent. */
uint64_t hutch__link_timeout_ms(const struct hutch__link *link);

/* One thread owns a stream. Only link.c uses its fields, under the link's lock. */
struct hutch__stream {
    struct hutch__node node;
    struct hutch__link *link;
    uint32_t id;
    size_t send_credit;
    size_t receive_credit;
    uint64_t request_end; /* Its last OPEN or body byte ends at this offset of the link's output. */
    uint64_t queued_end;  /* Its last frame of any type ends at this offset. */
    struct hutch__buf inbox;
    int wake[2]; /* The reader wakes the stream's thread through this pipe. */
    bool waiting;
    bool has_news; /* Something has happened that should end a wait. */
    bool has_received_frame;
    bool begun;
    bool output_ended;
    bool ended;
};

void hutch__stream_init(struct hutch__stream *stream, struct hutch__link *link);
/* Tells the guest to drop the stream, unless it has ended. */
void hutch__stream_clear(struct hutch__stream *stream);
/* The next three functions only queue frames. hutch__stream_wait() writes them. */
void hutch__stream_send(struct hutch__stream *stream, enum hutch__frame_type type,
                        const struct hutch__buf *payload);
/* Returns how many bytes the windows had room for. */
size_t hutch__stream_send_data(struct hutch__stream *stream, enum hutch__channel channel,
                               const char *bytes, size_t length);
void hutch__stream_grant_credit(struct hutch__stream *stream, size_t length);
/* Writes what it can without blocking. Returns true once all of this stream's frames have been
 * written, or never can be. */
bool hutch__stream_flush(struct hutch__stream *stream);
/* Returns whether the whole request so far may have reached the guest. */
bool hutch__stream_was_sent(struct hutch__stream *stream);

struct hutch__wait {
    struct pollfd fds[HUTCH_WAIT_FDS]; /* These are the caller's own descriptors. */
    int timeout_ms;
    /* The remaining fields are results. `frames` must be empty on entry. It receives the stream's
     * BEGUN, DATA and END frames, and at last a DONE or a FAIL. */
    struct hutch__buf frames;
    uint64_t link_frames; /* The link has received this many frames in all. */
    const char *loss;     /* This says why the link has ended, or is NULL. */
};

/* Returns when there are frames, more room to send, an event on `fds`, or a timeout. */
void hutch__stream_wait(struct hutch__stream *stream, struct hutch__wait *wait);
