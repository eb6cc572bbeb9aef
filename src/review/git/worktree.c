#include "review/git/worktree.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "review/git/call.h"
#include "review/git/repository/config.h"
#include "review/git/repository/files.h"
#include "review/git/repository/fingerprint.h"
#include "review/git/repository/location.h"
#include "review/git/repository/mirror.h"
#include "review/git/repository/modules.h"
#include "review/git/repository/refs.h"
#include "state/cover.h"

/* Only the names that git knows are copied. A directory that a sandbox has made to look like a
 * repository may hold other things, which that sandbox could not read. */
static const char *const common_names[] = { "shallow", "packed-refs", "refs", "hooks", "info" };
static const char *const worktree_names[] = {
    "HEAD",         "index",       "ORIG_HEAD",   "MERGE_HEAD",       "MERGE_MSG",
    "MERGE_MODE",   "SQUASH_MSG",  "REVERT_HEAD", "CHERRY_PICK_HEAD", "rebase-merge",
    "rebase-apply", "REBASE_HEAD", "sequencer",
};

struct copy {
    const struct hutch__repository *repository;
    const struct hutch__git_location *host;
    struct hutch__mirror mirror;
    bool keeps_edits; /* a .git that the sandbox has changed is left as it is */
    const char *path; /* of the directory that has the .git, within the volume */
    int depth;
    int to; /* the clone's .git */
};

static bool is_usable(const struct hutch__git_location *host)
{
    return (host->kind == HUTCH_GIT_WORKTREE || host->kind == HUTCH_GIT_SUBMODULE) &&
           !hutch__git_has_reftable(host->common_fd);
}

bool hutch__worktree_is_linked(const char *project_path)
{
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate(project_path, &host);
    return is_usable(&host);
}

static bool is_listed(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static int remove_other_entries(const struct copy *copy, hutch_error **err)
{
    HUTCH_AUTO_NAMES(names);
    if (!hutch__names_read(copy->to, &names))
        return hutch__git_fail_file("read", ".git", err);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (is_listed(name, common_names, HUTCH_COUNT(common_names)) ||
            is_listed(name, worktree_names, HUTCH_COUNT(worktree_names)) ||
            hutch__text_is_one_of(name, "config", "objects", "logs", "lfs", NULL) ||
            hutch__text_starts_with(name, "sharedindex."))
            continue;
        if (!hutch__git_remove(copy->to, name))
            return hutch__git_fail_file("remove", name, err);
    }
    return 0;
}

typedef bool mirror_function(const struct hutch__mirror *mirror, int from, int to,
                             const char *name);

/* Applies `function` to the entry `name` of a subdirectory, if `from` has that subdirectory. */
static int copy_within(const struct copy *copy, mirror_function *function, int from,
                       const char *directory, const char *name, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int source = hutch__open_directory(from, directory);
    if (source < 0)
        return 0;
    HUTCH_AUTO_CLOSE int target = hutch__mirror_directory(&copy->mirror, copy->to, directory);
    if (target < 0 || !function(&copy->mirror, source, target, name))
        return hutch__git_fail_file("copy", directory, err);
    return 0;
}

static int copy_objects(const struct copy *copy, hutch_error **err)
{
    if (!hutch__mirror_complete(&copy->mirror, copy->host->common_fd, copy->to, "objects"))
        return hutch__git_fail_file("copy", "objects", err);
    return copy_within(copy, hutch__mirror_complete, copy->host->common_fd, "lfs", "objects", err);
}

static int copy_names(const struct copy *copy, int from, const char *const *names, size_t count,
                      hutch_error **err)
{
    for (size_t i = 0; i < count; i++)
        if (!hutch__mirror_replace(&copy->mirror, from, copy->to, names[i]))
            return hutch__git_fail_file("copy", names[i], err);
    return 0;
}

/* With core.splitIndex, most of the index is in one of these files. */
static int copy_shared_indexes(const struct copy *copy, hutch_error **err)
{
    HUTCH_AUTO_NAMES(names);
    if (!hutch__names_read(copy->host->git_fd, &names))
        return hutch__git_fail_file("read", copy->host->git_dir, err);
    for (size_t i = 0; i < names.count; i++)
        if (hutch__text_starts_with(names.items[i], "sharedindex."))
            HUTCH_TRY(copy_names(copy, copy->host->git_fd, &names.items[i], 1, err));
    return 0;
}

