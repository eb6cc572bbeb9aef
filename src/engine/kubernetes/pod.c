/* A sandbox's options as the spec of its pod. */
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "config/capabilities.h"
#include "config/values.h"
#include "engine/kubernetes/objects.h"
#include "engine/program/images.h"
#include "state/programs.h"
#include "transport/guest_delivery.h"
#include "wire/attach.h"

enum {
    /* Lets the image's user, whoever that is, write to the volumes. No account has it. */
    VOLUME_GROUP = 65533,
    /* The guest has given commands their grace by then. */
    GRACE_SECONDS = 1,
    TMPFS_BYTES = 1 << 30,
};

static const char *node_arch(const char *cpu)
{
    return strcmp(cpu, "x86_64") == 0 ? "amd64" : strcmp(cpu, "aarch64") == 0 ? "arm64" : cpu;
}

static bool is_wanted(const json_t *options, const struct hutch__program *guest)
{
    const char *arch = hutch__json_string(options, "arch");
    return !arch || strcmp(node_arch(arch), node_arch(guest->cpu)) == 0;
}

static bool is_same_place(const char *one, const char *other)
{
    return strcmp(hutch__volume_target(one).path.text, hutch__volume_target(other).path.text) == 0;
}

static bool workdir_is_tmpfs(const json_t *options)
{
    size_t i;
    const json_t *path;
    json_array_foreach(json_object_get(options, "tmpfs"), i, path) {
        if (is_same_place(json_string_value(path), hutch__json_string(options, "workingDir")))
            return true;
    }
    return false;
}

bool hutch__kube_has_claim(const json_t *options)
{
    return strcmp(hutch__json_string_or(options, "storage", ""), "none") != 0 &&
           !workdir_is_tmpfs(options);
}

static int check_storage(const struct hutch__call *call, hutch_error **err)
{
    const json_t *options = call->options;
    const char *workdir = hutch__json_string(options, "workingDir");
    if (!workdir[strspn(workdir, "/.")] || strchr(workdir, ':') ||
        hutch__path_within(workdir, HUTCH_GUEST_MOUNT))
        return hutch__refuse(
            call, "workingDir",
            "it becomes a volume, which cannot be / or have a ':'; choose one such as /workspace",
            err);
    bool is_sized = strcmp(hutch__json_string_or(options, "storage", "none"), "none") != 0;
    if (!hutch__kube_has_claim(options) && (is_sized || json_object_get(options, "storageClass")))
        return hutch__refuse(call, is_sized ? "storage" : "storageClass",
                             "workingDir is a scratch directory or a tmpfs; remove one side", err);
    if (is_sized && !hutch__text_matches(hutch__json_string(options, "storage"), ".*(i|[kMGTP])"))
        return hutch__refuse(call, "storage", "give it a unit, as in 10Gi", err);
    return 0;
}

int hutch__kube_check(const struct hutch__call *call, hutch_error **err)
{
    const json_t *options = call->options;
    HUTCH_TRY(hutch__cli_check_image(call, hutch__json_string(options, "image"), err));
    HUTCH_TRY(check_storage(call, err));
    if (!hutch__text_matches(hutch__json_string_or(options, "user", "0"),
                             "host|[0-9]{1,10}(:[0-9]{1,10})?"))
        return hutch__refuse(call, "user", "Kubernetes takes numbers; give one such as 1000:1000",
                             err);
    for (size_t i = 0; hutch__guests[i]; i++)
        if (is_wanted(options, hutch__guests[i]))
            return 0;
    return hutch__refuse(call, "arch",
                         "this hutch carries no guest for that CPU; a build with zig and "
                         "HUTCH_GUEST_CPUS carries those for amd64 and arm64",
                         err);
}

/* Each of these adds to the spec or its container, and gives non-zero without memory. */

static int append(json_t *object, const char *key, json_t *value)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_array_append_new(json_object_get(object, key), value);
}

