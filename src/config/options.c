#include "config/options.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "config/capabilities.h"
#include "config/values.h"

/* An option's type, and the field of the spec that holds it. It does not compile if the field has
 * another C type than that option needs. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `c_type` is a type */
#define FIELD(option_type, c_type, member)                                                         \
    .type = HUTCH_TYPE_##option_type,                                                              \
    .field = _Generic(((struct hutch__spec *)NULL)->member, c_type                                 \
                      : offsetof(struct hutch__spec, member))
/* NOLINTEND(bugprone-macro-parentheses) */
#define STRING(member) FIELD(STRING, const char *, member)
#define SWITCH(member) FIELD(SWITCH, bool, member)
#define LIST(member) FIELD(LIST, struct hutch__text_list, member)
#define LABELS(member) FIELD(LABELS, struct hutch__pair_list, member)
#define ENV(member) FIELD(ENV, struct hutch__pair_list, member)
#define VOLUMES(member) FIELD(VOLUMES, struct hutch__pair_list, member)
#define DURATION(member) FIELD(DURATION, uint64_t, member)
#define COUNT(member) FIELD(COUNT, uint64_t, member)
#define CPUS(member) FIELD(CPUS, double, member)
#define SIZE(member) FIELD(SIZE, uint64_t, member)

/* The usual sets of traits: CONTAINER for Mastra's options that shape the container, CALLER for
 * those that each caller chooses for itself, and ENGINE_ACCESS for how to reach the engine. */
#define CONTAINER (HUTCH_OPTION_HASHED | HUTCH_OPTION_MASTRA)
#define CALLER (HUTCH_OPTION_LIBRARY | HUTCH_OPTION_OPENABLE)
#define ENGINE_ACCESS (HUTCH_OPTION_OPENABLE | HUTCH_OPTION_RECORDED)

#define PATTERN(expression)                                                                        \
    .pattern = &(struct hutch__pattern)                                                            \
    {                                                                                              \
        .source = (expression)                                                                     \
    }
#define WORD "[A-Za-z0-9][A-Za-z0-9_.-]*"
#define IS_WORD PATTERN(WORD), .expected = "letters, digits, '_', '.' and '-'"
#define IS_CAPABILITY                                                                              \
    .accepts = hutch__capability_is_known, .expected = "one capability, such as SYS_PTRACE, or "   \
                                                       "ALL"

