#include "engine/kubernetes/pod.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "config/capabilities.h"
#include "config/values.h"
#include "engine/kubernetes/main_process.h"
#include "engine/kubernetes/names.h"
#include "engine/program/program.h"
#include "state/programs.h"
#include "transport/guest_delivery.h"
#include "wire/attach.h"

enum {
    /* The time between TERM and KILL when a pod is deleted. It can be short, because a graceful
     * stop has already given the commands their time to exit. */
    GRACE_SECONDS = 1,
    DEFAULT_TMPFS_BYTES = 1 << 30,
    ID_DIGITS_MAX = 10,
};

static bool guest_fits_arch(const struct hutch__program *guest, const struct hutch__spec *spec)
{
    const char *arch = spec->platform.arch;
    return !arch || strcmp(hutch__kube_node_arch(arch), hutch__kube_node_arch(guest->cpu)) == 0;
}

static bool working_dir_is_tmpfs(const struct hutch__spec *spec)
{
    struct hutch__path working_dir =
        hutch__path_normalize(spec->working_dir, strlen(spec->working_dir));
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind == HUTCH_MOUNT_TMPFS && strcmp(mount->target, working_dir.text) == 0)
            return true;
    }
    return false;
}

bool hutch__kube_has_claim(const struct hutch__spec *spec)
{
    return !spec->kubernetes.storage_is_none && !working_dir_is_tmpfs(spec);
}

struct hutch__hex hutch__kube_secret_key(const char *variable_name)
{
    return hutch__sha256(variable_name, strlen(variable_name));
}

/* ---- Checking ---- */

static int check_working_dir(const struct hutch__call *call, hutch_error **err)
{
    const char *path = call->spec->working_dir;
    bool is_root = hutch__text_consists_of(path, "/.", 0, SIZE_MAX);
    if (is_root || strchr(path, ':') || hutch__path_within(path, HUTCH_GUEST_MOUNT))
        return hutch__engine_refuse(
            call, err, "workingDir",
            "it becomes a volume, which cannot be / or have a ':'; choose one such as /workspace");
    return 0;
}

static int check_storage(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__kubernetes_spec *kubernetes = &call->spec->kubernetes;
    bool describes_claim = kubernetes->storage || kubernetes->storage_class;
    if (describes_claim && !hutch__kube_has_claim(call->spec))
        return hutch__engine_refuse(call, err, kubernetes->storage ? "storage" : "storageClass",
                                    "workingDir is a scratch directory or a tmpfs, so the sandbox "
                                    "has no volume to apply it to; remove one of the two options");
    if (kubernetes->storage && !kubernetes->storage_has_unit)
        return hutch__engine_refuse(call, err, "storage", "give it a unit, as in 10Gi");
    return 0;
}

static bool is_numeric_id(const char *text)
{
    return hutch__text_consists_of(text, HUTCH_DIGITS, 1, ID_DIGITS_MAX);
}

static int check_user(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__user_spec *user = &call->spec->user;
    if (!user->text || user->is_caller)
        return 0;
    if (!is_numeric_id(user->name) || (user->group && !is_numeric_id(user->group)))
        return hutch__engine_refuse(call, err, "user",
                                    "Kubernetes takes numbers; give one such as 1000:1000");
    return 0;
}

static int check_arch(const struct hutch__call *call, hutch_error **err)
{
    for (size_t i = 0; hutch__guests[i]; i++)
        if (guest_fits_arch(hutch__guests[i], call->spec))
            return 0;
    return hutch__engine_refuse(call, err, "arch",
                                "this hutch carries no guest for that CPU; a build with zig and "
                                "HUTCH_GUEST_CPUS carries those for amd64 and arm64");
}

int hutch__kube_check(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_TRY(hutch__engine_program_check_image(call, call->spec->image.reference, err));
    HUTCH_TRY(check_working_dir(call, err));
    HUTCH_TRY(check_storage(call, err));
    HUTCH_TRY(check_user(call, err));
    return check_arch(call, err);
}

/* ---- Building. The functions below return -1 if memory runs out, as jansson's do. ---- */

