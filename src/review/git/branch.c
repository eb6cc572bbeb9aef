/* Bringing a sandbox's commits to the host as a branch.
 *
 * The sandbox's object files are copied to the quarantine, where hutch-git checks what the commits
 * need and writes it as a new pack. Only that pack, and files of Git LFS whose hash is right, go to
 * the host's repository. The branch is written last. */
#include "review/git/commits.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "review/git/call.h"
#include "review/git/repository/delivered.h"
#include "review/git/repository/destination.h"
#include "review/git/repository/files.h"
#include "review/git/repository/install.h"
#include "review/git/repository/quarantine.h"
#include "review/git/repository/sides.h"
#include "state/cover.h"

enum { NAME_MAX_BYTES = 200, PACKING_TIMEOUT_MS = 10 * 60 * 1000 };

struct delivery {
    const struct hutch__repository *repository;
    const struct hutch__git_location *host;
    struct hutch__quarantine *quarantine;
    int git_dir; /* the clone's */
    const char *ref;
    char old_id[65]; /* of the host's branch, or "" */
    struct hutch__branch branch;
};

static int fail_without_repository(const struct hutch__repository *repository, hutch_error **err)
{
    const char *project = repository->project_path;
    size_t top_length = hutch__path_find_work_tree_top(project);
    if (!*repository->path && project[top_length])
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "it is only a part of the repository '%.*s', whose history the sandbox "
                           "does not get; apply the files instead, or review the whole repository",
                           top_length ? (int)top_length : 1, project);
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "the host has no git repository there; run `git init` there first, or apply "
                       "the files instead");
}

static int check_host(const struct hutch__repository *repository,
                      const struct hutch__git_location *host, hutch_error **err)
{
    if (host->kind == HUTCH_GIT_NONE)
        return fail_without_repository(repository, err);
    if (host->kind == HUTCH_GIT_UNCONFIRMED)
        return hutch__fail(err, HUTCH_EDENIED,
                           "the .git on the host is not a directory, and does not name a "
                           "repository that points back at it; if you moved a worktree, run `git "
                           "worktree repair` in it");
    return hutch__destination_check_format(host, err);
}

/* A submodule's .git is a file, which is not followed. The clone has its git directory at the same
 * place as the host. */
static int open_clone(const struct hutch__repository *repository,
                      const struct hutch__git_location *host, int *out, hutch_error **err)
{
    HUTCH_TRY(hutch__git_open_in_clone(repository, out, err));
    const char *path = hutch__path_below(host->git_dir, repository->project_path);
    if (*out < 0 && host->kind == HUTCH_GIT_SUBMODULE && path)
        *out = hutch__git_open_directory(repository->clone, path);
    if (*out < 0)
        return hutch__fail(err, HUTCH_ENOT_FOUND, "the sandbox has no .git directory there");
    if (hutch__git_has_reftable(*out))
        return hutch__fail(
            err, HUTCH_EUNSUPPORTED,
            "the sandbox's refs are in a reftable, which hutch cannot read; run `git "
            "refs migrate --ref-format=files` there");
    return 0;
}

static int read_head(int git_dir, char id[65], hutch_error **err)
{
    HUTCH_AUTO_REF(head);
    HUTCH_AUTO_REFS(refs);
    int r = hutch__ref_read(git_dir, "HEAD", &head, err);
    if (r == 0 && head.target)
        r = hutch__refs_read(git_dir, &refs, err);
    if (r < 0)
        return hutch__wrap(err, r, "the sandbox's repository");
    const struct hutch__ref *resolved = hutch__refs_resolve(&refs, &head);
    if (!resolved && head.target)
        return hutch__fail(err, HUTCH_ESTATE,
                           "the sandbox's HEAD is on a branch that has no commit yet");
    if (!resolved || !*resolved->id)
        return hutch__fail(err, HUTCH_ESTATE, "the sandbox's HEAD is damaged");
    if (strlen(resolved->id) != HUTCH_GIT_ID_DIGITS)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the sandbox's repository has ids of SHA-256, and the host's does not");
    memcpy(id, resolved->id, sizeof(resolved->id));
    return 0;
}

static const char *id_of(const struct hutch__ref *ref)
{
    return ref && strlen(ref->id) == HUTCH_GIT_ID_DIGITS ? ref->id : "";
}

