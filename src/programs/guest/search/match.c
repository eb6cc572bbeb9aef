/* Runs a compiled pattern on one line. */
#include <string.h>
#include <wchar.h>

#include "programs/guest/search/pattern.h"

static const char replacement_in_utf8[] = "\xef\xbf\xbd";

/* Returns the length of the character at `text`, or 0 if the first byte is not part of one. */
static size_t character_length(const char *text, size_t left)
{
    size_t length = mbrtowc(NULL, text, left, &(mbstate_t){ 0 });
    if (length > left)
        return 0;
    return length ? length : 1;
}

/* Copies the line as text that regexec() can read to its end. */
static const char *copy_as_text(struct hutch__buf *scratch, const char *line, size_t length)
{
    hutch__buf_consume(scratch, scratch->length);
    size_t copied = 0;
    for (size_t at = 0; at < length;) {
        if ((signed char)line[at] > 0) {
            at++;
            continue;
        }
        size_t size = character_length(line + at, length - at);
        if (size > 1) {
            at += size;
            continue;
        }
        hutch__buf_append(scratch, line + copied, at - copied);
        if (size)
            hutch__buf_append(scratch, line[at] ? line + at : &(char){ NUL_STAND_IN }, 1);
        else
            hutch__buf_append(scratch, replacement_in_utf8, strlen(replacement_in_utf8));
        copied = ++at;
    }
    hutch__buf_append(scratch, line + copied, length - copied);
    return scratch->failed ? NULL : hutch__buf_text(scratch);
}

/* Turns an offset in the copy into one in the line. They differ after a replaced byte. */
static size_t offset_in_line(const char *line, size_t length, size_t offset_in_copy)
{
    size_t at = 0;
    for (size_t at_in_copy = 0; at_in_copy < offset_in_copy && at < length;) {
        size_t size = character_length(line + at, length - at);
        at += size ? size : 1;
        at_in_copy += size ? size : strlen(replacement_in_utf8);
    }
    return at;
}

enum match_result pattern_match(const struct pattern *pattern, struct hutch__buf *scratch,
                                const char *line, size_t length, size_t *offset)
{
    if (length < pattern->min_length)
        return MATCH_NONE;
    const char *text = copy_as_text(scratch, line, length);
    if (!text)
        return MATCH_OUT_OF_MEMORY;
    /* Most lines do not match, and regexec() is faster if it need not say where. */
    regmatch_t match;
    int result = regexec(&pattern->regex, text, 0, NULL, 0);
    if (result == 0)
        result = regexec(&pattern->regex, text, 1, &match, 0);
    if (result != 0)
        return result == REG_NOMATCH ? MATCH_NONE : MATCH_OUT_OF_MEMORY;
    *offset = offset_in_line(line, length, (size_t)match.rm_so);
    return MATCH_FOUND;
}
