#include "engine/kubernetes/optional.h"

#include "base/text.h"
#include "engine/kubernetes/kubectl.h"

/* These ask Karpenter and the cluster autoscaler not to evict the pod to save a node. */
#define DO_NOT_DISRUPT "karpenter.sh/do-not-disrupt"
#define SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"

/* The pod's fsGroup, unless the option `user` gives a group. Kubernetes gives the volumes to this
 * group and adds the pod's user to it, so any user can write to them. Images are unlikely to use
 * this id. */
enum { VOLUME_GROUP = 65533 };

struct optional_setting {
    const char *section; /* "metadata" or "spec" */
    const char *object;  /* the member of that section that holds the keys */
    const char *keys[2];
    struct hutch__pattern *named_by; /* matches a refusal that names the setting */
    /* Whether to go without it even if the refusal does not name it. */
    bool is_dropped_on_suspicion;
    const char *warning; /* may be NULL */
};

static const struct optional_setting settings[] = {
    { .section = "spec",
      .object = "securityContext",
      .keys = { "sysctls" },
      .named_by = HUTCH_PATTERN_CONTAINING("[Ss]ysctl|ping_group_range|ip_unprivileged_port"),
      .is_dropped_on_suspicion = true },
    { .section = "metadata",
      .object = "annotations",
      .keys = { DO_NOT_DISRUPT, SAFE_TO_EVICT },
      .named_by = HUTCH_PATTERN_CONTAINING("do-not-disrupt|safe-to-evict|[Ee]xtended.[Dd]uration"),
      .is_dropped_on_suspicion = true,
      .warning = "the cluster refused the pod with its protection from eviction, so an autoscaler "
                 "may restart this sandbox at any time" },
    { .section = "spec",
      .object = "securityContext",
      .keys = { "fsGroup", "fsGroupChangePolicy" },
      .named_by = HUTCH_PATTERN_CONTAINING("[Ff][Ss][Gg]roup") },
};

static json_t *object_of(const json_t *template, const struct optional_setting *setting)
{
    return json_object_get(json_object_get(template, setting->section), setting->object);
}

int hutch__kube_add_optional(json_t *template)
{
    json_auto_t *annotations = json_pack("{ss ss}", DO_NOT_DISRUPT, "true", SAFE_TO_EVICT, "false");
    /* As in Docker, any user may ping, and may listen on any port. Kubernetes counts both sysctls
     * as safe, since they apply only to the pod's own network. */
    /* clang-format off */
    json_auto_t *security = json_pack("{si ss s[{ss ss} {ss ss}]}",
        "fsGroup", VOLUME_GROUP,
        "fsGroupChangePolicy", "OnRootMismatch",
        "sysctls",
            "name", "net.ipv4.ping_group_range", "value", "0 2147483647",
            "name", "net.ipv4.ip_unprivileged_port_start", "value", "0");
    /* clang-format on */
    /* What the template has already goes on top of these. */
    HUTCH_TRY(
        json_object_update(annotations, hutch__kube_json_at(template, "metadata/annotations")));
    HUTCH_TRY(json_object_update(security, hutch__kube_json_at(template, "spec/securityContext")));
    HUTCH_TRY(json_object_set(json_object_get(template, "metadata"), "annotations", annotations));
    return json_object_set(json_object_get(template, "spec"), "securityContext", security);
}

/* An annotation or a group that the caller gave is an option, and so it is never dropped. */
static bool can_drop_key(const struct hutch__spec *spec, const json_t *template,
                         const struct optional_setting *setting, size_t index)
{
    const char *key = setting->keys[index];
    if (!key || !json_object_get(object_of(template, setting), key))
        return false;
    if (hutch__text_starts_with(key, "fsGroup"))
        return !spec->user.group && !spec->user.is_caller;
    return !hutch__pair_find(&spec->kubernetes.pod_annotations, key);
}

static bool can_drop(const struct hutch__spec *spec, const json_t *template,
                     const struct optional_setting *setting)
{
    for (size_t i = 0; i < HUTCH_COUNT(setting->keys); i++)
        if (can_drop_key(spec, template, setting, i))
            return true;
    return false;
}

/* Leaves *out NULL if no setting is worth dropping. */
static int choose_setting(const struct hutch__spec *spec, const struct hutch__kube_refusal *refusal,
                          const struct optional_setting **out, hutch_error **err)
{
    const json_t *template = refusal->template;
    bool names_a_setting = false;
    for (size_t i = 0; i < HUTCH_COUNT(settings); i++) {
        bool is_named;
        HUTCH_TRY(hutch__pattern_match(settings[i].named_by, refusal->message, &is_named, err));
        names_a_setting |= is_named;
        if (is_named && can_drop(spec, template, &settings[i])) {
            *out = &settings[i];
            return 0;
        }
    }
    /* The author of a webhook or an admission policy chooses its message, which may not say what
     * it objects to. The settings are then tried in turn. A sandbox that has run before would
     * lose them for good over a wrong guess, so this is done only for a new one. */
    static struct hutch__pattern by_policy = { .source = ".*denied (the )?request.*" };
    bool is_by_policy;
    HUTCH_TRY(hutch__pattern_match(&by_policy, refusal->message, &is_by_policy, err));
    if (!is_by_policy || names_a_setting || !refusal->is_new)
        return 0;
    for (size_t i = 0; i < HUTCH_COUNT(settings) && !*out; i++)
        if (settings[i].is_dropped_on_suspicion && can_drop(spec, template, &settings[i]))
            *out = &settings[i];
    return 0;
}

int hutch__kube_drop_optional(const struct hutch__spec *spec,
                              const struct hutch__kube_refusal *refusal, json_t **patch,
                              struct hutch__buf *warning, hutch_error **err)
{
    json_t *template = refusal->template;
    const struct optional_setting *setting = NULL;
    HUTCH_TRY(choose_setting(spec, refusal, &setting, err));
    if (!setting)
        return 0;
    json_t *removals = json_object();
    for (size_t i = 0; i < HUTCH_COUNT(setting->keys); i++) {
        if (!can_drop_key(spec, template, setting, i))
            continue;
        hutch__json_merge(&removals, json_pack("{sn}", setting->keys[i]));
        json_object_del(object_of(template, setting), setting->keys[i]);
    }
    if (setting->warning)
        hutch__buf_printf(warning, "%s", setting->warning);
    *patch = json_pack("{s{so}}", setting->section, setting->object, removals);
    return *patch ? 0 : hutch__fail_memory(err);
}