/* clang-format off */
const struct hutch__option hutch__options[] = {
    { { .key = "id", .flag = "id", .value_name = "TEXT",
        .help = "The sandbox's identity; any text. Generated if not given." },
      STRING(id), .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "name", .flag = "name", .value_name = "NAME",
        .help = "The container's name, by default the id. Characters outside a-zA-Z0-9_.- become dashes." },
      STRING(name), .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "image", .flag = "image", .value_name = "IMAGE", .default_json = "\"node:22-slim\"",
        .help = "A registry name, oci:DIR:TAG, oci-archive:FILE, docker-archive:FILE, or host for this machine's own tools." },
      STRING(image.reference), .traits = CONTAINER, .make_absolute = hutch__make_absolute_image,
      .accepts = hutch__is_image, .expected = "an image's name, which has no spaces" },
    { { .key = "command", .flag = "command", .value_name = "WORD", .default_json = "[\"sleep\",\"infinity\"]", .repeatable = true,
        .help = "The main process, given to the image's entrypoint. It must keep running." },
      LIST(command), .traits = CONTAINER | HUTCH_OPTION_ANY_TEXT },
    { { .key = "env", .flag = "env", .value_name = "K[=V]", .short_flag = 'e', .repeatable = true,
        .help = "A variable for the container and every command. On a flag, K alone copies the caller's." },
      ENV(written.env), .traits = CONTAINER },
    { { .key = "volumes", .flag = "volume", .value_name = "HOST:PATH[:ro]", .short_flag = 'v', .repeatable = true, .widens_access = true,
        .help = "A host path, which must exist, to show at a path inside. In a program's options, but not in a flag or a config file, a bare name is a named volume." },
      VOLUMES(written.volumes), .traits = CONTAINER },
    { { .key = "mounts", .flag = "mount", .value_name = "SPEC", .repeatable = true, .widens_access = true,
        .help = "A spec for the engine, such as type=bind,source=/host,target=/path,readonly." },
      LIST(written.mounts), .traits = CONTAINER,
      PATTERN("[a-z-]+(=[^,]*)?(,[a-z-]+(=[^,]*)?)*"), .expected = "a list such as type=bind,source=/a,target=/b" },
    { { .key = "network", .flag = "network", .value_name = "NETWORK",
        .help = "The engine's network, or none. The value host widens access." },
      STRING(written.network), .traits = CONTAINER },
    { { .key = "publishedPorts", .flag = "publish", .value_name = "[IP:]HOST:PORT[/udp]", .short_flag = 'p', .repeatable = true, .widens_access = true,
        .help = "A port to publish, on 127.0.0.1 unless IP is given; 0.0.0.0 is every address of the host." },
      LIST(written.ports), .traits = CONTAINER,
      .accepts = hutch__is_published_port, .expected = "[IP:]HOST:PORT[/udp], with a numeric IP and ports from 1 to 65535" },
    { { .key = "publishedSockets", .flag = "publish-socket", .value_name = "HOST_PATH:PATH", .repeatable = true, .widens_access = true,
        .help = "A socket inside, to publish at a host path." },
      LIST(written.sockets), .traits = CONTAINER, .make_absolute = hutch__make_absolute_socket,
      PATTERN("[^:]+:/[^:]+"), .expected = "HOST_PATH:PATH, with an absolute PATH and no other colon" },
    { { .key = "cpus", .flag = "cpus", .value_name = "N",
        .help = "How many CPUs the sandbox may use." },
      CPUS(limits.cpus), .traits = CONTAINER, .expected = "a number from 0.01 to 4096" },
    { { .key = "memory", .flag = "memory", .value_name = "SIZE", .short_flag = 'm',
        .help = "How much memory the sandbox may use, such as 1G. A bare number is bytes." },
      SIZE(limits.memory_bytes), .traits = CONTAINER },
    { { .key = "platform", .flag = "platform", .value_name = "OS/ARCH",
        .help = "Which variant of the image, by default the host's." },
      STRING(platform.text), .traits = CONTAINER, PATTERN(WORD "/" WORD "(/" WORD ")?"), .expected = "OS/ARCH, such as linux/arm64" },
    { { .key = "arch", .flag = "arch", .value_name = "ARCH", .help = "The image's CPU architecture." },
      STRING(written.arch), .traits = CONTAINER, IS_WORD },
    { { .key = "os", .flag = "os", .value_name = "OS", .help = "The image's operating system." },
      STRING(written.os), .traits = CONTAINER, IS_WORD },
    { { .key = "rosetta", .flag = "rosetta", .switch_value = "true", .default_json = "false",
        .help = "Run x86-64 programs through Rosetta." },
      SWITCH(rosetta), .traits = CONTAINER },
    { { .key = "virtualization", .flag = "virtualization", .switch_value = "true", .default_json = "false", .widens_access = true,
        .help = "Allow nested virtualization." },
      SWITCH(virtualization), .traits = CONTAINER },
    { { .key = "ssh", .flag = "ssh", .switch_value = "true", .default_json = "false", .widens_access = true,
        .help = "Forward the SSH agent." },
      SWITCH(ssh), .traits = CONTAINER },
    { { .key = "readonlyRootfs", .flag = "read-only", .switch_value = "true", .default_json = "false",
        .help = "Make the root read-only. workingDir must then come from the image, a volume or a tmpfs.", .alias = "readOnlyRootfs" },
      SWITCH(read_only_root), .traits = CONTAINER },
    { { .key = "init", .flag = "no-init", .switch_value = "false", .default_json = "true",
        .help = "Whether the engine's init is PID 1; the flag turns it off." },
      SWITCH(init), .traits = CONTAINER },
    { { .key = "capAdd", .flag = "cap-add", .value_name = "CAP", .repeatable = true, .widens_access = true,
        .help = "A Linux capability to add, or ALL." },
      LIST(added_capabilities.names), .traits = CONTAINER, IS_CAPABILITY },
    { { .key = "capDrop", .flag = "cap-drop", .value_name = "CAP", .repeatable = true,
        .help = "A Linux capability to drop, or ALL." },
      LIST(dropped_capabilities.names), .traits = CONTAINER, IS_CAPABILITY },
    { { .key = "sudo", .flag = "sudo", .switch_value = "true", .widens_access = true,
        .help = "Let setuid programs, such as sudo, work inside. Apple, Docker and Podman allow them even without this." },
      SWITCH(sudo), .traits = HUTCH_OPTION_HASHED },
    { { .key = "nested", .flag = "nested", .switch_value = "true", .widens_access = true,
        .help = "Let a program make a sandbox of its own, as Chromium and bubblewrap do." },
      SWITCH(nested), .traits = HUTCH_OPTION_HASHED },
    { { .key = "tmpfs", .flag = "tmpfs", .value_name = "PATH", .repeatable = true,
        .help = "A directory held in memory, and emptied by a stop." },
      LIST(written.tmpfs), .traits = CONTAINER, .accepts = hutch__is_tmpfs_path,
      .expected = "an absolute path alone, with no ':' or '..'; mount options such as :rw,size=256m are refused because not every engine can honour them" },
    { { .key = "dns", .flag = "dns", .value_name = "IP", .repeatable = true, .help = "A name server." },
      LIST(network.dns_servers), .traits = CONTAINER, .accepts = hutch__is_address, .expected = "an IP address" },
    { { .key = "dnsSearch", .flag = "dns-search", .value_name = "DOMAIN", .repeatable = true, .help = "A DNS search domain." },
      LIST(network.dns_search), .traits = CONTAINER, PATTERN("[A-Za-z0-9_.-]+"), .expected = "a domain name" },
    { { .key = "noDns", .flag = "no-dns", .switch_value = "true", .default_json = "false", .help = "Configure no DNS." },
      SWITCH(network.no_dns), .traits = CONTAINER },
    { { .key = "labels", .flag = "label", .value_name = "K[=V]", .short_flag = 'l', .repeatable = true,
        .help = "A label for the container. The ownership labels win over these." },
      LABELS(labels), .traits = CONTAINER },
    { { .key = "workingDir", .flag = "workdir", .value_name = "PATH", .short_flag = 'w', .default_json = "\"/workspace\"",
        .help = "Where commands start. Created for the sandbox's user if missing.", .alias = "workingDirectory" },
      STRING(working_dir), .traits = CONTAINER,
      .accepts = hutch__is_absolute, .expected = "an absolute path, such as /workspace" },
    { { .key = "timeout", .flag = "timeout", .value_name = "DURATION", .default_json = "300000",
        .help = "How long a command may run; 0 means no limit. Milliseconds in JSON; 500ms, 30s, 5m or bare seconds on the flag." },
      DURATION(timeout_ms), .traits = HUTCH_OPTION_MASTRA | CALLER | HUTCH_OPTION_RECORDED },
    { { .key = "deleteOnDestroy", .flag = "keep", .switch_value = "false", .default_json = "true",
        .help = "Whether the end of `run` or `mcp`, or a destroy in code, deletes the sandbox; with the flag it only stops it. It is never stored, so `hutch destroy` always deletes." },
      SWITCH(delete_on_destroy), .traits = HUTCH_OPTION_MASTRA | CALLER },
    { { .key = "containerBinary", .flag = "container-binary", .value_name = "PROGRAM", .trusted = true, .help = "The engine's command-line program." },
      STRING(container_binary), .traits = ENGINE_ACCESS, .make_absolute = hutch__make_absolute_program },
    { { .key = "instructions", .flag = "instructions", .value_name = "TEXT",
        .help = "Replaces the generated text that tells a model about the sandbox; empty hides it." },
      STRING(instructions), .traits = CALLER | HUTCH_OPTION_RECORDED | HUTCH_OPTION_ANY_TEXT },

    { { .key = "engine", .flag = "engine", .value_name = "ENGINE",
        .help = "What keeps the container. By default HUTCH_ENGINE, then the platform's." },
      STRING(engine), .traits = CALLER | HUTCH_OPTION_CODE_ONLY, PATTERN("embedded|apple|docker|podman|kubernetes"),
      .expected = "embedded, apple, docker, podman or kubernetes" },
    { { .key = "transport", .flag = "transport", .value_name = "link|exec",
        .help = "How commands reach the container. By default HUTCH_TRANSPORT, then link." },
      STRING(transport), .traits = ENGINE_ACCESS, PATTERN("link|exec"), .expected = "link or exec" },
    { { .key = "user", .flag = "user", .value_name = "USER[:GROUP]", .short_flag = 'u',
        .help = "Who runs commands, by default the image's user. The value host means whoever owns the caller's files inside." },
      STRING(user.text), .traits = HUTCH_OPTION_HASHED, .accepts = hutch__is_user, .expected = "a name or id, with an optional :GROUP" },
    { { .key = "entrypoint", .flag = "entrypoint", .value_name = "PROGRAM",
        .help = "A program to take the place of the image's entrypoint; empty means none." },
      STRING(entrypoint), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_entrypoint, .expected = "one program, which does not start with '-' or '[', or empty for none; its arguments belong in `command`" },
    { { .key = "pidsLimit", .flag = "pids-limit", .value_name = "N", .help = "How many processes and threads the sandbox may have." },
      COUNT(limits.pids), .traits = HUTCH_OPTION_HASHED },
    { { .key = "execEnv", .flag = "exec-env", .value_name = "K[=V]", .repeatable = true,
        .help = "A variable sent with each command and never stored, so that a token can rotate." },
      ENV(exec_env), .traits = CALLER },
    { { .key = "runtime", .flag = "runtime", .value_name = "PROGRAM", .trusted = true,
        .help = "An OCI runtime, such as runc, to start the sandbox. By default hutch needs none." },
      STRING(runtime), .traits = ENGINE_ACCESS, .make_absolute = hutch__make_absolute_program },
    { { .key = "idleTimeout", .flag = "idle-timeout", .value_name = "DURATION", .help = "Stop the sandbox after this long with no command, background process or connection. The next command wakes it." },
      DURATION(idle_timeout_ms), .traits = HUTCH_OPTION_RECORDED },
    { { .key = "allowHosts", .flag = "allow-host", .value_name = "NAME[:PORT]", .repeatable = true,
        .help = "A host that the sandbox may reach through its gateway, by default on ports 80 and 443; all else is barred. *.example.com covers subdomains, and 10.1.0.0/16 a range." },
      LIST(network.allowed_hosts), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED,
      .accepts = hutch__is_host_pattern, .expected = "one NAME[:PORT], such as *.example.com:443, 10.1.0.0/16:5432 or [fd00::5]" },
    { { .key = "allowPrivate", .flag = "allow-private", .value_name = "ADDRESS[/BITS]|lan|all", .repeatable = true, .widens_access = true,
        .help = "Private addresses that the sandbox may reach. lan is the private ranges, without link-local and metadata addresses; all removes the fence." },
      LIST(network.allowed_private), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED,
      .accepts = hutch__is_private_range, .expected = "lan, all, or a numeric ADDRESS[/BITS] with no port, such as 192.168.1.0/24, that is not on the loopback (`allowHosts` can list a port of the host's loopback)" },
    { { .key = "secrets", .flag = "secret", .value_name = "NAME@HOST[:PORT][,HOST...]", .repeatable = true, .widens_access = true,
        .help = "A credential for those hosts, from the caller's variable NAME. Inside, NAME holds a placeholder, which the gateway swaps for the value." },
      LIST(written.secrets), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED | HUTCH_OPTION_NEVER_QUOTED | HUTCH_OPTION_CODE_ONLY,
      .accepts = hutch__is_secret, .expected = "NAME@HOST[:PORT][,HOST...], where NAME is the variable that holds the value and each HOST is a name or an IPv4 address, with no wildcard, scheme or path" },
    { { .key = "secretHeaders", .flag = "secret-header", .value_name = "HEADER", .repeatable = true,
        .help = "A request header in which secrets are swapped, besides the usual authentication headers." },
      LIST(secrets.headers), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED | HUTCH_OPTION_CODE_ONLY,
      .accepts = hutch__is_secret_header, .expected = "a header's name, such as X-Service-Token, that does not route or frame a request as Host and Content-Length do" },
    { { .key = "secretValues", .flag = "secret-value", .value_name = "NAME", .repeatable = true,
        .help = "The value of a secret, which replaces the one that the gateway has and is never stored. The flag copies the caller's variable NAME." },
      ENV(secrets.values), .traits = CALLER | HUTCH_OPTION_CODE_ONLY },
    { { .key = "reviewVolumes", .flag = "review", .value_name = "HOST[:PATH]", .repeatable = true,
        .help = "A host directory of which the sandbox gets a private copy at PATH. What it writes there waits for `hutch apply`. No PATH, or \".\" in JSON, means workingDir." },
      VOLUMES(written.review_volumes), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_MOUNTS_AT_WORKING_DIR },
    { { .key = "checkpointName", .flag = "checkpoint-name", .value_name = "NAME", .help = "The checkpoint that a snapshot saves to, and that a new sandbox starts from if it exists." },
      STRING(checkpoint_name), .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "seedCheckpointName", .flag = "from", .value_name = "NAME", .help = "A checkpoint that a new sandbox starts from, with its image, unless that of checkpointName exists." },
      STRING(seed_checkpoint_name), .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "namespace", .flag = "namespace", .value_name = "NAME", .help = "The Kubernetes namespace." },
      STRING(kubernetes.namespace_name), .traits = ENGINE_ACCESS | HUTCH_OPTION_LOCATION, IS_WORD },
    { { .key = "context", .flag = "context", .value_name = "NAME", .trusted = true, .help = "The kubeconfig context." },
      STRING(kubernetes.context), .traits = ENGINE_ACCESS | HUTCH_OPTION_LOCATION },
    { { .key = "storage", .flag = "storage", .value_name = "SIZE", .help = "The size of the Kubernetes volume at workingDir, or none." },
      STRING(written.storage), .traits = HUTCH_OPTION_HASHED, PATTERN("none|[0-9]+(\\.[0-9]+)?([KMGTP]i?|k)?"), .expected = "a size such as 10Gi, or none" },
    { { .key = "storageClass", .flag = "storage-class", .value_name = "NAME", .help = "The Kubernetes storage class." },
      STRING(kubernetes.storage_class), .traits = HUTCH_OPTION_HASHED, IS_WORD },
    { { .key = "runtimeClass", .flag = "runtime-class", .value_name = "NAME", .help = "The Kubernetes runtime class." },
      STRING(kubernetes.runtime_class), .traits = HUTCH_OPTION_HASHED, IS_WORD },
    { { .key = "ephemeralStorage", .flag = "ephemeral-storage", .value_name = "SIZE", .help = "How much of its node's disk a Kubernetes pod asks for and may fill." },
      STRING(kubernetes.ephemeral_storage), .traits = HUTCH_OPTION_HASHED, PATTERN("[0-9]+(\\.[0-9]+)?([MGTP]i?|Ki|k)"), .expected = "a size with a unit, such as 10Gi" },
    { { .key = "nodeSelector", .flag = "node-selector", .value_name = "K=V", .repeatable = true, .help = "A label that the node of a Kubernetes pod must have." },
      LABELS(kubernetes.node_selector), .traits = HUTCH_OPTION_HASHED },
    { { .key = "tolerations", .flag = "toleration", .value_name = "KEY[=VALUE][:EFFECT]", .repeatable = true, .widens_access = true,
        .help = "A taint of a node that a Kubernetes pod tolerates." },
      LIST(kubernetes.tolerations), .traits = HUTCH_OPTION_HASHED,
      PATTERN("[A-Za-z0-9][A-Za-z0-9_./-]*(=[A-Za-z0-9_.-]*)?(:(NoSchedule|PreferNoSchedule|NoExecute))?"),
      .expected = "KEY[=VALUE][:EFFECT], where EFFECT is NoSchedule, PreferNoSchedule or NoExecute" },
    { { .key = "podAnnotations", .flag = "pod-annotation", .value_name = "K=V", .repeatable = true, .widens_access = true,
        .help = "An annotation for a Kubernetes pod." },
      LABELS(kubernetes.pod_annotations), .traits = HUTCH_OPTION_HASHED },
    { { .key = "imagePullSecrets", .flag = "image-pull-secret", .value_name = "NAME", .repeatable = true, .widens_access = true,
        .help = "A Kubernetes secret with the login for the image's registry." },
      LIST(kubernetes.image_pull_secrets), .traits = HUTCH_OPTION_HASHED, IS_WORD },
};
/* clang-format on */

