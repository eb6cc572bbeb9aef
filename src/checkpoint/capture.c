#include "checkpoint/capture.h"

#include <fcntl.h>

#include "base/cancel.h"
#include "checkpoint/review_changes.h"
#include "engine/review_ops.h"
#include "review/directory.h"
#include "review/review.h"
#include "review/saved/saved.h"
#include "review/scan/stamp.h"
#include "wire/requests.h"

enum { CAPTURE_ATTEMPTS = 3 };

/* Captures a container that has stopped or is stopping. One that is stopping may still write to its
 * files, so the engine's stop() is called first, to wait until it has exited. */
static int capture_stopped(const struct hutch__call *call, struct hutch__container *container,
                           struct hutch__snapshot *out, hutch_error **err)
{
    HUTCH_TRY(call->engine->stop(call, container, HUTCH_STOP_GRACE_MS, err));
    container->running = false;
    return call->engine->checkpoints->capture(call, container, out, err);
}

/* The engine pauses the container while it copies the files. It returns HUTCH_EIN_USE if a process
 * ran anyway, and the copy is then repeated, since it may be inconsistent. It returns
 * HUTCH_ELINK_LOST if the container turns out to be stopping. */
static int capture_running(const struct hutch__call *call, struct hutch__container *container,
                           struct hutch__snapshot *out, hutch_error **err)
{
    int r = HUTCH_EIN_USE;
    for (int attempt = 0; r == HUTCH_EIN_USE && attempt < CAPTURE_ATTEMPTS; attempt++) {
        hutch__error_clear(err);
        r = call->engine->checkpoints->capture(call, container, out, err);
    }
    if (r != HUTCH_ELINK_LOST)
        return r;
    hutch__error_clear(err);
    return capture_stopped(call, container, out, err);
}

int hutch__capture_files(const struct hutch__call *call, struct hutch__container *container,
                         struct hutch__capture *out, hutch_error **err)
{
    if (container->running)
        return capture_running(call, container, &out->snapshot, err);
    return capture_stopped(call, container, &out->snapshot, err);
}

void hutch__capture_end(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__capture *capture)
{
    call->engine->checkpoints->end_capture(&capture->snapshot);
    if (*capture->review_changes.text)
        hutch__review_changes_leave(call, container->name, capture->review_changes.text);
}

static int fail_still_written(hutch_error **err)
{
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "a process keeps writing to its review volumes, so their files would not be "
                       "of one moment; end that process, or stop the sandbox first");
}

/* Gives a number that differs once a file of the clones has been written. */
static int fingerprint_clones(const struct hutch__review *review, uint64_t *out, hutch_error **err)
{
    *out = 0;
    for (size_t i = 0; i < review->count; i++) {
        const struct hutch__volume *volume = &review->volumes[i];
        uint64_t one;
        bool is_read = hutch__fingerprint(volume->clone, ".", &one);
        if (!is_read && errno == EACCES) {
            HUTCH_TRY(review->take_over(review->context, volume, err));
            is_read = hutch__fingerprint(volume->clone, ".", &one);
        }
        if (!is_read && hutch__errno_means_changed())
            return fail_still_written(err);
        /* The save meets what cannot be read too, and names its path. */
        if (!is_read && errno != EACCES)
            return hutch__fail_to_read(volume->target, err);
        *out += one;
    }
    return 0;
}

static int check_not_written(const struct hutch__review *review, uint64_t before, hutch_error **err)
{
    uint64_t now;
    HUTCH_TRY(fingerprint_clones(review, &now, err));
    return now == before ? 0 : fail_still_written(err);
}

/* The engine pauses the container only for its own copy. But if the clones are not written from
 * before they are saved until after that copy, then both are of the moment of the pause. */
