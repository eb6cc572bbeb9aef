#include "engine/kubernetes/kubectl.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* The pause before a write is tried again grows by this much each time. */
enum { RETRY_STEP_MS = 100 };

static const struct hutch__known_error known_errors[] = {
    { .pattern = HUTCH_PATTERN_CONTAINING("exceeded quota|failed quota"),
      .code = HUTCH_ELIMIT,
      .remedy = "destroy other sandboxes, or have the namespace's quota raised" },
    { .pattern = HUTCH_PATTERN_CONTAINING("\\(Forbidden\\).* cannot "),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "have the Role of hutch's docs/guides/cluster.md bound to you, or choose "
                "another `namespace`" },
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
    /* A patch includes the uid of the object that it is meant for. A conflict over that uid
     * means that the object is gone, and another one has its name. */
    { .pattern = HUTCH_PATTERN_CONTAINING("\\(NotFound\\)|Precondition failed: UID|metadata.uid"),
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

/* Runs a verb that reads the JSON `text` from descriptor 3. */
static int run_with_file(const struct hutch__call *call, const char *verb, const char *text,
                         struct hutch__buf *output, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int file = -1;
    HUTCH_TRY(hutch__file_open_unlinked(call->home.text, text, strlen(text), &file, err));
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    struct hutch__subprocess process = { .fds = &file, .fd_count = 1, .output = output };
    return hutch__engine_program_run(call, &words, process, err);
}

/* Each creation in a namespace with a quota updates that quota, so creations that run side by side
 * can conflict. A new quota also refuses everything until the cluster has counted what is in use.
 * In both cases nothing was written, and so the write is tried again until the call's timeout. */
static int write_object(const struct hutch__call *call, const char *verb, const json_t *object,
                        struct hutch__buf *output, hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(object, &text, err));
    uint64_t deadline_ms = hutch__now_ms() + call->timeout_ms;
    for (int pause_ms = RETRY_STEP_MS;; pause_ms += RETRY_STEP_MS) {
        HUTCH_AUTO(hutch_error) error = NULL;
        int r = run_with_file(call, verb, text, output, &error);
        if (r == 0)
            return 0;
        const char *message = hutch_error_message(error);
        bool is_temporary = r == HUTCH_EENGINE_FAILED &&
                            (strstr(message, "(Conflict)") || strstr(message, "unknown for quota"));
        if (!is_temporary || hutch__now_ms() >= deadline_ms)
            return hutch__error_copy(err, error);
        hutch__buf_clear(output);
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, pause_ms, err));
    }
}

int hutch__kubectl_create(const struct hutch__call *call, const json_t *object, json_t **out,
                          hutch_error **err)
{
    /* Validation is off, because for that kubectl would download the cluster's whole schema. */
    const char *verb = out ? "create --filename=/dev/fd/3 --validate=false --output=json"
                           : "create --filename=/dev/fd/3 --validate=false";
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(write_object(call, verb, object, &output, err));
    return out ? parse_object(&output, out, err) : 0;
}

int hutch__kubectl_patch(const struct hutch__call *call, const struct hutch__container *container,
                         json_t *new_patch, hutch_error **err)
{
    json_auto_t *patch = new_patch;
    if (!json_object_get(patch, "metadata"))
        json_object_set_new(patch, "metadata", json_object());
    HUTCH_AUTO_FREE char *verb = hutch__text_format(
        "patch statefulset.apps/%s --type=strategic --patch-file=/dev/fd/3", container->name);
    if (!verb || json_object_set_new(json_object_get(patch, "metadata"), "uid",
                                     json_string(container->id)) < 0)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    return write_object(call, verb, patch, &output, err);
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
