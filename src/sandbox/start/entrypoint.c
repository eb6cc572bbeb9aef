/* Telling the caller that a new container's entrypoint has exited. */
#include <string.h>

#include "base/text.h"
#include "sandbox/start/steps.h"
#include "wire/main_process.h"

enum { QUOTED_MAX = 300, EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 };

/* Returns a sentence on one line that quotes the end of the output, or NULL if memory runs out. */
static char *describe_output(const char *output, size_t length)
{
    while (length && strchr("\r\n", output[length - 1]))
        length--;
    size_t quoted = HUTCH_MIN(length, QUOTED_MAX);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_printf(&text, "%s", length ? "Its output: " : "It printed nothing");
    hutch__text_append_utf8(&text, output + length - quoted, quoted);
    for (size_t i = 0; i < text.length; i++)
        if (strchr("\t\r\n", text.data[i]))
            text.data[i] = ' ';
    return text.failed ? NULL : hutch__text_printable(text.data);
}

int hutch__start_check_entrypoint(const struct hutch__start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    if (!call->spec->command_is_default || !call->engine->read_entrypoint_log)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    call->engine->read_entrypoint_log(call, &start->container, &log);
    const char *text = hutch__buf_text(&log);
    size_t mark_length = strlen(HUTCH_ENTRYPOINT_EXITED);
    const char *mark = memmem(text, log.length, HUTCH_ENTRYPOINT_EXITED, mark_length);
    if (!mark)
        return 0;
    long code = strtol(mark + mark_length, NULL, 10);
    HUTCH_AUTO_FREE char *output = describe_output(text, (size_t)(mark - text));
    if (!output)
        return hutch__fail_memory(err);

    /* A shell has these codes too, when it takes the default command's `sleep` for a script. */
    const char *own = call->spec->entrypoint;
    bool was_not_run = code == EXIT_NOT_EXECUTABLE || code == EXIT_NOT_FOUND;
    if (own && was_not_run && !strstr(output, "sleep"))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the entrypoint '%.200s' cannot be run; name one program of the image, "
                           "and give its arguments as `command`. %s",
                           own, output);
    HUTCH_AUTO_FREE char *warning = hutch__text_format(
        "the entrypoint exited with %ld, so the sandbox runs without it; %s. %s", code,
        own ? "its arguments are the option `command`" : "`--entrypoint ''` skips it", output);
    if (!warning)
        return hutch__fail_memory(err);
    if (call->on_warning)
        call->on_warning(call->warning_data, warning);
    return 0;
}
