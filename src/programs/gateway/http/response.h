/* Writing a server's response as the sandbox is to get it, with no secret in it. */
#pragma once

#include "programs/gateway/http/reader.h"
#include "programs/gateway/secrets/scrubber.h"

struct response {
    struct reader reader;
    struct scrubber *scrubber;
    bool client_reads_chunks;
    /* response_write() sets the rest. */
    bool has_begun;
    enum { BODY_AS_IT_CAME, BODY_OF_NEW_LENGTH, BODY_IN_CHUNKS, BODY_UNTIL_CLOSE } framing;
    struct hutch__buf pending; /* scrubbed bytes of the body that are not framed yet */
};

void response_clear(struct response *response);
/* Appends what the reader has that is not written yet. It must not be called again once the reader
 * is complete. */
void response_write(struct response *response, struct hutch__buf *out);
/* Appends the bytes of an unfinished body that the scrubber is holding back. */
void response_release_held(struct response *response, struct hutch__buf *out);
