#include "engine/program/checkpoints/reset.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/program/checkpoints/names.h"
#include "engine/program/checkpoints/recreate.h"
#include "engine/program/checkpoints/step.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/guest_directory.h"
#include "engine/program/driver/inspect.h"

struct reset {
    struct hutch__call *call; /* it cannot be cancelled */
    const char *name;
    struct hutch__own_name spare;
    struct hutch__lock lock;
    char *markers; /* the directory */
    char *marker;
};

static void reset_clear(struct reset *reset)
{
    hutch__lock_release(&reset->lock);
    free(reset->call);
    free(reset->markers);
    free(reset->marker);
}

static struct hutch__path marker_path(const struct hutch__call *call, const char *name)
{
    return hutch__path("%s/%s/resets/%s", call->home.text, call->engine->name, name);
}

static bool has_marker(const struct hutch__call *call, const char *name)
{
    return access(marker_path(call, name).text, F_OK) == 0;
}

static int write_marker(const struct reset *reset, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(reset->markers, err));
    HUTCH_TRY(hutch__file_write(reset->marker, "", 0, 0600, err));
    return hutch__file_sync(reset->markers, err);
}

static struct hutch__own_name lock_name(const char *spare)
{
    struct hutch__own_name name;
    snprintf(name.text, sizeof(name.text), "_%.100s", spare);
    return name;
}

/* The lock is not the container's, since a caller of `find` may or may not hold that. */
static int reset_init(struct reset *reset, const struct hutch__call *call, const char *name,
                      hutch_error **err)
{
    struct hutch__hex key;
    HUTCH_TRY(hutch__home_key_ensure(call, &key, err));
    reset->name = name;
    reset->spare = hutch__spare_name(&key, name);
    reset->call = hutch__call_without_cancel(call);
    reset->markers = strdup(marker_path(call, "").text);
    reset->marker = reset->markers ? hutch__text_format("%s%s", reset->markers, name) : NULL;
    if (!reset->call || !reset->marker)
        return hutch__fail_memory(err);
    return hutch__call_lock(call, &reset->lock, lock_name(reset->spare.text).text, err);
}

static int delete_container(const struct reset *reset, const char *id, hutch_error **err)
{
    int r = hutch__step_call(reset->call, &reset->lock, reset->call->engine->dialect->remove, id,
                             NULL, err);
    return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
}

/* ---- Replacing the container ---- */

static int copy_spare(const struct reset *reset, hutch_error **err)
{
    HUTCH_AUTO_ORIGIN(origin);
    HUTCH_TRY(hutch__origin_read(reset->call, reset->spare.text, &origin, err));
    HUTCH_TRY(hutch__recreate(reset->call, &origin, reset->name, reset->name, &reset->lock, err));
    return delete_container(reset, reset->spare.text, err);
}

/* The old container has been deleted. */
static int put_spare_in_place(const struct reset *reset, hutch_error **err)
{
    const struct hutch__call *call = reset->call;
    int r =
        hutch__checkpoint_dialect(call)->can_rename
            ? hutch__step_call(call, &reset->lock, "rename", reset->spare.text, reset->name, err)
            : copy_spare(reset, err);
    if (r < 0)
        return hutch__wrap(err, r,
                           "the reset is half done, and the next call will try to finish it; "
                           "deleting the container '%s' gives up the sandbox",
                           reset->spare.text);
    unlink(reset->marker);
    return 0;
}

static int give_up(const struct reset *reset, hutch_error **err)
{
    unlink(reset->marker);
    return delete_container(reset, reset->spare.text, err);
}

/* Reads the container's origin, and fails unless a new container could take its place. */
static int read_replaceable(const struct hutch__call *call, const char *name,
                            struct hutch__origin *origin, hutch_error **err)
{
    HUTCH_TRY(hutch__origin_read(call, name, origin, err));
    HUTCH_TRY(hutch__driver_check_home(call, &origin->container, err));
    const char *path = hutch__origin_unnamed_mount(call, origin);
    if (!path)
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "the volume at '%.200s' has no name, so a new container would not "
                       "have it; create the sandbox with a named volume there",
                       path);
}

int hutch__program_check_reset(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO_ORIGIN(origin);
    return read_replaceable(call, container->name, &origin, err);
}

/* A failure leaves the old container as it was. */
static int make_spare(const struct reset *reset, const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_ORIGIN(origin);
    HUTCH_TRY(read_replaceable(call, reset->name, &origin, err));
    HUTCH_TRY(delete_container(reset, reset->spare.text, err));
    HUTCH_TRY(write_marker(reset, err));
    int r = hutch__recreate(call, &origin, reset->name, reset->spare.text, &reset->lock, err);
    if (r == 0)
        r = hutch__cancel_check(call->cancel, err);
    if (r < 0)
        give_up(reset, NULL);
    return r;
}

