#include "engine/program/driver/main_command.h"

#include <string.h>

#include "engine/main_process.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/fence.h"
#include "wire/main_process.h"

#define OPTIONAL_ENTRYPOINT "hasOptionalEntrypoint"

/* These scripts do what the guest's verbs of the same names do. The engine's init sends a stop's
 * TERM to the shell, which ends the container. */
static const char idle_script[] =
    "\"$@\"; printf '\\n" HUTCH_ENTRYPOINT_EXITED "%d\\n' $? >&2; exec sleep infinity";
static const char within_script[] =
    "for i in $(seq 200); do mkdir -p \"$1\" 2>/dev/null && break; sleep 0.1; done\n"
    "cd \"$1\" && shift && exec \"$@\"";

void hutch__driver_choose_main_directory(struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    bool (*makes_working_dir)(const struct hutch__spec *) =
        command->call->engine->dialect->makes_working_dir;
    if (hutch__main_process_starts_in_image(spec, command->image_config))
        command->main_directory = NULL;
    else if (!makes_working_dir || makes_working_dir(spec))
        command->main_directory = spec->working_dir;
    else
        command->main_directory = "/";
}

static bool can_use_guest(const struct hutch__run_command *command)
{
    /* The transport 'exec' is the way round a guest that does not work, unless a fence needs it. */
    if (command->has_fence)
        return true;
    return command->is_guest_mounted && !command->call->spec->wants_exec_transport &&
           !command->request->guest_cannot_run;
}

static void add_wrapper(const struct hutch__run_command *command, const char *verb,
                        const char *script, struct hutch__words *main)
{
    if (can_use_guest(command)) {
        hutch__words_add(main, HUTCH_MOUNTED_GUEST);
        hutch__words_add(main, "%s", verb);
        return;
    }
    hutch__words_split(main, "sh -c");
    hutch__words_add(main, "%s", script);
    hutch__words_add(main, "sh");
}

/* Adds the words that come before `argv`, which are the entrypoint's and the command's. */
static void add_wrappers(const struct hutch__run_command *command, const json_t *argv,
                         struct hutch__words *main)
{
    const struct hutch__spec *spec = command->call->spec;
    if (command->has_fence)
        hutch__driver_fence_add_main_prefix(command, main);
    if (!json_array_size(argv) && !can_use_guest(command)) {
        hutch__words_split(main, "sleep infinity");
    } else if (!json_array_size(argv) || spec->command_is_default) {
        add_wrapper(command, HUTCH_IDLE_VERB, idle_script, main);
    } else if (command->main_directory && strcmp(command->main_directory, spec->working_dir) != 0) {
        add_wrapper(command, HUTCH_WITHIN_VERB, within_script, main);
        hutch__words_add(main, "%s", spec->working_dir);
    }
}

int hutch__driver_add_main_command(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__spec *spec = command->call->spec;
    json_auto_t *argv = hutch__main_process_argv(spec, command->image_config);
    HUTCH_AUTO_WORDS(main);
    add_wrappers(command, argv, &main);
    for (size_t i = 0; i < json_array_size(argv); i++)
        hutch__words_add(&main, "%s", json_string_value(json_array_get(argv, i)));
    HUTCH_AUTO_FREE const char **main_words = hutch__words_array(&main);
    if (!argv || !main_words)
        return hutch__fail_memory(err);

    /* Given an entrypoint, the engine adds nothing of the image's own to the command line. */
    hutch__words_add(&command->words, "--entrypoint=%s", main_words[0]);
    hutch__words_add(&command->words, "--");
    hutch__words_add(&command->words, "%s", spec->image.reference);
    for (size_t i = 1; main_words[i]; i++)
        hutch__words_add(&command->words, "%s", main_words[i]);
    return 0;
}

void hutch__driver_note_entrypoint(const struct hutch__run_command *command, json_t **manifest)
{
    const struct hutch__spec *spec = command->call->spec;
    if (spec->command_is_default && hutch__main_process_has_entrypoint(spec, command->image_config))
        hutch__json_merge(manifest, json_pack("{sb}", OPTIONAL_ENTRYPOINT, true));
}

void hutch__driver_read_entrypoint_log(const struct hutch__call *call,
                                       const struct hutch__container *container,
                                       struct hutch__buf *out)
{
    if (hutch__json_flag(container->manifest, OPTIONAL_ENTRYPOINT))
        hutch__driver_read_log(call, container, out);
}
