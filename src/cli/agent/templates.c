#include "cli/agent/templates.h"

#include <string.h>

#include "base/text.h"
#include "server/describe.h"

/* Claude Code remembers a key by this many of its last characters. */
enum { KEY_END_LENGTH = 20 };

static int read_placeholder(const struct session *session, hutch_result **out, hutch_error **err)
{
    /* The definition's check has made sure that the name is only a name. */
    HUTCH_AUTO_FREE char *line = hutch__text_format("printf %%s \"$%s\"", session->api.key_name);
    if (!line)
        return hutch__fail_memory(err);
    hutch_exec_options options = { .size = sizeof(options),
                                   .command = line,
                                   .cancel = session->call->cancel };
    HUTCH_TRY(hutch_sandbox_exec(session->sandbox, &options, out, err));
    if (!hutch_result_success(*out))
        return hutch__fail(err, HUTCH_ESYSTEM,
                           "the sandbox's shell failed with the exit code %d; try another --image",
                           hutch_result_exit_code(*out));
    return 0;
}

int template_values(const struct session *session, json_t **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_result) result = NULL;
    if (session->api.key_name)
        HUTCH_TRY(read_placeholder(session, &result, err));
    const char *key = result ? hutch_result_output(result, HUTCH_STDOUT, NULL) : "";
    const char *key_end = key + strlen(key) - HUTCH_MIN(strlen(key), (size_t)KEY_END_LENGTH);
    /* clang-format off */
    *out = json_pack("{so so so ss}",
                     "key", text_json(key),
                     "keyEnd", text_json(key_end),
                     "url", text_json(session->api.url),
                     "workdir", hutch_sandbox_working_dir(session->sandbox));
    /* clang-format on */
    return *out ? 0 : hutch__fail_memory(err);
}

static void append_value(struct hutch__buf *out, const json_t *value, bool escapes)
{
    if (!escapes) {
        hutch__buf_printf(out, "%s", json_string_value(value));
        return;
    }
    HUTCH_AUTO_FREE char *quoted = hutch__json_dumps(value, JSON_ENCODE_ANY);
    if (quoted)
        hutch__buf_append(out, quoted + 1, strlen(quoted) - 2);
    else
        out->failed = true;
}

char *template_fill(const char *text, json_t *values, bool escapes)
{
    HUTCH_AUTO_BUF struct hutch__buf filled = { 0 };
    for (const char *opening; (opening = strstr(text, "${"));) {
        const char *name = opening + strlen("${");
        size_t length = strspn(name, HUTCH_ALPHANUMERIC);
        const json_t *value = name[length] == '}' ? json_object_getn(values, name, length) : NULL;
        hutch__buf_append(&filled, text, (size_t)((value ? opening : name) - text));
        if (value)
            append_value(&filled, value, escapes);
        text = value ? name + length + 1 : name;
    }
    hutch__buf_printf(&filled, "%s", text);
    return hutch__buf_take(&filled);
}
