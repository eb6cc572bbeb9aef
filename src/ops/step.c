#include "ops/step.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/text.h"
#include "engine/review_ops.h"
#include "sandbox/review/reviews.h"

enum {
    /* The history cuts a name to less than this. */
    NAME_BYTES_MAX = 1024,
    OPEN_STEPS_MAX = 8,
    /* The table of recorded processes is a file of ids, in which an id chooses its own slot. So it
     * never grows, and a collision costs only a second scan. */
    PROCESS_SLOTS = 4093,
};

/* ---- Several calls as one step ---- */

/* Each hutch_review_begin_step() of this thread that has not ended takes one entry. */
static _Thread_local const hutch_sandbox *open_steps[OPEN_STEPS_MAX];

static const hutch_sandbox **find_open_step(const hutch_sandbox *sandbox)
{
    for (size_t i = 0; i < OPEN_STEPS_MAX; i++) {
        if (open_steps[i] == sandbox)
            return &open_steps[i];
    }
    return NULL;
}

static void record_unless_step_is_open(hutch_sandbox *sandbox, const char *name)
{
    if (!find_open_step(sandbox))
        hutch__sandbox_record_step(sandbox, name);
}

bool hutch__step_is_wanted(const hutch_sandbox *sandbox)
{
    return hutch__spec_count_mounts(sandbox->spec, HUTCH_MOUNT_REVIEW) > 0;
}

bool hutch_review_begin_step(hutch_sandbox *sandbox)
{
    const hutch_sandbox **entry = hutch__step_is_wanted(sandbox) ? find_open_step(NULL) : NULL;
    if (entry)
        *entry = sandbox;
    return entry != NULL;
}

void hutch_review_end_step(hutch_sandbox *sandbox, const char *command)
{
    const hutch_sandbox **entry = find_open_step(sandbox);
    if (!entry)
        return;
    *entry = NULL;
    if (command)
        record_unless_step_is_open(sandbox, command);
}

/* ---- Commands and file operations ---- */

void hutch__command_describe(struct hutch__buf *out, const char *line, const char *const *argv,
                             size_t max_bytes)
{
    if (line) {
        hutch__buf_append(out, line, strnlen(line, max_bytes + 1));
        return;
    }
    for (size_t i = 0; argv && argv[i] && out->length <= max_bytes; i++) {
        if (i > 0)
            hutch__buf_append(out, " ", 1);
        hutch__text_append_shell_word(out, argv[i], false);
    }
}

/* A step without its name is still better than changes that the next command is blamed for. */
static void record_named(hutch_sandbox *sandbox, const struct hutch__buf *name)
{
    record_unless_step_is_open(sandbox, name->failed ? "a command" : hutch__buf_text(name));
}

void hutch__step_record_command(hutch_sandbox *sandbox, const char *line, const char *const *argv)
{
    if (!hutch__step_is_wanted(sandbox))
        return;
    HUTCH_AUTO_BUF struct hutch__buf name = { 0 };
    hutch__command_describe(&name, line, argv, NAME_BYTES_MAX);
    record_named(sandbox, &name);
}

/* ---- Background processes ---- */

/* The lock is held until the step is recorded, so a second client that learns of the same end does
 * not go on before the step exists. */
static int open_process_table(const hutch_sandbox *sandbox)
{
    struct hutch__call call;
    if (hutch__sandbox_call(sandbox, NULL, &call, NULL) < 0)
        return -1;
    HUTCH_AUTO_FREE char *path = hutch__text_format(
        "%s/processes", hutch__review_directory(&call, sandbox->container_name).text);
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    while (fd >= 0 && flock(fd, LOCK_EX) < 0 && errno == EINTR)
        continue;
    return fd;
}

/* Returns false if the table already has the id. A table that cannot be read or written, as on a
 * full disk, only leads to more scans. */
static bool add_to_process_table(int fd, uint64_t id)
{
    uint64_t stored;
    off_t offset = (off_t)(id % PROCESS_SLOTS * sizeof(stored));
    if (pread(fd, &stored, sizeof(stored), offset) == sizeof(stored) && stored == id)
        return false;
    ssize_t written = pwrite(fd, &id, sizeof(id), offset);
    (void)written;
    return true;
}

void hutch__ended_processes_add(struct hutch__ended_processes *ended, const hutch_process *process)
{
    if (!hutch__step_is_wanted(ended->sandbox))
        return;
    if (process->result && hutch_result_not_started(process->result))
        return;
    if (ended->fd < 0)
        ended->fd = open_process_table(ended->sandbox);
    if (ended->fd >= 0 && !add_to_process_table(ended->fd, process->id))
        return;
    if (ended->names.length <= NAME_BYTES_MAX)
        hutch__buf_printf(&ended->names, "%s%s", ended->names.length ? "; " : "", process->command);
}

void hutch__ended_processes_record(struct hutch__ended_processes *ended)
{
    if (ended->names.length || ended->names.failed)
        record_named(ended->sandbox, &ended->names);
    hutch__buf_clear(&ended->names);
    /* Closing would not release the lock while a child of the host still has the descriptor. */
    if (ended->fd >= 0)
        flock(ended->fd, LOCK_UN);
    hutch__close(&ended->fd);
}
