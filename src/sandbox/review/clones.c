#include "sandbox/review/clones.h"

#include "base/file.h"
#include "review/clone/copy.h"
#include "review/directory.h"
#include "review/recovery.h"

int hutch__clones_make(const struct hutch__call *call, struct hutch__review *review,
                       hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__volume_open_project(&review->volumes[i], err));
    HUTCH_TRY(hutch__directory_make_all(review->directory, err));
    HUTCH_TRY(hutch__git_install(call->home.text, err));
    HUTCH_TRY(hutch__review_lock(review, err));
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_TRY(hutch__lock_projects_to_read(review, &lock, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__clone_make(&review->volumes[i], err));
    return 0;
}

int hutch__clones_delete_at(const struct hutch__call *call, const char *directory,
                            hutch_error **err)
{
    if (access(directory, F_OK) < 0 && errno == ENOENT)
        return 0;
    /* Whatever an interrupted deletion leaves is then no longer taken for the sandbox's work. */
    unlink(hutch__path("%s/" HUTCH_REVIEW_SANDBOX_FILE, directory).text);
    struct hutch__call uncancelled = *call;
    uncancelled.cancel = NULL;
    return call->engine->review->delete_tree(&uncancelled, hutch__path_last_name(directory),
                                             directory, err);
}

int hutch__clones_delete(const struct hutch__call *call, const char *container_name,
                         hutch_error **err)
{
    return hutch__clones_delete_at(call, hutch__review_directory(call, container_name).text, err);
}
