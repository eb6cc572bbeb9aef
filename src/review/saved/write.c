/* Saving a review's pending changes. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "review/git/repository/files.h"
#include "review/record.h"
#include "review/recovery.h"
#include "review/saved/blobs.h"
#include "review/saved/git_objects.h"
#include "review/saved/private_repository.h"
#include "review/saved/saved.h"
#include "review/scan/stamp.h"
#include "review/store/objects.h"

/* A file of a repository that the host's git lacks is stored only up to this size. */
enum { UNCOMMITTED_MAX = 1 << 20 };

struct saver {
    struct hutch__volume *volume;
    struct hutch__saved_volume saved;
    struct hutch__cursor clone;
    struct hutch__cursor project;
    struct hutch__host_objects host_objects;
    bool has_taken_over;
};

static void saver_clear(struct saver *saver)
{
    hutch__saved_volume_clear(&saver->saved);
    hutch__cursor_clear(&saver->clone);
    hutch__cursor_clear(&saver->project);
    hutch__host_objects_clear(&saver->host_objects);
}

static int fail_to_save(const char *path, hutch_error **err)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return hutch__fail(err, HUTCH_ENO_SPACE,
                           "the disk of HUTCH_HOME has no room for the review changes; free some");
    return hutch__fail_to_read(path, err);
}

/* Returns false and sets errno if it fails. */
static bool try_to_read(struct saver *saver, struct hutch__entry *entry, bool stores)
{
    struct hutch__found found;
    if (!hutch__find(saver->volume, &saver->clone, entry->path, &found))
        return false;
    errno = ESTALE;
    if (hutch__side_of(&found.status).mode != entry->side.mode)
        return false;
    hutch__saved_set_time(entry, hutch__stamp_of(&found.status).modified_ns);
    if (stores)
        return hutch__object_store(&saver->saved.store, found.directory, found.name, &entry->side);
    return hutch__identify(saver->volume, HUTCH_IN_CLONE, &found, HUTCH_READ_HASH, &entry->side);
}

/* Gives the entry the hash and the time of the clone's file or link, and may store that too. */
static int read_from_clone(struct saver *saver, struct hutch__entry *entry, bool stores,
                           hutch_error **err)
{
    const struct hutch__review *review = saver->volume->review;
    if (try_to_read(saver, entry, stores))
        return 0;
    if (errno == EACCES && !saver->has_taken_over) {
        saver->has_taken_over = true;
        HUTCH_TRY(review->take_over(review->context, saver->volume, err));
        if (try_to_read(saver, entry, stores))
            return 0;
    }
    return fail_to_save(entry->path, err);
}

/* Stores the clone's file or link. `tree` is for hutch__classify_path(). */
static int store_file(struct saver *saver, struct hutch__entry *entry, struct hutch__buf *tree,
                      hutch_error **err)
{
    enum hutch__path_kind kind;
    HUTCH_TRY(hutch__classify_path(saver->volume, entry, tree, &kind, err));
    if (hutch__is_immutable_object(entry, kind) &&
        hutch__host_objects_link(&saver->host_objects, tree->data, &saver->saved, entry))
        return 0;
    return read_from_clone(saver, entry, true, err);
}

/* Stores a version of the base, if the review has it. */
static int keep_version(struct saver *saver, struct hutch__entry base, hutch_error **err)
{
    const struct hutch__review *review = saver->volume->review;
    struct hutch__side copied = base.side;
    if (!hutch__object_exists(review, &base.side) ||
        hutch__object_exists(&saver->saved.store, &base.side) ||
        hutch__object_store(&saver->saved.store, review->objects, base.side.hash.text, &copied))
        return 0;
    return fail_to_save(base.path, err);
}

/* Writes one of the volume's lists, and opens it. */
static int write_list(const struct saver *saver, const char *name, const struct hutch__buf *text,
                      struct hutch__entries *out, hutch_error **err)
{
    if (text->failed)
        return hutch__fail_memory(err);
    struct hutch__path path = hutch__saved_file(&saver->saved, name);
    HUTCH_TRY(hutch__file_write(path.text, hutch__buf_text(text), text->length, 0600, err));
    return hutch__entries_open(out, path.text, err);
}

static int save_changes(struct saver *saver, const struct hutch__changes *changes,
                        hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        struct hutch__entry entry = { .path = change->path, .side = change->new };
        if (hutch__side_has_content(&entry.side))
            HUTCH_TRY(store_file(saver, &entry, &tree, err));
        hutch__entry_append_record(&text, &entry);
        struct hutch__entry base = { .path = change->path, .side = change->old };
        HUTCH_TRY(keep_version(saver, base, err));
    }
    return write_list(saver, HUTCH_SAVED_CHANGES_NAME, &text, &saver->saved.changes, err);
}

