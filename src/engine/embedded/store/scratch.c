#include "engine/embedded/store/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/file.h"
#include "engine/embedded/shim.h"
#include "state/lock.h"

/* Deleting a large tree may take this many ordinary deadlines. */
enum { DELETE_DEADLINES = 20 };

static struct hutch__path scratch_root(const struct hutch__call *call)
{
    return hutch__path("%s/embedded/scratch", call->home.text);
}

/* As root of the namespace, since a normal user cannot remove what subordinate ids own. It is not
 * cancellable: it is what cleans up after a cancel. `steps` may be NULL. */
static int run_rm(const struct hutch__call *call, const char *path,
                  const struct hutch__words *steps, hutch_error **err)
{
    struct hutch__shim_job job = {
        .process = { .name = "deleting files",
                     .argv = (const char *[]){ "rm", "-rf", "--", path, NULL },
                     .timeout_ms = call->timeout_ms * DELETE_DEADLINES },
        .directory = "/",
        .as_root = true,
        .steps = steps,
    };
    int r = hutch__shim_run(call, &job, err);
    /* Where no namespace can be made, no sandbox has run, and the files are plainly ours. */
    job.as_root = false;
    if (r == 0 || geteuid() == 0 || hutch__shim_run(call, &job, NULL) < 0)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__scratch_delete(const struct hutch__call *call, const char *path, hutch_error **err)
{
    return rmdir(path) == 0 ? 0 : run_rm(call, path, NULL, err);
}

static bool claim(struct hutch__scratch *scratch)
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
    struct hutch__path root = scratch_root(call);
    HUTCH_TRY(hutch__directory_make_all(root.text, err));
    scratch->call = call;
    /* A sweep may take the new directory before it is locked. */
    do {
        scratch->path = hutch__path("%s/XXXXXXXX", root.text);
        if (!mkdtemp(scratch->path.text))
            break;
        if (claim(scratch))
            return 0;
    } while (errno == EWOULDBLOCK || errno == ENOENT);
    return hutch__fail_errno(err, "cannot make a directory in '%s'", root.text);
}

void hutch__scratch_clear(struct hutch__scratch *scratch)
{
    if (scratch->lock < 0)
        return;
    hutch__scratch_delete(scratch->call, scratch->path.text, NULL);
    hutch__close(&scratch->lock);
}

/* This needs no new directory, for which a full disk has no room. The tree is not locked, so a
 * sweep may help to delete it. */
static int move_to_scratch(const struct hutch__call *call, const char *path,
                           struct hutch__path *moved, hutch_error **err)
{
    struct hutch__hex name;
    HUTCH_TRY(hutch__random_hex(&name, 8, err));
    *moved = hutch__path("%s/%s", scratch_root(call).text, name.text);
    return rename(path, moved->text) < 0 ? hutch__fail_errno(err, "cannot delete '%s'", path) : 0;
}

int hutch__scratch_delete_later(const struct hutch__call *call, const char *path, hutch_error **err)
{
    struct hutch__path moved;
    if (move_to_scratch(call, path, &moved, NULL) < 0)
        return hutch__scratch_delete(call, path, err);
    HUTCH_AUTO_WORDS(steps);
    hutch__words_add(&steps, "detach");
    return run_rm(call, moved.text, &steps, err);
}

int hutch__scratch_discard(const struct hutch__call *call, const char *path, hutch_error **err)
{
    if (rmdir(path) == 0 || errno == ENOENT)
        return 0;
    HUTCH_AUTO_SCRATCH(scratch);
    if (hutch__scratch_make(&scratch, call, NULL) < 0) {
        struct hutch__path moved;
        HUTCH_TRY(move_to_scratch(call, path, &moved, err));
        return hutch__scratch_delete(call, moved.text, err);
    }
    if (rename(path, hutch__path("%s/discarded", scratch.path.text).text) < 0 && errno != ENOENT)
        return hutch__fail_errno(err, "cannot delete '%s'", path);
    HUTCH_AUTO_CLOSE int lock = hutch__take_fd(&scratch.lock);
    return hutch__scratch_delete(call, scratch.path.text, err);
}

uint64_t hutch__scratch_measure(const struct hutch__call *call, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__shim_job job = {
        .process = { .name = "du",
                     .argv = (const char *[]){ "du", "-sk", "--", path, NULL },
                     .timeout_ms = call->timeout_ms * DELETE_DEADLINES,
                     .cancel = call->cancel,
                     .output = &output },
        .directory = "/",
        .as_root = true,
    };
    hutch__shim_run(call, &job, NULL);
    return strtoull(hutch__buf_text(&output), NULL, 10) << 10;
}

void hutch__scratch_prune(const struct hutch__call *call, hutch_pruned_fn visit)
{
    struct hutch__path root = scratch_root(call);
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, root.text, NULL);
    for (int i = 0; i < listing.count; i++) {
        HUTCH_AUTO_SCRATCH(orphan);
        orphan.call = call;
        orphan.path = hutch__path("%s/%s", root.text, listing.entries[i]->d_name);
        if (!claim(&orphan) || !visit)
            continue;
        uint64_t bytes = hutch__scratch_measure(call, orphan.path.text);
        hutch__scratch_clear(&orphan);
        if (access(orphan.path.text, F_OK) < 0)
            visit(call->user_data, &(hutch_pruned){ "leftover", orphan.path.text, bytes });
    }
}

void hutch__scratch_sweep(const struct hutch__call *call)
{
    hutch__scratch_prune(call, NULL);
}
