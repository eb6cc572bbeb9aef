/* A sandbox may have written the .git file, so as to have the user mount some other directory. A
 * repository is therefore named only if it points back at the volume. */
#include "sandbox/mounts/worktrees.h"

#include <string.h>

#include "base/text.h"
#include "config/checks.h"
#include "config/values.h"
#include "review/git/repository/files.h"
#include "review/git/repository/location.h"
#include "review/git/worktree.h"

/* What a volume's .git file leads to. The two paths in the sandbox come from malloc(). */
struct checkout {
    const struct hutch__mount *mount;
    char *git_dir_inside; /* where git looks for its directory in the sandbox */
    /* The directory that has to be mounted, and where. It contains the git directory. */
    const char *repository;
    char *repository_inside;
    bool needs_host_layout; /* no mount can complete the volume where it is */
};

static void checkout_clear(struct checkout *checkout)
{
    free(checkout->git_dir_inside);
    free(checkout->repository_inside);
}

static char *join(const char *directory, const char *path)
{
    return *path == '/' ? strdup(path) : hutch__text_format("%s/%s", directory, path);
}

/* The sandbox's files are not known here, so ".." simply drops the name before it. The root comes
 * out as "". */
static char *resolve_inside(const char *directory, const char *path)
{
    HUTCH_AUTO_FREE char *joined = join(directory, path);
    char *resolved = joined ? calloc(1, strlen(joined) + 2) : NULL;
    size_t length = 0;
    for (char *rest = joined; resolved && rest;) {
        const char *name = strsep(&rest, "/");
        if (strcmp(name, "..") == 0 && length) {
            length = (size_t)(strrchr(resolved, '/') - resolved);
            resolved[length] = '\0';
        } else if (!hutch__text_is_one_of(name, "", ".", "..", NULL)) {
            resolved[length++] = '/';
            memcpy(resolved + length, name, strlen(name) + 1);
            length += strlen(name);
        }
    }
    return resolved;
}

static void place_worktree(struct checkout *checkout, const struct hutch__git_location *host)
{
    checkout->repository_inside = resolve_inside(checkout->git_dir_inside, "../..");
    checkout->needs_host_layout =
        !hutch__text_ends_with(checkout->git_dir_inside, host->git_dir + strlen(host->common_dir));
}

/* git changes to a submodule's core.worktree, so in the sandbox that has to lead to the volume. */
static void place_submodule(struct checkout *checkout, const struct hutch__git_location *host)
{
    HUTCH_AUTO_FREE char *back_inside = resolve_inside(checkout->git_dir_inside, host->named_back);
    checkout->needs_host_layout = !back_inside || strcmp(back_inside, checkout->mount->target) != 0;
    checkout->repository_inside = strdup(checkout->git_dir_inside);
}

/* Whether one of the spec's mounts shows the real path `on_host` at `inside`. */
static bool is_mounted(const struct hutch__spec *spec, const char *on_host, const char *inside)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (!mount->source || !mount->target || !hutch__path_within(inside, mount->target))
            continue;
        const char *rest = inside + strlen(mount->target);
        if (hutch__git_path_leads_to(mount->source, rest + strspn(rest, "/"), on_host))
            return true;
    }
    return false;
}

static bool can_be_target(const char *path)
{
    return hutch__is_mount_target(path, strlen(path)) && !hutch__is_reserved_target(path);
}

static void append_flag(struct hutch__buf *out, const char *flag, const char *source,
                        const char *target, bool read_only)
{
    HUTCH_AUTO_FREE char *value =
        hutch__text_format("%s:%s%s", source, target, read_only ? ":ro" : "");
    if (!value) {
        out->failed = true;
        return;
    }
    hutch__buf_printf(out, "%s ", flag);
    hutch__text_append_shell_word(out, value, false);
}

/* Advises mounting the volume and its repository where they are on the host. It returns false if
 * one of those paths cannot be used inside. */
static bool append_host_layout(const struct checkout *checkout, bool read_only,
                               struct hutch__buf *out)
{
    const struct hutch__mount *mount = checkout->mount;
    HUTCH_AUTO_FREE char *source = realpath(mount->source, NULL);
    if (!source || !can_be_target(source) || !can_be_target(checkout->repository))
        return false;
    hutch__buf_printf(out, "mount both at their host paths instead, with `");
    append_flag(out, mount->kind == HUTCH_MOUNT_REVIEW ? "--review" : "-v", source, source,
                mount->read_only);
    hutch__buf_printf(out, " ");
    append_flag(out, "-v", checkout->repository, checkout->repository, read_only);
    hutch__buf_printf(out, " -w ");
    hutch__text_append_shell_word(out, source, false);
    return true;
}

