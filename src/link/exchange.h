/* One request to the guest, from its OPEN to its answer, under the host's own deadline. */
#pragma once

#include "link/link.h"
#include "wire/requests.h"

/* `bytes` come first. What follows them cannot be sent twice, so it waits for the guest's BEGUN. */
struct hutch__input {
    const char *bytes;
    size_t length;
    int fd; /* read to its end; -1 for none */
    /* Or this, which appends the next piece, and nothing at the end. */
    int (*produce)(void *context, struct hutch__buf *piece, hutch_error **err);
    char cancel_key; /* not 0: this byte from `fd` cancels the request */
    bool stays_open; /* the caller supplies more between steps */
};

struct hutch__request {
    enum hutch__request_kind kind;
    struct hutch__buf parameters;
    struct hutch__buf body;
    const struct hutch__input *input; /* NULL: the stream has none */
    uint64_t limit_ms;                /* when the guest has to answer by itself; 0 is never */
    /* How late it may be for that, or after a cancel. 0: as long as a guest may be silent. */
    uint64_t grace_ms;
    const hutch_cancel *cancel;
    uint64_t cancel_at_ms; /* by the clock; 0 is never */
    hutch_terminal *terminal;
    /* A failure ends the request. */
    int (*on_data)(void *context, enum hutch__channel channel, const char *bytes, size_t length,
                   hutch_error **err);
    void *context;
    bool keeps_data; /* the caller says when it has consumed what on_data was given */
    /* Results. */
    struct hutch__buf answer;
    bool may_repeat; /* it failed with no effect, because the sandbox has stopped or is stopping */
};

void hutch__request_clear(struct hutch__request *request);
#define HUTCH_AUTO_REQUEST HUTCH_CLEANUP(hutch__request_clear)

/* HUTCH_EDEADLINE if the guest is overdue or silent, which also cuts the link. */
int hutch__exchange(struct hutch__link *link, struct hutch__request *request, hutch_error **err);

/* Whether the guest is still there, which behind a relay takes a round trip. */
bool hutch__link_answers(struct hutch__link *link);
/* For an answer that cannot be read. */
int hutch__fail_bad_answer(hutch_error **err);
/* The public code for one of the guest's failures. */
int hutch__failure_code(unsigned failure);

static inline struct hutch__reader hutch__request_answer(const struct hutch__request *request)
{
    return (struct hutch__reader){ .next = request->answer.data, .left = request->answer.length };
}

/* The same exchange in steps, for a caller that has work of its own between them. */
struct hutch__exchange {
    struct hutch__request *request;
    struct hutch__input input; /* what is left of it */
    struct pollfd also;        /* the caller's own, for a request with no terminal */
    bool accepted;
    bool output_ended;
    bool input_ended;
    /* The rest is private. */
    struct hutch__stream stream;
    struct hutch__wait wait;
    uint64_t frames_at_ping; /* OPEN waits for a later frame, so that a dead link gets no request */
    size_t body_sent;
    struct hutch__buf piece; /* holds input.bytes once they are read or produced */
    bool opened;
    bool body_done;
    bool cancelled;
    size_t ungranted;
    /* Only time spent waiting counts against the guest: a slow callback delays its answer too. */
    uint64_t patience_ms;
    uint64_t due_at;
    uint64_t late_bytes;
    uint64_t silent_ms;
    bool pinged;
};

void hutch__exchange_init(struct hutch__exchange *exchange, struct hutch__link *link,
                          struct hutch__request *request);
void hutch__exchange_clear(struct hutch__exchange *exchange);
/* Queues what the windows have room for. */
int hutch__exchange_send(struct hutch__exchange *exchange, hutch_error **err);
/* Waits once, for at most a second or `most_ms`. Returns 1 after the answer, 0 before it. */
int hutch__exchange_wait(struct hutch__exchange *exchange, uint64_t most_ms, hutch_error **err);
void hutch__exchange_consumed(struct hutch__exchange *exchange, size_t length);
