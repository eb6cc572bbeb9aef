/* An exchange is one request to the guest, from its OPEN to its answer, under the host's own
 * deadline. */
#pragma once

#include "link/link.h"
#include "wire/requests.h"

/* A request's input begins with `bytes`, and continues from `fd` or `produce`. Those two can be
 * read only once, so they are not read until the guest has sent BEGUN. Until then, the request can
 * still be retried. */
struct hutch__input {
    const char *bytes;
    size_t length;
    int fd; /* This is read to its end, unless it is -1. */
    /* This callback is an alternative to `fd`. It appends the next piece of input, or nothing at
     * the end of the input. */
    int (*produce)(void *context, struct hutch__buf *piece, hutch_error **err);
    /* Unless it is 0, this socket must have a byte when `fd` ends. Otherwise the input was cut. */
    int end_marker;
    char cancel_key; /* Unless it is 0, this byte from `fd` cancels the request. */
    /* The input does not end after `bytes`, because the caller will put more into the exchange's
     * `input` later. */
    bool stays_open;
};

struct hutch__request {
    enum hutch__request_kind kind;
    struct hutch__buf parameters;
    struct hutch__buf body;
    const struct hutch__input *input; /* This is NULL if there is no input. */
    uint64_t limit_ms; /* The guest has to answer within this time, unless it is 0. */
    /* The guest gets this much extra time to answer after `limit_ms`, and this much time to answer
     * a cancel. If this is 0, it gets the link's timeout to answer a cancel. */
    uint64_t grace_ms;
    const hutch_cancel *cancel;
    uint64_t cancel_at_ms; /* The request is cancelled at this time, unless it is 0. */
    hutch_terminal *terminal;
    /* This callback gets the payload of each DATA frame. If it fails, the request ends. */
    int (*on_data)(void *context, enum hutch__channel channel, const char *bytes, size_t length,
                   hutch_error **err);
    void *context;
    /* Unless this is 0, `on_data` writes stdout to this descriptor. If that is a pipe, bulk output
     * may be moved there without a call of `on_data`, until the request is cancelled. */
    int stdout_fd;
    /* If this is set, the guest gets no credit when `on_data` returns. The caller gives it later,
     * by calling hutch__exchange_consumed(). */
    bool defers_credit;
    /* The remaining fields are results. */
    struct hutch__buf answer;
    uint64_t spliced_bytes; /* This much went straight to `stdout_fd`. */
    /* The request failed with no effect, so it can be sent again. Either the guest refused it
     * because the sandbox is stopping, or the link ended before the guest could act on it. */
    bool may_repeat;
};

void hutch__request_clear(struct hutch__request *request);
#define HUTCH_AUTO_REQUEST HUTCH_CLEANUP(hutch__request_clear)

/* Sends a request and waits for its answer. If the guest is overdue or silent, this cuts the link
 * and fails with HUTCH_EDEADLINE. */
int hutch__exchange(struct hutch__link *link, struct hutch__request *request, hutch_error **err);

/* Returns whether the guest is still there. If the link may be stale (see
 * hutch__link_may_be_stale()), this sends a request to find out. */
bool hutch__link_answers(struct hutch__link *link);
/* Makes the error for an answer that cannot be read. */
int hutch__fail_bad_answer(hutch_error **err);
/* Returns the hutch_code for an enum hutch__failure that the guest sent. */
int hutch__failure_code(unsigned failure);

static inline struct hutch__reader hutch__request_answer(const struct hutch__request *request)
{
    return (struct hutch__reader){ .next = request->answer.data, .left = request->answer.length };
}

/* A caller that has work of its own to do during an exchange uses this struct, and calls
 * hutch__exchange_send() and hutch__exchange_wait() in turn. */
struct hutch__exchange {
    struct hutch__request *request;
    struct hutch__input input; /* This is the input that has not been sent yet. */
    struct pollfd extra_fd;    /* A wait also polls this, if the request has no terminal. */
    bool accepted;             /* The guest has sent BEGUN. */
    bool output_ended;
    bool input_ended;
    /* The rest is private. */
    struct hutch__stream stream;
    struct hutch__wait wait;
    /* If the link was pinged first, this is how many frames it had received by then, and otherwise
     * 0. OPEN is sent only after a further frame has arrived, so that no request goes to a dead
     * guest. */
    uint64_t frames_at_ping;
    size_t body_sent;
    struct hutch__buf piece; /* This holds the input that was read or produced last. */
    bool opened;
    bool body_done;
    bool cancelled;
    uint64_t output_bytes;   /* This much output has arrived in all. */
    size_t uncredited_bytes; /* This output has been used, but not yet credited to the guest. */
    /* This is how much longer the host will wait for the answer. Only time spent waiting is
     * subtracted, so that the guest is not blamed for the caller's slow callbacks. */
    uint64_t wait_left_ms;
    /* This is the same deadline by the clock, without the allowance for slow callbacks. */
    uint64_t due_at;
    uint64_t late_bytes; /* This much output has arrived after `due_at`. */
    uint64_t silent_ms;
    bool pinged;
};

void hutch__exchange_init(struct hutch__exchange *exchange, struct hutch__link *link,
                          struct hutch__request *request);
void hutch__exchange_clear(struct hutch__exchange *exchange);
/* Queues as much of the request and its input as the flow-control windows allow. */
int hutch__exchange_send(struct hutch__exchange *exchange, hutch_error **err);
/* Waits once, for at most `max_ms` and at most a second. Returns 1 if the answer has arrived, 0 if
 * it has not, or a negative error code. */
int hutch__exchange_wait(struct hutch__exchange *exchange, uint64_t max_ms, hutch_error **err);
/* Records that `length` bytes of output have been used, so that the guest may send more. */
void hutch__exchange_consumed(struct hutch__exchange *exchange, size_t length);