static void append_remedy(const struct checkout *checkout, struct hutch__buf *out)
{
    const struct hutch__mount *mount = checkout->mount;
    /* A writable repository would let a review volume's sandbox change the host unreviewed. */
    bool read_only = mount->read_only || mount->kind == HUTCH_MOUNT_REVIEW;
    if (!checkout->needs_host_layout && can_be_target(checkout->repository_inside) &&
        !hutch__has_control(checkout->repository)) {
        hutch__buf_printf(out, "add `");
        append_flag(out, "-v", checkout->repository, checkout->repository_inside, read_only);
    } else if (!append_host_layout(checkout, read_only, out)) {
        hutch__buf_printf(out, "its path cannot be mounted, so use a clone instead");
        return;
    }
    hutch__buf_printf(out, "`");
    if (mount->kind == HUTCH_MOUNT_REVIEW)
        hutch__buf_printf(out, ", with which git can read but not commit");
    else if (!read_only)
        hutch__buf_printf(out, ", which lets commands change that repository and its hooks");
}

/* The other repository cannot point back, and a sandbox may have written the file that names it. So
 * it is not copied, and no advice is given to mount it. */
static void describe_borrowing(const struct hutch__mount *mount,
                               const struct hutch__git_location *host, struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf alternates = { 0 };
    hutch__git_read_file(host->common_fd, "objects/info/alternates", &alternates, NULL);
    if (alternates.length)
        hutch__buf_printf(out,
                          "the repository of '%s' borrows objects from another one, which the "
                          "sandbox does not get; for git to work there, run `git repack -a -d` and "
                          "then delete '%s/objects/info/alternates'",
                          mount->source, host->common_dir);
}

/* Leaves `out` empty if there is nothing to warn of. */
static void describe_problem(const struct hutch__spec *spec, const struct hutch__mount *mount,
                             struct hutch__buf *out)
{
    HUTCH_AUTO_GIT_LOCATION(host);
    hutch__git_locate(mount->source, &host);
    if (mount->kind == HUTCH_MOUNT_REVIEW &&
        (host.kind == HUTCH_GIT_DIRECTORY || hutch__worktree_is_linked(mount->source))) {
        describe_borrowing(mount, &host, out);
        return;
    }
    /* If the file leads nowhere on the host either, no mount can help. */
    if (!host.named || !host.git_dir)
        return;
    HUTCH_CLEANUP(checkout_clear)
    struct checkout checkout = {
        .mount = mount,
        .git_dir_inside = resolve_inside(mount->target, host.named),
        .repository = host.common_dir,
    };
    if (!checkout.git_dir_inside)
        return;
    if (host.kind == HUTCH_GIT_WORKTREE)
        place_worktree(&checkout, &host);
    else if (host.kind == HUTCH_GIT_SUBMODULE)
        place_submodule(&checkout, &host);
    if (!checkout.repository_inside) {
        if (!is_mounted(spec, host.git_dir, checkout.git_dir_inside))
            hutch__buf_printf(
                out,
                "git will not work in '%s', whose .git names a directory that is not "
                "mounted and does not point back at it; if you moved a worktree, run "
                "`git worktree repair` in it, and otherwise check who wrote that file",
                mount->source);
        return;
    }
    if (!checkout.needs_host_layout &&
        is_mounted(spec, checkout.repository, checkout.repository_inside))
        return;
    hutch__buf_printf(out, "'%s' is a %s, and git cannot reach its repository from the sandbox; ",
                      mount->source,
                      host.kind == HUTCH_GIT_SUBMODULE ? "git submodule" : "linked git worktree");
    append_remedy(&checkout, out);
}

void hutch__worktrees_warn(const struct hutch__spec *spec, json_t **warnings)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind != HUTCH_MOUNT_BIND && mount->kind != HUTCH_MOUNT_REVIEW)
            continue;
        HUTCH_AUTO_BUF struct hutch__buf problem = { 0 };
        describe_problem(spec, mount, &problem);
        if (!problem.length && !problem.failed)
            continue;
        HUTCH_AUTO_FREE char *shown = problem.failed ? NULL : hutch__text_printable(problem.data);
        hutch__json_append(warnings, shown ? hutch__json_text(shown, strlen(shown)) : NULL);
    }
}
