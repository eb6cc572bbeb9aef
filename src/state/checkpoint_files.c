#include "state/checkpoint_files.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define SUFFIX ".json"

enum { OPEN_DIRECTORIES_MAX = 16 };

/* A checkpoint's key is the SHA-256 of its name. Its file is called KEY.json. */
static struct hutch__hex key_of_name(const char *name)
{
    return hutch__sha256(name, strlen(name));
}

static struct hutch__path directory_path(const struct hutch__checkpoint_files *files)
{
    return hutch__path("%s/%s/checkpoints", files->home, files->engine);
}

static struct hutch__path file_path(const struct hutch__checkpoint_files *files, const char *key)
{
    return hutch__path("%s/%s/checkpoints/%s" SUFFIX, files->home, files->engine, key);
}

bool hutch__is_review_changes_id(const char *text)
{
    return hutch__text_consists_of(text, HUTCH_HEX_DIGITS, HUTCH_REVIEW_CHANGES_ID_DIGITS,
                                   HUTCH_REVIEW_CHANGES_ID_DIGITS);
}

struct hutch__path hutch__checkpoint_review_directory(const struct hutch__checkpoint_files *files,
                                                      const char *id)
{
    return hutch__path("%s/%s/review-changes/%s", files->home, files->engine, id);
}

/* The checkpoint takes over the reference to `document`. */
static struct hutch__checkpoint checkpoint_of(json_t *document)
{
    return (struct hutch__checkpoint){
        .document = document,
        .name = hutch__json_string(document, "name"),
        /* The member "reference" holds the image's name. It has nothing to do with the engine's
         * reference to the snapshot, whose members are in the same object and may include an
         * "image". */
        .image = hutch__json_string(document, "reference"),
        .created_at = hutch__json_string(document, "createdAt"),
        .restrictions = json_object_get(document, "restrictions"),
        .size_bytes = (uint64_t)json_integer_value(json_object_get(document, "size")),
        .review_changes = hutch__json_string(document, HUTCH_REVIEW_CHANGES_MEMBER),
        .review_size_bytes = (uint64_t)json_integer_value(json_object_get(document, "reviewSize")),
    };
}

int hutch__checkpoint_init(struct hutch__checkpoint *out, const struct hutch__checkpoint *values,
                           json_t *snapshot_reference, hutch_error **err)
{
    json_auto_t *document = json_pack("{ss sO ss ss sI}", "name", values->name, "restrictions",
                                      values->restrictions, "reference", values->image, "createdAt",
                                      values->created_at, "size", (json_int_t)values->size_bytes);
    if (values->review_changes)
        hutch__json_merge(&document,
                          json_pack("{ss sI}", HUTCH_REVIEW_CHANGES_MEMBER, values->review_changes,
                                    "reviewSize", (json_int_t)values->review_size_bytes));
    if (json_object_update(document, snapshot_reference) < 0)
        return hutch__fail_memory(err);
    *out = checkpoint_of(HUTCH_TAKE(document));
    return 0;
}

void hutch__checkpoint_clear(struct hutch__checkpoint *checkpoint)
{
    json_decref(checkpoint->document);
    *checkpoint = (struct hutch__checkpoint){ 0 };
}

void hutch__checkpoint_list_clear(struct hutch__checkpoint_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        hutch__checkpoint_clear(&list->items[i]);
    free(list->items);
    *list = (struct hutch__checkpoint_list){ 0 };
}

/* Returns what is wrong with the checkpoint that is stored under `key`, or NULL. */
static const char *find_damage(const struct hutch__checkpoint_files *files, const char *key,
                               const struct hutch__checkpoint *checkpoint)
{
    if (!checkpoint->name || !checkpoint->image || !checkpoint->created_at)
        return "a field is missing or invalid";
    if (strcmp(key_of_name(checkpoint->name).text, key) != 0)
        return "it holds another name";
    const char *changes = checkpoint->review_changes;
    if (json_object_get(checkpoint->document, HUTCH_REVIEW_CHANGES_MEMBER) &&
        (!changes || !hutch__is_review_changes_id(changes) ||
         access(hutch__checkpoint_review_directory(files, changes).text, F_OK) < 0))
        return "its review changes are missing";
    return files->find_damage(files->context, checkpoint);
}

static int fail_damaged(const char *path, const char *key, const char *damage, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESTATE,
                       "the checkpoint in '%s' is damaged (%s); `hutch checkpoints rm %s` "
                       "removes it",
                       path, damage, key);
}

