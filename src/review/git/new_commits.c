/* Finding the commits that would be lost with a sandbox. */
#include "review/git/commits.h"

#include <string.h>

#include "base/text.h"
#include "review/git/call.h"
#include "review/git/repository/files.h"
#include "review/git/repository/modules.h"
#include "review/git/repository/quarantine.h"
#include "review/git/repository/sides.h"
#include "review/git/repository/tips.h"

enum { FOUND = 1 };

/* One repository of the clone, or one of its submodules. */
struct search {
    const struct hutch__repository *repository;
    int git_dir;
    const struct hutch__git_location *host;
    int depth;
    struct hutch__buf *where;
};

static int ask_helper(const struct search *search, const struct hutch__tips *tips,
                      const struct hutch__quarantine *quarantine, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    HUTCH_TRY(hutch__git_write_stores(&fields, search->host, quarantine, err));
    for (size_t i = 0; i < tips->count; i++) {
        if (strlen(tips->items[i].id) != HUTCH_GIT_ID_DIGITS)
            return hutch__fail(err, HUTCH_EUNSUPPORTED, "hutch cannot read ids of SHA-256");
        hutch__write_u8(&fields, (uint8_t)tips->items[i].role);
        hutch__write_string(&fields, tips->items[i].id);
    }
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    struct hutch__git_request request = { .name = "find-new-commit", .fields = &fields };
    HUTCH_TRY(hutch__git_call(search->repository->git, &request, &answer, err));
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    uint32_t index = hutch__read_u32(&in);
    if (index == UINT32_MAX)
        return 0;
    if (in.failed || index >= tips->count || !tips->items[index].where)
        return hutch__git_fail_answer(err);
    hutch__buf_printf(search->where, "%s", tips->items[index].where);
    return FOUND;
}

static int search_refs(const struct search *search, hutch_error **err)
{
    HUTCH_AUTO_TIPS(tips);
    HUTCH_TRY(hutch__tips_read(search->git_dir, search->host, &tips, err));
    if (!tips.tip_count)
        return 0;
    /* The host's objects are often enough, and then none has to be copied. */
    int r = ask_helper(search, &tips, NULL, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    HUTCH_AUTO_QUARANTINE(quarantine);
    HUTCH_TRY(hutch__quarantine_fill(&quarantine, search->repository, search->git_dir, search->host,
                                     err));
    r = ask_helper(search, &tips, &quarantine, err);
    return r == HUTCH_ENOT_FOUND ? hutch__wrap(err, HUTCH_ESTATE, "it is incomplete") : r;
}

/* Each change of a ref changes the list of tables. */
static int compare_reftables(const struct search *search, hutch_error **err)
{
    static const char path[] = "reftable/tables.list";
    HUTCH_AUTO_BUF struct hutch__buf own = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf on_host = { 0 };
    HUTCH_TRY(hutch__git_read_file(search->git_dir, path, &own, err));
    HUTCH_TRY(hutch__git_read_file(search->host->common_fd, path, &on_host, err));
    if (own.length && strcmp(hutch__buf_text(&own), hutch__buf_text(&on_host)) == 0)
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "hutch cannot read refs that are in a reftable");
}

static int search_repository(const struct search *search, hutch_error **err);

static int search_submodule(void *context, int git_dir, const char *name, hutch_error **err)
{
    const struct search *parent = context;
    if (parent->depth == HUTCH_MODULE_NESTING_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "its submodules are more than %d levels deep",
                           HUTCH_MODULE_NESTING_MAX);
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(name);
    HUTCH_AUTO_FREE char *path = hutch__text_format(
        "%s/modules/%s", parent->host->git_dir ? parent->host->git_dir : "", name);
    if (!shown || !path)
        return hutch__fail_memory(err);
    HUTCH_AUTO_GIT_LOCATION(host);
    if (parent->host->git_fd >= 0)
        hutch__git_locate_at(path, &host);
    struct search search = { parent->repository, git_dir, &host, parent->depth + 1, parent->where };
    int r = search_repository(&search, err);
    if (r == FOUND)
        hutch__buf_printf(search.where, " of the submodule '%s'", shown);
    return r < 0 ? hutch__wrap(err, r, "the submodule '%s'", shown) : r;
}

static int search_repository(const struct search *search, hutch_error **err)
{
    int r = 0;
    if (hutch__git_has_reftable(search->git_dir))
        r = compare_reftables(search, err);
    else if (hutch__git_has_entry(search->git_dir, "objects"))
        r = search_refs(search, err);
    if (r != 0)
        return r;
    return hutch__git_visit_modules(search->git_dir, search_submodule, (void *)search, err);
}

int hutch__commits_find_new(const struct hutch__repository *repository, struct hutch__buf *where,
                            hutch_error **err)
{
    /* A submodule's .git is a file, and its commits are found from the superproject's. */
    HUTCH_AUTO_CLOSE int git_dir = -1;
    int r = hutch__git_open_in_clone(repository, &git_dir, err);
    if (git_dir >= 0) {
        HUTCH_AUTO_GIT_LOCATION(host);
        hutch__git_locate_on_host(repository, repository->path, &host);
        r = search_repository(&(struct search){ repository, git_dir, &host, 0, where }, err);
    }
    if (r >= 0)
        return where->failed ? hutch__fail_memory(err) : 0;
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(repository->path);
    return hutch__wrap(err, r, "cannot tell whether the sandbox's '%s%s.git' has new commits",
                       shown ? shown : "", *repository->path ? "/" : "");
}