/* Leaves out the settings that describe the host's layout. Two would tell git that its working tree
 * is not around .git, and an older git refuses a repository that has the third. */
static int append_config(int directory, const char *name, struct hutch__buf *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(directory, name, &text, err));
    const char *unwritten = hutch__buf_text(&text);
    HUTCH_AUTO_GIT_CONFIG(config, unwritten);
    while (hutch__git_config_next(&config)) {
        if (!hutch__git_config_is(&config, "core", "bare") &&
            !hutch__git_config_is(&config, "core", "worktree") &&
            !hutch__git_config_is(&config, "extensions", "relativeWorktrees"))
            continue;
        hutch__buf_append(out, unwritten, (size_t)(config.start - unwritten));
        unwritten = config.next;
    }
    hutch__buf_printf(out, "%s\n", unwritten);
    return out->failed || config.is_out_of_memory ? hutch__fail_memory(err) : 0;
}

static int copy_config(const struct copy *copy, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(append_config(copy->host->common_fd, "config", &text, err));
    HUTCH_TRY(append_config(copy->host->git_fd, "config.worktree", &text, err));
    if (!hutch__mirror_write(&copy->mirror, copy->to, "config", &text))
        return hutch__git_fail_file("copy", "config", err);
    return 0;
}

/* The list of stashes is a reflog, but unlike the others it has to agree with its ref. */
static int copy_reflogs(const struct copy *copy, hutch_error **err)
{
    const struct hutch__git_location *host = copy->host;
    HUTCH_AUTO_CLOSE int from = hutch__git_open_directory(host->common_fd, "logs/refs");
    HUTCH_AUTO_CLOSE int to = hutch__git_open_directory(copy->to, "logs/refs");
    if (to >= 0 && !hutch__mirror_replace(&copy->mirror, from, to, "stash"))
        return hutch__git_fail_file("copy", "logs", err);
    HUTCH_TRY(copy_within(copy, hutch__mirror_complete, host->common_fd, "logs", "refs", err));
    return copy_within(copy, hutch__mirror_complete, host->git_fd, "logs", "HEAD", err);
}

static int copy_state(const struct copy *copy, hutch_error **err)
{
    const struct hutch__git_location *host = copy->host;
    HUTCH_TRY(remove_other_entries(copy, err));
    HUTCH_TRY(copy_config(copy, err));
    HUTCH_TRY(copy_names(copy, host->common_fd, common_names, HUTCH_COUNT(common_names), err));
    HUTCH_TRY(copy_shared_indexes(copy, err));
    HUTCH_TRY(copy_names(copy, host->git_fd, worktree_names, HUTCH_COUNT(worktree_names), err));
    HUTCH_TRY(
        copy_within(copy, hutch__mirror_replace, host->git_fd, "info", "sparse-checkout", err));
    return copy_reflogs(copy, err);
}

/* The fingerprints of both sides, as of the last copy. This is stored as it is. */
struct record {
    struct hutch__hex host;
    struct hutch__hex clone;
    struct hutch__hex host_commit; /* that of the host's HEAD; empty if there is none */
};

static int read_head_commit(const struct hutch__git_location *host, struct hutch__hex *out,
                            hutch_error **err)
{
    HUTCH_AUTO_REF(head);
    HUTCH_AUTO_REFS(refs);
    HUTCH_TRY(hutch__ref_read(host->git_fd, "HEAD", &head, err));
    HUTCH_TRY(hutch__refs_read(host->common_fd, &refs, err));
    const struct hutch__ref *resolved = hutch__refs_resolve(&refs, &head);
    snprintf(out->text, sizeof(out->text), "%s", resolved ? resolved->id : "");
    return 0;
}

static char *record_path_in(const char *directory, const char *path)
{
    return hutch__text_format("%s/copied-%.16s", directory, hutch__sha256(path, strlen(path)).text);
}

static bool read_record(const char *path, struct record *out)
{
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    if (hutch__file_read(path, sizeof(*out), &bytes, NULL) < 0 || bytes.length != sizeof(*out))
        return false;
    memcpy(out, bytes.data, sizeof(*out));
    return true;
}