const size_t hutch__option_count = HUTCH_COUNT(hutch__options);

const hutch_option *hutch_option_at(size_t index)
{
    return index < hutch__option_count ? &hutch__options[index].public : NULL;
}

int hutch__option_find(const char *key, const struct hutch__option **out, hutch_error **err)
{
    HUTCH_EACH_OPTION(option) {
        if (strcmp(key, option->public.key) == 0 ||
            (option->public.alias && strcmp(key, option->public.alias) == 0)) {
            *out = option;
            return 0;
        }
    }
    /* Suggest the nearest key. Flags count too, since people often write one instead of a key. */
    struct hutch__nearest nearest = { .word = key };
    const char *meant = NULL;
    HUTCH_EACH_OPTION(option) {
        hutch__nearest_offer(&nearest, option->public.key);
        hutch__nearest_offer(&nearest, option->public.flag);
        if (nearest.best == option->public.key || nearest.best == option->public.flag)
            meant = option->public.key;
    }
    if (nearest.distance > 3)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_UNKNOWN_OPTION,
                                   "unknown option '%.100s'; `hutch schema` lists them all", key);
    return hutch__fail_because(
        err, HUTCH_EINVALID, HUTCH_REASON_UNKNOWN_OPTION,
        "unknown option '%.100s'; did you mean '%s'? `hutch schema` lists them all", key, meant);
}