static int export_commits(const struct delivery *delivery, const struct hutch__refs *refs,
                          struct hutch__buf *answer, hutch_error **err)
{
    HUTCH_AUTO_REF(head);
    HUTCH_TRY(hutch__ref_read(delivery->host->git_fd, "HEAD", &head, err));
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    HUTCH_TRY(hutch__git_write_stores(&fields, delivery->host, delivery->quarantine, err));
    hutch__write_string(&fields, delivery->quarantine->path);
    hutch__write_string(&fields, delivery->branch.commit);
    hutch__write_string(&fields, id_of(hutch__refs_resolve(refs, &head)));
    hutch__write_string(&fields, delivery->old_id);
    for (size_t i = 0; i < refs->count; i++)
        hutch__write_string(&fields, id_of(&refs->items[i]));
    struct hutch__git *git = delivery->repository->git;
    struct hutch__git_request request = { "export-commits", &fields, hutch__git_timeout_ms(git) };
    if (request.timeout_ms < PACKING_TIMEOUT_MS)
        request.timeout_ms = PACKING_TIMEOUT_MS;
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = hutch__git_call(git, &request, answer, &cause);
    if (r != HUTCH_ENOT_FOUND)
        return r < 0 ? hutch__error_copy(err, cause) : 0;
    return hutch__fail(err, HUTCH_ESTATE,
                       "%s; if the sandbox has fetched only a part of some history, fetch that on "
                       "the host first",
                       hutch_error_message(cause));
}

/* A file that the sandbox lacks too has never been downloaded, and is on the server. */
static int install_lfs_file(const struct delivery *delivery, struct hutch__install *install,
                            const char *id, hutch_error **err)
{
    if (!hutch__text_consists_of(id, HUTCH_HEX_DIGITS, 64, 64))
        return hutch__git_fail_answer(err);
    HUTCH_AUTO_FREE char *path = hutch__text_format("lfs/objects/%.2s/%.2s/%s", id, id + 2, id);
    if (!path)
        return hutch__fail_memory(err);
    if (hutch__git_has_entry(install->repository, path))
        return 0;
    HUTCH_AUTO_CLOSE int fd = -1;
    HUTCH_TRY(hutch__quarantine_add(delivery->quarantine, delivery->git_dir, path, &fd, err));
    if (fd < 0)
        return 0;
    struct stat status;
    struct hutch__content_ids ids;
    if (fstat(fd, &status) < 0 || !hutch__git_hash_file(fd, status.st_size, install->cancel, &ids))
        return hutch__git_fail_file("read", path, err);
    if (strcmp(ids.lfs.text, id) != 0)
        return hutch__fail(err, HUTCH_ESTATE, "the sandbox's '%s' is damaged", path);
    return hutch__install_file(install, fd, path, err);
}

static int install_pack(const struct delivery *delivery, struct hutch__install *install,
                        const char *hash, hutch_error **err)
{
    if (!hutch__text_consists_of(hash, HUTCH_HEX_DIGITS, HUTCH_GIT_ID_DIGITS, HUTCH_GIT_ID_DIGITS))
        return hutch__git_fail_answer(err);
    /* git does not look at a pack until it has an index. */
    static const char *const suffixes[] = { "pack", "idx" };
    for (size_t i = 0; i < HUTCH_COUNT(suffixes); i++) {
        HUTCH_AUTO_FREE char *path =
            hutch__text_format("objects/pack/pack-%s.%s", hash, suffixes[i]);
        if (!path)
            return hutch__fail_memory(err);
        const char *name = strrchr(path, '/') + 1;
        struct stat status;
        HUTCH_AUTO_CLOSE int fd = hutch__git_open_file(delivery->quarantine->fd, name, &status);
        if (fd < 0)
            return hutch__git_fail_file("read", name, err);
        HUTCH_TRY(hutch__install_file(install, fd, path, err));
    }
    return 0;
}

