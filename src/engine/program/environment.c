#include "engine/program/environment.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/program/program.h"

/* Docker reads lines of up to 64 KiB. */
enum { LINE_MAX_BYTES = 60000 };

/* What a loader, a language runtime, a wrapper script or one of the three programs reads. */
static const char steering[] =
    "PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMP|TMPDIR|LANG|LANGUAGE|LOCPATH|NLSPATH|ENV|IFS|PS4|"
    "SHELLOPTS|"
    "CDPATH|HOSTALIASES|LOCALDOMAIN|NO_COLOR|NOTIFY_SOCKET|SSH_AUTH_SOCK|GO(DEBUG|GC|MAXPROCS|"
    "MEMLIMIT|TRACEBACK)|"
    ".*_(PROXY|proxy)|(LD|DYLD|LC|GLIBC|GCONV|RES|XDG|DBUS|LISTEN|OTEL|SSL_CERT|HUTCH|SWIFT|OBJC|"
    "OS|NODE|"
    "STORAGE|REGISTRY|REGISTRIES|CNI)_.*|(MALLOC|Malloc|BASH|PYTHON|PERL|DOCKER|BUILD(AH|KIT|X)|_?"
    "CONTAINER|_?PODMAN|_*CF|NS[A-Z][a-z]).*";

static bool fits_a_line(const char *name, const char *value)
{
    /* Apple ends a line at any Unicode line break. */
    return strlen(name) + strlen(value) < LINE_MAX_BYTES && !strpbrk(value, "\n\r\v\f") &&
           !strstr(value, "\xc2\x85") && !strstr(value, "\u2028") && !strstr(value, "\u2029");
}

int hutch__environment_check(const struct hutch__call *call, hutch_error **err)
{
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "env"), name, value) {
        const char *why = NULL;
        /* Podman takes a final * for a pattern over the host's variables. */
        if (!hutch__text_matches(name, "[A-Za-z0-9_][]A-Za-z0-9_.:/()[-]*"))
            why = "is not a name that its env files can hold";
        else if (!fits_a_line(name, json_string_value(value)) &&
                 hutch__text_matches(name, steering))
            why = "has several lines or is very long, so it would have to be in the engine "
                  "program's own environment, and could steer it";
        if (why)
            return hutch__refuse(
                call, "env", hutch__path("%.200s %s; put it in execEnv instead", name, why).text,
                err);
    }
    return 0;
}

static bool is_overridden(const json_t *options, const char *entry)
{
    struct hutch__path name = hutch__path("%.*s", (int)strcspn(entry, "="), entry);
    const char *value = hutch__json_string(json_object_get(options, "env"), name.text);
    /* Apple's would win over `arch` and `os`. */
    if (strcmp(name.text, "CONTAINER_DEFAULT_PLATFORM") == 0)
        return json_object_get(options, "arch") || json_object_get(options, "os");
    return value && !fits_a_line(name.text, value);
}

int hutch__environment_prepare(struct hutch__environment *out, const struct hutch__call *call,
                               struct hutch__words *words, hutch_error **err)
{
    for (char *const *entry = hutch__environment(); *entry; entry++)
        if (!is_overridden(call->options, *entry))
            hutch__words_add(&out->program, "%s", *entry);
    HUTCH_AUTO_BUF struct hutch__buf lines = { 0 };
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "env"), name, value) {
        if (fits_a_line(name, json_string_value(value))) {
            hutch__buf_printf(&lines, "%s=%s\n", name, json_string_value(value));
        } else {
            hutch__words_add(&out->program, "%s=%s", name, json_string_value(value));
            hutch__words_add(words, "--env=%s", name);
        }
    }
    if (lines.failed)
        return hutch__fail_memory(err);
    if (!lines.length)
        return 0;
    hutch__words_add(words, "--env-file=/dev/fd/3");
    return hutch__file_nameless(call->home.text, lines.data, lines.length, &out->file, err);
}

void hutch__environment_clear(struct hutch__environment *environment)
{
    hutch__close(&environment->file);
    hutch__words_clear(&environment->program);
}
