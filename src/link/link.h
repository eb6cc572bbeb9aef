/* The host's end of a link, which carries many streams over one socket and has no thread of its
 * own. One of the threads that are waiting reads the socket for all of them, and hands that role to
 * another when its own wait ends. The guest may send only as much as it has credit for, so nobody
 * has to read an idle link. Nothing from the guest is trusted. */
#pragma once

#include <poll.h>

#include "base/list.h"
#include "link/transport.h"
#include "wire/frame.h"

enum {
    HUTCH_RECEIVE_WINDOW = 1 << 20, /* The guest starts with this much credit on each stream. */
    HUTCH_WAIT_FDS = 3, /* A wait can also poll this many of its caller's descriptors. */
};

struct hutch__link;

/* Takes over the transport and exchanges hellos. `timeout_ms` is how long the guest may be silent,
 * both for the hello and in later requests. The call fails with HUTCH_ELINK_LOST if the guest goes
 * away before its hello. */
int hutch__link_open(struct hutch__link **out, struct hutch__transport *transport,
                     uint64_t timeout_ms, const hutch_cancel *cancel, hutch_error **err);
/* Adds a reference, and returns `link`, which may be NULL. */
struct hutch__link *hutch__link_share(struct hutch__link *link);
/* Drops one reference. Dropping the last one closes and frees the link. HUTCH_AUTO needs the name
 * to end in _free. */
void hutch__link_free(struct hutch__link *link);
HUTCH_DEFINE_AUTO(hutch__link)

bool hutch__link_is_alive(struct hutch__link *link);
/* Ends the link for every stream. `why` must be a string literal. */
void hutch__link_abort(struct hutch__link *link, const char *why);
/* Queues a ping, and returns how many frames the link has received so far. */
uint64_t hutch__link_ping(struct hutch__link *link);
/* Returns whether the guest may have died without the link showing it yet. That is possible if the
 * link goes through a relay, which learns late of a dead container, and nothing has arrived in the
 * last few milliseconds. */
bool hutch__link_may_be_stale(struct hutch__link *link);
/* Several threads may find that the link is lost, but only one should clean up after it. This
 * returns true for the first caller only. */
bool hutch__link_claim_recovery(struct hutch__link *link);
/* Returns the guest's hello. */
const struct hutch__hello *hutch__link_peer(const struct hutch__link *link);
/* Returns how long the guest may be silent. */
uint64_t hutch__link_timeout_ms(const struct hutch__link *link);
/* While someone holds the flock of the file at `path`, the host has paused the guest, and that time
 * does not count towards its deadlines. Call this before the link is shared. */
int hutch__link_watch_pauses(struct hutch__link *link, const char *path, hutch_error **err);
bool hutch__link_is_paused(const struct hutch__link *link);

/* One thread owns a stream. Only link.c uses its fields, under the link's lock. */
struct hutch__stream {
    struct hutch__node node;
    struct hutch__link *link;
    uint32_t id;
    size_t send_credit;
    size_t receive_credit;
    /* These two are offsets in all the bytes that the link has ever queued, and are compared with
     * the number that it has written. The first is where the stream's OPEN frame and the body
     * queued so far end. The second is where its last frame ends, not counting CREDIT frames. */
    uint64_t request_end;
    uint64_t queued_end;
    /* These frames have arrived, and the stream's thread has not taken them yet. */
    struct hutch__buf inbox;
    int wake[2];    /* Other threads wake the stream's thread through this pipe. */
    bool waiting;   /* The stream's thread is polling `wake`, and has not been woken yet. */
    bool has_event; /* An event has occurred that should end a wait. */
    bool has_received_frame;
    bool begun;        /* BEGUN has arrived. */
    bool output_ended; /* END has arrived. */
    bool ended;        /* DONE or FAIL has arrived. */
};

void hutch__stream_init(struct hutch__stream *stream, struct hutch__link *link);
/* Tells the guest to drop the stream, unless it has ended. */
void hutch__stream_clear(struct hutch__stream *stream);
/* The next three functions only queue frames. hutch__stream_wait() writes them. */
void hutch__stream_send(struct hutch__stream *stream, enum hutch__frame_type type,
                        const struct hutch__buf *payload);
/* Returns how many bytes it queued. That is limited by the stream's credit, the link window and the
 * size of a frame, and is 0 while the link's queue is full. */
size_t hutch__stream_send_data(struct hutch__stream *stream, enum hutch__channel channel,
                               const char *bytes, size_t length);
void hutch__stream_grant_credit(struct hutch__stream *stream, size_t length);
/* Writes queued frames without blocking. Returns true if all of this stream's frames have been
 * written, or if the link has failed so that they never will be. */
bool hutch__stream_flush(struct hutch__stream *stream);
/* Returns whether the guest may have acted on the request: all of it that was queued has been
 * written, and no GOODBYE has said that the guest ignored it. */
bool hutch__stream_was_sent(struct hutch__stream *stream);

struct hutch__wait {
    struct pollfd fds[HUTCH_WAIT_FDS]; /* These are the caller's own descriptors. */
    int timeout_ms;
    /* Unless this is 0, the wait may move stdout straight into this pipe, and leave it out of
     * `frames`. The wait sets this to 0 if it finds that it never can. */
    int splice_fd;
    /* The remaining fields are results. `frames` must be empty on entry. It receives the stream's
     * BEGUN, DATA and END frames, and finally a DONE or a FAIL. */
    struct hutch__buf frames;
    size_t spliced_bytes; /* This much went to `splice_fd`. It came before all of `frames`. */
    uint64_t link_frames; /* The link has received this many frames in all. */
    const char *loss;     /* This says why the link has ended, or is NULL. */
};

/* Returns when there is output, more room to send, an event on `fds`, or a timeout, or when the
 * link has ended. */
void hutch__stream_wait(struct hutch__stream *stream, struct hutch__wait *wait);