const struct hutch__option *hutch__option_of_field(const struct hutch__spec *spec,
                                                   const void *field)
{
    size_t offset = (size_t)((const char *)field - (const char *)spec);
    size_t index = 0;
    while (hutch__options[index].field != offset) {
        index++;
        assert(index < hutch__option_count);
    }
    return &hutch__options[index];
}

bool hutch__option_is_set(const struct hutch__option *option, const struct hutch__spec *spec,
                          const char **text)
{
    const json_t *value = json_object_get(spec->options, option->public.key);
    *text = json_string_value(value);
    return !hutch__option_is_default(option, value);
}

json_t *hutch__option_default(const struct hutch__option *option)
{
    const char *text = option->public.default_json;
    /* The defaults are built for each new spec, and most are switches, so those skip the JSON
     * parser to save time. */
    if (text && option->type == HUTCH_TYPE_SWITCH)
        return json_boolean(strcmp(text, "true") == 0);
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

bool hutch__option_is_default(const struct hutch__option *option, const json_t *value)
{
    if (!value)
        return true;
    if (!option->public.default_json)
        return json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
               (json_is_object(value) && !json_object_size(value));
    json_auto_t *fallback = hutch__option_default(option);
    return json_equal(value, fallback);
}

bool hutch__option_means_working_dir(const struct hutch__option *option, const char *target)
{
    return option->traits & HUTCH_OPTION_MOUNTS_AT_WORKING_DIR &&
           strcmp(target, HUTCH_WORKING_DIR_TARGET) == 0;
}
