#include "review/volume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "review/directory.h"

enum { KEY_DIGITS = 16 };

struct hutch__hex hutch__volume_key(const char *target)
{
    struct hutch__hex key = hutch__sha256(target, strlen(target));
    key.text[KEY_DIGITS] = '\0';
    return key;
}

struct hutch__path hutch__volume_state_file(const struct hutch__volume *volume, const char *name)
{
    return hutch__path("%s/%s", volume->state_directory, name);
}

bool hutch__volume_has_clone(const struct hutch__volume *volume)
{
    return access(hutch__volume_state_file(volume, HUTCH_BASE_NAME).text, F_OK) == 0 ||
           errno != ENOENT;
}

int hutch__volume_open_project(struct hutch__volume *volume, hutch_error **err)
{
    if (volume->project < 0)
        volume->project = hutch__open_directory(AT_FDCWD, volume->project_path);
    if (volume->project < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the review volume '%s' cannot be opened (%s); it must be a directory "
                           "that you can read",
                           volume->project_path, strerror(errno));
    return 0;
}

int hutch__volume_reload(struct hutch__volume *volume, hutch_error **err)
{
    hutch__entries_clear(&volume->base);
    hutch__entries_clear(&volume->view);
    HUTCH_TRY(hutch__entries_open(&volume->base,
                                  hutch__volume_state_file(volume, HUTCH_BASE_NAME).text, err));
    /* Without its view, a volume loses no change. They all merely become the next step. */
    hutch__entries_open(&volume->view, hutch__volume_state_file(volume, HUTCH_VIEW_NAME).text,
                        NULL);
    return 0;
}

int hutch__volume_make_rules(const struct hutch__volume *volume, const char *const *exclude,
                             struct hutch__rules **out, hutch_error **err)
{
    struct hutch__rules_source source = { .project_path = volume->project_path,
                                          .project = volume->project,
                                          .clone = volume->clone,
                                          .exclude = exclude,
                                          .warning = volume->review->warning };
    return hutch__rules_new(&source, out, err);
}

int hutch__volume_forget_rules(struct hutch__volume *volume, hutch_error **err)
{
    hutch__rules_free(HUTCH_TAKE(volume->rules));
    return hutch__volume_make_rules(volume, NULL, &volume->rules, err);
}

static int open_clone(struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path path = hutch__volume_state_file(volume, HUTCH_CLONE_NAME);
    hutch__close(&volume->clone);
    volume->clone = hutch__open_directory(AT_FDCWD, path.text);
    /* The sandbox can set the mode of the top directory, which is never reviewed. */
    if (volume->clone < 0 && errno == EACCES) {
        HUTCH_TRY(volume->review->take_over(volume->review->context, volume, err));
        chmod(path.text, 0755);
        volume->clone = hutch__open_directory(AT_FDCWD, path.text);
    }
    if (volume->clone < 0)
        return hutch__fail_errno(err, "cannot open the sandbox's copy of the project, '%s'",
                                 path.text);
    return 0;
}

int hutch__volume_open(struct hutch__volume *volume, hutch_error **err)
{
    HUTCH_TRY(hutch__volume_open_project(volume, err));
    HUTCH_TRY(open_clone(volume, err));
    volume->has_private_repository =
        access(hutch__volume_state_file(volume, HUTCH_PRIVATE_REPOSITORY_NAME).text, F_OK) == 0;
    HUTCH_TRY(hutch__volume_reload(volume, err));
    return hutch__volume_forget_rules(volume, err);
}

struct hutch__repository hutch__volume_repository(const struct hutch__volume *volume,
                                                  const char *path)
{
    return (struct hutch__repository){ .project_path = volume->project_path,
                                       .project = volume->project,
                                       .clone = volume->clone,
                                       .path = path,
                                       .state_directory = volume->state_directory,
                                       .git = volume->review->git };
}

int hutch__volume_select_all(struct hutch__volume *volume, hutch_error **err)
{
    hutch__selection_clear(&volume->selection);
    return hutch__selection_add_tree(&volume->selection, "", err);
}

