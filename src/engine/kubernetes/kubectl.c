#include "engine/kubernetes/kubectl.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

static const struct hutch__known_error known_errors[] = {
    { .pattern = HUTCH_PATTERN_CONTAINING("exceeded quota|failed quota"),
      .code = HUTCH_ELIMIT,
      .remedy = "destroy other sandboxes, or have the namespace's quota raised" },
    { .pattern = HUTCH_PATTERN_CONTAINING("\\(Forbidden\\).* cannot "),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "have the Role of hutch's docs/kubernetes.md bound to you, or choose another "
                "`namespace`" },
    { .pattern = HUTCH_PATTERN_CONTAINING("Unauthorized|must be logged in"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "log in to the cluster again" },
    { .pattern =
          HUTCH_PATTERN_CONTAINING("connection to the server|Unable to connect|connection refused|"
                                   "context .* does not exist|context was not found"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "check the cluster, KUBECONFIG and `context`" },
    { .pattern = HUTCH_PATTERN_CONTAINING("namespaces \"[^\"]*\" not found"),
      .code = HUTCH_EINVALID,
      .remedy = "create it, or choose another `namespace`" },
    { .pattern = HUTCH_PATTERN_CONTAINING("\\(AlreadyExists\\)"), .code = HUTCH_EIN_USE },
    /* A patch includes the uid of the object that it is meant for (see lifecycle.c). A conflict
     * over that uid means that the object is gone, and another one has its name. */
    { .pattern = HUTCH_PATTERN_CONTAINING("\\(NotFound\\)|\\(Conflict\\)|metadata.uid"),
      .code = HUTCH_ENOT_FOUND },
    { .pattern = HUTCH_PATTERN_CONTAINING(" is invalid: "),
      .code = HUTCH_EINVALID,
      .remedy = "change the option behind that field" },
    { 0 },
};

static void add_global_flags(struct hutch__words *words, const struct hutch__spec *spec)
{
    if (spec->kubernetes.context)
        hutch__words_add(words, "--context=%s", spec->kubernetes.context);
    if (spec->kubernetes.namespace_name)
        hutch__words_add(words, "--namespace=%s", spec->kubernetes.namespace_name);
}

const struct hutch__engine_program hutch__kubectl_program = {
    .name = "kubectl",
    .install_remedy = "install it",
    .timeout_remedy = "If the cluster is out of reach, check KUBECONFIG and `context`",
    .known_errors = known_errors,
    .add_global_flags = add_global_flags,
};

/* Returns NULL if memory runs out. */
HUTCH_PRINTF(1, 0) static char *format_text(const char *format, va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

int hutch__kubectl(const struct hutch__call *call, struct hutch__buf *output, hutch_error **err,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    HUTCH_AUTO_FREE char *command = format_text(format, arguments);
    va_end(arguments);
    if (!command)
        return hutch__fail_memory(err);
    return hutch__engine_program_call(call, command, NULL, output, err);
}

static int parse_object(const struct hutch__buf *output, json_t **out, hutch_error **err)
{
    HUTCH_TRY(
        hutch__json_parse(hutch__buf_text(output), output->length, JSON_ALLOW_NUL, out, NULL, err));
    if (!*hutch__kube_string_at(*out, "kind"))
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "kubectl's answer is not a Kubernetes object; check `containerBinary`");
    return 0;
}

int hutch__kubectl_get(const struct hutch__call *call, json_t **out, hutch_error **err,
                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    HUTCH_AUTO_FREE char *selection = format_text(format, arguments);
    va_end(arguments);
    if (!selection)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(
        hutch__kubectl(call, &output, err, "get %s --ignore-not-found --output=json", selection));
    /* kubectl prints nothing, or one object, or a List of objects. */
    json_auto_t *answer = NULL;
    if (output.length)
        HUTCH_TRY(parse_object(&output, &answer, err));
    json_t *items = json_object_get(answer, "items");
    *out = json_is_array(items) ? json_incref(items) : json_pack("[O*]", answer);
    return *out ? 0 : hutch__fail_memory(err);
}

int hutch__kubectl_create(const struct hutch__call *call, const json_t *object, json_t **out,
                          hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(object, &text, err));
    HUTCH_AUTO_CLOSE int file = -1;
    HUTCH_TRY(hutch__file_open_unlinked(call->home.text, text, strlen(text), &file, err));

    /* Validation is off, because for that kubectl would download the cluster's whole schema. */
    const char *verb = out ? "create --filename=/dev/fd/3 --validate=false --output=json"
                           : "create --filename=/dev/fd/3 --validate=false";
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__subprocess process = { .fds = &file, .fd_count = 1, .output = &output };
    HUTCH_TRY(hutch__engine_program_run(call, &words, process, err));
    return out ? parse_object(&output, out, err) : 0;
}

json_t *hutch__kube_json_at(const json_t *object, const char *path)
{
    while (object && *path) {
        size_t length = strcspn(path, "/");
        if (json_is_array(object))
            object = json_array_get(object, strtoul(path, NULL, 10));
        else
            object = json_object_getn(object, path, length);
        path += length;
        if (*path == '/')
            path++;
    }
    return (json_t *)object;
}

const char *hutch__kube_string_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(hutch__kube_json_at(object, path));
    return text ? text : "";
}

bool hutch__kube_string_equals(const json_t *object, const char *path, const char *text)
{
    return strcmp(hutch__kube_string_at(object, path), text) == 0;
}
