#include "programs/shim/step.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "\n");
    _exit(1);
}

/* Returns NULL if the field has another name. */
static char *value_of(char *field, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(field, name, length) != 0 || field[length] != '=')
        return NULL;
    return field + length + 1;
}

const char *step_find(const struct step *step, const char *name)
{
    for (size_t i = 0; i < step->field_count; i++) {
        const char *value = value_of(step->fields[i], name);
        if (value)
            return value;
    }
    return NULL;
}

const char *step_text(const struct step *step, const char *name)
{
    const char *value = step_find(step, name);
    if (!value)
        die("hutch-shim: step '%s' lacks the field '%s'", step->name, name);
    return value;
}

uint64_t step_unsigned(const struct step *step, const char *name)
{
    return strtoull(step_text(step, name), NULL, 10);
}

int step_number(const struct step *step, const char *name)
{
    return (int)strtol(step_text(step, name), NULL, 10);
}

char **step_list(const struct step *step, const char *name)
{
    char **values = calloc(step->field_count + 1, sizeof(*values));
    if (!values)
        die("out of memory");
    size_t count = 0;
    for (size_t i = 0; i < step->field_count; i++) {
        char *value = value_of(step->fields[i], name);
        if (value)
            values[count++] = value;
    }
    return values;
}
