/* Starting, finding and ending background processes. */
#include "ops/process.h"

#include <string.h>

#include "base/sized.h"
#include "link/terminal.h"
#include "ops/command.h"
#include "ops/result.h"

enum { LISTING_BYTES_MAX = 16 << 20 };

int hutch__process_ask(hutch_sandbox *sandbox, struct hutch__request *request, hutch_process **out,
                       hutch_error **err)
{
    bool starts = request->kind == HUTCH_REQUEST_SPAWN;
    struct hutch__dispatch how = { .needs_guest = "a background process",
                                   .if_stopped = starts ? 0 : HUTCH_ENOT_FOUND,
                                   .if_lost =
                                       "the state of the process is unknown; list the processes" };
    HUTCH_TRY(hutch__dispatch(sandbox, request, &how, err));
    return out ? hutch__process_decode(hutch__request_answer(request), out, err) : 0;
}

/* An argv is shown as a shell would take it. */
static void write_label(const hutch_exec_options *command, struct hutch__buf *out)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (command->command)
        hutch__buf_append(out, command->command, strnlen(command->command, HUTCH_LABEL_MAX + 1));
    for (size_t i = 0; command->argv && command->argv[i] && out->length <= HUTCH_LABEL_MAX; i++) {
        const char *word = command->argv[i];
        const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
        hutch__buf_printf(out, "%s%s", i ? " " : "", quote);
        for (; *word && out->length <= HUTCH_LABEL_MAX; word++)
            hutch__buf_append(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
        hutch__buf_printf(out, "%s", quote);
    }
    if (out->length > HUTCH_LABEL_MAX)
        memcpy(out->data + HUTCH_LABEL_MAX - 3, "...", 4);
}

int hutch_process_spawn(hutch_sandbox *sandbox, const hutch_exec_options *options, uint64_t *id,
                        hutch_error **err)
{
    hutch_exec_options command;
    HUTCH_TRY(hutch__sized_copy(&command, sizeof(command), options, err));
    if (command.stdin_data || command.flags & HUTCH_EXEC_STDIN_FD || command.on_output)
        return hutch__fail(err, HUTCH_EINVALID,
                           "a spawn takes no stdin and no on_output; use hutch_process_write() and "
                           "hutch_process_read()");
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_SPAWN,
                                                         .cancel = command.cancel };
    HUTCH_AUTO_BUF struct hutch__buf label = { 0 };
    write_label(&command, &label);
    hutch__spawn_write(&request.parameters,
                       &(struct hutch__spawn){
                           .flags = command.flags & HUTCH_EXEC_LOSSLESS ? HUTCH_SPAWN_LOSSLESS : 0,
                           .retained_bytes = hutch__command_retention(&command),
                           .label = hutch__buf_text(&label) });
    HUTCH_TRY(hutch__command_encode(sandbox, &command, &request, err));
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(hutch__process_ask(sandbox, &request, &process, err));
    if (id)
        *id = process->id;
    return 0;
}

static int gather(void *context, enum hutch__channel channel, const char *bytes, size_t length,
                  hutch_error **err)
{
    struct hutch__buf *listing = context;
    if (channel == HUTCH_CHANNEL_STDOUT)
        hutch__buf_append(listing, bytes, length);
    if (listing->failed)
        return hutch__fail_memory(err);
    return listing->length > LISTING_BYTES_MAX ? hutch__fail_bad_answer(err) : 0;
}

int hutch_process_list(hutch_sandbox *sandbox,
                       void (*visit)(void *user_data, const hutch_process *process),
                       void *user_data, hutch_cancel *cancel, hutch_error **err)
{
    if (!visit)
        return hutch__fail(err, HUTCH_EINVALID, "the callback is NULL; give one");
    HUTCH_AUTO_BUF struct hutch__buf listing = { 0 };
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_LIST, .cancel = cancel, .on_data = gather, .context = &listing
    };
    int r = hutch__process_ask(sandbox, &request, NULL, err);
    if (r < 0 && r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    struct hutch__reader in = { .next = listing.data, .left = listing.length };
    for (struct hutch__frame frame; hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;) {
        HUTCH_AUTO(hutch_process) process = NULL;
        HUTCH_TRY(hutch__process_decode(frame.payload, &process, err));
        visit(user_data, process);
    }
    return in.left ? hutch__fail_bad_answer(err) : 0;
}

static int control(hutch_sandbox *sandbox, struct hutch__control what, hutch_process **out,
                   const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_CONTROL,
                                                         .cancel = cancel };
    hutch__control_write(&request.parameters, &what);
    return hutch__process_ask(sandbox, &request, out, err);
}

int hutch_process_get(hutch_sandbox *sandbox, uint64_t id, unsigned flags, hutch_process **out,
                      hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_GET_RELEASE, err));
    uint8_t action = flags & HUTCH_GET_RELEASE ? HUTCH_CONTROL_COLLECT : HUTCH_CONTROL_GET;
    return control(sandbox, (struct hutch__control){ id, action }, out, cancel, err);
}

int hutch_process_kill(hutch_sandbox *sandbox, uint64_t id, const char *signal, bool *was_running,
                       hutch_cancel *cancel, hutch_error **err)
{
    unsigned number = hutch__signal_number(signal ? signal : "KILL");
    if (!number)
        return hutch__fail(err, HUTCH_EINVALID,
                           "there is no signal '%.100s'; give a name such as TERM, or a number "
                           "from 1 to 64",
                           signal);
    HUTCH_AUTO(hutch_process) found = NULL;
    HUTCH_TRY(control(sandbox, (struct hutch__control){ id, HUTCH_CONTROL_SIGNAL, number }, &found,
                      cancel, err));
    if (was_running)
        *was_running = !found->result;
    return 0;
}

int hutch_process_resize(hutch_sandbox *sandbox, uint64_t id, unsigned rows, unsigned columns,
                         hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__size_check(rows, columns, err));
    return control(sandbox,
                   (struct hutch__control){ id, HUTCH_CONTROL_RESIZE, rows << 16 | columns }, NULL,
                   cancel, err);
}

int hutch_process_detach(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                         hutch_error **err)
{
    return control(sandbox, (struct hutch__control){ id, HUTCH_CONTROL_DETACH }, NULL, cancel, err);
}

int hutch_process_release(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                          hutch_error **err)
{
    return control(sandbox, (struct hutch__control){ id, HUTCH_CONTROL_RELEASE }, NULL, cancel,
                   err);
}