/* Kubernetes would replace $(NAME) by a variable's value. */
static int add_command(json_t *container, const json_t *options)
{
    int failed = 0;
    size_t i;
    const json_t *word;
    json_array_foreach(json_object_get(options, "command"), i, word) {
        HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
        for (const char *c = json_string_value(word); *c; c++)
            hutch__buf_append(&text, *c == '$' ? "$$" : c, *c == '$' ? 2 : 1);
        failed |= text.failed | append(container, "args", json_string(hutch__buf_text(&text)));
    }
    return failed;
}

static int add_env(json_t *container, const json_t *options, const char *secret)
{
    int failed = 0;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(options, "env"), name, value)
        failed |= append(container, "env",
                         json_pack("{ss s{s{ssss}}}", "name", name, "valueFrom", "secretKeyRef",
                                   "name", secret, "key", hutch__sha256(name, strlen(name)).text));
    return failed;
}

static json_int_t memory_bytes(const json_t *options)
{
    return (json_int_t)hutch__size_bytes(json_object_get(options, "memory"));
}

static int add_limits(json_t *container, const json_t *options)
{
    unsigned millicores =
        (unsigned)(hutch__cpu_count(json_object_get(options, "cpus")) * 1000 + .5);
    json_auto_t *limits = json_object();
    int failed = 0;
    if (millicores)
        failed |= json_object_set_new(limits, "cpu", json_sprintf("%um", millicores));
    if (json_object_get(options, "memory"))
        failed |= json_object_set_new(limits, "memory", json_integer(memory_bytes(options)));
    return failed |
           json_object_set_new(container, "resources", json_pack("{sO}", "limits", limits));
}

static int add_capabilities(json_t *container, const json_t *options, const char *key,
                            const char *field)
{
    json_t *lists = json_object_get(json_object_get(container, "securityContext"), "capabilities");
    int failed = 0;
    size_t i;
    const json_t *given;
    json_array_foreach(json_object_get(options, key), i, given) {
        const char *name = json_string_value(given);
        uint64_t bits = hutch__capability_bits(name);
        failed |=
            append(lists, field,
                   json_string(bits & (bits - 1)
                                   ? "ALL"
                                   : hutch__capability_name((unsigned)__builtin_ctzll(bits))));
    }
    return failed;
}

static int add_user(json_t *spec, const struct hutch__call *call)
{
    json_t *context = json_object_get(spec, "securityContext");
    const char *given = hutch__json_string(call->options, "user");
    if (!given)
        return 0;
    struct hutch__user_text user = hutch__engine_user(call->engine, given);
    char *rest;
    json_int_t uid = strtoll(user.text, &rest, 10);
    json_int_t gid = *rest ? strtoll(rest + 1, NULL, 10) : 0;
    return json_object_update_new(context,
                                  json_pack("{sIsb}", "runAsUser", uid, "runAsNonRoot", uid != 0)) |
           (*rest && json_object_update_new(
                         context, json_pack("{sIsI}", "runAsGroup", gid, "fsGroup", gid)));
}

static int add_dns(json_t *spec, const json_t *options)
{
    json_t *servers = json_object_get(options, "dns");
    return json_object_update_new(spec, json_pack("{ss* s{sO* sO*}}", "dnsPolicy",
                                                  json_array_size(servers) ? "None" : NULL,
                                                  "dnsConfig", "nameservers", servers, "searches",
                                                  json_object_get(options, "dnsSearch")));
}

/* Takes over `source`. */
static int add_volume(json_t *spec, json_t *container, const char *path, const char *sub_path,
                      json_t *source)
{
    struct hutch__path name =
        hutch__path("v%zu", json_array_size(json_object_get(spec, "volumes")));
    json_t *mount =
        json_pack("{ss ss ss*}", "name", name.text, "mountPath", path, "subPath", sub_path);
    int failed = json_object_set_new(source, "name", json_string(name.text));
    return failed | append(spec, "volumes", source) | append(container, "volumeMounts", mount);
}

