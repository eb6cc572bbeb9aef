#include "review/clone/checkout.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "review/clone/file_copy.h"

/* In the review's directory, which the sandbox cannot reach. It holds a new version before that is
 * swapped in, and the old one afterwards. */
#define STAGED_NAME "staged"

/* One write, and where it goes. The functions that take it return false and set errno if they fail.
 * ESTALE means that the sandbox has got there first. */
struct place {
    struct hutch__write *write;
    int staging; /* the directory of STAGED_NAME */
    int parent;
    const char *name;
};

static bool holds_old_version(const struct place *place, int directory, const char *name)
{
    struct stat status;
    if (!hutch__stat_entry(directory, name, &status))
        return false;
    struct hutch__stamp found = hutch__stamp_of(&status);
    errno = ESTALE;
    return hutch__stamps_match_but_for_ctime(&found, &place->write->stamp);
}

static bool remove_directory(const struct place *place)
{
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(place->parent, place->name);
    HUTCH_AUTO_WRITE_ACCESS(writable, directory);
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (hutch__stat_entry(directory, names.items[i], &status) && !hutch__side_of(&status).mode)
            unlinkat(directory, names.items[i], 0);
    }
    return unlinkat(place->parent, place->name, AT_REMOVEDIR) == 0;
}

/* Whether the old entry has to go before the new one can be made. */
static bool needs_removal(const struct hutch__write *write)
{
    return write->stamp.mode &&
           (!write->new.mode || S_ISDIR(write->stamp.mode) != S_ISDIR(write->new.mode));
}

static bool remove_old(const struct place *place)
{
    if (S_ISDIR(place->write->stamp.mode))
        return remove_directory(place);
    if (!holds_old_version(place, place->parent, place->name) ||
        renameat(place->parent, place->name, place->staging, STAGED_NAME) < 0)
        return false;
    if (holds_old_version(place, place->staging, STAGED_NAME))
        return true;
    hutch__move_to_free_name(place->staging, STAGED_NAME, place->parent, place->name);
    errno = ESTALE;
    return false;
}

/* A file that has not been read is known only by its stamp, so its copy keeps its time. Any other
 * gets the present time, so that a build notices it. */
static int copy_unread_file(const struct place *place)
{
    const struct hutch__write *write = place->write;
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(write->volume->project, write->path, &name);
    struct stat status;
    HUTCH_AUTO_CLOSE int from = parent < 0 ? -1 : hutch__open_file(parent, name, &status);
    if (from < 0) {
        errno = ESTALE;
        return -1;
    }
    struct hutch__file_copy copy = { .from = from,
                                     .status = &status,
                                     .directory = place->staging,
                                     .name = STAGED_NAME,
                                     .cancel = write->volume->review->cancel };
    int fd = hutch__file_copy(&copy);
    if (fd >= 0)
        futimens(fd, (const struct timespec[]){ status.st_atim, status.st_mtim });
    return fd;
}

static bool stage_link(const struct place *place)
{
    struct hutch__write *write = place->write;
    if (hutch__side_is_hashed(&write->new)) {
        HUTCH_AUTO_BUF struct hutch__buf target = { 0 };
        return hutch__write_read_content(write, &target, -1) &&
               symlinkat(hutch__buf_text(&target), place->staging, STAGED_NAME) == 0;
    }
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(write->volume->project, write->path, &name);
    return parent >= 0 && hutch__link_copy(parent, name, place->staging, STAGED_NAME);
}

