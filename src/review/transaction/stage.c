#include "review/transaction/stage.h"

#include <fcntl.h>
#include <string.h>

#include "archive/attributes.h"
#include "base/cancel.h"
#include "review/scan/stamp.h"
#include "review/transaction/step.h"

/* The writes that one step makes. A tree that is added, deleted or replaced is a single step. */
struct span {
    struct hutch__write *writes;
    size_t count;
};

struct stager {
    struct hutch__cursor *staged_tree; /* for what lies below the top of a staged tree */
    const char *path;                  /* of the write that is being staged, for a message */
};

int hutch__fail_step(const char *path, hutch_error **err)
{
    int cause = errno;
    if (cause == ECANCELED)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (cause == ESTALE)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host changed '%.300s' during the apply, so nothing was applied; "
                           "look at `hutch diff` again",
                           path);
    if (cause == EAGAIN || cause == EBADMSG) {
        int r = hutch__fail_to_read(path, err);
        return hutch__wrap(err, r, "nothing was applied");
    }
    if (cause == ENOSPC || cause == EDQUOT)
        return hutch__fail(err, HUTCH_ENO_SPACE,
                           "cannot write '%.300s' (%s), so nothing was applied; the project's disk "
                           "needs room for the new files beside the old ones, so free some, or "
                           "apply fewer paths",
                           path, strerror(cause));
    return hutch__fail(err, cause == ENOMEM ? HUTCH_ENOMEM : HUTCH_ESYSTEM,
                       "cannot apply '%.300s' (%s), so nothing was applied; fix the cause, or "
                       "name other paths",
                       path, strerror(cause));
}

static enum hutch__step_kind kind_of(const struct hutch__write *write)
{
    if (S_ISDIR(write->old.mode) && S_ISDIR(write->new.mode))
        return HUTCH_STEP_CHMOD;
    if (!S_ISREG(write->old.mode) || !S_ISREG(write->new.mode) || write->links == HUTCH_LINKS_SPLIT)
        return HUTCH_STEP_SWAP;
    if (strcmp(write->old.hash.text, write->new.hash.text) == 0)
        return HUTCH_STEP_CHMOD;
    return write->links == HUTCH_LINKS_KEPT ? HUTCH_STEP_OVERWRITE : HUTCH_STEP_SWAP;
}

static struct span span_at(struct hutch__write *first, const struct hutch__write *end)
{
    struct span span = { .writes = first, .count = 1 };
    if (kind_of(first) == HUTCH_STEP_SWAP)
        while (first + span.count < end && hutch__path_within(first[span.count].path, first->path))
            span.count++;
    return span;
}

static struct hutch__step step_for(struct span span)
{
    const struct hutch__write *top = span.writes;
    struct hutch__step step = { .kind = kind_of(top),
                                .path = top->path,
                                .old_mode = (mode_t)top->stamp.mode,
                                .new_mode = top->new.mode,
                                .old_modified_ns = top->stamp.modified_ns };
    /* A directory's setgid and sticky bits stay the host's. */
    if (step.kind == HUTCH_STEP_CHMOD && S_ISDIR(step.old_mode))
        step.new_mode |= step.old_mode & 07000;
    for (size_t i = 0; i < span.count; i++)
        step.old_fingerprint +=
            hutch__fingerprint_entry(top[i].path + strlen(top->path), &top[i].stamp);
    return step;
}

/* The functions between here and create_journal() fail by returning false or -1 with errno set. */

