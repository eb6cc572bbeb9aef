#include "engine/kubernetes/kubectl.h"

#include <string.h>

#include "base/file.h"

static const struct hutch__symptom symptoms[] = {
    { "exceeded quota|failed quota", HUTCH_ELIMIT,
      "destroy other sandboxes, or have the namespace's quota raised" },
    { "\\(Forbidden\\).* cannot ", HUTCH_EENGINE_UNAVAILABLE,
      "have the Role of hutch's docs/kubernetes.md bound to you, or choose another `namespace`" },
    { "Unauthorized|must be logged in", HUTCH_EENGINE_UNAVAILABLE, "log in to the cluster again" },
    { "connection to the server|Unable to connect|connection refused|context .* does not exist|"
      "context was not found",
      HUTCH_EENGINE_UNAVAILABLE, "check the cluster, KUBECONFIG and `context`" },
    { "namespaces \"[^\"]*\" not found", HUTCH_EINVALID,
      "create it, or choose another `namespace`" },
    { "\\(AlreadyExists\\)", HUTCH_EIN_USE },
    { "\\(NotFound\\)|\\(Conflict\\)|metadata.uid", HUTCH_ENOT_FOUND },
    { " is invalid: ", HUTCH_EINVALID, "change the option behind that field" },
    { 0 },
};

const struct hutch__dialect hutch__kubectl_dialect = {
    .program = "kubectl",
    .install = "install it",
    .wedged = "If the cluster is out of reach, check KUBECONFIG and `context`",
    .symptoms = symptoms,

};

static int run(const struct hutch__call *call, const char *line, struct hutch__subprocess process,
               hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__cli_begin(call, line, &words, err));
    return hutch__cli_run(call, &words, process, err);
}

int hutch__kubectl(const struct hutch__call *call, const char *line, struct hutch__buf *output,
                   hutch_error **err)
{
    return run(call, line, (struct hutch__subprocess){ .output = output }, err);
}

static int parse(const struct hutch__buf *output, json_t **out, hutch_error **err)
{
    *out = json_loadb(hutch__buf_text(output), output->length, JSON_ALLOW_NUL, NULL);
    return *hutch__kube_text(*out, "kind")
               ? 0
               : hutch__fail(err, HUTCH_EENGINE_FAILED,
                             "kubectl's answer is no Kubernetes object; check `containerBinary`");
}

int hutch__kubectl_get(const struct hutch__call *call, const char *selection, json_t **out,
                       hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    json_auto_t *answer = NULL;
    HUTCH_TRY(hutch__kubectl(call,
                             hutch__path("get %s --ignore-not-found --output=json", selection).text,
                             &output, err));
    if (output.length)
        HUTCH_TRY(parse(&output, &answer, err));
    json_t *items = json_object_get(answer, "items");
    *out = json_is_array(items) ? json_incref(items) : json_pack("[O*]", answer);
    return *out ? 0 : hutch__fail_memory(err);
}

int hutch__kubectl_create(const struct hutch__call *call, const json_t *object, json_t **out,
                          hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_AUTO_CLOSE int file = -1;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(hutch__json_dump(object, &text, err));
    HUTCH_TRY(hutch__file_nameless(call->home.text, text, strlen(text), &file, err));
    /* To validate, kubectl would download the cluster's whole schema. */
    HUTCH_TRY(run(call,
                  out ? "create --filename=/dev/fd/3 --validate=false --output=json"
                      : "create --filename=/dev/fd/3 --validate=false",
                  (struct hutch__subprocess){ .fds = &file, .fd_count = 1, .output = &output },
                  err));
    return out ? parse(&output, out, err) : 0;
}

json_t *hutch__kube_at(const json_t *object, const char *path)
{
    for (size_t length; object && *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        object = json_is_array(object) ? json_array_get(object, strtoul(path, NULL, 10))
                                       : json_object_getn(object, path, length);
    }
    return (json_t *)object;
}

const char *hutch__kube_text(const json_t *object, const char *path)
{
    const char *text = json_string_value(hutch__kube_at(object, path));
    return text ? text : "";
}