/* A PodSpec while it is being built. */
struct pod {
    const struct hutch__spec *spec;
    const char *owned_name;
    json_t *root;      /* the PodSpec */
    json_t *container; /* the one element of its "containers" */
};

/* Appends to the array at `key`, which is created if it is missing. It takes ownership of
 * `value`. */
static int append(json_t *object, const char *key, json_t *value)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_array_append_new(json_object_get(object, key), value);
}

static int add_env(struct pod *pod)
{
    for (size_t i = 0; i < pod->spec->env.count; i++) {
        const char *name = pod->spec->env.items[i].name;
        /* clang-format off */
        json_t *variable = json_pack("{ss s{s{ss ss}}}",
            "name", name,
            "valueFrom", "secretKeyRef",
                "name", pod->owned_name,
                "key", hutch__kube_secret_key(name).text);
        /* clang-format on */
        HUTCH_TRY(append(pod->container, "env", variable));
    }
    return 0;
}

static int add_limits(struct pod *pod)
{
    const struct hutch__limits *wanted = &pod->spec->limits;
    json_auto_t *limits = json_object();
    unsigned millicores = (unsigned)(wanted->cpus * 1000 + 0.5);
    if (millicores)
        HUTCH_TRY(json_object_set_new(limits, "cpu", json_sprintf("%um", millicores)));
    if (wanted->memory_bytes)
        HUTCH_TRY(
            json_object_set_new(limits, "memory", json_integer((json_int_t)wanted->memory_bytes)));
    const char *disk = pod->spec->kubernetes.ephemeral_storage;
    if (disk)
        HUTCH_TRY(json_object_set_new(limits, "ephemeral-storage", json_string(disk)));
    /* A pod's requests default to its limits, but GKE Autopilot reads the template's requests. */
    return json_object_set_new(pod->container, "resources",
                               json_pack("{sO sO}", "limits", limits, "requests", limits));
}

/* `text` is KEY[=VALUE][:EFFECT]. Without a value it tolerates every value, and without an effect
 * every effect. */
static json_t *toleration(const char *text)
{
    size_t key_length = strcspn(text, "=:");
    const char *effect = strchr(text, ':');
    bool has_value = text[key_length] == '=';
    json_t *result =
        json_pack("{ss% ss}", "key", text, key_length, "operator", has_value ? "Equal" : "Exists");
    if (has_value) {
        const char *value = text + key_length + 1;
        hutch__json_merge(&result, json_pack("{ss%}", "value", value, strcspn(value, ":")));
    }
    hutch__json_set_text(&result, "effect", effect ? effect + 1 : NULL);
    return result;
}

static int add_placement(struct pod *pod)
{
    const struct hutch__kubernetes_spec *kubernetes = &pod->spec->kubernetes;
    json_t *selector = json_object_get(pod->root, "nodeSelector");
    for (size_t i = 0; i < kubernetes->node_selector.count; i++) {
        const struct hutch__pair *label = &kubernetes->node_selector.items[i];
        HUTCH_TRY(json_object_set_new(selector, label->name, json_string(label->value)));
    }
    for (size_t i = 0; i < kubernetes->tolerations.count; i++)
        HUTCH_TRY(append(pod->root, "tolerations", toleration(kubernetes->tolerations.items[i])));
    return 0;
}

static int add_image(struct pod *pod)
{
    /* CRI-O refuses a name that could be in any of several registries. */
    HUTCH_AUTO_FREE char *image = hutch__image_full_name(pod->spec->image.reference);
    HUTCH_TRY(json_object_set_new(pod->container, "image", json_string(image)));
    const struct hutch__text_list *secrets = &pod->spec->kubernetes.image_pull_secrets;
    for (size_t i = 0; i < secrets->count; i++)
        HUTCH_TRY(
            append(pod->root, "imagePullSecrets", json_pack("{ss}", "name", secrets->items[i])));
    return 0;
}

