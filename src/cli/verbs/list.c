/* The verb list. */
#include <string.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

static void collect(void *list, const hutch_info *info)
{
    hutch__json_append(list, info_json(info));
}

static bool matches(const struct invocation *call, const json_t *info)
{
    const json_t *labels = json_object_get(json_object_get(info, "config"), "labels");
    for (size_t i = 0; i < call->label_filter_count; i++) {
        const char *filter = call->label_filters[i];
        size_t length = strcspn(filter, "=");
        const char *value = json_string_value(json_object_getn(labels, filter, length));
        if (!value || (filter[length] && strcmp(value, filter + length + 1) != 0))
            return false;
    }
    return true;
}

/* Whether a verb that is given this word alone would act on another sandbox. A verb finds a sandbox
 * on any engine, and prefers an id to a container's name. */
static bool means_another_sandbox(const char *word, const json_t *info)
{
    hutch_sandbox *found = NULL;
    if (hutch_sandbox_open(&found, word, NULL, NULL, NULL) < 0)
        return false;
    const char *engine = hutch__json_string_or(json_object_get(info, "config"), "engine", "");
    bool is_another = strcmp(hutch_sandbox_engine(found), engine) != 0 ||
                      strcmp(hutch_sandbox_id(found), hutch__json_string(info, "id")) != 0;
    hutch_sandbox_free(found);
    return is_another;
}

static bool has_id(const json_t *infos, const char *id)
{
    for (size_t i = 0; i < json_array_size(infos); i++)
        if (strcmp(hutch__json_string(json_array_get(infos, i), "id"), id) == 0)
            return true;
    return false;
}

/* Returns a word that means this sandbox after a shell has split and expanded it: the id, or else
 * the container's name. The result is NULL if the word would mean another sandbox. */
static const char *word_for(const json_t *info, const json_t *all)
{
    const char *word = hutch__json_string(info, "id");
    if (*word == '-' ||
        !hutch__text_consists_of(word, HUTCH_ALPHANUMERIC "_.-+=/,:@%", 1, SIZE_MAX)) {
        word = hutch__json_string(info, "containerName");
        if (has_id(all, word))
            return NULL;
    }
    return means_another_sandbox(word, info) ? NULL : word;
}

static int print_words(const struct invocation *call, const json_t *chosen, const json_t *all,
                       hutch_error **err)
{
    json_auto_t *words = json_array();
    int code = 0;
    for (size_t i = 0; i < json_array_size(chosen); i++) {
        const json_t *info = json_array_get(chosen, i);
        const char *word = word_for(info, all);
        if (!word) {
            notice("sandbox '%s' is left out, because its id or its container's name also "
                   "names another sandbox; give its id in quotes, with --engine",
                   hutch__json_string(info, "id"));
            code = EXIT_HUTCH_FAILED;
        } else if (call->json) {
            hutch__json_append(&words, json_string(word));
        } else {
            print_line(word);
        }
    }
    if (call->json)
        HUTCH_TRY(print_json(HUTCH_TAKE(words), err));
    return code;
}

static int print_rows(const json_t *infos, hutch_error **err)
{
    json_t *rows = json_pack("[[ssss]]", "ID", "STATUS", "CREATED", "IMAGE");
    for (size_t i = 0; i < json_array_size(infos); i++) {
        const json_t *info = json_array_get(infos, i);
        const char *image = hutch__json_string_or(json_object_get(info, "config"), "image", "");
        hutch__json_append(&rows, json_pack("[ssss]", hutch__json_string(info, "id"),
                                            hutch__json_string(info, "status"),
                                            hutch__json_string(info, "createdAt"), image));
    }
    return print_table(rows, err);
}

int verb_list(const struct invocation *call, hutch_error **err)
{
    json_auto_t *all = json_array();
    HUTCH_TRY(hutch_sandbox_list(call->config, collect, &all, err));
    json_auto_t *chosen = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *info = json_array_get(all, i);
        bool is_chosen = matches(call, info);
        if (is_chosen)
            hutch__json_append(&chosen, json_incref(info));
        /* A damaged sandbox may have lost its labels, so it is reported even if it is left out. */
        bool prints_error = is_chosen && call->json && !call->quiet;
        if (hutch__json_string(info, "error") && !prints_error)
            notice("warning: %s", hutch__json_string(info, "error"));
    }
    if (!all || !chosen)
        return hutch__fail_memory(err);
    if (call->quiet)
        return print_words(call, chosen, all, err);
    return call->json ? print_json(HUTCH_TAKE(chosen), err) : print_rows(chosen, err);
}
