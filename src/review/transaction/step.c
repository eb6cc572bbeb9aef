#include "review/transaction/step.h"

#include <fcntl.h>
#include <stdio.h>

struct hutch__step_files hutch__step_files_of(const struct hutch__journal *journal, size_t index,
                                              struct hutch__cursor *cursor)
{
    struct hutch__step_files files = { .step = &journal->steps[index] };
    const char *token = journal->token.text;
    snprintf(files.staged, sizeof(files.staged), HUTCH_JOURNAL_NAME "-%.16s-%zu", token, index);
    snprintf(files.backup, sizeof(files.backup), "%.56s.backup", files.staged);
    snprintf(files.spare, sizeof(files.spare), "%.56s.spare", files.staged);
    files.parent = hutch__cursor_parent(cursor, files.step->path, &files.name);
    return files;
}

/* Fails with ESTALE unless the target has the type and permission bits of `from`. */
static bool change_mode(const struct hutch__step_files *files, mode_t from, mode_t to)
{
    struct stat status;
    if (!hutch__stat_entry(files->parent, files->name, &status))
        return false;
    const mode_t compared_bits = S_IFMT | 0777;
    if ((status.st_mode & compared_bits) != (from & compared_bits)) {
        errno = ESTALE;
        return false;
    }
    HUTCH_AUTO_CLOSE int fd =
        openat(files->parent, files->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && fchmod(fd, to & 07777) == 0;
}

bool hutch__step_do(struct hutch__step_files *files)
{
    const struct hutch__step *step = files->step;
    if (step->kind == HUTCH_STEP_CHMOD)
        return change_mode(files, step->old_mode, step->new_mode);
    HUTCH_AUTO_WRITE_ACCESS(writable, files->parent);
    return step->kind == HUTCH_STEP_SWAP ? hutch__swap_do(files) : hutch__overwrite_do(files);
}

bool hutch__step_undo(struct hutch__step_files *files)
{
    const struct hutch__step *step = files->step;
    /* ESTALE means that the step was not done, or that the host has set another mode since. */
    if (step->kind == HUTCH_STEP_CHMOD)
        return change_mode(files, step->new_mode, step->old_mode) || errno == ESTALE;
    HUTCH_AUTO_WRITE_ACCESS(writable, files->parent);
    return step->kind == HUTCH_STEP_SWAP ? hutch__swap_undo(files) : hutch__overwrite_undo(files);
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static bool remove_tree(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    /* For a directory, Linux gives the first of these and macOS the second. */
    if ((errno != EISDIR && errno != EPERM) || depth > HUTCH_REVIEW_DEPTH_MAX)
        return false;
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(parent, name);
    HUTCH_AUTO_WRITE_ACCESS(writable, directory);
    HUTCH_AUTO_NAMES(names);
    if (directory < 0 || !hutch__names_read(directory, &names))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!remove_tree(directory, names.items[i], depth + 1))
            return false;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool hutch__step_remove_temporary_files(const struct hutch__step_files *files)
{
    if (files->step->kind == HUTCH_STEP_CHMOD)
        return true;
    HUTCH_AUTO_WRITE_ACCESS(writable, files->parent);
    /* Staging can turn a swap into an overwrite, and may be killed before it saves that in the
     * journal. So the step's kind does not tell which temporary files there are. */
    if (S_ISREG(files->step->old_mode) && S_ISREG(files->step->new_mode)) {
        if (!remove_tree(files->parent, files->backup, 0) ||
            !remove_tree(files->parent, files->spare, 0))
            return false;
    }
    return remove_tree(files->parent, files->staged, 0);
}
