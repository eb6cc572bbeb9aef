#include "engine/program/checkpoints/draft.h"

#include <dirent.h>
#include <stdio.h>

#include "engine/program/checkpoints/dialect.h"
#include "engine/program/checkpoints/step.h"
#include "engine/program/driver/driver.h"

static struct hutch__own_name name_with_id(const char *prefix,
                                           const struct hutch__draft_parts *draft)
{
    struct hutch__own_name name;
    snprintf(name.text, sizeof(name.text), "%s%s", prefix, draft->id.text);
    return name;
}

struct hutch__own_name hutch__draft_container(const struct hutch__draft_parts *draft)
{
    return name_with_id("hutch-export-", draft);
}

struct hutch__path hutch__draft_file(const struct hutch__call *call,
                                     const struct hutch__draft_parts *draft, const char *name)
{
    return hutch__path("%s/%s/drafts/%s/%s", call->home.text, call->engine->name, draft->id.text,
                       name);
}

int hutch__draft_ids(const struct hutch__call *call, struct hutch__listing *out, hutch_error **err)
{
    struct hutch__path directory = hutch__path("%s/%s/drafts", call->home.text, call->engine->name);
    return hutch__listing_read(out, directory.text, err);
}

int hutch__draft_parts_begin(const struct hutch__call *call, struct hutch__draft_parts *out,
                             hutch_error **err)
{
    HUTCH_TRY(hutch__home_key_ensure(call, &out->key, err));
    HUTCH_TRY(hutch__random_hex(&out->id, HUTCH_NAME_PART_DIGITS, err));
    HUTCH_TRY(hutch__call_lock(call, &out->lock, name_with_id("_draft-", out).text, err));
    return hutch__directory_make_all(hutch__draft_file(call, out, "").text, err);
}

int hutch__draft_parts_claim(const struct hutch__call *call, struct hutch__draft_parts *draft,
                             hutch_error **err)
{
    draft->may_have_image = hutch__checkpoint_dialect(call)->commit != NULL;
    draft->may_have_container = draft->may_have_image;
    return hutch__lock_take_if_free(&draft->lock, call->home.text,
                                    name_with_id("_draft-", draft).text, err);
}

void hutch__draft_parts_clear(struct hutch__draft_parts *draft)
{
    hutch__lock_release(&draft->lock);
}

/* An engine's program may have left a temporary file of its own there, with a hidden name. */
static int delete_directory(const char *path, hutch_error **err)
{
    DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT ? 0 : hutch__fail_errno(err, "cannot open '%s'", path);
    for (struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
    return rmdir(path) < 0 ? hutch__fail_errno(err, "cannot delete '%s'", path) : 0;
}

int hutch__draft_parts_delete(const struct hutch__call *call,
                              const struct hutch__draft_parts *draft, hutch_error **err)
{
    if (draft->may_have_container) {
        int r = hutch__step_call(call, &draft->lock, call->engine->dialect->remove,
                                 hutch__draft_container(draft).text, NULL, err);
        HUTCH_TRY(hutch__ignore_error(HUTCH_ENOT_FOUND, r, err));
    }
    if (draft->may_have_image) {
        int r = hutch__step_call(call, &draft->lock, hutch__checkpoint_dialect(call)->remove_image,
                                 hutch__draft_name(&draft->key, draft->id.text).text, NULL, err);
        HUTCH_TRY(hutch__ignore_error(HUTCH_EIMAGE, r, err));
    }
    return delete_directory(hutch__draft_file(call, draft, "").text, err);
}