/* Whether the engine has refused to delete the container, and is not just slow or out of reach. */
static bool has_refused(const struct reset *reset, int code)
{
    HUTCH_AUTO_CONTAINER(old);
    return code == HUTCH_EENGINE_FAILED &&
           hutch__driver_find(reset->call, reset->name, &old, NULL) == 0 &&
           hutch__container_exists(&old);
}

int hutch__program_reset(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err)
{
    HUTCH_CLEANUP(reset_clear) struct reset reset = { 0 };
    HUTCH_TRY(reset_init(&reset, call, container->name, err));
    HUTCH_TRY(make_spare(&reset, call, err));
    int r = delete_container(&reset, container->id, err);
    if (r == 0)
        return put_spare_in_place(&reset, err);
    if (has_refused(&reset, r))
        give_up(&reset, NULL);
    return r;
}

/* ---- After a kill ---- */

static int finish(const struct reset *reset, hutch_error **err)
{
    HUTCH_AUTO_CONTAINER(spare);
    HUTCH_AUTO_CONTAINER(current);
    HUTCH_TRY(hutch__driver_find(reset->call, reset->spare.text, &spare, err));
    HUTCH_TRY(hutch__driver_find(reset->call, reset->name, &current, err));
    if (!hutch__container_exists(&spare)) {
        /* If neither exists, they may be in another daemon, which still needs the marker. */
        if (hutch__container_exists(&current))
            unlink(reset->marker);
        return 0;
    }
    if (!hutch__container_exists(&current))
        return put_spare_in_place(reset, err);
    /* Another program may have worked in the container since, so it stays. On Apple it may also be
     * the copy of the spare, and then deleting the spare is all that was left to do. */
    if (!hutch__json_flag(current.document, "isBeingDeleted"))
        return give_up(reset, err);
    HUTCH_TRY(delete_container(reset, current.id, err));
    return put_spare_in_place(reset, err);
}

int hutch__reset_settle(const struct hutch__call *call, const char *container_name,
                        bool *was_needed, hutch_error **err)
{
    *was_needed = has_marker(call, container_name);
    if (!*was_needed)
        return 0;
    HUTCH_CLEANUP(reset_clear) struct reset reset = { 0 };
    HUTCH_TRY(reset_init(&reset, call, container_name, err));
    return has_marker(call, container_name) ? finish(&reset, err) : 0;
}

int hutch__reset_settle_all(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing markers = { 0 };
    HUTCH_TRY(hutch__listing_read(&markers, marker_path(call, "").text, err));
    for (int i = 0; i < markers.count; i++) {
        bool was_needed;
        hutch__reset_settle(call, markers.entries[i]->d_name, &was_needed, NULL);
    }
    return hutch__cancel_check(call->cancel, err);
}

static int find_marker_of_spare(const struct hutch__call *call, const struct hutch__hex *key,
                                const char *spare, bool *out, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing markers = { 0 };
    HUTCH_TRY(hutch__listing_read(&markers, marker_path(call, "").text, err));
    *out = false;
    for (int i = 0; i < markers.count && !*out; i++)
        *out = strcmp(hutch__spare_name(key, markers.entries[i]->d_name).text, spare) == 0;
    return 0;
}

static int prune_spare(const struct hutch__call *call, const struct hutch__hex *key,
                       const char *spare, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, lock_name(spare).text, err));
    bool is_needed = true;
    if (lock.is_held)
        HUTCH_TRY(find_marker_of_spare(call, key, spare, &is_needed, err));
    if (is_needed)
        return 0;
    int r = hutch__step_call(call, &lock, call->engine->dialect->remove, spare, NULL, err);
    if (r == 0)
        visit(call->user_data, &(hutch_pruned){ .kind = "leftover", .name = spare });
    return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
}

int hutch__reset_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    struct hutch__hex key;
    HUTCH_TRY(hutch__home_key_read(call, &key, err));
    if (!*key.text)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, call->engine->dialect->list_containers, NULL, &names,
                                         err));
    char *rest = names.data;
    for (char *name = hutch__next_line(&rest); name; name = hutch__next_line(&rest))
        if (hutch__is_spare_name(&key, name))
            HUTCH_TRY(prune_spare(call, &key, name, visit, err));
    return 0;
}