static int read_by_key(const struct hutch__checkpoint_files *files, const char *key,
                       struct hutch__checkpoint *out, hutch_error **err)
{
    struct hutch__path path = file_path(files, key);
    HUTCH_AUTO(hutch_error) error = NULL;
    json_auto_t *document = NULL;
    int r = hutch__json_load(path.text, &document, &error);
    if (r == HUTCH_ENOT_FOUND)
        return 0;
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    if (r == HUTCH_ESTATE)
        return fail_damaged(path.text, key, "it is not a JSON object", err);
    if (r < 0)
        return fail_damaged(path.text, key, hutch_error_message(error), err);

    struct hutch__checkpoint checkpoint = checkpoint_of(document);
    const char *damage = find_damage(files, key, &checkpoint);
    if (damage)
        return fail_damaged(path.text, key, damage, err);
    *out = checkpoint;
    out->document = HUTCH_TAKE(document);
    return 0;
}

int hutch__checkpoint_file_read(const struct hutch__checkpoint_files *files, const char *name,
                                struct hutch__checkpoint *out, hutch_error **err)
{
    return read_by_key(files, key_of_name(name).text, out, err);
}

/* A damaged file gives an entry with the error, and with its key in place of a name. */
static int read_list_entry(const struct hutch__checkpoint_files *files, const char *key,
                           struct hutch__checkpoint *out, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = read_by_key(files, key, out, &error);
    /* A listing takes no lock, so a save may have just replaced the file and released the snapshot
     * that the old file named. That looks like damage, so read the file once more. */
    if (r == HUTCH_ESTATE)
        r = read_by_key(files, key, out, &error);
    if (r == 0)
        return 0;
    if (r != HUTCH_ESTATE)
        return hutch__fail_memory(err);

    const char *message = hutch_error_message(error);
    json_t *document = json_pack("{so so}", "name", hutch__json_text(key, strlen(key)), "error",
                                 hutch__json_text(message, strlen(message)));
    if (!document)
        return hutch__fail_memory(err);
    *out = (struct hutch__checkpoint){ .document = document,
                                       .name = hutch__json_string(document, "name"),
                                       .image = "",
                                       .created_at = "",
                                       .error = hutch__json_string(document, "error") };
    return 0;
}

/* The list must have room for one more. */
static void insert_by_age(struct hutch__checkpoint_list *list, struct hutch__checkpoint checkpoint)
{
    size_t index = list->count++;
    while (index > 0 && strcmp(list->items[index - 1].created_at, checkpoint.created_at) >= 0) {
        list->items[index] = list->items[index - 1];
        index--;
    }
    list->items[index] = checkpoint;
    if (checkpoint.error)
        list->any_damaged = true;
}

int hutch__checkpoint_files_read(const struct hutch__checkpoint_files *files,
                                 struct hutch__checkpoint_list *out, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, directory_path(files).text, err));
    if (listing.count == 0)
        return 0;
    struct hutch__checkpoint *items = calloc((size_t)listing.count, sizeof(*items));
    if (!items)
        return hutch__fail_memory(err);
    *out = (struct hutch__checkpoint_list){ .items = items };

    for (int i = 0; i < listing.count; i++) {
        char *key = listing.entries[i]->d_name;
        char *suffix = strchr(key, '.');
        if (!suffix || strcmp(suffix, SUFFIX) != 0)
            continue;
        *suffix = '\0';
        struct hutch__checkpoint checkpoint = { 0 };
        HUTCH_TRY(read_list_entry(files, key, &checkpoint, err));
        if (checkpoint.document)
            insert_by_age(out, checkpoint);
    }
    return 0;
}

int hutch__checkpoint_files_sync(const struct hutch__checkpoint_files *files, hutch_error **err)
{
    struct hutch__path directory = directory_path(files);
    if (access(directory.text, F_OK) < 0 && errno == ENOENT)
        return 0;
    return hutch__file_sync(directory.text, err);
}

static int write_temporary(const struct hutch__checkpoint_files *files, const json_t *document,
                           const char *temporary, hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(document, &text, err));
    HUTCH_TRY(hutch__directory_make_all(directory_path(files).text, err));
    HUTCH_TRY(hutch__file_write(temporary, text, strlen(text), 0600, err));
    return hutch__file_sync(temporary, err);
}

/* A checkpoint's file must not reach the disk before the snapshot that it names. HUTCH_HOME/ENGINE
 * is synced too, because the first save creates its subdirectories for checkpoints and
 * snapshots. */
