#include "engine/kubernetes/main_process.h"

#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/status.h"
#include "transport/guest_delivery.h"
#include "wire/attach.h"
#include "wire/main_process.h"

enum {
    /* A process that a signal has killed has this exit code, plus the signal's number. */
    SIGNAL_EXIT_BASE = 128,
    SIGNAL_MAX = 64,
};

/* Kubernetes replaces $(NAME) in an argument with a variable's value, unless the '$' is doubled. */
static json_t *escape_dollars(const char *word)
{
    HUTCH_AUTO_BUF struct hutch__buf escaped = { 0 };
    for (const char *c = word; *c; c++) {
        if (*c == '$')
            hutch__buf_append(&escaped, "$", 1);
        hutch__buf_append(&escaped, c, 1);
    }
    return escaped.failed ? NULL : json_string(hutch__buf_text(&escaped));
}

static bool has_nothing_to_run(const struct hutch__spec *spec)
{
    return spec->entrypoint && !*spec->entrypoint && !spec->command.count;
}

/* Kubernetes calls the entrypoint "command", and the command "args". A container with a "command"
 * gets neither the image's entrypoint nor its CMD. So a process that runs without an entrypoint has
 * all its words in "command", and has no "args". */
json_t *hutch__kube_main_process(const struct hutch__spec *spec)
{
    bool has_no_entrypoint = spec->entrypoint && !*spec->entrypoint;
    bool has_own_entrypoint = spec->entrypoint && *spec->entrypoint;
    json_auto_t *words = json_array();
    for (size_t i = 0; i < spec->command.count; i++)
        hutch__json_append(&words, escape_dollars(spec->command.items[i]));
    /* Kubernetes would take an empty "command" to mean the image's entrypoint. */
    if (has_nothing_to_run(spec)) {
        hutch__json_append(&words, json_string("sleep"));
        hutch__json_append(&words, json_string("infinity"));
    }

    json_t *members = json_pack("{sO}", has_no_entrypoint ? "command" : "args", words);
    if (has_own_entrypoint)
        hutch__json_merge(&members,
                          json_pack("{s[o]}", "command", escape_dollars(spec->entrypoint)));
    /* An entrypoint belongs in the image's own directory, and `sleep` can run anywhere. */
    bool uses_image_directory =
        has_own_entrypoint || (!has_no_entrypoint && spec->command_is_default);
    if (!uses_image_directory)
        hutch__json_set_text(&members, "workingDir", spec->working_dir);
    return members;
}

/* ---- Replacing it ---- */

/* A main process that has exited, or that could not be started. */
struct failure {
    const struct hutch__call *call;
    const struct hutch__container *container;
    bool has_entrypoint; /* the pod left the image's entrypoint in place, or named another */
    const char *program; /* the first word of the sandbox's command */
    bool has_run;
    int exit_code;
    struct hutch__buf output; /* what it printed, or why the runtime could not start it */
};

static void failure_clear(struct failure *failure)
{
    hutch__buf_clear(&failure->output);
}

/* Returns false if the main process is not at fault, as when something has killed it. containerd
 * reports a program that it cannot start as a termination, and CRI-O as a reason for waiting. */
static bool read_failure(struct failure *failure)
{
    const struct hutch__container *container = failure->container;
    const json_t *pod_container = hutch__kube_pod_container(container);
    const json_t *args = json_object_get(pod_container, "args");
    failure->has_entrypoint = args || !json_object_get(pod_container, "command");
    failure->program = hutch__kube_string_at(pod_container, args ? "args/0" : "command/0");

    const json_t *termination = hutch__kube_termination(container);
    const json_t *waiting =
        hutch__kube_json_at(hutch__kube_container_status(container), "state/waiting");
    if (!termination || hutch__kube_string_equals(termination, "reason", "StartError")) {
        hutch__buf_printf(&failure->output, "%s",
                          hutch__kube_string_at(termination ? termination : waiting, "message"));
        return termination || hutch__kube_string_equals(waiting, "reason", "CreateContainerError");
    }
    const char *reason = hutch__kube_string_at(termination, "reason");
    if (!hutch__text_is_one_of(reason, "Completed", "Error", NULL) ||
        hutch__kube_json_at(container->document, "pod/status/reason"))
        return false;
    failure->has_run = true;
    failure->exit_code = (int)json_integer_value(json_object_get(termination, "exitCode"));
    int signal = failure->exit_code - SIGNAL_EXIT_BASE;
    if (signal == SIGKILL || signal == SIGTERM)
        return false;
    hutch__kube_read_log(failure->call, container->name, &failure->output);
    /* Some tools exit with a code that looks like a signal's, but they say why. */
    return signal <= 0 || signal > SIGNAL_MAX || failure->output.length;
}

/* This function takes ownership of `members`. */
static json_t *container_patch(json_t *members)
{
    hutch__json_merge(&members, json_pack("{ss}", "name", HUTCH_KUBE_CONTAINER));
    return json_pack("{s{s[o]}}", "spec", "containers", members);
}

static struct hutch__path guest_path(size_t index)
{
    return hutch__path("%s/%s", HUTCH_GUEST_MOUNT, hutch__guest_file_name(index).text);
}

