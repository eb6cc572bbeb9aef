/* The verbs that describe one sandbox: info and instructions. */
#include <stdio.h>
#include <string.h>

#include "cli/output.h"
#include "cli/verbs/verbs.h"

static json_t *value_as_text(const json_t *value)
{
    if (json_is_string(value))
        return json_deep_copy(value);
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(value, JSON_REAL_PRECISION(15));
    return json_string(text);
}

/* Makes a row for each field. A field that is an object gives a row for each of its members. */
static json_t *rows_of(json_t *fields)
{
    json_t *rows = fields ? json_array() : NULL;
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        if (!json_is_object(value)) {
            hutch__json_append(&rows, json_pack("[so]", key, value_as_text(value)));
            continue;
        }
        const char *inner_key;
        json_t *inner;
        json_object_foreach(value, inner_key, inner)
            hutch__json_append(&rows,
                               json_pack("[s++o]", key, ".", inner_key, value_as_text(inner)));
    }
    return rows;
}

int verb_info(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_info(sandbox, &info, call->cancel, err));
    json_auto_t *fields = info_json(info);
    return call->json ? print_json(HUTCH_TAKE(fields), err) : print_table(rows_of(fields), err);
}

int verb_instructions(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_instructions(sandbox, NULL, &text, err));
    if (call->json)
        return print_json(json_pack("{ss}", "instructions", text), err);
    if (!*text)
        return 0;
    char *rest = text;
    while (rest)
        print_line(strsep(&rest, "\n"));
    return 0;
}
