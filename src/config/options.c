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

/* The groups of options, in the order in which the help and the reference page show them. */
#define FILES "Files"
#define NETWORK "Network"
#define SECRETS "Secrets"
#define COMMANDS "Commands"
#define SANDBOX "Name and lifetime"
#define IMAGE "Image and checkpoints"
#define LIMITS "Limits"
#define PRIVILEGES "Privileges"
#define MAIN_PROCESS "Main process"
#define ENGINE "Engine"
#define KUBERNETES "Kubernetes"
static const char *const groups[] = { FILES,  NETWORK,    SECRETS,      COMMANDS, SANDBOX,   IMAGE,
                                      LIMITS, PRIVILEGES, MAIN_PROCESS, ENGINE,   KUBERNETES };

/* clang-format off */
const struct hutch__option hutch__options[] = {
    { { .key = "id", .flag = "id", .value_name = "TEXT",
        .group = SANDBOX, .flag_help = "The id by which other verbs find the sandbox. Default: a new one.",
        .help = "The id by which the sandbox is found again. It can be any text, and hutch generates one if none is given." },
      STRING(id), .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "name", .flag = "name", .value_name = "NAME",
        .group = SANDBOX, .flag_help = "The container's name in the engine. Default: the id.",
        .help = "The container's name, by default the id. Characters outside a-zA-Z0-9_.- become dashes." },
      STRING(name), .traits = HUTCH_OPTION_MASTRA | HUTCH_OPTION_LIBRARY | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "image", .flag = "image", .value_name = "IMAGE", .default_json = "\"node:22-slim\"",
        .group = IMAGE, .flag_help = "An image, or host for this machine's tools.",
        .help = "The image: a name in a registry, oci:DIR:TAG, oci-archive:FILE, docker-archive:FILE, or host for this machine's own tools." },
      STRING(image.reference), .traits = CONTAINER, .make_absolute = hutch__make_absolute_image,
      .accepts = hutch__is_image, .expected = "an image's name, which has no spaces" },
    { { .key = "command", .flag = "command", .value_name = "WORD", .default_json = "[\"sleep\",\"infinity\"]", .repeatable = true,
        .group = MAIN_PROCESS, .flag_help = "One word of the main process, which must keep running.",
        .help = "The container's main process, which is passed to the image's entrypoint. It must keep running." },
      LIST(command), .traits = CONTAINER | HUTCH_OPTION_ANY_TEXT },
    { { .key = "env", .flag = "env", .value_name = "K[=V]", .short_flag = 'e', .repeatable = true,
        .group = COMMANDS, .flag_help = "Set a variable. K alone copies yours.",
        .help = "Variables for the container and every command. With the flag, K alone copies the caller's variable." },
      ENV(written.env), .traits = CONTAINER },
    { { .key = "volumes", .flag = "volume", .value_name = "HOST:PATH[:ro]", .short_flag = 'v', .repeatable = true, .widens_access = true,
        .group = FILES, .flag_help = "Share a host path, with no review.",
        .help = "Host paths, which must exist, to mount inside. A bare name is a named volume in a program's options, and a relative path in a flag or a config file." },
      VOLUMES(written.volumes), .traits = CONTAINER },
    { { .key = "mounts", .flag = "mount", .value_name = "SPEC", .repeatable = true, .widens_access = true,
        .group = FILES, .flag_help = "Add a mount, such as type=bind,source=/a,target=/b,readonly.",
        .help = "Mounts in the engine's own syntax, such as type=bind,source=/host,target=/path,readonly." },
      LIST(written.mounts), .traits = CONTAINER,
      PATTERN("[a-z-]+(=[^,]*)?(,[a-z-]+(=[^,]*)?)*"), .expected = "a list such as type=bind,source=/a,target=/b" },
    { { .key = "network", .flag = "network", .value_name = "NETWORK",
        .group = NETWORK, .flag_help = "none means no network. host shares yours, which widens access.",
        .help = "The name of one of the engine's networks, or none for no network. The value host widens access." },
      STRING(written.network), .traits = CONTAINER },
    { { .key = "publishedPorts", .flag = "publish", .value_name = "[IP:]HOST:PORT[/udp]", .short_flag = 'p', .repeatable = true, .widens_access = true,
        .group = NETWORK, .flag_help = "Publish a port, on 127.0.0.1 by default.",
        .help = "Ports to publish on the host. They listen on 127.0.0.1 unless IP is given, and 0.0.0.0 means every address of the host." },
      LIST(written.ports), .traits = CONTAINER,
      .accepts = hutch__is_published_port, .expected = "[IP:]HOST:PORT[/udp], with a numeric IP and ports from 1 to 65535" },
    { { .key = "publishedSockets", .flag = "publish-socket", .value_name = "HOST_PATH:PATH", .repeatable = true, .widens_access = true,
        .group = NETWORK, .flag_help = "Publish a Unix socket on the host.",
        .help = "Unix sockets of the sandbox to publish at paths on the host." },
      LIST(written.sockets), .traits = CONTAINER, .make_absolute = hutch__make_absolute_socket,
      PATTERN("[^:]+:/[^:]+"), .expected = "HOST_PATH:PATH, with an absolute PATH and no other colon" },
    { { .key = "cpus", .flag = "cpus", .value_name = "N",
        .group = LIMITS, .flag_help = "Limit the number of CPUs.",
        .help = "How many CPUs the sandbox may use." },
      CPUS(limits.cpus), .traits = CONTAINER, .expected = "a number from 0.01 to 4096" },
    { { .key = "memory", .flag = "memory", .value_name = "SIZE", .short_flag = 'm',
        .group = LIMITS, .flag_help = "Limit the memory, such as 512M or 4G.",
        .help = "How much memory the sandbox may use, such as 1G. A bare number is bytes." },
      SIZE(limits.memory_bytes), .traits = CONTAINER },
    { { .key = "platform", .flag = "platform", .value_name = "OS/ARCH",
        .group = IMAGE, .flag_help = "The image's variant, such as linux/arm64. Default: this machine's.",
        .help = "The variant of the image to use, such as linux/arm64. The default is the host's." },
      STRING(platform.text), .traits = CONTAINER, PATTERN(WORD "/" WORD "(/" WORD ")?"), .expected = "OS/ARCH, such as linux/arm64" },
    { { .key = "arch", .flag = "arch", .value_name = "ARCH",
        .group = IMAGE, .flag_help = "The image's CPU architecture, such as arm64.",
        .help = "The image's CPU architecture." },
      STRING(written.arch), .traits = CONTAINER, IS_WORD },
    { { .key = "os", .flag = "os", .value_name = "OS",
        .group = IMAGE, .flag_help = "The image's operating system.",
        .help = "The image's operating system." },
      STRING(written.os), .traits = CONTAINER, IS_WORD },
    { { .key = "rosetta", .flag = "rosetta", .switch_value = "true", .default_json = "false",
        .group = IMAGE, .flag_help = "Run x86-64 programs through Rosetta.",
        .help = "Run x86-64 programs through Rosetta." },
      SWITCH(rosetta), .traits = CONTAINER },
    { { .key = "virtualization", .flag = "virtualization", .switch_value = "true", .default_json = "false", .widens_access = true,
        .group = PRIVILEGES, .flag_help = "Let the sandbox run virtual machines.",
        .help = "Let the sandbox run virtual machines of its own." },
      SWITCH(virtualization), .traits = CONTAINER },
    { { .key = "ssh", .flag = "ssh", .switch_value = "true", .default_json = "false", .widens_access = true,
        .group = SECRETS, .flag_help = "Let the sandbox use your SSH agent.",
        .help = "Let the sandbox use the caller's SSH agent." },
      SWITCH(ssh), .traits = CONTAINER },
    { { .key = "readonlyRootfs", .flag = "read-only", .switch_value = "true", .default_json = "false",
        .group = FILES, .flag_help = "Make the root file system read-only.",
        .help = "Make the root file system read-only. workingDir must then come from the image, a volume or a tmpfs.", .alias = "readOnlyRootfs" },
      SWITCH(read_only_root), .traits = CONTAINER },
    { { .key = "init", .flag = "no-init", .switch_value = "false", .default_json = "true",
        .group = MAIN_PROCESS, .flag_help = "Do not run the engine's init process as PID 1.",
        .help = "Whether the engine's init process is PID 1. The flag turns it off." },
      SWITCH(init), .traits = CONTAINER },
    { { .key = "capAdd", .flag = "cap-add", .value_name = "CAP", .repeatable = true, .widens_access = true,
        .group = PRIVILEGES, .flag_help = "Add a Linux capability, or ALL.",
        .help = "Linux capabilities to add, or ALL." },
      LIST(added_capabilities.names), .traits = CONTAINER, IS_CAPABILITY },
    { { .key = "capDrop", .flag = "cap-drop", .value_name = "CAP", .repeatable = true,
        .group = PRIVILEGES, .flag_help = "Drop a Linux capability, or ALL.",
        .help = "Linux capabilities to drop, or ALL." },
      LIST(dropped_capabilities.names), .traits = CONTAINER, IS_CAPABILITY },
    { { .key = "sudo", .flag = "sudo", .switch_value = "true", .widens_access = true,
        .group = PRIVILEGES, .flag_help = "Let sudo and other setuid programs work.",
        .help = "Let setuid programs, such as sudo, work inside. Apple, Docker and Podman allow them even without this." },
      SWITCH(sudo), .traits = HUTCH_OPTION_HASHED },
    { { .key = "nested", .flag = "nested", .switch_value = "true", .widens_access = true,
        .group = PRIVILEGES, .flag_help = "Let programs such as Chromium make a sandbox.",
        .help = "Let a program make a sandbox of its own, as Chromium and bubblewrap do." },
      SWITCH(nested), .traits = HUTCH_OPTION_HASHED },
    { { .key = "tmpfs", .flag = "tmpfs", .value_name = "PATH", .repeatable = true,
        .group = FILES, .flag_help = "Keep a directory in memory until the sandbox stops.",
        .help = "Directories that are held in memory, and are emptied when the sandbox stops." },
      LIST(written.tmpfs), .traits = CONTAINER, .accepts = hutch__is_tmpfs_path,
      .expected = "an absolute path alone, with no ':' or '..'; mount options such as :rw,size=256m are refused because not every engine can honour them" },
    { { .key = "dns", .flag = "dns", .value_name = "IP", .repeatable = true,
        .group = NETWORK, .flag_help = "Use this name server.",
        .help = "The name servers to use." },
      LIST(network.dns_servers), .traits = CONTAINER, .accepts = hutch__is_address, .expected = "an IP address" },
    { { .key = "dnsSearch", .flag = "dns-search", .value_name = "DOMAIN", .repeatable = true,
        .group = NETWORK, .flag_help = "Add a DNS search domain.",
        .help = "The DNS search domains." },
      LIST(network.dns_search), .traits = CONTAINER, PATTERN("[A-Za-z0-9_.-]+"), .expected = "a domain name" },
    { { .key = "noDns", .flag = "no-dns", .switch_value = "true", .default_json = "false",
        .group = NETWORK, .flag_help = "Do not configure DNS.",
        .help = "Do not configure DNS." },
      SWITCH(network.no_dns), .traits = CONTAINER },
    { { .key = "labels", .flag = "label", .value_name = "K[=V]", .short_flag = 'l', .repeatable = true,
        .group = SANDBOX, .flag_help = "Add a label, by which `hutch list` can filter.",
        .help = "Labels for the container. They cannot replace the labels with which hutch marks its own containers." },
      LABELS(labels), .traits = CONTAINER },
    { { .key = "workingDir", .flag = "workdir", .value_name = "PATH", .short_flag = 'w', .default_json = "\"/workspace\"",
        .group = COMMANDS, .flag_help = "The directory in which commands start.",
        .help = "The directory in which commands start. If it is missing, hutch creates it for the sandbox's user.", .alias = "workingDirectory" },
      STRING(working_dir), .traits = CONTAINER,
      .accepts = hutch__is_absolute, .expected = "an absolute path, such as /workspace" },
    { { .key = "timeout", .flag = "timeout", .value_name = "DURATION", .default_json = "300000",
        .group = COMMANDS, .flag_help = "How long a command may run, such as 30s. 0 is no limit.",
        .help = "How long a command may run, where 0 means no limit. JSON takes milliseconds, and the flag takes 500ms, 30s, 5m or a number of seconds." },
      DURATION(timeout_ms), .traits = HUTCH_OPTION_MASTRA | CALLER | HUTCH_OPTION_RECORDED },
    { { .key = "deleteOnDestroy", .flag = "keep", .switch_value = "false", .default_json = "true",
        .group = SANDBOX, .flag_help = "Stop the sandbox at the end, instead of deleting it.",
        .help = "Whether the sandbox is deleted when `run` or `mcp` ends, or when a program destroys it. With the flag, it is only stopped. The option is never stored, so `hutch destroy` always deletes." },
      SWITCH(delete_on_destroy), .traits = HUTCH_OPTION_MASTRA | CALLER },
    { { .key = "containerBinary", .flag = "container-binary", .value_name = "PROGRAM", .trusted = true,
        .group = ENGINE, .flag_help = "The engine's command-line program, if it is not the usual one.",
        .help = "The engine's command-line program." },
      STRING(container_binary), .traits = ENGINE_ACCESS, .make_absolute = hutch__make_absolute_program },
    { { .key = "instructions", .flag = "instructions", .value_name = "TEXT",
        .group = SANDBOX, .flag_help = "Replace the text that tells a model about the sandbox.",
        .help = "Replaces the generated text that tells a model about the sandbox. If it is empty, the model is told nothing." },
      STRING(instructions), .traits = CALLER | HUTCH_OPTION_RECORDED | HUTCH_OPTION_ANY_TEXT },

    { { .key = "engine", .flag = "engine", .value_name = "ENGINE",
        .group = ENGINE, .flag_help = "embedded (on Linux), apple, docker, podman or kubernetes. Default: $HUTCH_ENGINE, or else embedded on Linux and apple on a Mac.",
        .help = "The engine that runs the container. The default is HUTCH_ENGINE, or else embedded on Linux and apple on a Mac." },
      STRING(engine), .traits = CALLER | HUTCH_OPTION_CODE_ONLY, PATTERN("embedded|apple|docker|podman|kubernetes"),
      .expected = "embedded, apple, docker, podman or kubernetes" },
    { { .key = "transport", .flag = "transport", .value_name = "link|exec",
        .group = ENGINE, .flag_help = "link sends all commands over one connection to hutch's helper in the sandbox. exec calls the engine for each, which is slower. Default: $HUTCH_TRANSPORT, or else link.",
        .help = "How commands reach the container: link uses one connection to hutch's helper inside, and exec calls the engine for each command. The default is HUTCH_TRANSPORT, or else link." },
      STRING(transport), .traits = ENGINE_ACCESS, PATTERN("link|exec"), .expected = "link or exec" },
    { { .key = "user", .flag = "user", .value_name = "USER[:GROUP]", .short_flag = 'u',
        .group = COMMANDS, .flag_help = "Run as this user. The value host means you. Default: the image's user.",
        .help = "The user who runs commands, by default the image's user. The value host means the user who owns the caller's files inside." },
      STRING(user.text), .traits = HUTCH_OPTION_HASHED, .accepts = hutch__is_user, .expected = "a name or id, with an optional :GROUP" },
    { { .key = "entrypoint", .flag = "entrypoint", .value_name = "PROGRAM",
        .group = MAIN_PROCESS, .flag_help = "Replace the image's entrypoint. An empty value removes it.",
        .help = "A program that replaces the image's entrypoint. An empty value means no entrypoint." },
      STRING(entrypoint), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_ANY_TEXT,
      .accepts = hutch__is_entrypoint, .expected = "one program, which does not start with '-' or '[', or empty for none; its arguments belong in `command`" },
    { { .key = "pidsLimit", .flag = "pids-limit", .value_name = "N",
        .group = LIMITS, .flag_help = "Limit the number of processes and threads.",
        .help = "How many processes and threads the sandbox may have." },
      COUNT(limits.pids), .traits = HUTCH_OPTION_HASHED },
    { { .key = "execEnv", .flag = "exec-env", .value_name = "K[=V]", .repeatable = true,
        .group = COMMANDS, .flag_help = "Set a variable for commands without storing it.",
        .help = "Variables that are sent with each command and never stored, so that a token can be rotated." },
      ENV(exec_env), .traits = CALLER },
    { { .key = "runtime", .flag = "runtime", .value_name = "PROGRAM", .trusted = true,
        .group = ENGINE, .flag_help = "Start the sandbox with an OCI runtime, such as runc.",
        .help = "An OCI runtime, such as runc, with which to start the sandbox. By default hutch needs none." },
      STRING(runtime), .traits = ENGINE_ACCESS, .make_absolute = hutch__make_absolute_program },
    { { .key = "idleTimeout", .flag = "idle-timeout", .value_name = "DURATION",
        .group = SANDBOX, .flag_help = "Stop the sandbox after this much idle time. A command restarts it.",
        .help = "Stop the sandbox after this long with no command, background process or connection. The next command wakes it." },
      DURATION(idle_timeout_ms), .traits = HUTCH_OPTION_RECORDED },
    { { .key = "allowHosts", .flag = "allow-host", .value_name = "NAME[:PORT]", .repeatable = true,
        .group = NETWORK, .flag_help = "Allow only these hosts, such as *.github.com.",
        .help = "The only hosts that the sandbox may reach, by default on ports 80 and 443. *.example.com covers subdomains, and 10.1.0.0/16 covers a range." },
      LIST(network.allowed_hosts), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED,
      .accepts = hutch__is_host_pattern, .expected = "one NAME[:PORT], such as *.example.com:443, 10.1.0.0/16:5432 or [fd00::5]" },
    { { .key = "allowPrivate", .flag = "allow-private", .value_name = "ADDRESS[/BITS]|lan|all", .repeatable = true, .widens_access = true,
        .group = NETWORK, .flag_help = "Allow private addresses, which are otherwise blocked. lan is the local networks, and all adds cloud metadata addresses.",
        .help = "Private addresses that the sandbox may reach. lan means the private ranges, without link-local and metadata addresses. all turns the blocking off." },
      LIST(network.allowed_private), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED,
      .accepts = hutch__is_private_range, .expected = "lan, all, or a numeric ADDRESS[/BITS] with no port, such as 192.168.1.0/24, that is not on the loopback (`allowHosts` can list a port of the host's loopback)" },
    { { .key = "secrets", .flag = "secret", .value_name = "NAME@HOST[:PORT][,HOST...]", .repeatable = true, .widens_access = true,
        .group = SECRETS, .flag_help = "Use your variable NAME in requests to these hosts, without showing its value to the sandbox.",
        .help = "Credentials for the given hosts, each from the caller's variable NAME. Inside, NAME holds a placeholder, which hutch replaces with the value in requests to those hosts." },
      LIST(written.secrets), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED | HUTCH_OPTION_NEVER_QUOTED | HUTCH_OPTION_CODE_ONLY,
      .accepts = hutch__is_secret, .expected = "NAME@HOST[:PORT][,HOST...], where NAME is the variable that holds the value and each HOST is a name or an IPv4 address, with no wildcard, scheme or path" },
    { { .key = "secretHeaders", .flag = "secret-header", .value_name = "HEADER", .repeatable = true,
        .group = SECRETS, .flag_help = "Also put secrets into this request header.",
        .help = "Request headers in which placeholders are replaced with secrets, besides the usual authentication headers." },
      LIST(secrets.headers), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_RECORDED | HUTCH_OPTION_CODE_ONLY,
      .accepts = hutch__is_secret_header, .expected = "a header's name, such as X-Service-Token, that does not route or frame a request as Host and Content-Length do" },
    { { .key = "secretValues", .flag = "secret-value", .value_name = "NAME", .repeatable = true,
        .group = SECRETS, .flag_help = "Give a secret the current value of your variable NAME.",
        .help = "Values for secrets. Each replaces the value that is in use, and is never stored. The flag copies the caller's variable NAME." },
      ENV(secrets.values), .traits = CALLER | HUTCH_OPTION_CODE_ONLY },
    { { .key = "reviewVolumes", .flag = "review", .value_name = "HOST[:PATH]", .repeatable = true,
        .group = FILES, .flag_help = "Work on a private copy of a host directory. Changes wait for `hutch apply`. PATH defaults to --workdir.",
        .help = "Host directories of which the sandbox gets a private copy at PATH. What it writes there waits for `hutch apply`. No PATH, or \".\" in JSON, means workingDir." },
      VOLUMES(written.review_volumes), .traits = HUTCH_OPTION_HASHED | HUTCH_OPTION_MOUNTS_AT_WORKING_DIR },
    { { .key = "checkpointName", .flag = "checkpoint-name", .value_name = "NAME",
        .group = IMAGE, .flag_help = "Start from this checkpoint if it exists, in preference to --from.",
        .help = "The checkpoint that a snapshot saves to, and that a new sandbox starts from if it exists." },
      STRING(checkpoint_name), .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "seedCheckpointName", .flag = "from", .value_name = "NAME",
        .group = IMAGE, .flag_help = "Start from a checkpoint that `hutch checkpoint` saved.",
        .help = "A checkpoint that a new sandbox starts from, with its image. If the checkpoint of checkpointName exists, that one is used instead." },
      STRING(seed_checkpoint_name), .traits = HUTCH_OPTION_ANY_TEXT, .accepts = hutch__is_id, .expected = "1 to 1024 bytes of text" },
    { { .key = "namespace", .flag = "namespace", .value_name = "NAME",
        .group = KUBERNETES, .flag_help = "The Kubernetes namespace.",
        .help = "The Kubernetes namespace." },
      STRING(kubernetes.namespace_name), .traits = ENGINE_ACCESS | HUTCH_OPTION_LOCATION, IS_WORD },
    { { .key = "context", .flag = "context", .value_name = "NAME", .trusted = true,
        .group = KUBERNETES, .flag_help = "The kubeconfig context.",
        .help = "The kubeconfig context." },
      STRING(kubernetes.context), .traits = ENGINE_ACCESS | HUTCH_OPTION_LOCATION },
    { { .key = "storage", .flag = "storage", .value_name = "SIZE",
        .group = KUBERNETES, .flag_help = "The size of the volume at --workdir, such as 10Gi, or none.",
        .help = "The size of the Kubernetes volume at workingDir, or none." },
      STRING(written.storage), .traits = HUTCH_OPTION_HASHED, PATTERN("none|[0-9]+(\\.[0-9]+)?([KMGTP]i?|k)?"), .expected = "a size such as 10Gi, or none" },
    { { .key = "storageClass", .flag = "storage-class", .value_name = "NAME",
        .group = KUBERNETES, .flag_help = "The storage class of the volume at --workdir.",
        .help = "The Kubernetes storage class." },
      STRING(kubernetes.storage_class), .traits = HUTCH_OPTION_HASHED, IS_WORD },
    { { .key = "runtimeClass", .flag = "runtime-class", .value_name = "NAME",
        .group = KUBERNETES, .flag_help = "The pod's runtime class.",
        .help = "The Kubernetes runtime class." },
      STRING(kubernetes.runtime_class), .traits = HUTCH_OPTION_HASHED, IS_WORD },
    { { .key = "ephemeralStorage", .flag = "ephemeral-storage", .value_name = "SIZE",
        .group = KUBERNETES, .flag_help = "How much of the node's disk the pod asks for and may fill.",
        .help = "How much of its node's disk a Kubernetes pod asks for and may fill." },
      STRING(kubernetes.ephemeral_storage), .traits = HUTCH_OPTION_HASHED, PATTERN("[0-9]+(\\.[0-9]+)?([MGTP]i?|Ki|k)"), .expected = "a size with a unit, such as 10Gi" },
    { { .key = "nodeSelector", .flag = "node-selector", .value_name = "K=V", .repeatable = true,
        .group = KUBERNETES, .flag_help = "Run only on a node that has this label.",
        .help = "Labels that the node of a Kubernetes pod must have." },
      LABELS(kubernetes.node_selector), .traits = HUTCH_OPTION_HASHED },
    { { .key = "tolerations", .flag = "toleration", .value_name = "KEY[=VALUE][:EFFECT]", .repeatable = true, .widens_access = true,
        .group = KUBERNETES, .flag_help = "Tolerate this taint of a node.",
        .help = "The taints of nodes that a Kubernetes pod tolerates." },
      LIST(kubernetes.tolerations), .traits = HUTCH_OPTION_HASHED,
      PATTERN("[A-Za-z0-9][A-Za-z0-9_./-]*(=[A-Za-z0-9_.-]*)?(:(NoSchedule|PreferNoSchedule|NoExecute))?"),
      .expected = "KEY[=VALUE][:EFFECT], where EFFECT is NoSchedule, PreferNoSchedule or NoExecute" },
    { { .key = "podAnnotations", .flag = "pod-annotation", .value_name = "K=V", .repeatable = true, .widens_access = true,
        .group = KUBERNETES, .flag_help = "Add an annotation to the pod.",
        .help = "Annotations for a Kubernetes pod." },
      LABELS(kubernetes.pod_annotations), .traits = HUTCH_OPTION_HASHED },
    { { .key = "imagePullSecrets", .flag = "image-pull-secret", .value_name = "NAME", .repeatable = true, .widens_access = true,
        .group = KUBERNETES, .flag_help = "Pull the image with the login in this Kubernetes secret.",
        .help = "Kubernetes secrets that hold the login for the image's registry." },
      LIST(kubernetes.image_pull_secrets), .traits = HUTCH_OPTION_HASHED, IS_WORD },
};
/* clang-format on */

const size_t hutch__option_count = HUTCH_COUNT(hutch__options);

const hutch_option *hutch_option_at(size_t index)
{
    return index < hutch__option_count ? &hutch__options[index].public : NULL;
}

const char *hutch_option_group_at(size_t index)
{
    return index < HUTCH_COUNT(groups) ? groups[index] : NULL;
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