/* Kubernetes takes a capability's name only in capitals, and without "CAP_". */
static const char *capability_for_kubernetes(const char *name)
{
    uint64_t bits = hutch__capability_bits(name);
    if (bits == UINT64_MAX)
        return "ALL";
    return hutch__capability_name((unsigned)__builtin_ctzll(bits));
}

/* `list` is "add" or "drop". */
static int add_capabilities(struct pod *pod, const char *list,
                            const struct hutch__capability_set *set)
{
    json_t *context = json_object_get(pod->container, "securityContext");
    json_t *lists = json_object_get(context, "capabilities");
    for (size_t i = 0; i < set->names.count; i++)
        HUTCH_TRY(append(lists, list, json_string(capability_for_kubernetes(set->names.items[i]))));
    return 0;
}

static int add_user(struct pod *pod)
{
    const struct hutch__user_spec *user = &pod->spec->user;
    if (!user->text)
        return 0;
    json_t *context = json_object_get(pod->root, "securityContext");
    json_int_t uid = user->is_caller ? geteuid() : strtoll(user->name, NULL, 10);
    HUTCH_TRY(json_object_set_new(context, "runAsUser", json_integer(uid)));
    HUTCH_TRY(json_object_set_new(context, "runAsNonRoot", json_boolean(uid != 0)));
    if (!user->is_caller && !user->group)
        return 0;
    json_int_t gid = user->is_caller ? getegid() : strtoll(user->group, NULL, 10);
    HUTCH_TRY(json_object_set_new(context, "runAsGroup", json_integer(gid)));
    return json_object_set_new(context, "fsGroup", json_integer(gid));
}

static int add_dns(struct pod *pod)
{
    const struct hutch__network_spec *network = &pod->spec->network;
    /* Under any other policy, the cluster's own name server would come first. */
    if (network->dns_servers.count)
        HUTCH_TRY(json_object_set_new(pod->root, "dnsPolicy", json_string("None")));
    json_auto_t *config = json_object();
    for (size_t i = 0; i < network->dns_servers.count; i++)
        HUTCH_TRY(append(config, "nameservers", json_string(network->dns_servers.items[i])));
    for (size_t i = 0; i < network->dns_search.count; i++)
        HUTCH_TRY(append(config, "searches", json_string(network->dns_search.items[i])));
    return json_object_set(pod->root, "dnsConfig", config);
}

/* Takes ownership of `new_volume`, gives it a name, and mounts it at `path`. `sub_path` chooses a
 * directory within the volume, and may be NULL. */
static int add_volume(struct pod *pod, const char *path, const char *sub_path, json_t *new_volume)
{
    json_auto_t *volume = new_volume;
    char name[sizeof("v18446744073709551615")];
    snprintf(name, sizeof(name), "v%zu", json_array_size(json_object_get(pod->root, "volumes")));
    HUTCH_TRY(json_object_set_new(volume, "name", json_string(name)));
    HUTCH_TRY(append(pod->root, "volumes", json_incref(volume)));
    json_t *mount = json_pack("{ss ss}", "name", name, "mountPath", path);
    hutch__json_set_text(&mount, "subPath", sub_path);
    return append(pod->container, "volumeMounts", mount);
}

/* Mounts the guests, and restricts the pod to nodes whose CPU can run one of them. This must add
 * the first volume, which is where status.c counts the guests. */
static int add_guests(struct pod *pod)
{
    json_auto_t *files = json_array();
    json_auto_t *arches = json_array();
    for (size_t i = 0; hutch__guests[i]; i++) {
        const char *cpu = hutch__guests[i]->cpu;
        if (!guest_fits_arch(hutch__guests[i], pod->spec))
            continue;
        struct hutch__guest_file_name name = hutch__guest_file_name(json_array_size(files));
        HUTCH_TRY(
            json_array_append_new(files, json_pack("{ss ss}", "key", cpu, "path", name.text)));
        HUTCH_TRY(json_array_append_new(arches, json_string(hutch__kube_node_arch(cpu))));
    }
    HUTCH_AUTO_FREE char *map_name = hutch__kube_guest_config_map_name();
    if (!map_name)
        return -1;
    json_t *volume = json_pack("{s{ss si sO}}", "configMap", "name", map_name, "defaultMode", 0555,
                               "items", files);
    HUTCH_TRY(add_volume(pod, HUTCH_GUEST_MOUNT, NULL, volume));
    /* clang-format off */
    json_t *affinity = json_pack("{s{s{s[{s[{ss ss sO}]}]}}}",
        "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
            "nodeSelectorTerms", "matchExpressions",
                "key", HUTCH_KUBE_ARCH_LABEL,
                "operator", "In",
                "values", arches);
    /* clang-format on */
    return json_object_set_new(pod->root, "affinity", affinity);
}