/* `in` has the fields that describe the pack. */
static int write_to_host(const struct delivery *delivery, struct hutch__reader *in,
                         hutch_error **err)
{
    HUTCH_AUTO_INSTALL struct hutch__install install = {
        .repository = delivery->host->common_fd,
        .cancel = hutch__git_cancel(delivery->repository->git),
    };
    const char *pack = hutch__read_string(in);
    while (in->left && !in->failed)
        HUTCH_TRY(install_lfs_file(delivery, &install, hutch__read_string(in), err));
    if (in->failed)
        return hutch__git_fail_answer(err);
    if (*pack)
        HUTCH_TRY(install_pack(delivery, &install, pack, err));
    const char *id = delivery->branch.commit;
    HUTCH_TRY(hutch__install_lock_branch(&install, delivery->ref, id, err));
    /* Packing takes a while, and git on the host has not had to wait for it. */
    HUTCH_AUTO_REFS(refs);
    HUTCH_TRY(hutch__destination_check_branch(delivery->host, delivery->ref, &refs, err));
    if (strcmp(id_of(hutch__refs_find(&refs, delivery->ref)), delivery->old_id) != 0)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has just changed that branch; try again");
    return hutch__install_set_branch(&install, delivery->ref, delivery->old_id, id, err);
}

static int deliver(struct delivery *delivery, hutch_error **err)
{
    HUTCH_AUTO_REFS(refs);
    HUTCH_TRY(hutch__destination_check_branch(delivery->host, delivery->ref, &refs, err));
    const char *old_id = id_of(hutch__refs_find(&refs, delivery->ref));
    memcpy(delivery->old_id, old_id, strlen(old_id) + 1);
    /* git writes a commit's objects before it moves HEAD, so they are copied after HEAD is read. */
    HUTCH_TRY(read_head(delivery->git_dir, delivery->branch.commit, err));
    HUTCH_TRY(hutch__quarantine_fill(delivery->quarantine, delivery->repository, delivery->git_dir,
                                     delivery->host, err));
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    HUTCH_TRY(export_commits(delivery, &refs, &answer, err));
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    delivery->branch.commit_count = hutch__read_u64(&in);
    bool moves_forward = hutch__read_u8(&in);
    if (in.failed)
        return hutch__git_fail_answer(err);
    if (strcmp(old_id, delivery->branch.commit) == 0)
        return 0;
    if (!delivery->branch.commit_count)
        return hutch__fail(err, HUTCH_ESTATE,
                           "the sandbox's HEAD has no commit that the host's HEAD lacks; commit in "
                           "the sandbox first, or apply the files instead");
    if (!moves_forward)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host's branch of that name has commits that the sandbox's HEAD "
                           "lacks; choose another name");
    return write_to_host(delivery, &in, err);
}

static int make_branch(const struct hutch__repository *repository, const char *ref,
                       struct hutch__branch *out, hutch_error **err)
{
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate_on_host(repository, repository->path, &host);
    HUTCH_TRY(check_host(repository, &host, err));
    HUTCH_AUTO_CLOSE int git_dir = -1;
    HUTCH_TRY(open_clone(repository, &host, &git_dir, err));
    HUTCH_AUTO_QUARANTINE(quarantine);
    struct delivery delivery = {
        .repository = repository,
        .host = &host,
        .quarantine = &quarantine,
        .git_dir = git_dir,
        .ref = ref,
    };
    HUTCH_TRY(deliver(&delivery, err));
    hutch__delivered_save(repository, delivery.branch.commit);
    *out = delivery.branch;
    return 0;
}

int hutch__commits_to_branch(const struct hutch__repository *repository, const char *name,
                             struct hutch__branch *out, hutch_error **err)
{
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(name);
    HUTCH_AUTO_FREE char *path = hutch__text_printable(repository->path);
    HUTCH_AUTO_FREE char *ref = hutch__text_format("refs/heads/%s", name);
    if (!shown || !path || !ref)
        return hutch__fail_memory(err);
    if (strlen(name) > NAME_MAX_BYTES)
        return hutch__fail(err, HUTCH_EINVALID, "the name of a branch can have at most %d bytes",
                           NAME_MAX_BYTES);
    if (!hutch__git_is_branch_name(name))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' is not a valid name for a branch; see `git help check-ref-format`",
                           shown);
    int r = make_branch(repository, ref, out, err);
    if (r < 0)
        return hutch__wrap(err, r, "cannot make the branch '%s' in '%s%s%s'", shown,
                           repository->project_path, *path ? "/" : "", path);
    return 0;
}
