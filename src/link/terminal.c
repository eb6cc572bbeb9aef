#include "link/terminal.h"

#include <stdatomic.h>

#include "base/fd.h"

struct hutch_terminal {
    atomic_uint size;         /* This is rows << 16 | columns. */
    atomic_flag wake_pending; /* A byte is waiting in the pipe. */
    int pipe[2];
};

static bool is_valid_size(unsigned rows, unsigned columns)
{
    return rows && columns && rows <= UINT16_MAX && columns <= UINT16_MAX;
}

int hutch__terminal_size_check(unsigned rows, unsigned columns, hutch_error **err)
{
    if (!is_valid_size(rows, columns))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "%u rows and %u columns is not a valid terminal size; give 1 to 65535 of each", rows,
            columns);
    return 0;
}

int hutch_terminal_new(hutch_terminal **out, unsigned rows, unsigned columns, hutch_error **err)
{
    HUTCH_TRY(hutch__terminal_size_check(rows, columns, err));
    HUTCH_AUTO_FREE hutch_terminal *terminal = malloc(sizeof(*terminal));
    if (!terminal)
        return hutch__fail_memory(err);
    *terminal = (hutch_terminal){ .size = rows << 16 | columns, .wake_pending = ATOMIC_FLAG_INIT };
    if (hutch__wake_pipe(terminal->pipe) < 0)
        return hutch__fail_errno(err, "cannot make a terminal");
    *out = HUTCH_TAKE(terminal);
    return 0;
}

bool hutch_terminal_resize(hutch_terminal *terminal, unsigned rows, unsigned columns)
{
    if (!is_valid_size(rows, columns))
        return false;
    atomic_store(&terminal->size, rows << 16 | columns);
    int saved_errno = errno;
    if (!atomic_flag_test_and_set(&terminal->wake_pending))
        hutch__write_all(terminal->pipe[1], "", 1);
    errno = saved_errno;
    return true;
}

void hutch_terminal_free(hutch_terminal *terminal)
{
    if (!terminal)
        return;
    close(terminal->pipe[0]);
    close(terminal->pipe[1]);
    free(terminal);
}

int hutch__terminal_fd(const hutch_terminal *terminal)
{
    return terminal->pipe[0];
}

struct hutch__terminal_size hutch__terminal_take_size(hutch_terminal *terminal)
{
    char byte;
    if (read(terminal->pipe[0], &byte, 1) == 1)
        atomic_flag_clear(&terminal->wake_pending);
    unsigned size = atomic_load(&terminal->size);
    return (struct hutch__terminal_size){ .rows = (uint16_t)(size >> 16),
                                          .columns = (uint16_t)size };
}
