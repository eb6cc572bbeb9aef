#include "engine/program/driver/environment.h"

#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"

/* Docker reads lines of up to 64 KiB. */
enum { LINE_MAX_BYTES = 60000 };

/* The variables that a dynamic loader, a language runtime, a wrapper script or one of the engines'
 * programs reads. */
static struct hutch__pattern dangerous_names = {
    .source =
        /* These are whole names. */
    "PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMP|TMPDIR|LANG|LANGUAGE|LOCPATH|NLSPATH|ENV|IFS|PS4|"
    "SHELLOPTS|CDPATH|HOSTALIASES|LOCALDOMAIN|NO_COLOR|NOTIFY_SOCKET|SSH_AUTH_SOCK|"
    "GO(DEBUG|GC|MAXPROCS|MEMLIMIT|TRACEBACK)|"
    /* These are suffixes. */
    ".*_(PROXY|proxy)|"
    /* These are prefixes that an underscore follows. */
    "(LD|DYLD|LC|GLIBC|GCONV|RES|XDG|DBUS|LISTEN|OTEL|SSL_CERT|HUTCH|SWIFT|OBJC|OS|NODE|STORAGE|"
    "REGISTRY|REGISTRIES|CNI)_.*|"
    /* These are prefixes that anything may follow. */
    "(MALLOC|Malloc|BASH|PYTHON|PERL|DOCKER|BUILD(AH|KIT|X)|_?CONTAINER|_?PODMAN|_*CF|"
    "NS[A-Z][a-z]).*",
};

int hutch__variable_steers_program(const char *name, bool *out, hutch_error **err)
{
    return hutch__pattern_match(&dangerous_names, name, out, err);
}

/* Whether `name` has only characters with no special meaning in an env file. For example, Podman
 * takes a name that ends with '*' as a pattern, and copies the host's variables that match it. */
static bool is_plain_name(const char *name)
{
    return strspn(name, HUTCH_ALPHANUMERIC "_") > 0 &&
           hutch__text_consists_of(name, HUTCH_ALPHANUMERIC "_.:/()[]-", 1, SIZE_MAX);
}

static bool fits_in_env_file(const struct hutch__pair *variable)
{
    const char *value = variable->value;
    if (strlen(variable->name) + strlen(value) >= LINE_MAX_BYTES)
        return false;
    /* Apple's program ends a line at any Unicode line break. */
    return !strpbrk(value, "\n\r\v\f") && !strstr(value, "\xc2\x85") && !strstr(value, "\u2028") &&
           !strstr(value, "\u2029");
}

static int check_variable(const struct hutch__call *call, const struct hutch__pair *variable,
                          hutch_error **err)
{
    if (!is_plain_name(variable->name))
        return hutch__engine_refuse(
            call, err, "env",
            "%.200s is not a name that the engine's env files can hold; put "
            "it in execEnv instead",
            variable->name);
    if (fits_in_env_file(variable))
        return 0;
    /* An error during the match fails the creation, so that no variable gets through unchecked. */
    bool is_dangerous;
    HUTCH_TRY(hutch__variable_steers_program(variable->name, &is_dangerous, err));
    if (is_dangerous)
        return hutch__engine_refuse(call, err, "env",
                                    "%.200s has several lines or is very long, so it would have to "
                                    "be in the engine program's own environment, and could change "
                                    "what that program does; put it in execEnv instead",
                                    variable->name);
    return 0;
}

int hutch__run_environment_check(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__pair_list *env = &call->spec->env;
    for (size_t i = 0; i < env->count; i++)
        HUTCH_TRY(check_variable(call, &env->items[i], err));
    return 0;
}

/* `entry` is NAME=VALUE. */
static bool entry_has_name(const char *entry, const char *name)
{
    size_t length = strcspn(entry, "=");
    return strncmp(entry, name, length) == 0 && name[length] == '\0';
}

/* Whether the program must not inherit this entry of our own environment. */
static bool is_overridden(const struct hutch__spec *spec, const char *entry)
{
    /* Apple's program would prefer this variable to the flags --arch and --os. */
    if (entry_has_name(entry, "CONTAINER_DEFAULT_PLATFORM"))
        return !spec->platform.text && (spec->platform.arch || spec->platform.os);
    for (size_t i = 0; i < spec->env.count; i++)
        if (entry_has_name(entry, spec->env.items[i].name))
            return !fits_in_env_file(&spec->env.items[i]);
    return false;
}

/* Docker as a snap may read a pipe, but no file in a hidden directory such as hutch's. So a file is
 * used only for more than a pipe holds. */
static int open_env_file(const struct hutch__call *call, const struct hutch__buf *lines, int *out,
                         hutch_error **err)
{
    int ends[2];
    if (hutch__pipe(ends) < 0)
        return hutch__fail_errno(err, "cannot make a pipe");
    HUTCH_AUTO_CLOSE int write_end = ends[1];
    *out = ends[0];
    if (hutch__set_nonblocking(write_end) == 0 &&
        write(write_end, lines->data, lines->length) == (ssize_t)lines->length)
        return 0;
    hutch__close(out);
    return hutch__file_open_unlinked(call->home.text, lines->data, lines->length, out, err);
}

int hutch__run_environment_prepare(struct hutch__run_environment *out,
                                   const struct hutch__call *call, struct hutch__words *words,
                                   hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    for (char *const *entry = hutch__environment(); *entry; entry++)
        if (!is_overridden(spec, *entry))
            hutch__words_add(&out->program_env, "%s", *entry);

    HUTCH_AUTO_BUF struct hutch__buf lines = { 0 };
    for (size_t i = 0; i < spec->env.count; i++) {
        const struct hutch__pair *variable = &spec->env.items[i];
        if (fits_in_env_file(variable)) {
            hutch__buf_printf(&lines, "%s=%s\n", variable->name, variable->value);
        } else {
            /* Given only a name, the program copies the value from its own environment. */
            hutch__words_add(&out->program_env, "%s=%s", variable->name, variable->value);
            hutch__words_add(words, "--env=%s", variable->name);
        }
    }
    if (lines.failed)
        return hutch__fail_memory(err);
    if (!lines.length)
        return 0;
    hutch__words_add(words, "--env-file=/dev/fd/3");
    return open_env_file(call, &lines, &out->env_file, err);
}

void hutch__run_environment_clear(struct hutch__run_environment *environment)
{
    hutch__close(&environment->env_file);
    hutch__words_clear(&environment->program_env);
}
