/* What a model is told about its sandbox. */
#include "sandbox/instructions.h"

#include <string.h>

#include "base/text.h"
#include "config/specs.h"
#include "sandbox/sandbox.h"

static const char loopback_only[] = "loopback only";

const char *hutch__network_summary(const struct hutch__engine *engine, const json_t *options)
{
    const char *network = hutch__json_string_or(options, "network", engine->default_network);
    if (json_array_size(json_object_get(options, "allowHosts")))
        return "listed hosts only";
    if (strcmp(network, "none") == 0)
        return loopback_only;
    return strcmp(network, "host") == 0 ? "shared with the host" : "outbound allowed";
}

static void describe_files(const json_t *options, struct hutch__buf *out)
{
    hutch__buf_printf(out, "Working directory: %s\n", hutch__json_string(options, "workingDir"));
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(options, "volumes"), source, value) {
        struct hutch__volume_target target = hutch__volume_target(json_string_value(value));
        hutch__buf_printf(out, "Mount: %s is the host's %s (%s)\n", target.path.text, source,
                          target.read_only ? "read-only" : "writable; changes reach the host");
    }
    json_object_foreach(json_object_get(options, "reviewVolumes"), source, value)
        hutch__buf_printf(out,
                          "Mount: %s is the host's %s (writable; changes reach the host only after "
                          "the user reviews them; move its directories with mv, since rename(2) "
                          "and git mv fail on them)\n",
                          hutch__volume_target(json_string_value(value)).path.text, source);
    size_t i;
    json_array_foreach(json_object_get(options, "mounts"), i, value)
        hutch__buf_printf(out, "Mount: %s\n", json_string_value(value));
    json_array_foreach(json_object_get(options, "tmpfs"), i, value)
        hutch__buf_printf(out, "Mount: %s is held in memory, and emptied by a stop\n",
                          json_string_value(value));
    hutch__buf_printf(out, "Other files: %s\n",
                      hutch__json_flag(options, "readonlyRootfs")
                          ? "read-only"
                          : "private to the sandbox, and kept between commands");
}

static void describe_limits(const json_t *options, struct hutch__buf *out)
{
    unsigned long long bytes = hutch__size_bytes(json_object_get(options, "memory"));
    double cpus = hutch__cpu_count(json_object_get(options, "cpus"));
    json_int_t pids = json_integer_value(json_object_get(options, "pidsLimit"));
    if (bytes)
        hutch__buf_printf(out, "Memory: %llu MiB; a command that takes more is killed\n",
                          bytes >> 20);
    if (cpus > 0)
        hutch__buf_printf(out, "CPU: %.0f%% of one core\n", cpus * 100);
    if (pids)
        hutch__buf_printf(out, "Processes and threads: at most %lld\n", (long long)pids);
}

static void describe_network(const hutch_sandbox *sandbox, struct hutch__buf *out)
{
    const char *network = hutch__network_summary(sandbox->engine, sandbox->options);
    hutch__buf_printf(out, "Network: %s%s", network,
                      network == loopback_only ? "; nothing outside the sandbox can be reached"
                                               : "");
    size_t i;
    json_t *host;
    json_array_foreach(json_object_get(sandbox->options, "allowHosts"), i, host)
        hutch__buf_printf(
            out, "%s%s",
            i ? ", "
              : ", through the HTTP proxy that http_proxy and https_proxy name, with no DNS: ",
            json_string_value(host));
    hutch__buf_printf(out, "\n");
}

static void describe_life(const json_t *options, struct hutch__buf *out)
{
    if (hutch__names_a_checkpoint(options))
        hutch__buf_printf(
            out, "Checkpoint: it may have begun with the image and files of an earlier sandbox\n");
    json_int_t idle_ms = json_integer_value(json_object_get(options, "idleTimeout"));
    if (!idle_ms)
        return;
    hutch__buf_printf(out, "Idle stop: after ");
    hutch__text_append_duration(out, (uint64_t)idle_ms);
    hutch__buf_printf(out, " with no command or background process; files stay, and what was left "
                           "running with & ends\n");
}

static void describe(const hutch_sandbox *sandbox, struct hutch__buf *out)
{
    const json_t *options = sandbox->options;
    const char *image = hutch__json_string(options, "image");
    hutch__buf_printf(
        out, "Commands run in %s.\nImage: %s%s\n", sandbox->engine->description, image,
        strcmp(image, "host") == 0 ? " (the host's programs, with /usr read-only)" : "");
    describe_files(options, out);
    if (sandbox->engine->describe_files)
        hutch__buf_printf(out, "Restarts: %s\n", sandbox->engine->describe_files(options));
    describe_limits(options, out);
    describe_network(sandbox, out);
    describe_life(options, out);
    json_int_t timeout_ms = json_integer_value(json_object_get(options, "timeout"));
    hutch__buf_printf(out, "Default timeout: %s", timeout_ms ? "" : "none");
    if (timeout_ms) {
        hutch__text_append_duration(out, (uint64_t)timeout_ms);
        hutch__buf_printf(out, ", after which a command and all its children are killed");
    }
}

int hutch_sandbox_instructions(hutch_sandbox *sandbox, void *request_context, char **out,
                               hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    const char *given = hutch__json_string(sandbox->options, "instructions");
    if (given)
        hutch__buf_append(&text, given, strlen(given));
    else
        describe(sandbox, &text);
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    *out =
        callbacks->instructions && !text.failed
            ? callbacks->instructions(callbacks->user_data, hutch__buf_text(&text), request_context)
            : NULL;
    if (!*out)
        *out = hutch__buf_take(&text);
    return *out ? 0 : hutch__fail_memory(err);
}