static int add_volumes(json_t *spec, json_t *container, const json_t *options, const char *claim)
{
    const char *workdir = hutch__json_string(options, "workingDir");
    int failed = 0;
    /* A directory of the claim, so that no lost+found is in the way of `git clone`. */
    if (hutch__kube_has_claim(options))
        failed |= add_volume(spec, container, workdir, "work",
                             json_pack("{s{ss}}", "persistentVolumeClaim", "claimName", claim));
    else if (!workdir_is_tmpfs(options))
        failed |= add_volume(spec, container, workdir, NULL, json_pack("{s{}}", "emptyDir"));
    size_t i;
    const json_t *path;
    json_array_foreach(json_object_get(options, "tmpfs"), i, path)
        failed |=
            add_volume(spec, container, json_string_value(path), NULL,
                       json_pack("{s{sssI}}", "emptyDir", "medium", "Memory", "sizeLimit",
                                 memory_bytes(options) ? memory_bytes(options) / 2 : TMPFS_BYTES));
    return failed;
}

/* The first volume. The pod may go to any node for whose CPU it has a guest. */
static int add_guests(json_t *spec, json_t *container, const json_t *options)
{
    json_auto_t *items = json_array();
    json_auto_t *arches = json_array();
    int failed = 0;
    for (size_t i = 0; hutch__guests[i]; i++) {
        const char *cpu = hutch__guests[i]->cpu;
        if (!is_wanted(options, hutch__guests[i]))
            continue;
        struct hutch__path name = hutch__guest_file_name(json_array_size(items));
        failed |= json_array_append_new(items, json_pack("{ssss}", "key", cpu, "path", name.text)) |
                  json_array_append_new(arches, json_string(node_arch(cpu)));
    }
    return failed |
           add_volume(spec, container, HUTCH_GUEST_MOUNT, NULL,
                      json_pack("{s{ss si sO}}", "configMap", "name",
                                hutch__kube_guests_map_name().text, "defaultMode", 0555, "items",
                                items)) |
           json_object_set_new(spec, "affinity",
                               json_pack("{s{s{s[{s[{ss ss sO}]}]}}}", "nodeAffinity",
                                         "requiredDuringSchedulingIgnoredDuringExecution",
                                         "nodeSelectorTerms", "matchExpressions", "key",
                                         "kubernetes.io/arch", "operator", "In", "values", arches));
}

json_t *hutch__kube_pod_spec(const struct hutch__call *call, const char *part_name)
{
    const json_t *options = call->options;
    json_auto_t *container = json_pack("{ss sO sO s{sb sb s{}}}", "name", HUTCH_KUBE_CONTAINER,
                                       "image", json_object_get(options, "image"), "workingDir",
                                       json_object_get(options, "workingDir"), "securityContext",
                                       "allowPrivilegeEscalation", false, "readOnlyRootFilesystem",
                                       hutch__json_flag(options, "readonlyRootfs"), "capabilities");
    json_auto_t *spec = json_pack(
        "{sb sb sb si ss* s{ss} s{s{ss} si ss} s[O]}", "automountServiceAccountToken", false,
        "enableServiceLinks", false, "shareProcessNamespace", hutch__json_flag(options, "init"),
        "terminationGracePeriodSeconds", GRACE_SECONDS, "runtimeClassName",
        hutch__json_string(options, "runtimeClass"), "nodeSelector", "kubernetes.io/os", "linux",
        "securityContext", "seccompProfile", "type", "RuntimeDefault", "fsGroup", VOLUME_GROUP,
        "fsGroupChangePolicy", "OnRootMismatch", "containers", container);
    bool failed = !spec || add_command(container, options) ||
                  add_env(container, options, part_name) || add_limits(container, options) ||
                  add_capabilities(container, options, "capAdd", "add") ||
                  add_capabilities(container, options, "capDrop", "drop") || add_user(spec, call) ||
                  add_dns(spec, options) || add_guests(spec, container, options) ||
                  add_volumes(spec, container, options, part_name);
    return failed ? NULL : HUTCH_TAKE(spec);
}
