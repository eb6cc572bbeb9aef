#include "review/transaction/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/fd.h"
#include "review/directory.h"

/* The header is MAGIC, the phase, the token and the inode number of the journal itself. A record
 * for each step follows. A NUL ends the header and each record. */
#define MAGIC "hutch apply journal 1 "
enum { PHASE_OFFSET = sizeof(MAGIC) - 1, READ_CHUNK = 64 << 10 };

void hutch__journal_clear(struct hutch__journal *journal)
{
    hutch__close(&journal->fd);
    for (size_t i = 0; i < journal->count; i++)
        free(journal->steps[i].path);
    free(HUTCH_TAKE(journal->steps));
    journal->count = 0;
    journal->capacity = 0;
}

int hutch__journal_add(struct hutch__journal *journal, struct hutch__step step, hutch_error **err)
{
    if (!hutch__array_grow(&journal->steps, journal->count, &journal->capacity, sizeof(step)))
        return hutch__fail_memory(err);
    step.path = strdup(step.path);
    if (!step.path)
        return hutch__fail_memory(err);
    journal->steps[journal->count++] = step;
    return 0;
}

bool hutch__journal_save(const struct hutch__journal *journal)
{
    struct stat status;
    if (fstat(journal->fd, &status) < 0)
        return false;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_printf(&text, MAGIC "%c %s %016" PRIx64 "%c", (char)journal->phase,
                      journal->token.text, (uint64_t)status.st_ino, '\0');
    for (size_t i = 0; i < journal->count; i++) {
        const struct hutch__step *step = &journal->steps[i];
        hutch__buf_printf(&text, "%c %016" PRIx64 " %016" PRIx64 " %04x %04x %016" PRIx64 " %s%c",
                          (char)step->kind, step->old_fingerprint, step->new_fingerprint,
                          (unsigned)step->old_mode, (unsigned)step->new_mode, step->old_modified_ns,
                          step->path, '\0');
    }
    if (text.failed) {
        errno = ENOMEM;
        return false;
    }
    return lseek(journal->fd, 0, SEEK_SET) == 0 &&
           hutch__write_all(journal->fd, text.data, text.length) == 0;
}

