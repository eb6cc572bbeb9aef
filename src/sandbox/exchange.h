/* One request to the guest, from its OPEN to its answer, under the host's own deadline. */
#pragma once

#include "sandbox/link.h"
#include "wire/requests.h"

struct hutch__input {
    const char *bytes;
    size_t length;
    int fd; /* read after `bytes`, to its end; -1 for none */
};

struct hutch__request {
    enum hutch__request_kind kind;
    struct hutch__buf parameters;
    struct hutch__buf body;
    const struct hutch__input *input; /* NULL: the stream has none */
    uint64_t limit_ms;                /* when the guest has to answer by itself; 0 is never */
    uint64_t grace_ms;                /* how late it may be for that, or after a cancel */
    const hutch_cancel *cancel;
    void (*on_data)(void *context, enum hutch__channel channel, const char *bytes, size_t length);
    void *context;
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

static inline struct hutch__reader hutch__request_answer(const struct hutch__request *request)
{
    return (struct hutch__reader){ .next = request->answer.data, .left = request->answer.length };
}
