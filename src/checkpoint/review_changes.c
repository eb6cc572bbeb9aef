#include "checkpoint/review_changes.h"

#include <string.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/checkpoint_store.h"
#include "engine/review_ops.h"
#include "state/home.h"

#define USERS_NAME "users"

const char *hutch__review_changes_id(const json_t *manifest)
{
    const char *id = hutch__json_string(manifest, HUTCH_REVIEW_CHANGES_MEMBER);
    return id && hutch__is_review_changes_id(id) ? id : NULL;
}

struct hutch__path hutch__review_changes_directory(const struct hutch__call *call, const char *id)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    return hutch__checkpoint_review_directory(&files, id);
}

/* With an empty name, this is the directory of the users. The caller frees it. It is NULL if memory
 * runs out. */
static char *user_path(const struct hutch__call *call, const char *id, const char *container_name)
{
    return hutch__text_format("%s/" USERS_NAME "/%s",
                              hutch__review_changes_directory(call, id).text, container_name);
}

static bool remove_user(const struct hutch__call *call, const char *id, const char *container_name)
{
    HUTCH_AUTO_FREE char *path = user_path(call, id, container_name);
    return path && unlink(path) == 0;
}

static int list_ids(const struct hutch__call *call, struct hutch__listing *out, hutch_error **err)
{
    if (!call->engine->checkpoints || !call->engine->review)
        return 0;
    return hutch__listing_read(out, hutch__review_changes_directory(call, "").text, err);
}

static bool is_in_list(const struct hutch__checkpoint_list *checkpoints, const char *id)
{
    for (size_t i = 0; i < checkpoints->count; i++) {
        const char *own = checkpoints->items[i].review_changes;
        if (own && strcmp(own, id) == 0)
            return true;
    }
    return false;
}

bool hutch__review_changes_have_checkpoint(const struct hutch__call *call, const char *id)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    return call->engine->checkpoints &&
           hutch__checkpoint_files_read(&files, &checkpoints, NULL) == 0 &&
           is_in_list(&checkpoints, id);
}

int hutch__review_changes_use(const struct hutch__call *call, const char *container_name,
                              const char *id, hutch_error **err)
{
    HUTCH_AUTO_FREE char *users = user_path(call, id, "");
    HUTCH_AUTO_FREE char *path = user_path(call, id, container_name);
    if (!users || !path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make_all(users, err));
    return hutch__file_write(path, "", 0, 0600, err);
}

int hutch__review_changes_create(const struct hutch__call *call, const char *container_name,
                                 struct hutch__hex *id, hutch_error **err)
{
    /* An older release would start a fork without the changes. */
    HUTCH_TRY(hutch__home_raise_format(call->home.text, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(hutch__random_hex(id, HUTCH_REVIEW_CHANGES_ID_DIGITS, err));
    return hutch__review_changes_use(call, container_name, id->text, err);
}

/* Only an empty directory can be removed, and it is made again for the next user. */
static bool has_users(const struct hutch__call *call, const char *id)
{
    HUTCH_AUTO_FREE char *users = user_path(call, id, "");
    return !users || (rmdir(users) < 0 && errno != ENOENT && errno != ENOTDIR);
}

static int delete_changes(const struct hutch__call *call, const char *id, hutch_pruned_fn visit,
                          hutch_error **err)
{
    const struct hutch__review_ops *ops = call->engine->review;
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    /* Otherwise a power cut could bring back a checkpoint whose changes are gone. */
    HUTCH_TRY(hutch__checkpoint_files_sync(&files, err));
    struct hutch__path directory = hutch__review_changes_directory(call, id);
    hutch_pruned pruned = { .kind = "leftover", .name = directory.text };
    if (visit)
        pruned.size_bytes = ops->measure_tree(call, directory.text);
    HUTCH_TRY(ops->delete_tree(call, id, directory.text, err));
    if (visit)
        visit(call->user_data, &pruned);
    return 0;
}

int hutch__review_changes_release(const struct hutch__call *call,
                                  const struct hutch__checkpoint_list *checkpoints,
                                  hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing ids = { 0 };
    HUTCH_TRY(list_ids(call, &ids, err));
    for (int i = 0; !checkpoints->any_damaged && i < ids.count; i++) {
        const char *id = ids.entries[i]->d_name;
        if (!is_in_list(checkpoints, id) && !has_users(call, id))
            HUTCH_TRY(delete_changes(call, id, visit, err));
    }
    return 0;
}

static int lock_and_release(const struct hutch__call *call, hutch_pruned_fn visit,
                            hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    return hutch__review_changes_release(call, &checkpoints, visit, err);
}

void hutch__review_changes_leave(const struct hutch__call *call, const char *container_name,
                                 const char *id)
{
    if (!remove_user(call, id, container_name))
        return;
    struct hutch__call uncancelled = *call;
    uncancelled.cancel = NULL;
    lock_and_release(&uncancelled, NULL, NULL);
}

void hutch__review_changes_leave_all(const struct hutch__call *call, const char *container_name)
{
    HUTCH_AUTO_LISTING struct hutch__listing ids = { 0 };
    list_ids(call, &ids, NULL);
    for (int i = 0; i < ids.count; i++)
        hutch__review_changes_leave(call, container_name, ids.entries[i]->d_name);
}

static int forget_if_stale(const struct hutch__call *call, const char *id,
                           const char *container_name, hutch__review_changes_needed_fn *is_needed,
                           hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, container_name, err));
    if (lock.is_held && !is_needed(call, container_name, id))
        remove_user(call, id, container_name);
    return 0;
}

int hutch__review_changes_prune(const struct hutch__call *call,
                                hutch__review_changes_needed_fn *is_needed, hutch_pruned_fn visit,
                                hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing ids = { 0 };
    HUTCH_TRY(list_ids(call, &ids, err));
    for (int i = 0; i < ids.count; i++) {
        const char *id = ids.entries[i]->d_name;
        HUTCH_AUTO_LISTING struct hutch__listing users = { 0 };
        HUTCH_AUTO_FREE char *path = user_path(call, id, "");
        if (!path)
            return hutch__fail_memory(err);
        hutch__listing_read(&users, path, NULL);
        for (int k = 0; k < users.count; k++)
            HUTCH_TRY(forget_if_stale(call, id, users.entries[k]->d_name, is_needed, err));
    }
    return ids.count ? lock_and_release(call, visit, err) : 0;
}