static bool stage(const struct place *place)
{
    struct hutch__write *write = place->write;
    if (S_ISLNK(write->new.mode))
        return stage_link(place);
    bool is_hashed = hutch__side_is_hashed(&write->new);
    HUTCH_AUTO_CLOSE int fd = is_hashed ? openat(place->staging, STAGED_NAME,
                                                 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                                        : copy_unread_file(place);
    if (fd < 0 || (is_hashed && !hutch__write_read_content(write, NULL, fd)) ||
        fchmod(fd, write->new.mode & 0777) < 0)
        return false;
    return hutch__file_set_time(fd, write->modified_ns);
}

static bool swap_in(const struct place *place)
{
    if (!place->write->stamp.mode || needs_removal(place->write))
        return hutch__move_to_free_name(place->staging, STAGED_NAME, place->parent, place->name);
    if (!holds_old_version(place, place->parent, place->name))
        return false;
    if (!hutch__exchange_names(place->staging, STAGED_NAME, place->parent, place->name))
        return errno == EOPNOTSUPP &&
               renameat(place->staging, STAGED_NAME, place->parent, place->name) == 0;
    if (holds_old_version(place, place->staging, STAGED_NAME))
        return true;
    hutch__exchange_names(place->staging, STAGED_NAME, place->parent, place->name);
    errno = ESTALE;
    return false;
}

static bool make_new(const struct place *place)
{
    struct hutch__write *write = place->write;
    struct stat owner;
    if (fstat(place->parent, &owner) < 0)
        return false;
    if (S_ISDIR(write->new.mode))
        return mkdirat(place->parent, place->name, (write->new.mode & 0777) | S_IRWXU) == 0 &&
               hutch__set_owner(place->parent, place->name, &owner);
    struct stat staged;
    if (!stage(place) || !hutch__set_owner(place->staging, STAGED_NAME, &owner) ||
        !hutch__stat_entry(place->staging, STAGED_NAME, &staged) || !swap_in(place))
        return false;
    /* The stamp vouches for the content only if the sandbox has not written the file already. */
    struct stat placed;
    hutch__stat_entry(place->parent, place->name, &placed);
    struct hutch__stamp expected = hutch__stamp_of(&staged);
    struct hutch__stamp found = hutch__stamp_of(&placed);
    if (hutch__stamps_match_but_for_ctime(&expected, &found) && hutch__short_stamp(&staged))
        write->written_stamp = hutch__short_stamp(&placed);
    return true;
}

static bool make_new_in_place_of_old(const struct place *place)
{
    if (!holds_old_version(place, place->parent, place->name) ||
        unlinkat(place->parent, place->name, 0) < 0)
        return false;
    place->write->stamp = (struct hutch__stamp){ 0 };
    return make_new(place);
}

static bool set_directory_mode(const struct place *place)
{
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(place->parent, place->name);
    return directory >= 0 && fchmod(directory, place->write->new.mode & 0777) == 0;
}

struct checkout {
    struct hutch__volume *volume;
    struct hutch__cursor cursor;
    bool has_taken_over;
};

static void checkout_clear(struct checkout *checkout)
{
    hutch__cursor_clear(&checkout->cursor);
}

/* If the sandbox has put a directory in a file's place at the moment of a swap, that may be here
 * now. It is moved aside, and goes with the review. */
static void clear_staged(int staging)
{
    struct stat status;
    if (unlinkat(staging, STAGED_NAME, 0) == 0 || errno == ENOENT ||
        !hutch__stat_entry(staging, STAGED_NAME, &status))
        return;
    char name[64];
    snprintf(name, sizeof(name), STAGED_NAME "-%llu", (unsigned long long)status.st_ino);
    renameat(staging, STAGED_NAME, staging, name);
}

static bool try_action(struct checkout *checkout, struct hutch__write *write,
                       bool (*action)(const struct place *))
{
    struct place place = { .write = write, .staging = write->volume->review->lock };
    place.parent = hutch__cursor_parent(&checkout->cursor, write->path, &place.name);
    if (place.parent < 0)
        return false;
    /* A call that was killed may have left something. */
    clear_staged(place.staging);
    HUTCH_AUTO_WRITE_ACCESS(writable, place.parent);
    bool is_done = action(&place);
    int cause = errno;
    clear_staged(place.staging);
    errno = cause;
    return is_done;
}

static int run_action(struct checkout *checkout, struct hutch__write *write,
                      bool (*action)(const struct place *), hutch_error **err)
{
    const struct hutch__review *review = write->volume->review;
    if (write->volume != checkout->volume) {
        checkout_clear(checkout);
        *checkout = (struct checkout){ .volume = write->volume,
                                       .cursor = { .root = write->volume->clone, .parent = -1 } };
    }
    HUTCH_TRY(hutch__cancel_check(review->cancel, err));
    if (try_action(checkout, write, action))
        return 0;
    if ((errno == EACCES || errno == EPERM) && !checkout->has_taken_over) {
        checkout->has_taken_over = true;
        HUTCH_TRY(review->take_over(review->context, write->volume, err));
        if (try_action(checkout, write, action))
            return 0;
    }
    bool replaces_file = action == make_new && write->stamp.mode && !needs_removal(write);
    if ((errno == ENOSPC || errno == EDQUOT) && replaces_file && write->may_make_room &&
        try_action(checkout, write, make_new_in_place_of_old))
        return 0;
    write->is_skipped = true;
    if (errno == EAGAIN || errno == EEXIST || errno == ENOTEMPTY || hutch__errno_means_changed())
        return 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return hutch__fail(err, HUTCH_ENO_SPACE,
                           "cannot write '%.300s' in the sandbox (%s); free some space on the disk "
                           "of HUTCH_HOME, or first discard a file that the sandbox has added",
                           write->path, strerror(errno));
    if (errno == ECANCELED || errno == ENOMEM || errno == EBADMSG)
        return hutch__fail_to_read(write->path, err);
    return hutch__fail_errno(err, "cannot write '%.300s' in the sandbox", write->path);
}

/* How far a write has come. */
struct progress {
    bool is_removed;
    bool is_made;
};

static int run_removals(struct checkout *checkout, struct hutch__writes *writes,
                        struct progress *progress, hutch_error **err)
{
    for (size_t left = writes->count; left > 0; left--) {
        struct hutch__write *write = &writes->items[left - 1];
        if (!needs_removal(write))
            continue;
        HUTCH_TRY(run_action(checkout, write, remove_old, err));
        progress[left - 1].is_removed = !write->is_skipped;
    }
    hutch__cursor_clear(&checkout->cursor);
    return 0;
}

/* Removals come first only if they free a name or needed space. Otherwise they come last, so that a
 * call that is killed during a rename leaves the file under both names, and not under neither. */
static bool removes_first(const struct hutch__writes *writes)
{
    for (size_t i = 0; i < writes->count; i++) {
        const struct hutch__write *write = &writes->items[i];
        if (write->may_make_room || write->twin_inode || (needs_removal(write) && write->new.mode))
            return true;
    }
    return false;
}

static int run_writes(struct hutch__writes *writes, struct progress *progress, hutch_error **err)
{
    HUTCH_CLEANUP(checkout_clear) struct checkout checkout = { .cursor = { .parent = -1 } };
    bool has_removed = removes_first(writes);
    if (has_removed)
        HUTCH_TRY(run_removals(&checkout, writes, progress, err));
    for (size_t i = 0; i < writes->count; i++) {
        struct hutch__write *write = &writes->items[i];
        bool is_there = S_ISDIR(write->stamp.mode) && S_ISDIR(write->new.mode);
        if (write->new.mode && !write->is_skipped && !is_there)
            HUTCH_TRY(run_action(&checkout, write, make_new, err));
        progress[i].is_made = !write->is_skipped && (write->new.mode || !needs_removal(write));
    }
    if (!has_removed)
        HUTCH_TRY(run_removals(&checkout, writes, progress, err));
    /* Modes are set from the bottom up, since one may forbid entering its directory. */
    for (size_t left = writes->count; left > 0; left--) {
        struct hutch__write *write = &writes->items[left - 1];
        if (S_ISDIR(write->new.mode) && !write->is_skipped)
            HUTCH_TRY(run_action(&checkout, write, set_directory_mode, err));
    }
    return 0;
}

int hutch__checkout(struct hutch__writes *writes, struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_AUTO_FREE struct progress *progress = calloc(writes->count + 1, sizeof(*progress));
    if (!progress)
        return hutch__fail_memory(err);
    int r = run_writes(writes, progress, err);
    for (size_t i = 0; i < writes->count; i++) {
        struct hutch__write *write = &writes->items[i];
        bool is_done = progress[i].is_made || (progress[i].is_removed && !write->new.mode);
        write->is_skipped = !is_done;
        if (!is_done && write->origin)
            write->origin->is_unmerged = true;
    }
    for (size_t i = 0; i < writes->count; i++) {
        const struct hutch__write *write = &writes->items[i];
        struct hutch__delta delta = { .place = HUTCH_DELTA_VIEW,
                                      .volume = write->volume,
                                      .before = write->old,
                                      .stamps[HUTCH_IN_CLONE] = write->written_stamp };
        if (!write->is_skipped)
            delta.after = write->new;
        if (!write->is_skipped || progress[i].is_removed)
            HUTCH_TRY(hutch__deltas_add(deltas, delta, write->path, err));
    }
    return r;
}