static struct hutch__hex fingerprint_host(const struct hutch__git_location *host)
{
    struct hutch__buf fingerprint = { 0 };
    hutch__fingerprint_add(&fingerprint, host->common_fd, "config");
    hutch__fingerprint_add(&fingerprint, host->git_fd, "config.worktree");
    for (size_t i = 0; i < HUTCH_COUNT(common_names); i++)
        hutch__fingerprint_add(&fingerprint, host->common_fd, common_names[i]);
    for (size_t i = 0; i < HUTCH_COUNT(worktree_names); i++)
        hutch__fingerprint_add(&fingerprint, host->git_fd, worktree_names[i]);
    return hutch__fingerprint_take(&fingerprint);
}

static struct hutch__hex fingerprint_clone(int git_dir, bool with_objects)
{
    struct hutch__buf fingerprint = { 0 };
    hutch__fingerprint_add_all(&fingerprint, git_dir, with_objects);
    return hutch__fingerprint_take(&fingerprint);
}

static bool is_same(struct hutch__hex one, struct hutch__hex other)
{
    return *one.text && strncmp(one.text, other.text, sizeof(one.text)) == 0;
}

static bool should_refresh(int directory, const char *record_path, struct hutch__hex host)
{
    HUTCH_AUTO_CLOSE int git_dir = hutch__open_directory(directory, ".git");
    /* A file is the host's own, which has come with a submodule that the host has added. */
    if (git_dir < 0)
        return errno == ENOTDIR && access(record_path, F_OK) < 0;
    struct record record;
    if (!read_record(record_path, &record))
        return false;
    return !is_same(host, record.host) && is_same(fingerprint_clone(git_dir, true), record.clone);
}

/* `directory` is the one that has the .git. */
static int copy_git_directory(struct copy *copy, int directory, hutch_error **err)
{
    HUTCH_AUTO_FREE char *record_path =
        record_path_in(copy->repository->state_directory, copy->path);
    if (!record_path)
        return hutch__fail_memory(err);
    struct record record = { .host = fingerprint_host(copy->host) };
    if (copy->keeps_edits && !should_refresh(directory, record_path, record.host))
        return 0;
    HUTCH_TRY(read_head_commit(copy->host, &record.host_commit, err));
    HUTCH_AUTO_WRITE_ACCESS(writable, directory);
    HUTCH_AUTO_CLOSE int to = hutch__mirror_directory(&copy->mirror, directory, ".git");
    if (to < 0)
        return hutch__git_fail_file("make", ".git", err);
    copy->to = to;
    /* A running sandbox needs the objects before the refs, and may commit while they are copied. */
    struct hutch__hex before = fingerprint_clone(to, false);
    HUTCH_TRY(copy_objects(copy, err));
    if (copy->keeps_edits && !is_same(before, fingerprint_clone(to, false)))
        return 0;
    HUTCH_TRY(copy_state(copy, err));
    /* git on the host may have committed or repacked in between. */
    HUTCH_TRY(copy_objects(copy, err));
    record.clone = fingerprint_clone(to, true);
    return hutch__file_replace(record_path, &record, sizeof(record), 0600, err);
}

static int copy_repository(struct copy *copy, int directory, hutch_error **err);

/* The .git file of a submodule within the project leads out of the project too, and `git status`
 * in the superproject would fail on it. */
static int copy_submodule(void *context, int git_dir, const char *name, hutch_error **err)
{
    const struct copy *parent = context;
    HUTCH_AUTO_FREE char *back = hutch__git_config_get(git_dir, "core", "worktree");
    if (!back || parent->depth == HUTCH_MODULE_NESTING_MAX)
        return 0;
    HUTCH_AUTO_FREE char *joined =
        *back == '/' ? strdup(back)
                     : hutch__text_format("%s/modules/%s/%s", parent->host->git_dir, name, back);
    if (!joined)
        return hutch__fail_memory(err);
    HUTCH_AUTO_FREE char *real = realpath(joined, NULL);
    const char *path = real ? hutch__path_below(real, parent->repository->project_path) : NULL;
    if (!path || !*path)
        return 0;
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate(real, &host);
    /* The sandbox may have removed the submodule. */
    HUTCH_AUTO_CLOSE int directory = hutch__git_open_directory(parent->repository->clone, path);
    if (directory < 0 || !is_usable(&host) ||
        !hutch__path_within(host.git_dir, parent->host->git_dir) ||
        strcmp(host.git_dir, parent->host->git_dir) == 0)
        return 0;
    struct copy copy = *parent;
    copy.host = &host;
    copy.path = path;
    copy.depth++;
    return copy_repository(&copy, directory, err);
}

