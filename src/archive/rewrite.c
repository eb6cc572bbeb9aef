#include "archive/rewrite.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

struct rewrite {
    struct hutch__draft *draft;
    int fd;
    off_t head_length; /* where the tail begins now */
    off_t new_length;  /* of the draft */
    off_t block_size;
    char *buffer;    /* of HUTCH_TREE_CHUNK bytes */
    bool is_damaged; /* the file has neither its old content nor its new one */
};

static bool read_at(int fd, char *bytes, off_t length, off_t offset)
{
    for (off_t done = 0; done < length;) {
        ssize_t got = pread(fd, bytes + done, (size_t)(length - done), offset + done);
        /* The file is shorter than expected, and pread() sets no errno for that. */
        if (got == 0)
            errno = EIO;
        if (got <= 0 && errno != EINTR)
            return false;
        if (got > 0)
            done += got;
    }
    return true;
}

static bool write_at(int fd, const char *bytes, off_t length, off_t offset)
{
    for (off_t done = 0; done < length;) {
        ssize_t written = pwrite(fd, bytes + done, (size_t)(length - done), offset + done);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += written;
    }
    return true;
}

/* Copies `length` bytes from offset `from` of the descriptor `source` to offset `to` of the file
 * that is being rewritten. Like memmove(), it lets the two ranges overlap. */
static bool copy_range(struct rewrite *rewrite, int source, off_t from, off_t to, off_t length)
{
    for (off_t done = 0; done < length;) {
        off_t step = HUTCH_MIN(length - done, (off_t)HUTCH_TREE_CHUNK);
        /* A range that moves up is copied from its end, so that no byte is overwritten unread. */
        off_t offset = to > from ? length - done - step : done;
        if (!read_at(source, rewrite->buffer, step, from + offset) ||
            !write_at(rewrite->fd, rewrite->buffer, step, to + offset))
            return false;
        done += step;
    }
    return true;
}

/* Appends up to `length` spaces to the file. Returns how many were appended, or -1. */
static ssize_t append_padding(struct rewrite *rewrite, off_t length)
{
    memset(rewrite->buffer, ' ', (size_t)length);
    if (fcntl(rewrite->fd, F_SETFL, O_APPEND) < 0)
        return -1;
    ssize_t written = write(rewrite->fd, rewrite->buffer, (size_t)length);
    int cause = errno;
    /* Clear O_APPEND again, since with it Linux makes even pwrite() append. */
    if (fcntl(rewrite->fd, F_SETFL, 0) < 0)
        return -1;
    errno = cause;
    return written;
}

static bool grow_head(struct rewrite *rewrite, off_t length)
{
    while (rewrite->head_length < length) {
        off_t head = rewrite->head_length;
        ssize_t added = append_padding(rewrite, HUTCH_MIN(length - head, (off_t)HUTCH_TREE_CHUNK));
        if (added < 0)
            return false;
        off_t end = lseek(rewrite->fd, 0, SEEK_CUR);
        if (end < 0 || !copy_range(rewrite, rewrite->fd, head, head + added, end - added - head)) {
            rewrite->is_damaged = true;
            return false;
        }
        rewrite->head_length += added;
    }
    return true;
}

static bool truncate_head(struct rewrite *rewrite, off_t length)
{
    off_t removed = rewrite->head_length - length;
    off_t next_to_move = rewrite->head_length;
    /* The tail may grow while it is being moved. */
    for (;;) {
        off_t end = lseek(rewrite->fd, 0, SEEK_END);
        if (end < 0)
            return false;
        if (end <= next_to_move)
            return ftruncate(rewrite->fd, next_to_move - removed) == 0;
        if (!copy_range(rewrite, rewrite->fd, next_to_move, next_to_move - removed,
                        end - next_to_move))
            return false;
        next_to_move = end;
    }
}

#ifdef __linux__
enum { COLLAPSE_RANGE = 8 }; /* FALLOC_FL_COLLAPSE_RANGE, which musl does not declare */

static int collapse(int fd, off_t offset, off_t length)
{
    return fallocate(fd, COLLAPSE_RANGE, offset, length);
}

/* Allocates any holes in the file's first `length` bytes. Writing into a hole of a sparse file
 * takes disk space, so the disk could otherwise fill up halfway through the rewrite. */
static bool fill_holes(int fd, off_t length)
{
    if (!length || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) == 0)
        return true;
    /* Any other error only means that the filesystem cannot reserve space. */
    return errno != ENOSPC && errno != EDQUOT;
}
#else
static int collapse(int fd, off_t offset, off_t length)
{
    (void)fd;
    (void)offset;
    (void)length;
    errno = EOPNOTSUPP;
    return -1;
}

static bool fill_holes(int fd, off_t length)
{
    (void)fd;
    (void)length;
    return true;
}
#endif

bool hutch__rewrite_can_collapse(int fd)
{
    /* This asks to collapse a range beyond the end of the file, which changes nothing. A filesystem
     * that can collapse answers EINVAL, and any other answers EOPNOTSUPP. */
    off_t end = lseek(fd, 0, SEEK_END);
    return end >= 0 && collapse(fd, end + INT32_MAX, 1) < 0 && errno == EINVAL;
}