static int sync_directories(const struct hutch__checkpoint_files *files,
                            const char *snapshot_directory, hutch_error **err)
{
    if (snapshot_directory)
        HUTCH_TRY(hutch__file_sync(snapshot_directory, err));
    return hutch__file_sync(hutch__path("%s/%s", files->home, files->engine).text, err);
}

static int rename_temporary(const struct hutch__checkpoint_files *files, const char *temporary,
                            const char *name, hutch_error **err)
{
    struct hutch__path path = file_path(files, key_of_name(name).text);
    if (rename(temporary, path.text) < 0)
        return hutch__fail_errno(err, "cannot replace '%s'", path.text);
    return 0;
}

int hutch__checkpoint_file_write(const struct hutch__checkpoint_files *files,
                                 const struct hutch__checkpoint *checkpoint,
                                 const char *snapshot_directory, hutch_error **err)
{
    /* Writers hold HUTCH_CHECKPOINTS_LOCK, so they can share one temporary file. Each reuses the
     * file that a killed writer left behind. */
    HUTCH_AUTO_FREE char *temporary =
        hutch__text_format("%s/%s/checkpoints/.new", files->home, files->engine);
    if (!temporary)
        return hutch__fail_memory(err);
    int r = write_temporary(files, checkpoint->document, temporary, err);
    if (r == 0)
        r = sync_directories(files, snapshot_directory, err);
    if (r == 0)
        r = rename_temporary(files, temporary, checkpoint->name, err);
    if (r < 0) {
        unlink(temporary);
        return r;
    }
    return hutch__checkpoint_files_sync(files, err);
}

static int remove_tree_entry(const char *path, const struct stat *status, int type,
                             struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

static int remove_by_key(const struct hutch__checkpoint_files *files, const char *key,
                         hutch_error **err)
{
    struct hutch__path path = file_path(files, key);
    /* A directory in the file's place is listed as a damaged checkpoint, so it must be removable
     * too. */
    struct stat status;
    bool is_directory = lstat(path.text, &status) == 0 && S_ISDIR(status.st_mode);
    int r = is_directory
                ? nftw(path.text, remove_tree_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS)
                : unlink(path.text);
    if (r == 0)
        return 0;
    if (errno == ENOENT)
        return HUTCH_ENOT_FOUND;
    return hutch__fail_errno(err, "cannot delete '%s'", path.text);
}

static bool could_be_key(const char *text)
{
    return !strpbrk(text, "/.") && strlen(text) + strlen(SUFFIX) <= NAME_MAX;
}

int hutch__checkpoint_file_remove(const struct hutch__checkpoint_files *files, const char *name,
                                  hutch_error **err)
{
    int r = remove_by_key(files, key_of_name(name).text, err);
    if (r != HUTCH_ENOT_FOUND || !could_be_key(name))
        return r;
    /* A damaged checkpoint is listed under its key, since its name cannot be read. */
    HUTCH_AUTO_CHECKPOINT(checkpoint);
    if (read_by_key(files, name, &checkpoint, NULL) != HUTCH_ESTATE)
        return HUTCH_ENOT_FOUND;
    return remove_by_key(files, name, err);
}

/* Each fork holds a shared flock on the directory of the checkpoint files. */
int hutch__checkpoint_files_begin_fork(const struct hutch__checkpoint_files *files, int *out,
                                       hutch_error **err)
{
    struct hutch__path directory = directory_path(files);
    *out = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*out < 0 || flock(*out, LOCK_SH) < 0)
        return hutch__fail_errno(err, "cannot lock '%s'", directory.text);
    return 0;
}

static int check_for_forks(void *directory, bool *have_ended, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *have_ended = fd < 0 ? errno == ENOENT : flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (!*have_ended && errno != EWOULDBLOCK)
        return hutch__fail_errno(err, "cannot lock '%s'", (const char *)directory);
    return 0;
}

static char *describe_forks(void *directory)
{
    (void)directory;
    return strdup("a call that is creating a sandbox from a checkpoint");
}

int hutch__checkpoint_files_await_forks(const struct hutch__checkpoint_files *files,
                                        struct hutch__lock_wait wait, hutch_error **err)
{
    struct hutch__path directory = directory_path(files);
    struct hutch__lock_attempt attempt = { .take_if_free = check_for_forks,
                                           .describe_holder = describe_forks,
                                           .context = directory.text };
    return hutch__lock_retry(&attempt, &wait, err);
}
