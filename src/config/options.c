#include "config/options.h"

#include <string.h>

#include "base/text.h"
#include "config/capabilities.h"
#include "config/specs.h"

#define CONTAINER (HUTCH_OPTION_HASHED | HUTCH_OPTION_MASTRA)
#define CALLER (HUTCH_OPTION_LIBRARY | HUTCH_OPTION_OPENABLE)
#define PROGRAM (HUTCH_OPTION_OPENABLE | HUTCH_OPTION_RECORDED)

#define WORD "[A-Za-z0-9][A-Za-z0-9_.-]*"
#define IS_WORD .pattern = WORD, .expected = "letters, digits, '_', '.' and '-'"
#define IS_CAPABILITY                                                                              \
    .accepts = hutch__capability_is_known, .expected = "one capability, such as SYS_PTRACE, or "   \
                                                       "ALL"

/* clang-format off */
const struct hutch__option hutch__options[] = {
    { { "id", "id", "TEXT",
        .help = "The sandbox's identity; any text. Generated if not given." },
      .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { "name", "name", "NAME",
        .help = "The container's name, by default the id. Characters outside a-zA-Z0-9_.- become dashes." },
      .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { "image", "image", "IMAGE", .default_json = "\"node:22-slim\"",
        .help = "A registry name, oci:DIR:TAG, oci-archive:FILE, docker-archive:FILE, or host for this machine's own tools." },
      .traits = CONTAINER, .resolve = hutch__resolve_image,
      .accepts = hutch__is_image, .expected = "an image's name, which has no spaces" },
    { { "command", "command", "WORD", .default_json = "[\"sleep\",\"infinity\"]", .repeatable = true,
        .help = "The main process, given to the image's entrypoint. It must keep running." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER | HUTCH_OPTION_ANY_TEXT },
    { { "env", "env", "K[=V]", .short_flag = 'e', .repeatable = true,
        .help = "A variable for the container and every command. On a flag, K alone copies the caller's." },
      .type = HUTCH_TYPE_ENV, .traits = CONTAINER },
    { { "volumes", "volume", "HOST:PATH[:ro]", .short_flag = 'v', .repeatable = true, .widens_access = true,
        .help = "A host path, which must exist, to show at a path inside." },
      .type = HUTCH_TYPE_VOLUMES, .traits = CONTAINER },
    { { "mounts", "mount", "SPEC", .repeatable = true, .widens_access = true,
        .help = "A spec for the engine, such as type=bind,source=/host,target=/path,readonly." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER,
      .pattern = "[a-z-]+(=[^,]*)?(,[a-z-]+(=[^,]*)?)*", .expected = "a list such as type=bind,source=/a,target=/b" },
    { { "network", "network", "NETWORK",
        .help = "The engine's network, or none. The value host widens access." },
      .traits = CONTAINER },
    { { "publishedPorts", "publish", "[IP:]HOST:PORT[/udp]", .short_flag = 'p', .repeatable = true, .widens_access = true,
        .help = "A port to publish, on every host address unless IP is given." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER,
      .accepts = hutch__is_port_spec, .expected = "[IP:]HOST:PORT[/udp], with a numeric IP and ports from 1 to 65535" },
    { { "publishedSockets", "publish-socket", "HOST_PATH:PATH", .repeatable = true, .widens_access = true,
        .help = "A socket inside, to publish at a host path." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, .resolve = hutch__resolve_socket,
      .pattern = "[^:]+:/[^:]+", .expected = "HOST_PATH:PATH, with an absolute PATH and no other colon" },
    { { "cpus", "cpus", "N",
        .help = "How many CPUs the sandbox may use." },
      .type = HUTCH_TYPE_CPUS, .traits = CONTAINER, .expected = "a number from 0.01 to 4096" },
    { { "memory", "memory", "SIZE", .short_flag = 'm',
        .help = "How much memory the sandbox may use, such as 1G. A bare number is bytes." },
      .type = HUTCH_TYPE_SIZE, .traits = CONTAINER },
    { { "platform", "platform", "OS/ARCH",
        .help = "Which variant of the image, by default the host's." },
      .traits = CONTAINER, .pattern = WORD "/" WORD "(/" WORD ")?", .expected = "OS/ARCH, such as linux/arm64" },
    { { "arch", "arch", "ARCH", .help = "The image's CPU architecture." },
      .traits = CONTAINER, IS_WORD },
    { { "os", "os", "OS", .help = "The image's operating system." },
      .traits = CONTAINER, IS_WORD },
    { { "rosetta", "rosetta", .switch_value = "true", .default_json = "false",
        .help = "Run x86-64 programs through Rosetta." },
      .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "virtualization", "virtualization", .switch_value = "true", .default_json = "false", .widens_access = true,
        .help = "Allow nested virtualization." },
      .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "ssh", "ssh", .switch_value = "true", .default_json = "false", .widens_access = true,
        .help = "Forward the SSH agent." },
      .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "readonlyRootfs", "read-only", .switch_value = "true", .default_json = "false",
        .help = "Make the root read-only. workingDir must then come from the image, a volume or a tmpfs." },
      .alias = "readOnlyRootfs", .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "init", "no-init", .switch_value = "false", .default_json = "true",
        .help = "Whether the engine's init is PID 1; the flag turns it off." },
      .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "capAdd", "cap-add", "CAP", .repeatable = true, .widens_access = true,
        .help = "A Linux capability to add, or ALL." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, IS_CAPABILITY },
    { { "capDrop", "cap-drop", "CAP", .repeatable = true,
        .help = "A Linux capability to drop, or ALL." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, IS_CAPABILITY },
    { { "tmpfs", "tmpfs", "PATH", .repeatable = true,
        .help = "A directory held in memory, and emptied by a stop." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, .accepts = hutch__is_mount_target,
      .expected = "an absolute path alone, with no ':' or '..'; mount options such as :rw,size=256m are refused because not every engine can honour them" },
    { { "dns", "dns", "IP", .repeatable = true, .help = "A name server." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, .accepts = hutch__is_address, .expected = "an IP address" },
    { { "dnsSearch", "dns-search", "DOMAIN", .repeatable = true, .help = "A DNS search domain." },
      .type = HUTCH_TYPE_LIST, .traits = CONTAINER, .pattern = "[A-Za-z0-9_.-]+", .expected = "a domain name" },
    { { "noDns", "no-dns", .switch_value = "true", .default_json = "false", .help = "Configure no DNS." },
      .type = HUTCH_TYPE_SWITCH, .traits = CONTAINER },
    { { "labels", "label", "K[=V]", .short_flag = 'l', .repeatable = true,
        .help = "A label for the container. The ownership labels win over these." },
      .type = HUTCH_TYPE_LABELS, .traits = CONTAINER },
    { { "workingDir", "workdir", "PATH", .short_flag = 'w', .default_json = "\"/workspace\"",
        .help = "Where commands start. Created for the sandbox's user if missing." },
      .alias = "workingDirectory", .traits = CONTAINER,
      .accepts = hutch__is_absolute, .expected = "an absolute path, such as /workspace" },
    { { "timeout", "timeout", "DURATION", .default_json = "300000",
        .help = "How long a command may run; 0 is no limit. Milliseconds in JSON; 500ms, 30s, 5m or bare seconds on the flag." },
      .type = HUTCH_TYPE_DURATION, .traits = HUTCH_OPTION_MASTRA | CALLER | HUTCH_OPTION_RECORDED },
    { { "deleteOnDestroy", "keep", .switch_value = "false", .default_json = "true",
        .help = "Whether the end of `run` or `mcp`, or a destroy in code, deletes the sandbox; with the flag it only stops it. It is never stored, so `hutch destroy` always deletes." },
      .type = HUTCH_TYPE_SWITCH, .traits = HUTCH_OPTION_MASTRA | CALLER },
    { { "containerBinary", "container-binary", "PROGRAM", .trusted = true, .help = "The engine's command-line program." },
      .traits = PROGRAM, .resolve = hutch__resolve_program },
    { { "instructions", "instructions", "TEXT",
        .help = "Replaces the generated text that tells a model about the sandbox; empty hides it." },
      .traits = CALLER | HUTCH_OPTION_RECORDED | HUTCH_OPTION_ANY_TEXT },

    { { "engine", "engine", "ENGINE",
        .help = "What keeps the container. By default HUTCH_ENGINE, then the platform's." },
      .traits = CALLER, .pattern = "embedded|apple|docker|podman|kubernetes",
      .expected = "embedded, apple, docker, podman or kubernetes" },
    { { "transport", "transport", "link|exec",
        .help = "How commands reach the container. By default HUTCH_TRANSPORT, then link." },
      .traits = PROGRAM, .pattern = "link|exec", .expected = "link or exec" },
    { { "user", "user", "USER[:GROUP]", .short_flag = 'u',
        .help = "Who runs commands, by default the image's user. The value host means the caller's ids." },
      .traits = HUTCH_OPTION_HASHED, .accepts = hutch__is_user, .expected = "a name or id, with an optional :GROUP" },
    { { "pidsLimit", "pids-limit", "N", .help = "How many processes and threads the sandbox may have." },
      .type = HUTCH_TYPE_COUNT, .traits = HUTCH_OPTION_HASHED },
    { { "execEnv", "exec-env", "K[=V]", .repeatable = true,
        .help = "A variable sent with each command and never stored, so that a token can rotate." },
      .type = HUTCH_TYPE_ENV, .traits = CALLER },
    { { "runtime", "runtime", "PROGRAM", .trusted = true,
        .help = "The OCI runtime. By default crun where it can start a container, else runc." },
      .traits = PROGRAM, .resolve = hutch__resolve_program },
    { { "idleTimeout", "idle-timeout", "DURATION", .help = "Stop the sandbox after this long with no command, background process or connection. The next command wakes it." },
      .type = HUTCH_TYPE_DURATION, .traits = HUTCH_OPTION_RECORDED },
    { { "allowHosts", "allow-host", "NAME[:PORT]", .repeatable = true,
        .help = "A host that the sandbox may reach through a proxy, by default on ports 80 and 443; all else is barred. *.example.com covers subdomains." },
      .type = HUTCH_TYPE_LIST, .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED,
      .pattern = "((\\*\\.)?" WORD "|\\[[0-9A-Fa-f:.]+\\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?", .expected = "NAME[:PORT], such as *.example.com:443" },
    { { "reviewVolumes", "review", "HOST:PATH", .repeatable = true,
        .help = "A host directory to show at a path inside. What the sandbox writes there waits for `hutch apply`." },
      .type = HUTCH_TYPE_VOLUMES, .traits = HUTCH_OPTION_HASHED },
    { { "checkpointName", "checkpoint-name", "NAME", .help = "The checkpoint that a snapshot saves to, and that a new sandbox starts from if it exists." },
      .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { "seedCheckpointName", "from", "NAME", .help = "A checkpoint that a new sandbox starts from, with its image, unless that of checkpointName exists." },
      .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { "namespace", "namespace", "NAME", .help = "The Kubernetes namespace." },
      .traits = PROGRAM, IS_WORD },
    { { "context", "context", "NAME", .trusted = true, .help = "The kubeconfig context." },
      .traits = PROGRAM },
    { { "storage", "storage", "SIZE", .help = "The size of the Kubernetes volume at workingDir, or none." },
      .traits = HUTCH_OPTION_HASHED, .pattern = "none|[0-9]+(\\.[0-9]+)?([KMGTP]i?|k)?", .expected = "a size such as 10Gi, or none" },
    { { "storageClass", "storage-class", "NAME", .help = "The Kubernetes storage class." },
      .traits = HUTCH_OPTION_HASHED, IS_WORD },
    { { "runtimeClass", "runtime-class", "NAME", .help = "The Kubernetes runtime class." },
      .traits = HUTCH_OPTION_HASHED, IS_WORD },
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
            (option->alias && strcmp(key, option->alias) == 0)) {
            *out = option;
            return 0;
        }
    }
    /* People also write an option by its flag's name. */
    struct hutch__nearest nearest = { .word = key };
    const char *meant = NULL;
    HUTCH_EACH_OPTION(option) {
        hutch__nearest_offer(&nearest, option->public.key);
        hutch__nearest_offer(&nearest, option->public.flag);
        if (nearest.best == option->public.key || nearest.best == option->public.flag)
            meant = option->public.key;
    }
    if (nearest.distance > 3)
        return hutch__fail(err, HUTCH_EINVALID,
                           "unknown option '%.100s'; `hutch schema` lists them all", key);
    return hutch__fail(err, HUTCH_EINVALID,
                       "unknown option '%.100s'; did you mean '%s'? `hutch schema` lists them all",
                       key, meant);
}

json_t *hutch__option_default(const struct hutch__option *option)
{
    const char *text = option->public.default_json;
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

bool hutch__option_is_idle(const struct hutch__option *option, const json_t *value)
{
    if (!value)
        return true;
    if (!option->public.default_json)
        return (json_is_array(value) && !json_array_size(value)) ||
               (json_is_object(value) && !json_object_size(value));
    json_auto_t *fallback = hutch__option_default(option);
    return json_equal(value, fallback);
}
