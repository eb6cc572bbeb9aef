#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"

enum { MESSAGE_MAX = 4096 };

struct hutch_error {
    int code;
    const char *message;
    int exit_code;
    hutch_reason reason;
    struct hutch__program_output output;
};

/* This error is used when there is no memory to allocate one. It is never changed or freed. */
static hutch_error out_of_memory = { .code = HUTCH_ENOMEM, .message = "out of memory" };

const char *hutch_version(void)
{
    return HUTCH_VERSION;
}

const char *hutch_code_name(int code)
{
    switch (code) {
#define NAME_CASE(constant, number, name)                                                          \
    case constant:                                                                                 \
        return name;
        HUTCH_CODE_MAP(NAME_CASE)
    case HUTCH_OK:
        return "ok";
    default:
        return "unknown";
    }
}

int hutch_error_code(const hutch_error *error)
{
    return error ? error->code : HUTCH_OK;
}

const char *hutch_reason_name(hutch_reason reason)
{
    switch (reason) {
        HUTCH_REASON_MAP(NAME_CASE)
    default:
        return NULL;
    }
}

hutch_reason hutch_error_reason(const hutch_error *error)
{
    return error ? error->reason : HUTCH_REASON_NONE;
}

void hutch__error_set_reason(hutch_error **err, hutch_reason reason)
{
    if (err && *err && *err != &out_of_memory)
        (*err)->reason = reason;
}

const char *hutch_error_message(const hutch_error *error)
{
    return error ? error->message : "";
}

int hutch_error_exit_code(const hutch_error *error)
{
    return error ? error->exit_code : 0;
}

void hutch__error_set_exit_code(hutch_error **err, int exit_code)
{
    if (err && *err && *err != &out_of_memory)
        (*err)->exit_code = exit_code;
}

static void output_clear(struct hutch__program_output *output)
{
    free(output->out);
    free(output->errors);
    *output = (struct hutch__program_output){ 0 };
}

const struct hutch__program_output *hutch__error_output(const hutch_error *error)
{
    return error && error->output.out ? &error->output : NULL;
}

void hutch__error_set_output(hutch_error **err, const char *out, const char *errors)
{
    if (!err || !*err || *err == &out_of_memory)
        return;
    struct hutch__program_output *output = &(*err)->output;
    output_clear(output);
    output->out = strndup(out, MESSAGE_MAX);
    output->errors = strndup(errors, MESSAGE_MAX);
    if (!output->out || !output->errors)
        output_clear(output);
}

void hutch_error_free(hutch_error *error)
{
    if (!error || error == &out_of_memory)
        return;
    free((char *)error->message);
    output_clear(&error->output);
    free(error);
}

void hutch__error_clear(hutch_error **err)
{
    if (err)
        hutch_error_free(HUTCH_TAKE(*err));
}

static void keep_program_details(hutch_error **err, const hutch_error *original)
{
    hutch__error_set_exit_code(err, hutch_error_exit_code(original));
    const struct hutch__program_output *output = hutch__error_output(original);
    if (output)
        hutch__error_set_output(err, output->out, output->errors);
}

static HUTCH_PRINTF(4, 0) void replace_error(hutch_error **err, int code, const char *cause,
                                             const char *format, va_list arguments)
{
    char text[MESSAGE_MAX];
    vsnprintf(text, sizeof(text), format, arguments);
    size_t used = strlen(text);
    if (*cause)
        snprintf(text + used, sizeof(text) - used, ": %s", cause);

    HUTCH_AUTO(hutch_error) old = HUTCH_TAKE(*err);
    hutch_error *error = malloc(sizeof(*error));
    char *message = hutch__text_printable(text);
    if (!error || !message) {
        free(error);
        free(message);
        *err = &out_of_memory;
        return;
    }
    *error = (hutch_error){ .code = code, .message = message };
    *err = error;
    keep_program_details(err, old);
}

void hutch__error_set(hutch_error **err, int code, int errno_value, const char *format, ...)
{
    if (!err)
        return;
    char cause[256] = "";
    struct rlimit files;
    if (errno_value == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
        snprintf(cause, sizeof(cause),
                 "this process has reached its limit of %llu open files; raise `ulimit -n`",
                 (unsigned long long)files.rlim_cur);
    else if (errno_value)
        snprintf(cause, sizeof(cause), "%s", strerror(errno_value));
    va_list arguments;
    va_start(arguments, format);
    replace_error(err, code, cause, format, arguments);
    va_end(arguments);
}

void hutch__error_wrap(hutch_error **err, int code, const char *format, ...)
{
    if (!err)
        return;
    hutch_reason reason = hutch_error_reason(*err);
    va_list arguments;
    va_start(arguments, format);
    replace_error(err, code, hutch_error_message(*err), format, arguments);
    va_end(arguments);
    hutch__error_set_reason(err, reason);
}

int hutch__error_copy(hutch_error **err, const hutch_error *original)
{
    hutch__error_set(err, original->code, 0, "%s", original->message);
    hutch__error_set_reason(err, original->reason);
    keep_program_details(err, original);
    return original->code;
}

int hutch__error_add_remedy(hutch_error **err, int code, const char *remedy)
{
    if (code == HUTCH_EENGINE_FAILED && err)
        hutch__error_set(err, code, 0, "%s; %s", hutch_error_message(*err), remedy);
    return code;
}