static int create_file(int parent, const char *name)
{
    return openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool finish_file(struct hutch__write *write, int fd)
{
    struct stat status;
    if (fchmod(fd, write->new.mode & 0777) < 0 || fstat(fd, &status) < 0)
        return false;
    write->staged = hutch__stamp_of(&status);
    return true;
}

/* Creates a staged file, link or directory. A directory has mode 0700 until it has been filled. */
static bool create_entry(struct hutch__write *write, int parent, const char *name)
{
    if (S_ISDIR(write->new.mode))
        return mkdirat(parent, name, 0700) == 0;
    if (S_ISLNK(write->new.mode)) {
        HUTCH_AUTO_BUF struct hutch__buf target = { 0 };
        return hutch__write_read_content(write, &target, -1) &&
               symlinkat(hutch__buf_text(&target), parent, name) == 0;
    }
    HUTCH_AUTO_CLOSE int fd = create_file(parent, name);
    return fd >= 0 && hutch__write_read_content(write, NULL, fd) && finish_file(write, fd);
}

/* The directory keeps a setgid bit that it has inherited. */
static bool set_directory_mode(int parent, const char *name, mode_t mode)
{
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(parent, name);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           fchmod(fd, (status.st_mode & 07000) | (mode & 0777)) == 0;
}

/* Builds the path of a write's staged version in `path`, and returns the directory that holds it,
 * or -1. *name is set to the last component of that path. */
static int staged_parent(struct stager *stager, const struct hutch__step_files *files,
                         const struct hutch__write *write, struct hutch__buf *path,
                         const char **name)
{
    const char *top = files->step->path;
    stager->path = write->path;
    hutch__path_pop(path, 0);
    hutch__buf_printf(path, "%.*s%s%s", (int)(files->name - top), top, files->staged,
                      write->path + strlen(top));
    if (hutch_cancel_triggered(write->volume->review->cancel)) {
        errno = ECANCELED;
        return -1;
    }
    if (path->failed) {
        errno = ENOMEM;
        return -1;
    }
    return hutch__cursor_parent(stager->staged_tree, path->data, name);
}

static bool stage_tree(struct stager *stager, const struct hutch__step_files *files,
                       struct span span)
{
    struct stat owner;
    if (fstat(files->parent, &owner) < 0)
        return false;
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    const char *name;
    for (size_t i = 0; i < span.count; i++) {
        struct hutch__write *write = &span.writes[i];
        if (!write->new.mode)
            continue;
        int parent = staged_parent(stager, files, write, &path, &name);
        if (parent < 0 || !create_entry(write, parent, name) ||
            !hutch__set_owner(parent, name, &owner))
            return false;
    }
    /* Modes are set from the bottom up, since one may forbid entering its directory. */
    for (size_t left = span.count; left > 0; left--) {
        const struct hutch__write *write = &span.writes[left - 1];
        if (!S_ISDIR(write->new.mode))
            continue;
        int parent = staged_parent(stager, files, write, &path, &name);
        if (parent < 0 || !set_directory_mode(parent, name, write->new.mode))
            return false;
    }
    return true;
}

/* Copies the project's file to `files->backup`. It first opens the file for writing, so that one
 * which cannot be written in place fails the apply before anything has changed. */
static bool stage_backup(const struct hutch__step_files *files, const struct hutch__write *write)
{
    HUTCH_AUTO_CLOSE int target = hutch__open_to_overwrite(files->parent, files->name);
    if (target < 0)
        return false;
    HUTCH_AUTO_CLOSE int backup = create_file(files->parent, files->backup);
    struct hutch__side old = write->old;
    struct hutch__read_request request = { .directory = files->parent,
                                           .name = files->name,
                                           .cancel = write->volume->review->cancel,
                                           .copy_fd = backup,
                                           .skips_hash = true };
    return backup >= 0 && hutch__side_read(&old, &request);
}

/* A file that replaces a file takes over its owner, ACL and extended attributes. If the caller may
 * not give those to a new file, the old one is written in place instead. */
static bool stage_replacement(const struct hutch__step_files *files, struct hutch__step *step,
                              struct hutch__write *write)
{
    HUTCH_AUTO_CLOSE int staged = create_file(files->parent, files->staged);
    if (staged < 0 || !hutch__write_read_content(write, NULL, staged))
        return false;
    if (step->kind == HUTCH_STEP_OVERWRITE)
        return stage_backup(files, write);
    HUTCH_AUTO_CLOSE int old =
        openat(files->parent, files->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (old < 0 || fstat(old, &status) < 0) {
        if (errno == ENOENT || errno == ELOOP)
            errno = ESTALE;
        return false;
    }
    bool has_attributes = hutch__attributes_copy(old, staged);
    bool has_owner = has_attributes && fchown(staged, status.st_uid, status.st_gid) == 0;
    int cause = errno;
    if (!has_owner && cause != EPERM && cause != EACCES && cause != EINVAL)
        return false;
    if (!has_owner && status.st_nlink == 1 &&
        faccessat(files->parent, files->name, W_OK, AT_EACCESS) == 0) {
        step->kind = HUTCH_STEP_OVERWRITE;
        return stage_backup(files, write);
    }
    /* Either the owner was copied, or the old file cannot be written in place. In the second case
     * the replacement may have another owner, but it must not lose the attributes. */
    if (!has_attributes) {
        errno = cause;
        return false;
    }
    return finish_file(write, staged);
}

static bool stage_step(struct stager *stager, const struct hutch__step_files *files,
                       struct hutch__step *step, struct span span)
{
    struct hutch__write *top = span.writes;
    if (step->kind == HUTCH_STEP_CHMOD || !top->new.mode)
        return true;
    if (files->parent < 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            errno = ESTALE;
        return false;
    }
    HUTCH_AUTO_WRITE_ACCESS(writable, files->parent);
    bool is_staged = S_ISREG(top->old.mode) && S_ISREG(top->new.mode)
                         ? stage_replacement(files, step, top)
                         : stage_tree(stager, files, span);
    return is_staged && hutch__fingerprint(files->parent, files->staged, &step->new_fingerprint);
}

static int create_journal(struct hutch__journal *journal, hutch_error **err)
{
    if (hutch__journal_create(journal))
        return 0;
    if (errno != EEXIST)
        return hutch__fail_step(hutch__path("%s/" HUTCH_JOURNAL_NAME, journal->project).text, err);
    return hutch__fail(err, HUTCH_EEXISTS,
                       "'%s/" HUTCH_JOURNAL_NAME "' is in the way, so nothing was applied; if "
                       "another user's apply left it, let them apply again, or else move it away",
                       journal->project);
}

/* Lists the spans of the steps that delete, or of all the others, and returns their number. */
static size_t list_spans(struct span all, bool are_deletions, struct span *out)
{
    size_t count = 0;
    for (size_t i = 0; i < all.count;) {
        struct span span = span_at(&all.writes[i], all.writes + all.count);
        i += span.count;
        bool is_deletion = !span.writes->new.mode;
        if (is_deletion == are_deletions && span.writes->links != HUTCH_LINKS_ALREADY_WRITTEN)
            out[count++] = span;
    }
    return count;
}

int hutch__stage_writes(struct hutch__journal *journal, struct hutch__write *writes, size_t count,
                        hutch_error **err)
{
    HUTCH_AUTO_FREE struct span *spans = calloc(count, sizeof(*spans));
    if (!spans)
        return hutch__fail_memory(err);
    /* Deletions come first, since on a file system that ignores case they may free a name. */
    struct span all = { .writes = writes, .count = count };
    size_t step_count = list_spans(all, true, spans);
    step_count += list_spans(all, false, spans + step_count);
    for (size_t i = 0; i < step_count; i++)
        HUTCH_TRY(hutch__journal_add(journal, step_for(spans[i]), err));
    /* The journal comes first, so that no temporary file is ever left unlisted. */
    HUTCH_TRY(create_journal(journal, err));

    const struct hutch__volume *volume = writes[0].volume;
    HUTCH_AUTO_CURSOR(project, volume->project);
    HUTCH_AUTO_CURSOR(staged_tree, volume->project);
    struct stager stager = { .staged_tree = &staged_tree };
    for (size_t i = 0; i < step_count; i++) {
        HUTCH_TRY(hutch__cancel_check(volume->review->cancel, err));
        stager.path = journal->steps[i].path;
        struct hutch__step_files files = hutch__step_files_of(journal, i, &project);
        if (!stage_step(&stager, &files, &journal->steps[i], spans[i]))
            return hutch__fail_step(stager.path, err);
    }
    return hutch__journal_save(journal) ? 0 : hutch__fail_step(journal->project, err);
}
