#include "engine/embedded/store/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/file.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/shim.h"
#include "state/lock.h"
#include "wire/shim.h"

enum {
    /* Deleting or measuring a large tree may take this many times the call's timeout. */
    TREE_TIMEOUT_FACTOR = 20,
    RANDOM_NAME_DIGITS = 8,
};

/* An empty name gives the directory that holds all scratch directories. */
static struct hutch__path scratch_path(const struct hutch__call *call, const char *name)
{
    return hutch__path("%s/embedded/scratch/%s", call->home.text, name);
}

/* `rm` runs as root of the user namespace, since a normal user cannot remove what subordinate ids
 * own. It cannot be cancelled, because it also cleans up after a cancelled call. */
int hutch__scratch_delete(const struct hutch__call *call, const char *path, hutch_error **err)
{
    if (rmdir(path) == 0)
        return 0;
    struct hutch__shim_job job = {
        .process = { .name = "deleting files",
                     .argv = (const char *[]){ "rm", "-rf", "--", path, NULL },
                     .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR },
        .directory = "/",
        .as_root = true,
    };
    int r = hutch__shim_run(call, &job, err);
    if (r == 0 || !hutch__identity_current().is_rootless)
        return r;

    /* This machine may forbid user namespaces. No sandbox has run on it then, so all the files
     * belong to the caller, who can delete them without one. */
    job.as_root = false;
    if (hutch__shim_run(call, &job, NULL) < 0)
        return r;
    hutch__error_clear(err);
    return 0;
}

/* A failure sets errno as hutch__lock_try() does. */
static bool try_lock(struct hutch__scratch *scratch)
{
    HUTCH_AUTO_CLOSE int fd = open(scratch->path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || !hutch__lock_try(fd, scratch->path.text, LOCK_EX))
        return false;
    scratch->lock = hutch__take_fd(&fd);
    return true;
}

int hutch__scratch_make(struct hutch__scratch *scratch, const struct hutch__call *call,
                        hutch_error **err)
{
    struct hutch__path parent = scratch_path(call, "");
    HUTCH_TRY(hutch__directory_make_all(parent.text, err));
    scratch->call = call;
    /* A concurrent sweep may lock or delete the new directory before we lock it. In that case, try
     * again with another directory. */
    do {
        scratch->path = scratch_path(call, "XXXXXXXX");
        if (!mkdtemp(scratch->path.text))
            break;
        if (try_lock(scratch))
            return 0;
    } while (errno == EWOULDBLOCK || errno == ENOENT);
    return hutch__fail_errno(err, "cannot make a directory in '%s'", parent.text);
}

void hutch__scratch_clear(struct hutch__scratch *scratch)
{
    if (scratch->lock < 0)
        return;
    hutch__scratch_delete(scratch->call, scratch->path.text, NULL);
    hutch__close(&scratch->lock);
}

int hutch__scratch_keep(struct hutch__scratch *scratch, const char *destination)
{
    if (rename(scratch->path.text, destination) < 0)
        return -1;
    hutch__close(&scratch->lock);
    return 0;
}

/* Turns the tree itself into a scratch directory, which works even on a disk that has no room for a
 * new directory. Unless the tree is locked, a concurrent sweep may delete it too, which is
 * harmless. */
static int move_to_scratch(const struct hutch__call *call, const char *path,
                           struct hutch__path *moved, hutch_error **err)
{
    struct hutch__hex name;
    HUTCH_TRY(hutch__random_hex(&name, RANDOM_NAME_DIGITS, err));
    *moved = scratch_path(call, name.text);
    if (rename(path, moved->text) < 0)
        return hutch__fail_errno(err, "cannot delete '%s'", path);
    return 0;
}

