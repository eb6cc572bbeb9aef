#include "review/transaction/project_lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

struct hutch__locked_directory {
    int fd;
    dev_t device;
    ino_t inode;
    /* LOCK_EX for a project, and LOCK_SH for a directory above one. */
    int operation;
    const char *project;
};

/* Each directory is listed only once, since two flock() calls on separate descriptors of one
 * directory would block each other. */
static int add_directory(struct hutch__project_lock *lock, const char *path, int operation,
                         const char *project, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A directory above the project is skipped if the caller cannot read it, since it could not be
     * one of the caller's projects either. */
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
    directories[lock->count++] = (struct hutch__locked_directory){ .fd = hutch__take_fd(&fd),
                                                                   .device = status.st_dev,
                                                                   .inode = status.st_ino,
                                                                   .operation = operation,
                                                                   .project = project };
    return 0;
}

int hutch__project_lock_add(struct hutch__project_lock *lock, const char *project, bool only_reads,
                            hutch_error **err)
{
    HUTCH_TRY(add_directory(lock, project, only_reads ? LOCK_SH : LOCK_EX, project, err));
    struct hutch__path ancestor = hutch__path("%s", project);
    char *slash = strrchr(ancestor.text, '/');
    while (slash && slash != ancestor.text) {
        *slash = '\0';
        HUTCH_TRY(add_directory(lock, ancestor.text, LOCK_SH, project, err));
        slash = strrchr(ancestor.text, '/');
    }
    return 0;
}

static void unlock_all(const struct hutch__project_lock *lock)
{
    for (size_t i = 0; i < lock->count; i++)
        flock(lock->directories[i].fd, LOCK_UN);
}

struct attempt {
    const struct hutch__project_lock *lock;
    const char *busy_project; /* the one that made the last attempt fail */
};

/* No lock is kept during a wait, so two applies cannot wait for each other. */
static int take_all_if_free(void *context, bool *is_held, hutch_error **err)
{
    struct attempt *attempt = context;
    const struct hutch__project_lock *lock = attempt->lock;
    *is_held = false;
    for (size_t i = 0; i < lock->count; i++) {
        const struct hutch__locked_directory *directory = &lock->directories[i];
        if (flock(directory->fd, directory->operation | LOCK_NB) == 0)
            continue;
        if (errno != EWOULDBLOCK)
            return hutch__fail_errno(err, "cannot lock the project '%s'", directory->project);
        attempt->busy_project = directory->project;
        unlock_all(lock);
        return 0;
    }
    *is_held = true;
    return 0;
}

static char *describe_holder(void *context)
{
    const struct attempt *attempt = context;
    return hutch__text_format(
        "an apply or a copy that holds the project '%.1000s', or one around or inside it",
        attempt->busy_project);
}

int hutch__project_lock_take(struct hutch__project_lock *lock, const struct hutch__lock_wait *wait,
                             hutch_error **err)
{
    struct attempt state = { .lock = lock };
    struct hutch__lock_attempt attempt = { .take_if_free = take_all_if_free,
                                           .describe_holder = describe_holder,
                                           .context = &state };
    return hutch__lock_retry(&attempt, wait, err);
}

void hutch__project_lock_release(struct hutch__project_lock *lock)
{
    /* Closing is not enough: if another thread has just forked, the child's copies of the
     * descriptors would keep the locks. */
    unlock_all(lock);
    for (size_t i = 0; i < lock->count; i++)
        hutch__close(&lock->directories[i].fd);
    lock->count = 0;
    free(HUTCH_TAKE(lock->directories));
}