static int copy_repository(struct copy *copy, int directory, hutch_error **err)
{
    HUTCH_TRY(copy_git_directory(copy, directory, err));
    return hutch__git_visit_modules(copy->host->git_fd, copy_submodule, copy, err);
}

static int copy_all(const struct hutch__repository *repository, bool keeps_edits, hutch_error **err)
{
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate(repository->project_path, &host);
    if (!is_usable(&host))
        return hutch__fail(err, HUTCH_ESTATE,
                           "the repository of '%s' no longer points back at it; if you moved a "
                           "worktree, run `git worktree repair` in it",
                           repository->project_path);
    struct stat project;
    if (fstat(repository->project, &project) < 0)
        return hutch__git_fail_file("examine", repository->project_path, err);
    struct copy copy = {
        .repository = repository,
        .host = &host,
        .mirror = { project.st_uid, project.st_gid, hutch__git_cancel(repository->git) },
        .keeps_edits = keeps_edits,
        .path = "",
    };
    int r = copy_repository(&copy, repository->clone, err);
    if (r < 0)
        return hutch__wrap(err, r, "cannot give the sandbox the repository of '%s'",
                           repository->project_path);
    return 0;
}

int hutch__worktree_copy_repository(const struct hutch__repository *repository, hutch_error **err)
{
    return copy_all(repository, false, err);
}

int hutch__worktree_refresh_repository(const struct hutch__repository *repository,
                                       hutch_error **err)
{
    return copy_all(repository, true, err);
}

int hutch__worktree_find_changes(const struct hutch__repository *repository,
                                 struct hutch__worktree_changes *out, hutch_error **err)
{
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate(repository->project_path, &host);
    HUTCH_AUTO_CLOSE int git_dir = hutch__open_directory(repository->clone, ".git");
    HUTCH_AUTO_FREE char *record_path = record_path_in(repository->state_directory, "");
    if (!record_path)
        return hutch__fail_memory(err);
    struct record record;
    *out = (struct hutch__worktree_changes){ 0 };
    if (!is_usable(&host) || !read_record(record_path, &record))
        return 0;
    struct hutch__hex commit;
    HUTCH_TRY(read_head_commit(&host, &commit, err));
    out->has_host_moved_head =
        strncmp(commit.text, record.host_commit.text, sizeof(commit.text)) != 0;
    out->has_sandbox_changed_git =
        git_dir < 0 || !is_same(fingerprint_clone(git_dir, true), record.clone);
    return 0;
}

static struct hutch__hex fingerprint_repository(const struct hutch__repository *repository)
{
    HUTCH_AUTO_CLOSE int directory = hutch__git_open_directory(repository->clone, repository->path);
    HUTCH_AUTO_CLOSE int git_dir = hutch__open_directory(directory, ".git");
    return fingerprint_clone(git_dir, true);
}

/* The other clone has another fingerprint. So the file only says, by an empty one, that the sandbox
 * had changed its .git. */
int hutch__worktree_export_record(const struct hutch__repository *repository, const char *directory,
                                  bool *is_changed, hutch_error **err)
{
    HUTCH_AUTO_FREE char *from = record_path_in(repository->state_directory, repository->path);
    HUTCH_AUTO_FREE char *to = record_path_in(directory, repository->path);
    if (!from || !to)
        return hutch__fail_memory(err);
    struct record record = { 0 };
    *is_changed =
        !read_record(from, &record) || !is_same(fingerprint_repository(repository), record.clone);
    if (*is_changed)
        record.clone = (struct hutch__hex){ "" };
    return hutch__file_write(to, &record, sizeof(record), 0600, err);
}

int hutch__worktree_import_record(const struct hutch__repository *repository, const char *directory,
                                  hutch_error **err)
{
    HUTCH_AUTO_FREE char *from = record_path_in(directory, repository->path);
    HUTCH_AUTO_FREE char *to = record_path_in(repository->state_directory, repository->path);
    if (!from || !to)
        return hutch__fail_memory(err);
    struct record record = { 0 };
    if (read_record(from, &record) && *record.clone.text)
        record.clone = fingerprint_repository(repository);
    return hutch__file_replace(to, &record, sizeof(record), 0600, err);
}
