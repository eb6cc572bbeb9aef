#include "base/pattern.h"

#include <locale.h>
#include <stdatomic.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

/* compile_once() and find_longest_match() return 0 or a REG_ error code. */

static int compile_once(struct hutch__pattern *pattern)
{
    if (pattern->compiled)
        return 0;
    HUTCH_AUTO_FREE regex_t *compiled = malloc(sizeof(*compiled));
    if (!compiled)
        return REG_ESPACE;
    int code = regcomp(compiled, pattern->source, REG_EXTENDED);
    if (code != 0)
        return code;
    /* Another thread may have compiled it meanwhile, and then its copy is the one that stays. */
    regex_t *none = NULL;
    if (atomic_compare_exchange_strong(&pattern->compiled, &none, compiled))
        compiled = NULL;
    else
        regfree(compiled);
    return 0;
}

static int find_longest_match(struct hutch__pattern *pattern, const char *text, regmatch_t *match)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return REG_ESPACE;
    locale_t host_locale = uselocale(c_locale);
    int code = compile_once(pattern);
    if (code == 0) {
        errno = 0;
        code = regexec(pattern->compiled, text, 1, match, 0);
        /* glibc reports every failure of regexec() as REG_NOMATCH. */
        if (code == REG_NOMATCH && errno == ENOMEM)
            code = REG_ESPACE;
    }
    uselocale(host_locale);
    freelocale(c_locale);
    return code;
}

int hutch__pattern_match(struct hutch__pattern *pattern, const char *text, bool *matches,
                         hutch_error **err)
{
    regmatch_t match;
    int code = find_longest_match(pattern, text, &match);
    *matches = code == 0 && match.rm_so == 0 && text[match.rm_eo] == '\0';
    if (code == REG_ESPACE)
        return hutch__fail_memory(err);
    if (code != 0 && code != REG_NOMATCH)
        return hutch__fail(err, HUTCH_ESYSTEM,
                           "the C library rejects hutch's regular expression '%s'; please report "
                           "this as a bug",
                           pattern->source);
    return 0;
}
