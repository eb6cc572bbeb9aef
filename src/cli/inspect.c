/* info, list and instructions. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

static json_t *cell(const json_t *value)
{
    if (json_is_string(value))
        return json_deep_copy(value);
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(value, JSON_REAL_PRECISION(15));
    return json_string(text);
}

/* A row per field, and per field of an object within. */
static json_t *flatten(json_t *fields)
{
    json_auto_t *rows = fields ? json_array() : NULL;
    int r = 0;
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        if (!json_is_object(value))
            r |= json_array_append_new(rows, json_pack("[so]", key, cell(value)));
        const char *inner_key;
        json_t *inner;
        json_object_foreach(value, inner_key, inner)
            r |= json_array_append_new(rows, json_pack("[s++o]", key, ".", inner_key, cell(inner)));
    }
    return r < 0 ? NULL : HUTCH_TAKE(rows);
}

int verb_info(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_info(sandbox, &info, call->cancel, err));
    json_auto_t *fields = info_json(info);
    return call->json ? print_json(HUTCH_TAKE(fields), err) : print_table(flatten(fields), err);
}

static void warn_of_error(const hutch_info *info)
{
    if (hutch_info_status(info) != HUTCH_STATUS_ERROR)
        return;
    json_auto_t *fields = info_json(info);
    if (hutch__json_string(fields, "error"))
        notice("warning: %s", hutch__json_string(fields, "error"));
}

static void add_fields(void *list, const hutch_info *info)
{
    collect(list, info_json(info));
}

static void add_row(void *list, const hutch_info *info)
{
    warn_of_error(info);
    collect(list,
            json_pack("[ssss]", hutch_info_id(info), hutch_status_name(hutch_info_status(info)),
                      hutch_info_created_at(info), hutch_info_image(info)));
}

int verb_list(const struct invocation *call, hutch_error **err)
{
    json_auto_t *list =
        call->json ? json_array() : json_pack("[[ssss]]", "ID", "STATUS", "CREATED", "IMAGE");
    HUTCH_TRY(hutch_sandbox_list(call->config, call->json ? add_fields : add_row, &list, err));
    return (call->json ? print_json : print_table)(HUTCH_TAKE(list), err);
}

int verb_instructions(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_instructions(sandbox, NULL, &text, err));
    if (call->json)
        return print_json(json_pack("{ss}", "instructions", text), err);
    for (char *rest = *text ? text : NULL; rest;)
        print_line(strsep(&rest, "\n"));
    return 0;
}