int hutch__scratch_delete_later(const struct hutch__call *call, const char *path, hutch_error **err)
{
    /* The shim inherits the lock, so sweeps leave the tree alone for just as long as it runs. They
     * then delete whatever it could not. */
    HUTCH_AUTO_CLOSE int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct hutch__path moved;
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 ||
        move_to_scratch(call, path, &moved, NULL) < 0)
        return hutch__scratch_delete_atomically(call, path, err);
    HUTCH_AUTO_WORDS(steps);
    hutch__words_add(&steps, HUTCH_SHIM_DELETE);
    hutch__words_add(&steps, "path=%s", moved.text);
    struct hutch__shim_job job = {
        .process = { .name = "deleting files",
                     .fds = &lock,
                     .fd_count = 1,
                     .timeout_ms = call->timeout_ms },
        .directory = "/",
        .detach = true,
        .as_root = true,
        .steps = &steps,
    };
    return hutch__shim_run(call, &job, err);
}

static int move_and_delete(const struct hutch__call *call, const char *path, hutch_error **err)
{
    struct hutch__path moved;
    HUTCH_TRY(move_to_scratch(call, path, &moved, err));
    return hutch__scratch_delete(call, moved.text, err);
}

int hutch__scratch_delete_atomically(const struct hutch__call *call, const char *path,
                                     hutch_error **err)
{
    if (rmdir(path) == 0 || errno == ENOENT)
        return 0;
    HUTCH_AUTO_SCRATCH(scratch);
    if (hutch__scratch_make(&scratch, call, NULL) < 0)
        return move_and_delete(call, path, err);
    if (rename(path, hutch__path("%s/discarded", scratch.path.text).text) < 0 && errno != ENOENT)
        return hutch__fail_errno(err, "cannot delete '%s'", path);
    /* The deletion happens here and not in the scope cleanup, so that its failure is reported. */
    HUTCH_AUTO_CLOSE int lock = hutch__take_fd(&scratch.lock);
    return hutch__scratch_delete(call, scratch.path.text, err);
}

uint64_t hutch__scratch_measure(const struct hutch__call *call, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__shim_job job = {
        .process = { .name = "du",
                     .argv = (const char *[]){ "du", "-sk", "--", path, NULL },
                     .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR,
                     .cancel = call->cancel,
                     .output = &output },
        .directory = "/",
        .as_root = true,
    };
    hutch__shim_run(call, &job, NULL);
    uint64_t kibibytes = strtoull(hutch__buf_text(&output), NULL, 10);
    return kibibytes * 1024;
}

int hutch__scratch_delete_and_report(const struct hutch__call *call, const char *path,
                                     const char *kind, const char *name, hutch_pruned_fn visit,
                                     hutch_error **err)
{
    if (!visit)
        return hutch__scratch_delete_atomically(call, path, err);
    hutch_pruned pruned = { .kind = kind,
                            .name = name,
                            .size_bytes = hutch__scratch_measure(call, path) };
    HUTCH_TRY(hutch__scratch_delete_atomically(call, path, err));
    visit(call->user_data, &pruned);
    return 0;
}

/* `visit` may be NULL. */
static void delete_if_abandoned(const struct hutch__call *call, const char *name,
                                hutch_pruned_fn visit)
{
    struct hutch__scratch scratch = { .call = call, .lock = -1, .path = scratch_path(call, name) };
    if (!try_lock(&scratch))
        return;
    hutch_pruned pruned = { .kind = "leftover", .name = scratch.path.text };
    if (visit)
        pruned.size_bytes = hutch__scratch_measure(call, scratch.path.text);
    hutch__scratch_clear(&scratch);
    if (visit && access(scratch.path.text, F_OK) < 0)
        visit(call->user_data, &pruned);
}

void hutch__scratch_prune(const struct hutch__call *call, hutch_pruned_fn visit)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, scratch_path(call, "").text, NULL);
    for (int i = 0; i < listing.count; i++)
        delete_if_abandoned(call, listing.entries[i]->d_name, visit);
}

void hutch__scratch_sweep(const struct hutch__call *call)
{
    hutch__scratch_prune(call, NULL);
}
