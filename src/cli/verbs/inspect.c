/* The verbs that describe sandboxes: info, list and instructions. */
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

static void warn_of_error(const hutch_info *info)
{
    if (hutch_info_status(info) != HUTCH_STATUS_ERROR)
        return;
    json_auto_t *fields = info_json(info);
    if (hutch__json_string(fields, "error"))
        notice("warning: %s", hutch__json_string(fields, "error"));
}

static void add_json_object(void *list, const hutch_info *info)
{
    hutch__json_append(list, info_json(info));
}

static void add_table_row(void *list, const hutch_info *info)
{
    warn_of_error(info);
    hutch__json_append(list, json_pack("[ssss]", hutch_info_id(info),
                                       hutch_status_name(hutch_info_status(info)),
                                       hutch_info_created_at(info), hutch_info_image(info)));
}

int verb_list(const struct invocation *call, hutch_error **err)
{
    if (call->json) {
        json_auto_t *objects = json_array();
        HUTCH_TRY(hutch_sandbox_list(call->config, add_json_object, &objects, err));
        return print_json(HUTCH_TAKE(objects), err);
    }
    json_auto_t *rows = json_pack("[[ssss]]", "ID", "STATUS", "CREATED", "IMAGE");
    HUTCH_TRY(hutch_sandbox_list(call->config, add_table_row, &rows, err));
    return print_table(HUTCH_TAKE(rows), err);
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
