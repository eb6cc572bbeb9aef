#include "review/git/repository/destination.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "review/git/repository/config.h"
#include "review/git/repository/files.h"

static const char *short_name(const char *ref)
{
    return ref + strlen("refs/heads/");
}

/* git forbids a program to write to a repository that has an extension which it does not know. */
static bool is_unknown_extension(const struct hutch__git_config *config)
{
    static const char *const harmless[] = {
        "noop", "noop-v1", "partialClone", "preciousObjects", "relativeWorktrees", "worktreeConfig"
    };
    for (size_t i = 0; i < HUTCH_COUNT(harmless); i++)
        if (hutch__git_config_is(config, "extensions", harmless[i]))
            return false;
    const char *value = hutch__buf_text(&config->value);
    if (hutch__git_config_is(config, "extensions", "objectFormat"))
        return strcmp(value, "sha1") != 0;
    if (hutch__git_config_is(config, "extensions", "refStorage"))
        return strcmp(value, "files") != 0;
    return strcasecmp(hutch__buf_text(&config->section), "extensions") == 0;
}

int hutch__destination_check_format(const struct hutch__git_location *host, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(host->common_fd, "config", &text, err));
    HUTCH_AUTO_GIT_CONFIG(config, hutch__buf_text(&text));
    while (hutch__git_config_next(&config)) {
        if (!is_unknown_extension(&config))
            continue;
        HUTCH_AUTO_FREE char *value = hutch__text_printable(hutch__buf_text(&config.value));
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "hutch cannot write to a repository with extensions.%s=%.40s; run `git "
                           "bundle create` in the sandbox, and fetch from a copy of that bundle",
                           hutch__buf_text(&config.key), value ? value : "");
    }
    return config.is_out_of_memory ? hutch__fail_memory(err) : 0;
}

/* A rebase and a bisect detach HEAD, and return to their branch at the end. */
static int check_not_in_use(int git_dir, const char *ref, const char *worktree, hutch_error **err)
{
    static const char *const paths[] = { "HEAD", "rebase-merge/head-name", "rebase-apply/head-name",
                                         "BISECT_START" };
    for (size_t i = 0; i < HUTCH_COUNT(paths); i++) {
        HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
        HUTCH_TRY(hutch__git_read_file(git_dir, paths[i], &text, err));
        hutch__path_pop(&text, strcspn(hutch__buf_text(&text), "\r\n"));
        const char *name = hutch__buf_text(&text);
        if (hutch__text_starts_with(name, "ref: "))
            name += strlen("ref: ");
        if (strcasecmp(name, ref) != 0 && strcasecmp(name, short_name(ref)) != 0)
            continue;
        HUTCH_AUTO_FREE char *shown = hutch__text_printable(worktree);
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "that branch is checked out on the host%s%s%s; choose another name, and "
                           "merge that branch",
                           *worktree ? ", in the worktree '" : "", shown ? shown : "",
                           *worktree ? "'" : "");
    }
    return 0;
}

static int check_worktrees(const struct hutch__git_location *host, const char *ref,
                           hutch_error **err)
{
    HUTCH_AUTO_FREE char *bare = hutch__git_config_get(host->common_fd, "core", "bare");
    if (!bare || strcmp(bare, "true") != 0 || host->kind != HUTCH_GIT_WORKTREE)
        HUTCH_TRY(check_not_in_use(host->common_fd, ref, "", err));
    HUTCH_AUTO_CLOSE int worktrees = hutch__open_directory(host->common_fd, "worktrees");
    HUTCH_AUTO_NAMES(names);
    if ((worktrees < 0 && errno != ENOENT) || !hutch__names_read(worktrees, &names))
        return hutch__git_fail_file("read", "worktrees", err);
    for (size_t i = 0; i < names.count; i++) {
        HUTCH_AUTO_CLOSE int git_dir = hutch__open_directory(worktrees, names.items[i]);
        if (git_dir < 0 && errno != ENOTDIR && errno != ENOENT)
            return hutch__git_fail_file("read the worktree", names.items[i], err);
        HUTCH_TRY(check_not_in_use(git_dir, ref, names.items[i], err));
    }
    return 0;
}

/* Refs are files, so one cannot lie below another, and on a Mac two cannot differ only in case. */
static bool is_in_the_way(const char *other, const char *ref)
{
    size_t length = HUTCH_MIN(strlen(other), strlen(ref));
    if (strncasecmp(other, ref, length) != 0)
        return false;
    return other[length] == '/' || ref[length] == '/' ||
           (other[length] == ref[length] && strcmp(other, ref) != 0);
}

int hutch__destination_check_branch(const struct hutch__git_location *host, const char *ref,
                                    struct hutch__refs *refs, hutch_error **err)
{
    int r = hutch__refs_read(host->common_fd, refs, err);
    if (r < 0)
        return hutch__wrap(err, r, "the host's repository");
    for (size_t i = 0; i < refs->count; i++) {
        if (!is_in_the_way(refs->items[i].name, ref))
            continue;
        HUTCH_AUTO_FREE char *shown = hutch__text_printable(refs->items[i].name);
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host's '%s' is in the way; choose another name",
                           shown ? shown : "");
    }
    const struct hutch__ref *present = hutch__refs_find(refs, ref);
    if (present && strlen(present->id) != HUTCH_GIT_ID_DIGITS)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host's branch of that name is %s; choose another name",
                           present->target ? "a symbolic ref" : "damaged");
    return check_worktrees(host, ref, err);
}
