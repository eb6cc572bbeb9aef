#include "cli/agent/refusals.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/output.h"

enum { LOG_MAX_BYTES = 4 << 20, SHOWN_MAX = 15 };

/* The sandbox's ports 80 and 443 need no mention, since --allow-host NAME allows them. */
static void drop_usual_port(char *host)
{
    char *port = strstr(host, " port ");
    if (!port)
        return;
    const char *number = port + strlen(" port ");
    if (hutch__text_is_one_of(number, "80", "443", NULL)) {
        *port = '\0';
        return;
    }
    *port = ':';
    memmove(port + 1, number, strlen(number) + 1);
}

/* A refusal reads "TIME refused HOST port PORT: REASON" or "TIME refused the name HOST: REASON". A
 * host that was allowed, and then did not answer, has "cannot reach" instead of "refused". */
static int count_line(char *line, const char *since, json_t *by_host, hutch_error **err)
{
    const char *time = strsep(&line, " ");
    char *reason = line ? strstr(line, ": ") : NULL;
    if (!reason || strcmp(time, since) < 0)
        return 0;
    *reason = '\0';
    reason += strlen(": ");
    static const char *const openings[] = { "refused the name ", "refused ", "cannot reach " };
    char *host = NULL;
    for (size_t i = 0; !host && i < HUTCH_COUNT(openings); i++) {
        if (hutch__text_starts_with(line, openings[i]))
            host = line + strlen(openings[i]);
    }
    if (!host)
        return 0;
    drop_usual_port(host);
    json_t *count = json_object_get(json_object_get(by_host, host), "count");
    if (count) {
        json_integer_set(count, json_integer_value(count) + 1);
        return 0;
    }
    json_t *refusal = json_pack("{ss ss si}", "host", host, "reason", reason, "count", 1);
    return json_object_set_new(by_host, host, refusal) < 0 ? hutch__fail_memory(err) : 0;
}

static int count_file(const char *path, const char *since, json_t *by_host, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    int r = hutch__file_read(path, LOG_MAX_BYTES, &text, err);
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    HUTCH_TRY(r);
    for (char *rest = text.data; rest;)
        HUTCH_TRY(count_line(strsep(&rest, "\n"), since, by_host, err));
    return 0;
}

int refusals_read(hutch_sandbox *sandbox, const char *since, json_t **out, hutch_error **err)
{
    json_auto_t *fields = NULL;
    HUTCH_TRY(read_info(sandbox, NULL, &fields, err));
    json_auto_t *by_host = json_object();
    if (!by_host)
        return hutch__fail_memory(err);
    const char *log = hutch__json_string(fields, "egressLog");
    if (log) {
        HUTCH_TRY(count_file(hutch__path("%s.old", log).text, since, by_host, err));
        HUTCH_TRY(count_file(log, since, by_host, err));
    }
    *out = json_array();
    const char *host;
    json_t *refusal;
    json_object_foreach(by_host, host, refusal)
        hutch__json_append(out, json_incref(refusal));
    return *out ? 0 : hutch__fail_memory(err);
}

void refusals_print(const json_t *refusals)
{
    HUTCH_AUTO_BUF struct hutch__buf unlisted = { 0 };
    size_t count = json_array_size(refusals);
    for (size_t i = 0; i < HUTCH_MIN(count, (size_t)SHOWN_MAX); i++) {
        const char *host = hutch__json_string(json_array_get(refusals, i), "host");
        const char *reason = hutch__json_string(json_array_get(refusals, i), "reason");
        if (strcmp(reason, HUTCH_PHRASE_NOT_ALLOWED) == 0)
            hutch__buf_printf(&unlisted, "%s%s", unlisted.length ? ", " : "", host);
        else
            notice("the sandbox could not reach %s: %s", host, reason);
    }
    if (unlisted.length)
        notice("refused hosts: %s; to allow one, add --allow-host NAME", unlisted.data);
    if (count > SHOWN_MAX)
        notice("%zu more hosts were refused; `hutch info` names the log that has them all",
               count - SHOWN_MAX);
}