bool hutch__journal_create(struct hutch__journal *journal)
{
    HUTCH_AUTO_WRITE_ACCESS(writable, journal->root);
    journal->phase = HUTCH_PHASE_CLEAN_UP;
    journal->fd =
        openat(journal->root, HUTCH_JOURNAL_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return journal->fd >= 0 && hutch__journal_save(journal);
}

bool hutch__journal_set_phase(struct hutch__journal *journal, enum hutch__phase phase)
{
    char letter = (char)phase;
    if (pwrite(journal->fd, &letter, 1, PHASE_OFFSET) != 1)
        return false;
    journal->phase = phase;
    return fsync(journal->fd) == 0;
}

void hutch__journal_remove(struct hutch__journal *journal)
{
    HUTCH_AUTO_WRITE_ACCESS(writable, journal->root);
    unlinkat(journal->root, HUTCH_JOURNAL_NAME, 0);
    hutch__close(&journal->fd);
}

bool hutch__journal_exists(int root)
{
    struct stat status;
    return hutch__stat_entry(root, HUTCH_JOURNAL_NAME, &status) && S_ISREG(status.st_mode);
}

static bool stays_in_project(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");
        bool is_dot = length == 1 && path[0] == '.';
        bool is_dot_dot = length == 2 && path[0] == '.' && path[1] == '.';
        if (length == 0 || is_dot || is_dot_dot)
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

static bool parse_step(char *record, struct hutch__step *step)
{
    unsigned long long numbers[5];
    if (!*record)
        return false;
    char *rest = record + 1;
    for (size_t i = 0; i < HUTCH_COUNT(numbers); i++)
        numbers[i] = strtoull(rest, &rest, 16);
    if (*rest != ' ')
        return false;
    *step = (struct hutch__step){ .kind = (enum hutch__step_kind)record[0],
                                  .path = rest + 1,
                                  .old_fingerprint = numbers[0],
                                  .new_fingerprint = numbers[1],
                                  .old_mode = (mode_t)numbers[2],
                                  .new_mode = (mode_t)numbers[3],
                                  .old_modified_ns = numbers[4] };
    return (step->kind == HUTCH_STEP_SWAP || step->kind == HUTCH_STEP_OVERWRITE ||
            step->kind == HUTCH_STEP_CHMOD) &&
           stays_in_project(step->path);
}

/* A journal can rename anything in the project, .git included, so one that came in a repository or
 * an archive must not be obeyed. Its author could not know which inode it would get, so the inode
 * number in its header does not match. */
static bool parse_header(const char *header, ino_t inode, struct hutch__journal *journal)
{
    char phase;
    char own_inode[17];
    if (sscanf(header, MAGIC "%c %16[0-9a-f] %16[0-9a-f]", &phase, journal->token.text,
               own_inode) != 3)
        return false;
    journal->phase = (enum hutch__phase)phase;
    return strtoull(own_inode, NULL, 16) == inode &&
           (phase == HUTCH_PHASE_CLEAN_UP || phase == HUTCH_PHASE_ROLL_BACK ||
            phase == HUTCH_PHASE_COMMITTED);
}

static bool read_more(int fd, struct hutch__buf *text, bool *has_ended)
{
    char *room = hutch__buf_reserve(text, READ_CHUNK);
    if (!room) {
        errno = ENOMEM;
        return false;
    }
    ssize_t got = read(fd, room, READ_CHUNK);
    if (got < 0)
        return false;
    hutch__buf_commit(text, (size_t)got);
    *has_ended = got == 0;
    return true;
}

static int parse_steps(const struct hutch__buf *text, struct hutch__journal *journal,
                       hutch_error **err)
{
    const char *end = text->data + text->length;
    for (char *record = text->data + strlen(text->data) + 1; record < end;
         record += strlen(record) + 1) {
        struct hutch__step step;
        if (record + strlen(record) < end && parse_step(record, &step))
            HUTCH_TRY(hutch__journal_add(journal, step, err));
        else if (journal->phase == HUTCH_PHASE_CLEAN_UP)
            break; /* The journal's first write was cut short, so nothing has been staged yet. */
        else
            return hutch__fail(err, HUTCH_ESTATE,
                               "'%s/" HUTCH_JOURNAL_NAME "' is damaged; the files that the apply "
                               "replaced lie beside their places as " HUTCH_JOURNAL_NAME
                               "-*, so take what you need from them, and then delete it",
                               journal->project);
    }
    return 0;
}

static int fail_to_read(const struct hutch__journal *journal, hutch_error **err)
{
    return hutch__fail_errno(err, "cannot read '%s/" HUTCH_JOURNAL_NAME "'", journal->project);
}

int hutch__journal_load(struct hutch__journal *journal, hutch_error **err)
{
    if (!hutch__journal_exists(journal->root))
        return 0;
    HUTCH_AUTO_CLOSE int fd =
        openat(journal->root, HUTCH_JOURNAL_NAME, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && (errno == ENOENT || errno == EACCES || errno == EROFS))
        return 0;
    struct stat status;
    struct stat top;
    if (fd < 0 || fstat(fd, &status) < 0 || fstat(journal->root, &top) < 0)
        return fail_to_read(journal, err);
    /* A journal is obeyed only if it belongs to the caller or to the project's owner. */
    if (!S_ISREG(status.st_mode) || (status.st_uid != geteuid() && status.st_uid != top.st_uid))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    bool has_ended = false;
    if (!read_more(fd, &text, &has_ended))
        return fail_to_read(journal, err);
    /* An empty journal was made by an apply that was killed before its first write. */
    journal->phase = HUTCH_PHASE_CLEAN_UP;
    if (text.length && !parse_header(text.data, status.st_ino, journal))
        return 0;
    while (!has_ended)
        if (!read_more(fd, &text, &has_ended))
            return fail_to_read(journal, err);
    if (text.length)
        HUTCH_TRY(parse_steps(&text, journal, err));
    journal->fd = hutch__take_fd(&fd);
    return 0;
}
