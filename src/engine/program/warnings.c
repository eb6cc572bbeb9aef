#include "engine/program/warnings.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

static bool is_about_default_limit(const json_t *options, const char *line)
{
    if (json_object_get(options, "pidsLimit"))
        return false;
    if (strcasestr(line, "pids"))
        return true;
    /* Rootless Podman on cgroup v1 has one warning for all limits. */
    return strcasestr(line, "resource limits") && !json_object_get(options, "memory") &&
           !json_object_get(options, "cpus");
}

bool hutch__run_dropped_option(const json_t *options, const char *errors)
{
    static const char dropped[] =
        ".*(discarded|not supported and ignored|does not match the expected platform).*";
    while (*errors) {
        size_t length = strcspn(errors, "\n");
        struct hutch__path line = hutch__path("%.*s", (int)length, errors);
        if (hutch__text_matches(line.text, dropped) && !is_about_default_limit(options, line.text))
            return true;
        errors += length + strspn(errors + length, "\n");
    }
    return false;
}

bool hutch__run_blames_limits(const char *errors)
{
    return strcasestr(errors, "pids") || strcasestr(errors, "cgroup");
}
