/* Apple's `container`, 1.0 and later. It checks most values only after a pull, so they are checked
 * here first. */
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/program/labels.h"
#include "engine/program/program.h"
#include "transport/guest_delivery.h"

#define INSTALL "install Apple's container 1.0 or later from https://github.com/apple/container"

enum {
    MEMORY_MIN_MIB = 200,
    PORTS_MAX = 64,
};

static const struct hutch__symptom symptoms[] = {
    { "Connection interrupted", HUTCH_EENGINE_UNAVAILABLE,
      "its service died during the call; run `container system stop`, then `container system "
      "start`" },
    { "XPC connection error|apiserver is not running|Plugins are unavailable",
      HUTCH_EENGINE_UNAVAILABLE, "its service is not running; run `container system start`" },
    { "default kernel not configured", HUTCH_EENGINE_UNAVAILABLE,
      "run `container system start --enable-kernel-install`" },
    { "container not found: |container (with ID )?[^ ]+ not found", HUTCH_ENOT_FOUND },
    { "[Ii]mage not found", HUTCH_EIMAGE },
    { "container with id [^ ]+ already exists|container already exists|hostname.s. already exist",
      HUTCH_EIN_USE },
    { 0 },
};

static int read_container(json_t *element, struct hutch__inspect_result *out, hutch_error **err)
{
    const json_t *config = json_object_get(element, "configuration");
    const json_t *status = json_object_get(element, "status");
    if (!json_is_object(status))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "`container inspect` answered as old versions do; " INSTALL);
    *out = (struct hutch__inspect_result){
        .name = hutch__json_string(config, "id"),
        .id = hutch__json_string(config, "id"),
        .created_at = hutch__json_string(config, "creationDate"),
        .image = hutch__json_string(json_object_get(config, "image"), "reference"),
        .working_dir =
            hutch__json_string(json_object_get(config, "initProcess"), "workingDirectory"),
        .labels = json_object_get(config, "labels"),
        .running = strcmp(hutch__json_string_or(status, "state", ""), "running") == 0,
    };
    return 0;
}

static void read_image(const json_t *element, const char *only_as, hutch_image_fn visit,
                       void *user_data)
{
    const json_t *config = json_object_get(element, "configuration");
    const json_t *variants = json_object_get(element, "variants");
    uint64_t size = 0;
    for (size_t i = 0; i < json_array_size(variants); i++)
        size += (uint64_t)json_integer_value(json_object_get(json_array_get(variants, i), "size"));
    visit(user_data,
          &(hutch_image){
              only_as ? only_as : hutch__json_string(config, "name"),
              hutch__json_string_or(json_object_get(config, "descriptor"), "digest", ""),
              hutch__timestamp_in_utc(hutch__json_string(config, "creationDate")).text, size });
}

static const char *read_image_user(const json_t *element)
{
    const json_t *image =
        json_object_get(json_array_get(json_object_get(element, "variants"), 0), "config");
    return hutch__json_string(json_object_get(image, "config"), "User");
}

/* Apple refuses any socket at the host path, and deletes anything else that is there. */
static int clear_socket_path(const struct hutch__call *call, const char *spec, hutch_error **err)
{
    struct hutch__path path = hutch__path("%.*s", (int)strcspn(spec, ":"), spec);
    struct stat status;
    if (lstat(path.text, &status) < 0)
        return 0;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    HUTCH_AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM, 0);
    if (S_ISSOCK(status.st_mode) && strlen(path.text) < sizeof(address.sun_path)) {
        memcpy(address.sun_path, path.text, strlen(path.text));
        if (connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 &&
            errno == ECONNREFUSED && unlink(path.text) == 0)
            return 0;
    }
    return hutch__refuse(
        call, "publishedSockets",
        hutch__path("'%s' exists and is no dead socket; remove it, or choose another path",
                    path.text)
            .text,
        err);
}

static int check_limits(const struct hutch__call *call, hutch_error **err)
{
    const json_t *cpus = json_object_get(call->options, "cpus");
    const json_t *memory = json_object_get(call->options, "memory");
    if (cpus && hutch__cpu_count(cpus) != (int)hutch__cpu_count(cpus))
        return hutch__refuse(call, "cpus", "a virtual machine has whole CPUs; round it", err);
    if (memory && hutch__size_bytes(memory) >> 20 < MEMORY_MIN_MIB)
        return hutch__refuse(call, "memory", "the least is 200M; raise it", err);
    return 0;
}

static int check(const struct hutch__call *call, hutch_error **err)
{
    const json_t *options = call->options;
    HUTCH_TRY(check_limits(call, err));
    if (strcmp(hutch__json_string_or(options, "network", ""), "host") == 0)
        return hutch__refuse(call, "network",
                             "a virtual machine cannot share the host's; use publishedPorts", err);
    if (hutch__json_flag(options, "ssh") && !getenv("SSH_AUTH_SOCK"))
        return hutch__refuse(call, "ssh", "SSH_AUTH_SOCK is not set; start an agent first", err);
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(options, "labels"), key, value) {
        if (strchr(json_string_value(value), '='))
            return hutch__refuse(call, "labels",
                                 hutch__path("the value of '%s' has a '='; remove it", key).text,
                                 err);
    }
    size_t i;
    json_array_foreach(json_object_get(options, "publishedPorts"), i, value) {
        if (i >= PORTS_MAX || hutch__text_matches(json_string_value(value), "(.*:)?1([:/-][^]]*)?"))
            return hutch__refuse(call, "publishedPorts",
                                 "it takes at most 64, and no port 1; change them", err);
    }
    json_array_foreach(json_object_get(options, "publishedSockets"), i, value)
        HUTCH_TRY(clear_socket_path(call, json_string_value(value), err));
    return 0;
}

