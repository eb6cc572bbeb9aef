#include "sandbox/owner_lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"

static struct hutch__path owner_path(const struct hutch__call *call, const char *id)
{
    return hutch__path("%s/owners/%s-%s", call->home.text, call->engine->name,
                       hutch__sha256(id, strlen(id)).text);
}

int hutch__owner_become(hutch_sandbox *sandbox, const struct hutch__call *call, hutch_error **err)
{
    struct hutch__path path = owner_path(call, hutch_sandbox_id(sandbox));
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/owners", call->home.text).text, err));
    HUTCH_AUTO_CLOSE int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* The lock is shared, because an earlier owner may be alive and use the sandbox again. */
    if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0 || ftruncate(fd, 1) < 0)
        return hutch__fail_errno(err, "cannot lock '%s'", path.text);
    hutch__close(&sandbox->owner_lock);
    sandbox->owner_lock = hutch__take_fd(&fd);
    return 0;
}

bool hutch__owner_is(const hutch_sandbox *sandbox)
{
    struct stat status;
    /* st_nlink is 0 once hutch__owner_forget() has deleted the file. */
    return sandbox->owner_lock >= 0 && fstat(sandbox->owner_lock, &status) == 0 && status.st_nlink;
}

static enum hutch__owner_state state_of_file(const char *path)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? HUTCH_OWNER_NONE : HUTCH_OWNER_ALIVE;
    struct stat status;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0)
        return HUTCH_OWNER_ALIVE;
    return status.st_size ? HUTCH_OWNER_GONE : HUTCH_OWNER_NONE;
}

enum hutch__owner_state hutch__owner_state(const struct hutch__call *call, const char *id,
                                           const char *record_path)
{
    /* A process that still runs hutch 0.1.0 holds its owner's lock on the record itself. */
    if (state_of_file(record_path) == HUTCH_OWNER_ALIVE)
        return HUTCH_OWNER_ALIVE;
    return state_of_file(owner_path(call, id).text);
}

void hutch__owner_note_unowned_boot(const struct hutch__call *call, const char *id)
{
    /* O_TRUNC sets the file's size to 0, which means "no owner". If there is no such file, no boot
     * has had an owner, and there is nothing to do. */
    HUTCH_AUTO_CLOSE int fd = open(owner_path(call, id).text, O_WRONLY | O_TRUNC | O_CLOEXEC);
}

void hutch__owner_forget(const struct hutch__call *call, const char *id)
{
    unlink(owner_path(call, id).text);
}