/* Whether the project's file has the hash of `entry`. */
static bool project_has(struct saver *saver, const struct hutch__entry *entry)
{
    struct hutch__found found;
    struct hutch__side side;
    return hutch__look_at(saver->volume, &saver->project, HUTCH_READ_HASH, entry->path, &found,
                          &side, NULL) == 0 &&
           hutch__sides_equal(&side, &entry->side);
}

static bool project_has_base(struct saver *saver, const char *path)
{
    struct hutch__found found;
    return hutch__find(saver->volume, &saver->project, path, &found) &&
           hutch__found_is_base(&found, HUTCH_IN_PROJECT);
}

/* A new clone needs this file of an ignored tree as it is now. The hash shows whether the project
 * still has it then, even if a package manager has written it again. */
static int note_ignored_file(struct saver *saver, struct hutch__entry *entry, hutch_error **err)
{
    HUTCH_TRY(read_from_clone(saver, entry, false, err));
    if (project_has_base(saver, entry->path) || project_has(saver, entry))
        return 0;
    return read_from_clone(saver, entry, true, err);
}

/* `reviewed` receives the reviewed files that the sandbox has left as they were. */
static int save_base(struct saver *saver, struct hutch__entry_list *reviewed, hutch_error **err)
{
    const struct hutch__volume *volume = saver->volume;
    struct hutch__saved_volume *saved = &saver->saved;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    for (size_t offset = 0; offset < volume->base.size;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&volume->base, offset, &entry);
        if (hutch__side_has_content(&entry.side) && !hutch__saved_changes_in(saved, entry.path)) {
            enum hutch__path_kind kind;
            HUTCH_TRY(hutch__classify_path(volume, &entry, &tree, &kind, err));
            if (kind == HUTCH_PATH_REVIEWED)
                HUTCH_TRY(hutch__entry_list_add(reviewed, entry, err));
            else if (kind == HUTCH_PATH_GIT_STATE || hutch__is_immutable_object(&entry, kind))
                HUTCH_TRY(store_file(saver, &entry, &tree, err));
            else if (kind == HUTCH_PATH_IGNORED && hutch__saved_changes_in(saved, tree.data))
                HUTCH_TRY(note_ignored_file(saver, &entry, err));
        }
        entry.stamps[HUTCH_IN_CLONE] = 0;
        hutch__entry_append_record(&text, &entry);
    }
    return write_list(saver, HUTCH_BASE_NAME, &text, &saved->base, err);
}

/* Only in a repository can a refresh hold back the host's edit of a file that the sandbox has left
 * alone. So only there is such a file needed again, and git has most of them. */
static int save_repository_files(struct saver *saver, const struct hutch__entry_list *reviewed,
                                 hutch_error **err)
{
    const struct hutch__volume *volume = saver->volume;
    struct hutch__saved_volume *saved = &saver->saved;
    HUTCH_AUTO_ENTRY_LIST(blobs);
    for (size_t i = 0; i < reviewed->count; i++) {
        const struct hutch__entry *file = &reviewed->items[i].entry;
        if (!S_ISREG(file->side.mode) || !hutch__saved_is_in_repository(saved, file->path) ||
            !hutch__object_exists(volume->review, &file->side))
            continue;
        struct hutch__entry blob = { .path = file->path, .side = file->side };
        HUTCH_TRY(hutch__blob_id(volume, file, hutch__saved_blob_id(&blob), err));
        HUTCH_TRY(hutch__entry_list_add(&blobs, blob, err));
    }
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__blobs_find(volume, saved, &blobs, &text, err));
    HUTCH_TRY(write_list(saver, HUTCH_SAVED_BLOBS_NAME, &text, &saved->blobs, err));
    for (size_t i = 0; i < reviewed->count; i++) {
        const struct hutch__entry *file = &reviewed->items[i].entry;
        struct hutch__entry blob;
        if (file->side.size <= UNCOMMITTED_MAX &&
            !hutch__entries_find(&saved->blobs, file->path, &blob) &&
            hutch__saved_is_in_repository(saved, file->path))
            HUTCH_TRY(keep_version(saver, *file, err));
    }
    return 0;
}

/* The base has no hash of an unreviewed file, so a scan lists one that has only got a new time. Git
 * does that to whole packs, and a package manager to all that it installs again. */
static int is_only_touched(struct saver *saver, const struct hutch__change *change,
                           struct hutch__buf *tree, bool *out, hutch_error **err)
{
    if (!hutch__side_has_content(&change->new) || hutch__side_is_hashed(&change->old) ||
        change->old.mode != change->new.mode || change->old.size != change->new.size)
        return 0;
    struct hutch__entry entry = { .path = change->path, .side = change->new };
    enum hutch__path_kind kind;
    HUTCH_TRY(hutch__classify_path(saver->volume, &entry, tree, &kind, err));
    if (hutch__is_immutable_object(&entry, kind)) {
        *out = true;
    } else if (kind == HUTCH_PATH_IGNORED) {
        HUTCH_TRY(read_from_clone(saver, &entry, false, err));
        *out = project_has(saver, &entry);
    }
    return 0;
}

