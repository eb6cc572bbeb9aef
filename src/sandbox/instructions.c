/* What a model is told about its sandbox. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "egress/summary.h"
#include "sandbox/fork.h"
#include "state/cover.h"

static void describe_mount(const struct hutch__mount *mount, struct hutch__buf *out)
{
    if (mount->text)
        hutch__buf_printf(out, "Mount: %s\n", mount->text);
    else if (mount->kind == HUTCH_MOUNT_TMPFS)
        hutch__buf_printf(out, "Mount: %s is held in memory, and emptied by a stop\n",
                          mount->target);
    else if (mount->kind == HUTCH_MOUNT_NAMED)
        hutch__buf_printf(out, "Mount: %s is the named volume %s (%s)\n", mount->target,
                          mount->name,
                          mount->read_only ? "read-only" : "writable; it outlives the sandbox");
    else if (mount->kind == HUTCH_MOUNT_REVIEW)
        hutch__buf_printf(
            out,
            "Mount: %s is a copy of the host's %s (writable; changes reach the host only after "
            "the user reviews them). The host's later edits are merged into it only at a start, an "
            "apply or a discard\n",
            mount->target, mount->source);
    else
        hutch__buf_printf(out, "Mount: %s is the host's %s (%s)\n", mount->target, mount->source,
                          mount->read_only ? "read-only" : "writable; changes reach the host");
}

/* A model should know beforehand if parts of a writable volume are not; see state/cover.h. */
static void describe_cover(const hutch_sandbox *sandbox, const struct hutch__mount *mount,
                           struct hutch__buf *out)
{
    if (mount->kind != HUTCH_MOUNT_BIND || mount->read_only ||
        sandbox->engine->capabilities & HUTCH_ENGINE_PARSES_MOUNTS)
        return;
    struct hutch__path home;
    if (hutch__path_absolute(sandbox->home.text, &home, NULL) < 0)
        return;
    const char *below = hutch__path_below(home.text, mount->source);
    if (below && *below)
        hutch__buf_printf(
            out, "Only the directories in %s are writable, except %.*s; %s itself is read-only\n",
            mount->target, (int)strcspn(below, "/"), below, mount->target);
}

static void describe_files(const hutch_sandbox *sandbox, const struct hutch__spec *spec,
                           struct hutch__buf *out)
{
    hutch__buf_printf(out, "Working directory: %s\n", spec->working_dir);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        describe_mount(&spec->mounts.items[i], out);
        describe_cover(sandbox, &spec->mounts.items[i], out);
    }
    hutch__buf_printf(out, "Other files: %s\n",
                      spec->read_only_root ? "read-only"
                                           : "private to the sandbox, and kept between commands");
    bool (*cannot_rename)(void) = sandbox->engine->cannot_rename_directories;
    if (!spec->read_only_root && cannot_rename && cannot_rename())
        hutch__buf_printf(out, "Renaming: rename(2) fails with EXDEV on a directory that came from "
                               "the image or a checkpoint; move it with mv\n");
}

/* Nothing is said of what is left to an engine's own settings, since hutch does not know those. */
static void describe_privileges(const struct hutch__engine *engine, const struct hutch__spec *spec,
                                struct hutch__buf *out)
{
    bool guest_is_init = engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT;
    /* A guest that is not the init has only the rights of the sandbox's user. */
    if (spec->sudo)
        hutch__buf_printf(
            out, "Privileges: setuid programs work, such as sudo if the image has it%s\n",
            guest_is_init ? "" : "; a timeout may fail to kill what they run as root");
    else if (engine->capabilities & HUTCH_ENGINE_NO_NEW_PRIVILEGES)
        hutch__buf_printf(out,
                          "Privileges: a user other than root cannot gain any, even by sudo\n");
    if (spec->nested)
        hutch__buf_printf(out, "Nested sandboxes: those of bubblewrap and Chromium work. 32-bit "
                               "programs do not, and die of SIGSYS\n");
    else if (guest_is_init)
        hutch__buf_printf(out, "Nested sandboxes: those of bubblewrap and Chromium fail, unless "
                               "the user gives --nested\n");
}

static void describe_limits(const struct hutch__limits *limits, struct hutch__buf *out)
{
    if (limits->memory_bytes)
        hutch__buf_printf(out, "Memory: %" PRIu64 " MiB; a command that takes more is killed\n",
                          limits->memory_bytes >> 20);
    if (limits->cpus > 0)
        hutch__buf_printf(out, "CPU: %.0f%% of one core\n", limits->cpus * 100);
    if (limits->pids)
        hutch__buf_printf(out, "Processes and threads: at most %" PRIu64 "\n", limits->pids);
}

static void describe_timeouts(const struct hutch__spec *spec, struct hutch__buf *out)
{
    if (spec->idle_timeout_ms) {
        hutch__buf_printf(out, "Idle stop: after ");
        hutch__text_append_duration(out, spec->idle_timeout_ms);
        hutch__buf_printf(out, " with no command or background process; files stay, and what was "
                               "left running with & ends\n");
    }
    hutch__buf_printf(out, "Default timeout: %s", spec->timeout_ms ? "" : "none");
    if (spec->timeout_ms) {
        hutch__text_append_duration(out, spec->timeout_ms);
        hutch__buf_printf(out, ", after which a command and all its children are killed");
    }
}

static void describe_sandbox(hutch_sandbox *sandbox, const struct hutch__spec *spec,
                             struct hutch__buf *out)
{
    const struct hutch__engine *engine = sandbox->engine;
    hutch__buf_printf(out, "Commands run in %s.\nImage: %s%s\n", engine->description,
                      spec->image.reference,
                      spec->image.is_host ? " (the host's programs, with /usr read-only)" : "");
    describe_files(sandbox, spec, out);
    if (engine->describe_files)
        hutch__buf_printf(out, "Restarts: %s\n", engine->describe_files(spec));
    describe_privileges(engine, spec, out);
    describe_limits(&spec->limits, out);
    hutch__network_explain(engine, spec, sandbox->lacks_fence, out);
    if (hutch__spec_names_checkpoint(spec))
        hutch__buf_printf(
            out, "Checkpoint: it may have begun with the image and files of an earlier sandbox\n");
    describe_timeouts(spec, out);
}

int hutch_sandbox_instructions(hutch_sandbox *sandbox, void *request_context, char **out,
                               hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_AUTO(hutch__spec) with_image = NULL;
    HUTCH_TRY(hutch__fork_spec_with_image(sandbox, &with_image, err));
    const struct hutch__spec *spec = with_image ? with_image : sandbox->spec;
    if (spec->instructions)
        hutch__buf_append(&text, spec->instructions, strlen(spec->instructions));
    else
        describe_sandbox(sandbox, spec, &text);
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    *out = NULL;
    if (callbacks->instructions && !text.failed)
        *out =
            callbacks->instructions(callbacks->user_data, hutch__buf_text(&text), request_context);
    if (!*out)
        *out = hutch__buf_take(&text);
    return *out ? 0 : hutch__fail_memory(err);
}