bool hutch__volume_has_own_git_at(const struct hutch__volume *volume, const char *path)
{
    if (!volume->has_private_repository || strcmp(hutch__path_last_name(path), ".git") != 0)
        return false;
    /* That of a submodule is a file on the host, and was made a directory with the top one. */
    struct hutch__entry base;
    hutch__entries_find(&volume->base, path, &base);
    return strcmp(path, ".git") == 0 || S_ISREG(base.side.mode);
}

bool hutch__volume_hides(const struct hutch__volume *volume, const char *path)
{
    for (size_t i = 0; i < volume->mount_point_count; i++)
        if (strcmp(path, volume->mount_points[i].path) == 0)
            return true;
    return hutch__volume_has_own_git_at(volume, path);
}

struct hutch__side hutch__volume_viewed(const struct hutch__volume *volume, const char *path)
{
    struct hutch__entry entry;
    if (!hutch__entries_find(&volume->view, path, &entry))
        hutch__entries_find(&volume->base, path, &entry);
    return entry.side;
}

static void volume_clear(struct hutch__volume *volume)
{
    hutch__rules_free(volume->rules);
    hutch__entries_clear(&volume->base);
    hutch__entries_clear(&volume->view);
    hutch__close(&volume->project);
    hutch__close(&volume->clone);
    hutch__selection_clear(&volume->selection);
    for (size_t i = 0; i < volume->mount_point_count; i++)
        free(volume->mount_points[i].path);
    free(volume->mount_points);
    free(volume->state_directory);
    free(volume->target);
    free(volume->project_path);
}

static int lock_if_free(void *context, bool *is_held, hutch_error **err)
{
    const struct hutch__review *review = context;
    *is_held = hutch__lock_try(review->lock, review->directory, LOCK_EX);
    if (*is_held)
        return 0;
    if (errno == EWOULDBLOCK) {
        if (!review->lock_deadline_ms || hutch__now_ms() < review->lock_deadline_ms)
            return 0;
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "another call on the sandbox's review volumes is taking long");
    }
    if (errno == ENOENT)
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
                                   "the sandbox has just been destroyed or reset");
    return hutch__fail_errno(err, "cannot lock '%s'", review->directory);
}

static char *describe_lock_holder(void *context)
{
    (void)context;
    return strdup("another call on the sandbox's review volumes");
}

int hutch__review_lock(struct hutch__review *review, hutch_error **err)
{
    if (review->objects >= 0)
        return 0;
    hutch__close(&review->lock);
    review->lock = hutch__open_directory(AT_FDCWD, review->directory);
    if (review->lock < 0)
        return hutch__fail_errno(err, "cannot open '%s'", review->directory);
    struct hutch__lock_attempt attempt = { .take_if_free = lock_if_free,
                                           .describe_holder = describe_lock_holder,
                                           .context = review };
    HUTCH_TRY(hutch__lock_retry(&attempt, &review->lock_wait, err));
    review->objects = hutch__open_directory(review->lock, "objects");
    if (review->objects < 0 && errno == ENOENT && mkdirat(review->lock, "objects", 0700) == 0)
        review->objects = hutch__open_directory(review->lock, "objects");
    if (review->objects < 0)
        return hutch__fail_errno(err, "cannot open '%s/objects'", review->directory);
    return 0;
}

void hutch__review_unlock(const struct hutch__review *review)
{
    if (review->lock >= 0)
        flock(review->lock, LOCK_UN);
}

int hutch__review_open(struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__review_lock(review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__volume_open(&review->volumes[i], err));
    return 0;
}

void hutch__review_clear(struct hutch__review *review)
{
    for (size_t i = 0; i < review->count; i++)
        volume_clear(&review->volumes[i]);
    free(review->volumes);
    hutch__git_free(review->git);
    hutch__close(&review->objects);
    /* Closing is not enough: if another thread has just forked, the child would keep the lock. */
    hutch__review_unlock(review);
    hutch__close(&review->lock);
    free(review->directory);
    *review = HUTCH_NO_REVIEW;
}