/* No process of a new sandbox would ever release it. */
static bool is_lock_of_git(const struct hutch__change *change)
{
    return !change->old.mode && !S_ISDIR(change->new.mode) && hutch__is_under_git(change->path) &&
           hutch__is_transient(change->path);
}

static int list_changes(struct saver *saver, struct hutch__findings *out, hutch_error **err)
{
    struct hutch__scan scan = { .volume = saver->volume,
                                .tree = HUTCH_IN_CLONE,
                                .if_unreadable = HUTCH_UNREADABLE_FAIL,
                                .includes_ignored = true,
                                .includes_git = true };
    HUTCH_TRY(hutch__private_scan(&scan, out, err));
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    for (size_t i = 0; i < out->changes.count; i++) {
        struct hutch__change *change = &out->changes.items[i];
        bool is_left_out = is_lock_of_git(change);
        HUTCH_TRY(is_only_touched(saver, change, &tree, &is_left_out, err));
        if (is_left_out)
            free(HUTCH_TAKE(change->path));
    }
    hutch__changes_compact(&out->changes);
    return 0;
}

static int describe_volume(struct saver *saver, hutch_error **err)
{
    const struct hutch__volume *volume = saver->volume;
    struct hutch__saved_volume *saved = &saver->saved;
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(AT_FDCWD, saved->directory);
    if (directory < 0 || symlinkat(volume->target, directory, HUTCH_SAVED_TARGET_NAME) < 0 ||
        symlinkat(volume->project_path, directory, HUTCH_PROJECT_LINK_NAME) < 0)
        return hutch__fail_errno(err, "cannot write to '%s'", saved->directory);
    saved->has_private_repository = volume->has_private_repository;
    if (!saved->has_private_repository)
        return 0;
    return hutch__file_write(hutch__saved_file(saved, HUTCH_PRIVATE_REPOSITORY_NAME).text, "", 0,
                             0600, err);
}

/* A new sandbox does not need a volume that has no changes. */
static int leave_out_volume(const struct saver *saver, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int volumes =
        hutch__open_directory(AT_FDCWD, hutch__saved_file(&saver->saved, "..").text);
    if (volumes < 0 || !hutch__git_remove(volumes, saver->volume->key.text))
        return hutch__fail_errno(err, "cannot delete '%s'", saver->saved.directory);
    return 0;
}

static int save_volume(struct hutch__volume *volume, const char *directory, hutch_error **err)
{
    HUTCH_CLEANUP(saver_clear)
    struct saver saver = { .volume = volume,
                           .saved.store = HUTCH_NO_REVIEW,
                           .host_objects.volume = volume,
                           .clone = { .root = volume->clone, .parent = -1 },
                           .project = { .root = volume->project, .parent = -1 } };
    HUTCH_TRY(hutch__saved_volume_locate(volume, directory, &saver.saved, err));
    HUTCH_TRY(hutch__directory_make(saver.saved.directory, 0700, err));
    HUTCH_AUTO_FINDINGS(findings);
    HUTCH_TRY(list_changes(&saver, &findings, err));
    bool has_changes;
    HUTCH_TRY(hutch__private_save(&saver.saved, &findings.changes, &has_changes, err));
    if (!has_changes)
        return leave_out_volume(&saver, err);
    HUTCH_TRY(describe_volume(&saver, err));
    HUTCH_TRY(save_changes(&saver, &findings.changes, err));
    HUTCH_AUTO_ENTRY_LIST(reviewed);
    HUTCH_TRY(save_base(&saver, &reviewed, err));
    return save_repository_files(&saver, &reviewed, err);
}

int hutch__saved_write(struct hutch__review *review, const char *directory, hutch_error **err)
{
    HUTCH_TRY(hutch__review_recover(review, err));
    /* A step may find that the sandbox has built on an edit of the host, and move the base. */
    bool is_recorded;
    HUTCH_TRY(hutch__record_background(review, NULL, &is_recorded, err));
    const char *const names[] = { HUTCH_SAVED_VOLUMES_NAME, HUTCH_SAVED_OBJECTS_NAME };
    for (size_t i = 0; i < HUTCH_COUNT(names); i++)
        HUTCH_TRY(hutch__directory_make(hutch__path("%s/%s", directory, names[i]).text, 0700, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(save_volume(&review->volumes[i], directory, err));
    return 0;
}
