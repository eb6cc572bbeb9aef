#include "programs/gateway/http/reader.h"

#include <string.h>
#include <strings.h>

enum { HEAD_MAX_BYTES = 64 << 10 };
/* These are what llhttp's callbacks return. */
enum { GO_ON = 0, SKIP_BODY = 1, FAIL = -1 };

void reader_clear(struct reader *reader)
{
    hutch__buf_clear(&reader->title);
    hutch__buf_clear(&reader->headers);
    hutch__buf_clear(&reader->trailers);
    hutch__buf_clear(&reader->body);
    *reader = (struct reader){ 0 };
}

static bool is_too_large(const struct reader *reader)
{
    return reader->title.length + reader->headers.length + reader->trailers.length > HEAD_MAX_BYTES;
}

static int keep(struct reader *reader, struct hutch__buf *part, const char *bytes, size_t length)
{
    hutch__buf_append(part, bytes, length);
    return part->failed || is_too_large(reader) ? FAIL : GO_ON;
}

static struct hutch__buf *current_fields(struct reader *reader)
{
    return reader->has_head ? &reader->trailers : &reader->headers;
}

static int on_title(llhttp_t *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    return keep(reader, &reader->title, bytes, length);
}

static int on_field_text(llhttp_t *parser, const char *bytes, size_t length)
{
    if (memchr(bytes, '\0', length))
        return FAIL;
    return keep(parser->data, current_fields(parser->data), bytes, length);
}

static int on_field_name(llhttp_t *parser, const char *bytes, size_t length)
{
    return memchr(bytes, ' ', length) ? FAIL : on_field_text(parser, bytes, length);
}

static int on_field_end(llhttp_t *parser)
{
    struct hutch__buf *fields = current_fields(parser->data);
    while (fields->length &&
           (fields->data[fields->length - 1] == ' ' || fields->data[fields->length - 1] == '\t'))
        fields->length--;
    return keep(parser->data, fields, "", 1);
}

static int on_head_end(llhttp_t *parser)
{
    struct reader *reader = parser->data;
    reader->has_head = true;
    int status = parser->status_code;
    if (parser->type == HTTP_RESPONSE && (status / 100 == 1 || status == 204 || status == 304))
        reader->skips_body = true;
    return reader->skips_body ? SKIP_BODY : GO_ON;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    return keep(reader, &reader->body, bytes, length);
}

static int on_message_end(llhttp_t *parser)
{
    struct reader *reader = parser->data;
    reader->is_complete = true;
    return HPE_PAUSED;
}

static void begin(struct reader *reader, llhttp_type_t type)
{
    static const llhttp_settings_t settings = {
        .on_url = on_title,
        .on_status = on_title,
        .on_header_field = on_field_name,
        .on_header_field_complete = on_field_end,
        .on_header_value = on_field_text,
        .on_header_value_complete = on_field_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_message_end,
    };
    reader_clear(reader);
    llhttp_init(&reader->parser, type, &settings);
    reader->parser.data = reader;
}

void reader_begin_request(struct reader *reader)
{
    begin(reader, HTTP_REQUEST);
}

void reader_begin_response(struct reader *reader, bool skips_body)
{
    begin(reader, HTTP_RESPONSE);
    reader->skips_body = skips_body;
    /* Small servers end their lines with a bare LF. That is safe, since the reply is written anew.
     */
    llhttp_set_lenient_headers(&reader->parser, 1);
}

static bool has_line_break(const struct hutch__buf *text)
{
    return text->length &&
           (memchr(text->data, '\r', text->length) || memchr(text->data, '\n', text->length));
}

