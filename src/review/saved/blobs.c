#include "review/saved/blobs.h"

#include <string.h>

#include "review/git/call.h"
#include "review/git/repository/files.h"
#include "review/git/repository/quarantine.h"
#include "review/git/repository/sides.h"
#include "review/store/objects.h"

/* One request is for this much, or for one larger file. */
enum { BATCH_BYTES = 32 << 20, BATCH_FILES = 10000 };

/* Gives the length of the directory of the innermost repository around `path`. */
static bool find_repository(const struct hutch__saved_volume *saved, const char *path,
                            size_t *length)
{
    struct hutch__entry git;
    for (*length = strlen(path); *length > 0; --*length) {
        if (path[*length] != '/')
            continue;
        struct hutch__path candidate = hutch__path("%.*s/.git", (int)*length, path);
        if (hutch__entries_find(&saved->base, candidate.text, &git))
            return true;
    }
    return saved->has_private_repository || hutch__entries_find(&saved->base, ".git", &git);
}

bool hutch__saved_is_in_repository(const struct hutch__saved_volume *saved, const char *path)
{
    size_t length;
    return find_repository(saved, path, &length);
}

int hutch__blob_id(const struct hutch__volume *volume, const struct hutch__entry *file,
                   struct hutch__hex *out, hutch_error **err)
{
    const struct hutch__review *review = volume->review;
    struct stat status;
    HUTCH_AUTO_CLOSE int fd = hutch__open_file(review->objects, file->side.hash.text, &status);
    struct hutch__content_ids ids;
    if (fd < 0 || !hutch__git_hash_file(fd, status.st_size, review->cancel, &ids))
        return hutch__fail_to_read(file->path, err);
    *out = ids.blob;
    return 0;
}

struct lookup {
    const struct hutch__volume *volume;
    const struct hutch__saved_volume *saved;
    const struct hutch__entry_list *blobs;
    struct hutch__buf *found; /* NULL if the contents are wanted */
    bool searches_clone;
};

/* Neighbours in the list that lie in one repository. */
struct batch {
    size_t first;
    size_t end;
    size_t repository_length;
};

static struct batch batch_from(const struct lookup *lookup, size_t first)
{
    const struct hutch__listed_entry *items = lookup->blobs->items;
    struct batch batch = { .first = first, .end = first + 1 };
    find_repository(lookup->saved, items[first].entry.path, &batch.repository_length);
    uint64_t bytes = items[first].entry.side.size;
    for (; batch.end < lookup->blobs->count && batch.end - first < BATCH_FILES; batch.end++) {
        const struct hutch__entry *next = &items[batch.end].entry;
        size_t length;
        find_repository(lookup->saved, next->path, &length);
        bytes += next->side.size;
        if (bytes > BATCH_BYTES || length != batch.repository_length ||
            strncmp(next->path, items[first].entry.path, length) != 0)
            break;
    }
    return batch;
}

/* Returns false if the clone's objects cannot be used. */
static bool quarantine_clone(const struct hutch__repository *repository,
                             const struct hutch__git_location *host, struct hutch__quarantine *out)
{
    HUTCH_AUTO_CLOSE int git_dir = -1;
    return hutch__git_open_in_clone(repository, &git_dir, NULL) == 0 && git_dir >= 0 &&
           hutch__quarantine_fill(out, repository, git_dir, host, NULL) == 0;
}

static int ask_helper(const struct lookup *lookup, const struct batch *batch,
                      struct hutch__buf *answer, hutch_error **err)
{
    const struct hutch__listed_entry *items = lookup->blobs->items;
    HUTCH_AUTO_FREE char *directory =
        strndup(items[batch->first].entry.path, batch->repository_length);
    if (!directory)
        return hutch__fail_memory(err);
    struct hutch__repository repository = hutch__volume_repository(lookup->volume, directory);
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate_on_host(&repository, directory, &host);
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    HUTCH_AUTO_QUARANTINE(quarantine);
    bool has_quarantine =
        lookup->searches_clone && quarantine_clone(&repository, &host, &quarantine);
    HUTCH_TRY(hutch__git_write_stores(&fields, &host, has_quarantine ? &quarantine : NULL, err));
    hutch__write_u8(&fields, !lookup->found);
    for (size_t i = batch->first; i < batch->end; i++)
        hutch__write_string(&fields, hutch__saved_blob_id(&lookup->blobs->items[i].entry)->text);
    struct hutch__git_request request = { .name = "find-blobs", .fields = &fields };
    return hutch__git_call(repository.git, &request, answer, err);
}

static int store_content(const struct lookup *lookup, const char *path, struct hutch__reader *in,
                         hutch_error **err)
{
    struct hutch__entry base;
    hutch__entries_find(&lookup->saved->base, path, &base);
    uint32_t size = hutch__read_u32(in);
    if (size != base.side.size || size > in->left)
        return hutch__git_fail_answer(err);
    const struct hutch__buf content = { .data = (char *)in->next, .length = size };
    in->next += size;
    in->left -= size;
    if (!hutch__object_store_text(lookup->volume->review, &base.side, &content))
        return hutch__fail_errno(err, "cannot store '%.300s'", path);
    return 0;
}

static int look_up_batch(const struct lookup *lookup, const struct batch *batch, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    int r = ask_helper(lookup, batch, &answer, err);
    if (r == HUTCH_ECANCELLED || r == HUTCH_ENOMEM)
        return r;
    if (r < 0) {
        hutch__error_clear(err);
        return 0;
    }
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    for (size_t i = batch->first; i < batch->end; i++) {
        const struct hutch__entry *blob = &lookup->blobs->items[i].entry;
        if (!hutch__read_u8(&in))
            continue;
        if (lookup->found)
            hutch__entry_append_record(lookup->found, blob);
        else
            HUTCH_TRY(store_content(lookup, blob->path, &in, err));
    }
    return in.failed ? hutch__git_fail_answer(err) : 0;
}

static int look_up(const struct lookup *lookup, hutch_error **err)
{
    for (size_t first = 0; first < lookup->blobs->count;) {
        struct batch batch = batch_from(lookup, first);
        HUTCH_TRY(look_up_batch(lookup, &batch, err));
        first = batch.end;
    }
    return 0;
}

int hutch__blobs_find(const struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                      const struct hutch__entry_list *blobs, struct hutch__buf *found,
                      hutch_error **err)
{
    return look_up(&(struct lookup){ volume, saved, blobs, found, false }, err);
}

int hutch__blobs_fetch(const struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                       const struct hutch__entry_list *blobs, bool searches_clone,
                       hutch_error **err)
{
    return look_up(&(struct lookup){ volume, saved, blobs, NULL, searches_clone }, err);
}
