#include "review/transaction/project_lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/path.h"

enum { PAUSE_MS = 10, NOTICE_AFTER_MS = 1000, WAIT_MAX_MS = 2 * 3600 * 1000 };

struct hutch__locked_directory {
    int fd;
    dev_t device;
    ino_t inode;
    int operation;
    const char *project;
};

/* Two locks of ours on one directory would wait for each other, so each is listed once. */
static int add_directory(struct hutch__project_lock *lock, const char *path, int operation,
                         const char *project, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A directory that cannot be read cannot be a project either. */
    if (fd < 0 && errno == EACCES && operation == LOCK_SH)
        return 0;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hutch__fail_errno(err, "cannot lock '%s'", path);
    for (size_t i = 0; i < lock->count; i++) {
        struct hutch__locked_directory *known = &lock->directories[i];
        if (known->device != status.st_dev || known->inode != status.st_ino)
            continue;
        if (operation == LOCK_EX)
            known->operation = LOCK_EX;
        return 0;
    }
    struct hutch__locked_directory *directories =
        realloc(lock->directories, (lock->count + 1) * sizeof(*directories));
    if (!directories)
        return hutch__fail_memory(err);
    lock->directories = directories;
    directories[lock->count++] =
        (struct hutch__locked_directory){ hutch__take_fd(&fd), status.st_dev, status.st_ino,
                                          operation, project };
    return 0;
}

int hutch__project_lock_add(struct hutch__project_lock *lock, const char *project,
                            hutch_error **err)
{
    HUTCH_TRY(add_directory(lock, project, LOCK_EX, project, err));
    struct hutch__path above = hutch__path("%s", project);
    for (char *slash; (slash = strrchr(above.text, '/')) && slash != above.text;) {
        *slash = '\0';
        HUTCH_TRY(add_directory(lock, above.text, LOCK_SH, project, err));
    }
    return 0;
}

static void unlock_all(const struct hutch__project_lock *lock)
{
    for (size_t i = 0; i < lock->count; i++)
        flock(lock->directories[i].fd, LOCK_UN);
}

/* Sets *busy to a project that is held, or to NULL once all are ours. It holds none while it waits,
 * so two applies cannot wait for each other. */
static int try_all(const struct hutch__project_lock *lock, const char **busy, hutch_error **err)
{
    *busy = NULL;
    for (size_t i = 0; i < lock->count; i++) {
        const struct hutch__locked_directory *directory = &lock->directories[i];
        if (flock(directory->fd, directory->operation | LOCK_NB) == 0)
            continue;
        if (errno != EWOULDBLOCK)
            return hutch__fail_errno(err, "cannot lock the project '%s'", directory->project);
        *busy = directory->project;
        unlock_all(lock);
        break;
    }
    return 0;
}

int hutch__project_lock_take(struct hutch__project_lock *lock, const struct hutch__lock_wait *wait,
                             hutch_error **err)
{
    uint64_t began = hutch__now_ms();
    bool has_told = !wait->on_waiting;
    /* Polled, because a blocking flock() cannot be cancelled. */
    for (;;) {
        const char *busy;
        HUTCH_TRY(try_all(lock, &busy, err));
        if (!busy)
            return 0;
        uint64_t waited_ms = hutch__now_ms() - began;
        if (waited_ms > WAIT_MAX_MS)
            return hutch__fail(err, HUTCH_EDEADLINE,
                               "another apply has held the project '%s' for two hours; resume or "
                               "end it",
                               busy);
        if (!has_told && waited_ms > NOTICE_AFTER_MS) {
            struct hutch__path message = hutch__path(
                "waiting for an apply that holds the project '%.1000s', or one around or inside it",
                busy);
            wait->on_waiting(wait->user_data, message.text);
            has_told = true;
        }
        HUTCH_TRY(hutch__cancel_sleep(wait->cancel, PAUSE_MS, err));
    }
}

void hutch__project_lock_release(struct hutch__project_lock *lock)
{
    /* Closing is not enough if another thread has just forked. */
    unlock_all(lock);
    while (lock->count)
        hutch__close(&lock->directories[--lock->count].fd);
    free(HUTCH_TAKE(lock->directories));
}
