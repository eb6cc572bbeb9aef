/* Putting secrets into the headers of one request. */
#pragma once

#include "programs/gateway/policy.h"
#include "programs/gateway/refusal.h"
#include "programs/gateway/secrets/scrubber.h"

struct swap {
    const struct policy *policy;
    const struct hutch__host *host;
    bool is_encrypted;
    const json_t *values;      /* see JOB_SETTINGS */
    struct scrubber *scrubber; /* It learns how to undo each swap in the reply. */
    const char *sent_secret;   /* the name of the last secret that was put in, or NULL */
    const char *missed_header; /* the last header that has a placeholder but takes no secrets */
};

/* Teaches the scrubber the values of the host's secrets, whether or not this request has one. */
void swap_begin(struct swap *swap);
/* Appends the value that the server is to get for that header. */
bool swap_header(struct swap *swap, const char *name, const char *value, struct hutch__buf *out,
                 struct refusal *refusal);