/* Cuts whole blocks out of the head until it is as long as the draft. Any blocks will do, since the
 * head is overwritten next. fallocate() refuses a range that reaches the end of the file, so the
 * range begins at the last block that the new content will occupy. */
static void collapse_head(struct rewrite *rewrite)
{
    off_t last_block = (rewrite->new_length - 1) / rewrite->block_size * rewrite->block_size;
    if (collapse(rewrite->fd, last_block, rewrite->head_length - rewrite->new_length) == 0)
        rewrite->head_length = rewrite->new_length;
}

/* Allocates the disk space for a head of `length` bytes. If that fails, it restores the old
 * content. */
static bool reserve(struct rewrite *rewrite, off_t length)
{
    off_t old_length = rewrite->head_length;
    if (fill_holes(rewrite->fd, HUTCH_MIN(old_length, rewrite->new_length)) &&
        grow_head(rewrite, length))
        return true;
    int cause = errno;
    if (rewrite->head_length > old_length && !truncate_head(rewrite, old_length))
        rewrite->is_damaged = true;
    errno = cause;
    return false;
}

static bool write_content(struct rewrite *rewrite, enum hutch__shrink shrink)
{
    off_t excess = rewrite->head_length - rewrite->new_length;
    bool collapses = excess > 0 && shrink == HUTCH_SHRINK_BY_COLLAPSING;
    /* Only whole blocks can be collapsed, so the head first grows until it is longer than the draft
     * by a whole number of blocks. */
    off_t blocks = collapses ? (excess + rewrite->block_size - 1) / rewrite->block_size : 0;
    if (!reserve(rewrite, rewrite->new_length + blocks * rewrite->block_size))
        return false;
    rewrite->is_damaged = true;
    if (collapses)
        collapse_head(rewrite);
    if (!copy_range(rewrite, rewrite->draft->fd, 0, 0, rewrite->new_length))
        return false;
    if (rewrite->head_length == rewrite->new_length)
        return true;
    return truncate_head(rewrite, rewrite->new_length);
}

/* New content never inherits the setuid and setgid bits. */
static mode_t new_mode(const struct hutch__draft *draft, const struct stat *old)
{
    return draft->mode == HUTCH_KEEP_MODE ? old->st_mode & 0777 : draft->mode;
}

/* Reports a file that is partly written. The draft is kept, since it may be the only whole copy. */
static bool fail_damaged(struct hutch__draft *draft)
{
    hutch__walk_fail(draft->walk, "finish writing");
    struct hutch__archive_error cause = draft->walk->error;
    bool is_kept = draft->is_beside;
    draft->is_beside = false;
    hutch__archive_fail(
        &draft->walk->error, cause.failure, "%.780s. The file is partly written%s%s", cause.message,
        is_kept ? ", and its new content is beside it in " : "", is_kept ? draft->name : "");
    draft->walk->error.reason = cause.reason;
    return false;
}

static bool rewrite_file(struct rewrite *rewrite, enum hutch__shrink shrink)
{
    struct hutch__draft *draft = rewrite->draft;
    struct stat old;
    rewrite->new_length = lseek(draft->fd, 0, SEEK_END);
    if (!rewrite->buffer || rewrite->new_length < 0 || fstat(rewrite->fd, &old) < 0)
        return hutch__walk_fail(draft->walk, "write");
    rewrite->block_size = old.st_blksize;
    mode_t old_mode = old.st_mode & 07777;
    mode_t mode = new_mode(draft, &old);
    /* Set the mode first, so that the new content is never exposed under the old mode. */
    bool must_set_mode = !draft->is_copy && draft->mode != HUTCH_KEEP_MODE;
    if (mode != old_mode && fchmod(rewrite->fd, mode) < 0 && must_set_mode)
        return hutch__walk_fail(draft->walk, "set the mode of");
    if (!write_content(rewrite, shrink)) {
        if (rewrite->is_damaged)
            return fail_damaged(draft);
        hutch__walk_fail(draft->walk, "write");
        if (mode != old_mode)
            fchmod(rewrite->fd, old_mode);
        return false;
    }
    /* Writing to a file clears its setuid and setgid bits, so set them again if they are wanted. */
    if (mode & (S_ISUID | S_ISGID))
        fchmod(rewrite->fd, mode);
    if (!hutch__flush(rewrite->fd))
        return fail_damaged(draft);
    if (draft->is_copy)
        futimens(rewrite->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, draft->modified });
    return true;
}

bool hutch__rewrite(struct hutch__draft *draft, int fd, off_t head_length,
                    enum hutch__shrink shrink)
{
    sigset_t termination_signals;
    sigset_t previous;
    sigemptyset(&termination_signals);
    sigaddset(&termination_signals, SIGHUP);
    sigaddset(&termination_signals, SIGINT);
    sigaddset(&termination_signals, SIGTERM);
    HUTCH_AUTO_FREE char *buffer = malloc(HUTCH_TREE_CHUNK);
    struct rewrite rewrite = {
        .draft = draft, .fd = fd, .head_length = head_length, .buffer = buffer
    };
    pthread_sigmask(SIG_BLOCK, &termination_signals, &previous);
    bool written = rewrite_file(&rewrite, shrink);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return written;
}