static int save_around_pause(const struct hutch__call *call, struct hutch__container *container,
                             struct hutch__review *review, const char *directory,
                             struct hutch__capture *out, hutch_error **err)
{
    uint64_t before;
    HUTCH_TRY(fingerprint_clones(review, &before, err));
    /* Any write after this wait gives its file another time than the fingerprint has. */
    HUTCH_TRY(hutch__cancel_sleep(call->cancel, HUTCH_CLOCK_TICK_US / 1000, err));
    HUTCH_TRY(hutch__saved_write(review, directory, err));
    HUTCH_TRY(check_not_written(review, before, err));
    HUTCH_TRY(capture_running(call, container, &out->snapshot, err));
    int r = check_not_written(review, before, err);
    if (r < 0)
        call->engine->checkpoints->end_capture(&out->snapshot);
    return r;
}

static int save_stopped(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__review *review, const char *directory,
                        struct hutch__capture *out, hutch_error **err)
{
    /* One that is stopping may still write to its clones. */
    HUTCH_TRY(call->engine->stop(call, container, HUTCH_STOP_GRACE_MS, err));
    HUTCH_TRY(hutch__saved_write(review, directory, err));
    return call->engine->checkpoints->capture(call, container, &out->snapshot, err);
}

static int sync_changes(const char *directory, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(AT_FDCWD, directory);
    if (fd < 0 || !hutch__sync_file_system(fd))
        return hutch__fail_errno(err, "cannot sync '%s'", directory);
    return 0;
}

static int try_with_review(const struct hutch__call *call, struct hutch__container *container,
                           struct hutch__review *review, struct hutch__capture *out,
                           hutch_error **err)
{
    *out = (struct hutch__capture){ 0 };
    HUTCH_TRY(hutch__review_changes_create(call, container->name, &out->review_changes, err));
    struct hutch__path directory = hutch__review_changes_directory(call, out->review_changes.text);
    int r = container->running
                ? save_around_pause(call, container, review, directory.text, out, err)
                : save_stopped(call, container, review, directory.text, out, err);
    if (r < 0) {
        hutch__review_changes_leave(call, container->name, out->review_changes.text);
        return r;
    }
    out->review_size_bytes = call->engine->review->measure_tree(call, directory.text);
    r = sync_changes(directory.text, err);
    if (r < 0)
        hutch__capture_end(call, container, out);
    return r;
}

int hutch__capture_with_review(const struct hutch__call *call, struct hutch__container *container,
                               struct hutch__capture *out, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    if (call->engine->review)
        HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    if (!review.count)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the sandbox has no review volume; leave out --with-review "
                           "(`withReview`), or create one with --review .");
    if (!hutch__review_has_clones(&review))
        return hutch__fail(err, HUTCH_ESTATE,
                           "the sandbox's copy of the project is missing, or is that of an earlier "
                           "hutch; stop the sandbox and start it again first");
    HUTCH_AUTO(hutch_error) warning = NULL;
    review.warning = &warning;
    HUTCH_TRY(hutch__review_open(&review, err));
    int r = HUTCH_ECONFLICT;
    for (int attempt = 0; r == HUTCH_ECONFLICT && attempt < CAPTURE_ATTEMPTS; attempt++) {
        hutch__error_clear(err);
        r = try_with_review(call, container, &review, out, err);
    }
    hutch__review_end(&review, false);
    if (warning && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(warning));
    return r;
}

void hutch__capture_warn_of_review(const struct hutch__call *call,
                                   const struct hutch__container *container)
{
    HUTCH_AUTO_REVIEW(review);
    if (!call->on_warning || !call->engine->review ||
        hutch__review_from_container(call, container, &review, NULL) < 0 ||
        !hutch__review_has_clones(&review) || hutch__review_open(&review, NULL) < 0)
        return;
    int r = hutch__review_check_unchanged(&review, NULL);
    hutch__review_end(&review, false);
    if (r == HUTCH_EUNAPPLIED)
        call->on_warning(call->warning_data,
                         "the checkpoint does not have the pending changes of the sandbox's review "
                         "volumes; to include them, save it with --with-review (`withReview`)");
}
