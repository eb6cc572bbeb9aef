#include "programs/gateway/http/response.h"

#include <string.h>

void response_clear(struct response *response)
{
    reader_clear(&response->reader);
    hutch__buf_clear(&response->pending);
    *response = (struct response){ 0 };
}

static void write_scrubbed(struct response *response, const char *text, struct hutch__buf *out)
{
    scrubber_whole(response->scrubber, text, strlen(text), out);
}

static void write_header(struct response *response, const struct header *header,
                         struct hutch__buf *out)
{
    write_scrubbed(response, header->name, out);
    hutch__buf_printf(out, ": ");
    write_scrubbed(response, header->value, out);
    hutch__buf_printf(out, "\r\n");
}

/* A placeholder's length differs from its value's, so the length of a scrubbed body is known only
 * if all of it is here. Waiting for the rest would hold back a stream. */
static void choose_framing(struct response *response)
{
    const struct reader *reader = &response->reader;
    bool has_length = reader_header(reader, "Content-Length");
    if (reader->skips_body || (has_length && !response->scrubber->rule_count))
        response->framing = BODY_AS_IT_CAME;
    else if (has_length && reader->is_complete)
        response->framing = BODY_OF_NEW_LENGTH;
    else
        response->framing = response->client_reads_chunks ? BODY_IN_CHUNKS : BODY_UNTIL_CLOSE;
}

static void write_head(struct response *response, struct hutch__buf *out)
{
    const struct reader *reader = &response->reader;
    hutch__buf_printf(out, "HTTP/1.1 %03d ", reader->parser.status_code);
    write_scrubbed(response, hutch__buf_text(&reader->title), out);
    hutch__buf_printf(out, "\r\n");
    for (struct header each = { 0 }; next_header(&reader->headers, &each);) {
        bool is_framing =
            header_is(&each, "Content-Length") || header_is(&each, "Transfer-Encoding");
        if (header_is(&each, "Content-Length") && response->framing == BODY_AS_IT_CAME)
            hutch__buf_printf(out, "%s: %s\r\n", each.name, each.value);
        /* Alt-Svc would send the client to HTTP/3, which does not pass through the gateway. */
        else if (!is_framing && !header_is(&each, "Alt-Svc"))
            write_header(response, &each, out);
    }
    if (response->framing == BODY_OF_NEW_LENGTH)
        hutch__buf_printf(out, "Content-Length: %zu\r\n", response->pending.length);
    else if (response->framing == BODY_IN_CHUNKS)
        hutch__buf_printf(out, "Transfer-Encoding: chunked\r\n");
    hutch__buf_printf(out, "\r\n");
}

static void take_body(struct response *response)
{
    struct hutch__buf *body = &response->reader.body;
    scrubber_stream(response->scrubber, hutch__buf_text(body), body->length,
                    response->reader.is_complete, &response->pending);
    hutch__buf_consume(body, body->length);
}

void response_write(struct response *response, struct hutch__buf *out)
{
    if (!response->reader.has_head)
        return;
    if (!response->has_begun)
        choose_framing(response);
    take_body(response);
    if (!response->has_begun)
        write_head(response, out);
    response->has_begun = true;

    struct hutch__buf *pending = &response->pending;
    if (response->framing != BODY_IN_CHUNKS) {
        out->failed = out->failed || pending->failed;
        hutch__buf_append(out, hutch__buf_text(pending), pending->length);
        hutch__buf_consume(pending, pending->length);
        return;
    }
    write_chunk(pending, out);
    if (!response->reader.is_complete)
        return;
    hutch__buf_printf(out, "0\r\n");
    for (struct header each = { 0 }; next_header(&response->reader.trailers, &each);)
        write_header(response, &each, out);
    hutch__buf_printf(out, "\r\n");
}

void response_release_held(struct response *response, struct hutch__buf *out)
{
    scrubber_stream(response->scrubber, "", 0, true, &response->pending);
    response_write(response, out);
}