/* Neither spelling has an escape, but they stumble on different characters. */
static bool add_bind(struct hutch__words *words, const char *source, const char *target,
                     bool read_only)
{
    struct stat status;
    if (!strchr(source, ':') && !strchr(target, ':'))
        hutch__words_add(words, "--volume=%s:%s%s", source, target, read_only ? ":ro" : "");
    else if (!strpbrk(source, ",=") && !strpbrk(target, ",=") && stat(source, &status) == 0 &&
             S_ISDIR(status.st_mode))
        hutch__words_add(words, "--mount=type=bind,source=%s,target=%s%s", source, target,
                         read_only ? ",readonly" : "");
    else
        return false;
    return true;
}

/* With none, a pull takes every platform. */
static void add_pull_platform(struct hutch__words *words, const json_t *options)
{
#ifdef __x86_64__
    const char *native = "amd64";
#else
    const char *native = "arm64";
#endif
    const char *usual = json_object_get(options, "arch") || json_object_get(options, "os")
                            ? NULL
                            : getenv("CONTAINER_DEFAULT_PLATFORM");
    struct hutch__path parts = hutch__path("%s/%s", hutch__json_string_or(options, "os", "linux"),
                                           hutch__json_string_or(options, "arch", native));
    hutch__words_add(
        words, "--platform=%s",
        hutch__json_string_or(options, "platform", usual && *usual ? usual : parts.text));
}

static int hide_equals_in_id(json_t *labels, hutch_error **err)
{
    const json_t *id = json_object_get(labels, HUTCH_ID_LABEL);
    if (!strchr(json_string_value(id), '='))
        return 0;
    json_auto_t *encoded = hutch__label_encode(id);
    bool failed = json_object_set(labels, HUTCH_EXACT_ID_LABEL, encoded) < 0 ||
                  json_object_set(labels, HUTCH_ID_LABEL, encoded) < 0;
    return failed ? hutch__fail_memory(err) : 0;
}

static int add_options(struct hutch__creation *creation, hutch_error **err)
{
    static const char *const direct[][2] = {
        { "publishedSockets", "publish-socket" },
        { "tmpfs", "tmpfs" },
        { "platform", "platform" },
        { "arch", "arch" },
        { "os", "os" },
        { "rosetta", "rosetta" },
        { "virtualization", "virtualization" },
        { "ssh", "ssh" },
        { "noDns", "no-dns" },
    };
    const json_t *options = creation->call->options;
    struct hutch__words *words = &creation->words;
    hutch__words_add(words, "--progress=none");
    for (size_t i = 0; i < HUTCH_COUNT(direct); i++)
        hutch__words_add_option(words, options, direct[i][0], direct[i][1]);
    if (json_object_get(options, "cpus"))
        hutch__words_add(words, "--cpus=%d",
                         (int)hutch__cpu_count(json_object_get(options, "cpus")));
    if (json_object_get(options, "memory"))
        hutch__words_add(words, "--memory=%lluM",
                         hutch__size_bytes(json_object_get(options, "memory")) >> 20);

    /* Apple makes a missing directory as the container's user, who may lack the right. The guest
     * can do better, and a main process that only idles need not wait for it. */
    const char *user =
        hutch__json_string_or(options, "user", creation->image_user ? creation->image_user : "");
    bool is_root = hutch__text_matches(user, "((root|0)(:.*)?)?");
    hutch__words_add(words, "--workdir=%s",
                     is_root || !hutch__main_process_idles(options)
                         ? hutch__json_string(options, "workingDir")
                         : "/");
    return hide_equals_in_id(creation->labels, err);
}

static const struct hutch__dialect dialect = {
    .program = "container",
    .install = INSTALL,
    .wedged = "Its service may be wedged: run `container system stop`, then `container system "
              "start`, and if that fails restart the Mac",
    .symptoms = symptoms,
    .inspect = "inspect",
    .list_ids = "list --all --quiet",
    .remove = "delete --force",
    .pull = "image pull --progress=plain",
    .list_images = "image list --quiet",
    .status = "system status",
    .run_pulls = true,
    .read_container = read_container,
    .read_image = read_image,
    .read_image_user = read_image_user,
    .check = check,
    .add_bind = add_bind,
    .add_options = add_options,
    .add_pull_platform = add_pull_platform,
};

static const struct hutch__option_support support[] = {
    HUTCH_CLI_SUPPORT,
    { .key = "publishedSockets" },
    { .key = "rosetta" },
    { .key = "virtualization" },
    { .key = "ssh" },
    { .key = "noDns" },
    { "pidsLimit", .refusal = "Apple's `container` has no such limit" },
    { 0 },
};

const struct hutch__engine hutch__engine_apple = {
    HUTCH_CLI_OPERATIONS,
    .name = "apple",
    .provider = "apple-container",
    .sandbox_name = "AppleContainerSandbox",
    .description = "an Apple container sandbox (Linux, in a virtual machine of its own)",
    .probe_image = "docker.io/library/alpine",
    .container_name_min = 2,
    .container_name_max = 63,
    .support = support,
    .dialect = &dialect,
};
