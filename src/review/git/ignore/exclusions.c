#include "review/git/ignore/exclusions.h"

#include <string.h>

#include "base/text.h"

/* Returns why the pattern can match nothing, or NULL. `list` was made of it alone. */
static const char *find_fault(const char *pattern, const struct hutch__ignore_list *list)
{
    if (strchr(pattern, '\n'))
        return "it has several lines; give each pattern by itself";
    if (*pattern == '#')
        return "it is a comment; write \\# for a name that starts with #";
    if (!pattern[strspn(pattern, " \r")])
        return "it is empty";
    if (!list->count)
        return "it has an open [, or ends in a backslash; put a backslash before either";
    const char *part = list->rules->parts;
    for (size_t i = 0; i < list->rules->part_count; i++, part += strlen(part) + 1)
        if (hutch__text_is_one_of(part, "", ".", "..", NULL))
            return "a part of it is empty, '.' or '..'; write it as in .gitignore, such as "
                   "'/dist' or '*.log'";
    return NULL;
}

static int check(const char *pattern, hutch_error **err)
{
    HUTCH_CLEANUP(hutch__ignore_list_clear) struct hutch__ignore_list list = { 0 };
    hutch__ignore_list_append(&list, pattern, strlen(pattern));
    if (!hutch__ignore_list_parse(&list, false))
        return hutch__fail_memory(err);
    const char *fault = find_fault(pattern, &list);
    if (fault)
        return hutch__fail(err, HUTCH_EINVALID, "the pattern '%.300s' can exclude nothing: %s",
                           pattern, fault);
    return 0;
}

int hutch__exclusions_parse(struct hutch__ignore_list *list, const char *const *patterns,
                            hutch_error **err)
{
    for (; patterns && *patterns; patterns++) {
        HUTCH_TRY(check(*patterns, err));
        hutch__ignore_list_append(list, *patterns, strlen(*patterns));
    }
    return hutch__ignore_list_parse(list, false) ? 0 : hutch__fail_memory(err);
}
