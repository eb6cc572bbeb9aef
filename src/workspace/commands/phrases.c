#include "workspace/commands/phrases.h"

#include <string.h>

#include "base/json/members.h"
#include "base/text.h"

enum { TEXT_BYTES_MAX = 1000 };

/* Copies one phrase, and returns where it ends. A model may escape punctuation out of habit, as in
 * `\(gdb\)`, so such a backslash is dropped. */
static const char *copy_phrase(const char *next, struct hutch__buf *phrase)
{
    for (; *next && *next != '|'; next++) {
        if (*next == '\\' && next[1] && strchr("|()[]{}.*+?^$\\", next[1]))
            next++;
        hutch__buf_append(phrase, next, 1);
    }
    return next;
}

int hutch__phrases_parse(struct hutch__words *phrases, const char *name, const char *text,
                         hutch_error **err)
{
    if (!text)
        return 0;
    if (strlen(text) > TEXT_BYTES_MAX)
        return hutch__fail_parameter(err, "'%s' is over 1000 bytes; give a part of it", name);
    for (const char *next = text; *next;) {
        HUTCH_AUTO_BUF struct hutch__buf phrase = { 0 };
        next = copy_phrase(next, &phrase);
        if (*next == '|')
            next++;
        if (phrase.length)
            hutch__words_add(phrases, "%s", phrase.data);
        if (phrase.failed || phrases->bytes.failed)
            return hutch__fail_memory(err);
    }
    if (!phrases->count)
        return hutch__fail_parameter(err, "'%s' has no text; write \\| for a bar", name);
    return 0;
}

bool hutch__phrases_occur_in(const struct hutch__words *phrases, const char *text)
{
    const char *phrase = phrases->bytes.data;
    for (size_t i = 0; i < phrases->count; i++) {
        bool has_capital = strpbrk(phrase, HUTCH_UPPER_CASE);
        if (has_capital ? strstr(text, phrase) : strcasestr(text, phrase))
            return true;
        phrase += strlen(phrase) + 1;
    }
    return false;
}