static int add_working_dir(struct pod *pod)
{
    const char *path = pod->spec->working_dir;
    if (working_dir_is_tmpfs(pod->spec))
        return 0;
    if (!hutch__kube_has_claim(pod->spec))
        return add_volume(pod, path, NULL, json_pack("{s{}}", "emptyDir"));
    /* The pod sees a subdirectory, because lost+found in the claim's root would make `git clone`
     * refuse the directory. */
    return add_volume(pod, path, "work",
                      json_pack("{s{ss}}", "persistentVolumeClaim", "claimName", pod->owned_name));
}

static int add_tmpfs_mounts(struct pod *pod)
{
    const struct hutch__spec *spec = pod->spec;
    json_int_t size = DEFAULT_TMPFS_BYTES;
    if (spec->limits.memory_bytes)
        size = (json_int_t)(spec->limits.memory_bytes / 2);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind != HUTCH_MOUNT_TMPFS)
            continue;
        json_t *volume = json_pack("{s{ss sI}}", "emptyDir", "medium", "Memory", "sizeLimit", size);
        HUTCH_TRY(add_volume(pod, mount->target, NULL, volume));
    }
    return 0;
}

static int add_options(struct pod *pod)
{
    const struct hutch__spec *spec = pod->spec;
    if (spec->kubernetes.runtime_class)
        HUTCH_TRY(json_object_set_new(pod->root, "runtimeClassName",
                                      json_string(spec->kubernetes.runtime_class)));
    HUTCH_TRY(add_image(pod));
    HUTCH_TRY(json_object_update_new(pod->container, hutch__kube_main_process(spec)));
    HUTCH_TRY(add_placement(pod));
    HUTCH_TRY(add_env(pod));
    HUTCH_TRY(add_limits(pod));
    HUTCH_TRY(add_capabilities(pod, "add", &spec->added_capabilities));
    HUTCH_TRY(add_capabilities(pod, "drop", &spec->dropped_capabilities));
    HUTCH_TRY(add_user(pod));
    HUTCH_TRY(add_dns(pod));
    HUTCH_TRY(add_guests(pod));
    HUTCH_TRY(add_working_dir(pod));
    return add_tmpfs_mounts(pod);
}

json_t *hutch__kube_pod_spec(const struct hutch__call *call, const char *owned_name)
{
    const struct hutch__spec *spec = call->spec;
    /* clang-format off */
    json_auto_t *container = json_pack("{ss s{sb sb s{}}}",
        "name", HUTCH_KUBE_CONTAINER,
        "securityContext",
            "allowPrivilegeEscalation", spec->sudo,
            "readOnlyRootFilesystem", spec->read_only_root,
            "capabilities");
    /* When a pod shares its process namespace, its pause container is PID 1 and serves as init. */
    json_auto_t *root = json_pack("{sb sb sb si s{ss} s{s{ss}} s[O]}",
        "automountServiceAccountToken", false,
        "enableServiceLinks", false,
        "shareProcessNamespace", spec->init,
        "terminationGracePeriodSeconds", GRACE_SECONDS,
        "nodeSelector", "kubernetes.io/os", "linux",
        "securityContext", "seccompProfile", "type", "RuntimeDefault",
        "containers", container);
    /* clang-format on */
    struct pod pod = {
        .spec = spec, .owned_name = owned_name, .root = root, .container = container
    };
    if (!root || add_options(&pod) < 0)
        return NULL;
    return HUTCH_TAKE(root);
}