/* Makes the mounted guest with this index wait in the place of `sleep`. Nothing tells hutch which
 * CPU a node has, so the first guest is a guess. A later one is used because a node had another
 * CPU, and so it also keeps the pod to that kind of node. */
static json_t *idle_guest_patch(const struct failure *failure, size_t index)
{
    json_t *patch =
        container_patch(json_pack("{s[ss]}", failure->has_entrypoint ? "args" : "command",
                                  guest_path(index).text, HUTCH_IDLE_VERB));
    if (index == 0)
        return patch;
    const json_t *guests =
        hutch__kube_json_at(hutch__kube_volumes(failure->container), "0/configMap/items");
    const char *cpu = hutch__kube_string_at(json_array_get(guests, index), "key");
    json_t *selector = json_pack("{ss}", HUTCH_KUBE_ARCH_LABEL, hutch__kube_node_arch(cpu));
    if (json_object_set_new(json_object_get(patch, "spec"), "nodeSelector", selector) < 0)
        json_decref(HUTCH_TAKE(patch));
    return patch;
}

static json_t *no_entrypoint_patch(const struct failure *failure)
{
    json_t *args = json_object_get(hutch__kube_pod_container(failure->container), "args");
    return container_patch(json_pack("{sO sn ss}", "command", args, "args", "workingDir",
                                     failure->call->spec->working_dir));
}

static void describe_skipped_entrypoint(const struct failure *failure, struct hutch__buf *out)
{
    const char *output = hutch__buf_text(&failure->output);
    int length = (int)strlen(output);
    while (length && strchr("\r\n", output[length - 1]))
        length--;
    hutch__buf_printf(out,
                      "the entrypoint exited with %d, so the sandbox runs without it; "
                      "`--entrypoint ''` skips it. ",
                      failure->exit_code);
    if (length)
        hutch__buf_printf(out, "Its output: %.*s", length, output);
    else
        hutch__buf_printf(out, "It printed nothing");
}

/* runc, crun and a shell each have their words for a missing program. An old `sleep` does not
 * know "infinity". */
static bool blames_sleep(const struct failure *failure)
{
    const char *output = hutch__buf_text(&failure->output);
    if (!failure->has_run)
        return strstr(output, "exec: \"sleep\"") || strstr(output, "file `sleep`");
    return hutch__text_starts_with(output, "sleep: invalid") || strstr(output, "sleep: not found");
}

static bool is_for_another_cpu(const struct failure *failure)
{
    const char *output = hutch__buf_text(&failure->output);
    return strstr(output, "exec format error") || strstr(output, "Exec format error");
}

static int give_patch(json_t *patch, json_t **out, hutch_error **err)
{
    *out = patch;
    return patch ? 0 : hutch__fail_memory(err);
}

static int replace_default_command(const struct failure *failure, json_t **patch,
                                   struct hutch__buf *warning, hutch_error **err)
{
    size_t guest_count = failure->container->mounted_guests;
    if (is_for_another_cpu(failure)) {
        for (size_t i = 0; i + 1 < guest_count; i++)
            if (strcmp(failure->program, guest_path(i).text) == 0)
                return give_patch(idle_guest_patch(failure, i + 1), patch, err);
        /* The image itself is for another CPU, so none of its programs would run. */
        return 0;
    }
    if (strcmp(failure->program, "sleep") == 0 && blames_sleep(failure) && guest_count)
        return give_patch(idle_guest_patch(failure, 0), patch, err);
    if (!failure->has_entrypoint || !failure->has_run)
        return 0;
    describe_skipped_entrypoint(failure, warning);
    return give_patch(no_entrypoint_patch(failure), patch, err);
}

/* With a `command` of the caller's, the pod starts in workingDir. If the runtime then misses a
 * program at a relative path, and that is not the command's, it is the image's entrypoint. */
static int move_to_image_directory(const struct failure *failure, json_t **patch, hutch_error **err)
{
    static struct hutch__pattern missing_relative_path = {
        .source = ".*(exec: \"|file `)[^/\"`]+/[^\"`]*[\"`].*"
    };
    bool matches;
    HUTCH_TRY(hutch__pattern_match(&missing_relative_path, hutch__buf_text(&failure->output),
                                   &matches, err));
    bool may_be_command = strchr(failure->program, '/') &&
                          strstr(hutch__buf_text(&failure->output), failure->program);
    if (!matches || may_be_command || failure->has_run || !failure->has_entrypoint ||
        !json_object_get(hutch__kube_pod_container(failure->container), "workingDir"))
        return 0;
    return give_patch(container_patch(json_pack("{sn}", "workingDir")), patch, err);
}

int hutch__kube_replace_main_process(const struct hutch__call *call,
                                     const struct hutch__container *container, json_t **patch,
                                     struct hutch__buf *warning, hutch_error **err)
{
    HUTCH_CLEANUP(failure_clear) struct failure failure = { .call = call, .container = container };
    if (!read_failure(&failure))
        return 0;
    if (call->spec->command_is_default || has_nothing_to_run(call->spec))
        return replace_default_command(&failure, patch, warning, err);
    return move_to_image_directory(&failure, patch, err);
}
