#include "programs/gateway/refusal.h"

#include <stdarg.h>
#include <stdio.h>

bool refuse(struct refusal *out, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->cause, sizeof(out->cause), format, arguments);
    va_end(arguments);
    for (char *each = out->cause; *each; each++)
        if (*each < ' ' || *each > '~')
            *each = '?';
    out->status = status;
    return false;
}

void refusal_describe(const struct refusal *refusal, const struct hutch__host *host,
                      struct hutch__buf *out)
{
    hutch__buf_printf(out, "%s ",
                      refusal->status == STATUS_BAD_GATEWAY ? "cannot reach" : "refused");
    if (!host->name[0])
        hutch__buf_printf(out, "a request");
    else if (host->port)
        hutch__buf_printf(out, "%s port %u", host->name, host->port);
    else
        hutch__buf_printf(out, "the name %s", host->name);
    hutch__buf_printf(out, ": %s", refusal->cause);
}

/* The reason is in both the status line and the body, because some clients show only one of them.
 */
void refusal_write_response(const struct refusal *refusal, const struct hutch__host *host,
                            struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__buf_printf(&line, "hutch ");
    refusal_describe(refusal, host, &line);
    hutch__buf_printf(out,
                      "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                      "Connection: close\r\n\r\n%s\n",
                      refusal->status, hutch__buf_text(&line), line.length + 1,
                      hutch__buf_text(&line));
}