/* Returns NULL, or what makes the head unclear although llhttp has accepted it. */
static const char *find_fault(const struct reader *reader)
{
    if (reader->parser.http_major != 1)
        return "only HTTP/1.0 and HTTP/1.1 are spoken";
    if (has_line_break(&reader->title) || has_line_break(&reader->headers))
        return "a line break is inside a header";
    const char *coding = reader_header(reader, "Transfer-Encoding");
    if (!coding || reader->skips_body)
        return NULL;
    if (strcasecmp(coding, "chunked") != 0 ||
        reader_count_headers(reader, "Transfer-Encoding") > 1 || !reader_is_chunked(reader))
        return "Transfer-Encoding must be just \"chunked\"";
    if (reader->parser.http_minor == 0)
        return "HTTP/1.0 has no Transfer-Encoding";
    if (reader_header(reader, "Content-Length"))
        return "it has both Content-Length and Transfer-Encoding";
    return NULL;
}

static const char *find_fault_in_trailers(const struct hutch__buf *trailers)
{
    for (struct header each = { 0 }; next_header(trailers, &each);)
        if (header_is(&each, "Transfer-Encoding") || header_is(&each, "Content-Length") ||
            header_is(&each, "Host"))
            return "a trailer frames or routes the message";
    return has_line_break(trailers) ? "a line break is inside a trailer" : NULL;
}

bool reader_feed(struct reader *reader, struct hutch__buf *input, struct refusal *refusal)
{
    if (reader->is_complete || !input->length)
        return true;
    bool had_head = reader->has_head;
    llhttp_errno_t outcome = llhttp_execute(&reader->parser, input->data, input->length);
    hutch__buf_consume(input, reader->is_complete
                                  ? (size_t)(llhttp_get_error_pos(&reader->parser) - input->data)
                                  : input->length);
    bool is_request = reader->parser.type == HTTP_REQUEST;
    const char *subject = is_request ? "the request" : "its reply";
    if (is_too_large(reader))
        return refuse(refusal, is_request ? STATUS_HEAD_TOO_LARGE : STATUS_BAD_GATEWAY,
                      "the headers of %s are over 64 KiB", subject);
    const char *fault = NULL;
    if (outcome != HPE_OK && !reader->is_complete)
        fault = llhttp_get_error_reason(&reader->parser);
    else if (reader->has_head && !had_head)
        fault = find_fault(reader);
    if (!fault && reader->is_complete)
        fault = find_fault_in_trailers(&reader->trailers);
    return !fault || refuse(refusal, is_request ? STATUS_BAD_REQUEST : STATUS_BAD_GATEWAY,
                            "%s is not clear HTTP (%s)", subject, fault);
}

void reader_end_input(struct reader *reader)
{
    if (reader->has_head && !reader->is_complete)
        llhttp_finish(&reader->parser);
}

bool next_header(const struct hutch__buf *fields, struct header *header)
{
    size_t offset =
        header->value ? (size_t)(header->value - fields->data) + strlen(header->value) + 1 : 0;
    if (offset >= fields->length)
        return false;
    header->name = fields->data + offset;
    offset += strlen(header->name) + 1;
    header->value = fields->data + offset;
    return offset < fields->length;
}

bool header_is(const struct header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}

const char *reader_header(const struct reader *reader, const char *name)
{
    for (struct header each = { 0 }; next_header(&reader->headers, &each);)
        if (header_is(&each, name))
            return each.value;
    return NULL;
}

size_t reader_count_headers(const struct reader *reader, const char *name)
{
    size_t count = 0;
    for (struct header each = { 0 }; next_header(&reader->headers, &each);)
        count += header_is(&each, name);
    return count;
}

bool reader_is_chunked(const struct reader *reader)
{
    return reader->parser.flags & F_CHUNKED;
}

void write_chunk(struct hutch__buf *bytes, struct hutch__buf *out)
{
    out->failed = out->failed || bytes->failed;
    if (!bytes->length)
        return;
    hutch__buf_printf(out, "%zx\r\n", bytes->length);
    hutch__buf_append(out, bytes->data, bytes->length);
    hutch__buf_append(out, "\r\n", 2);
    hutch__buf_consume(bytes, bytes->length);
}
