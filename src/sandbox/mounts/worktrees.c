/* A sandbox may have written the .git file, so as to have the user mount some other directory. A
 * repository is therefore named only if it points back at the volume, from a place that belongs to
 * that repository. The files are read as git's gitrepository-layout(5) describes them. git itself
 * is not run, since a repository's config can make it run other programs. */
#include "sandbox/mounts/worktrees.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config/checks.h"
#include "config/values.h"
#include "state/cover.h"

enum { FILE_MAX_BYTES = 64 << 10 };

/* What a volume's .git file leads to. Each string comes from malloc(), and is NULL until it is
 * known. */
struct checkout {
    const struct hutch__mount *mount;
    char *git_dir;        /* the real path on the host */
    char *git_dir_inside; /* where git looks for it in the sandbox */
    /* The directory that has to be mounted, and where. For a worktree, it contains `git_dir`. */
    char *repository;
    char *repository_inside;
    bool is_submodule;
    bool needs_host_layout; /* no mount can complete the volume where it is */
};

static void checkout_clear(struct checkout *checkout)
{
    free(checkout->git_dir);
    free(checkout->git_dir_inside);
    free(checkout->repository);
    free(checkout->repository_inside);
}

/* Returns the start of a regular file, without the line ends at its end, or NULL. It does not
 * follow a link or wait for a FIFO. */
static char *read_start(const char *directory, const char *name)
{
    HUTCH_AUTO_CLOSE int fd = open(hutch__path("%s/%s", directory, name).text,
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    HUTCH_AUTO_FREE char *text = calloc(1, FILE_MAX_BYTES + 1);
    if (!text || read(fd, text, FILE_MAX_BYTES) < 0)
        return NULL;
    for (size_t length = strlen(text); length && strchr("\r\n", text[length - 1]); length--)
        text[length - 1] = '\0';
    return HUTCH_TAKE(text);
}

static char *join(const char *directory, const char *path)
{
    return *path == '/' ? strdup(path) : hutch__text_format("%s/%s", directory, path);
}

static char *resolve_on_host(const char *directory, const char *path)
{
    HUTCH_AUTO_FREE char *joined = join(directory, path);
    return joined ? realpath(joined, NULL) : NULL;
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

/* Whether `path`, which may be relative to `directory`, is the directory `wanted`. */
static bool leads_to(const char *directory, const char *path, const char *wanted)
{
    HUTCH_AUTO_FREE char *real = resolve_on_host(directory, path);
    const char *rest = real ? hutch__path_below(real, wanted) : NULL;
    return rest && !*rest;
}

static bool is_repository(const char *directory)
{
    static const char *const names[] = { "HEAD", "objects", "refs" };
    for (size_t i = 0; i < HUTCH_COUNT(names); i++)
        if (access(hutch__path("%s/%s", directory, names[i]).text, F_OK) < 0)
            return false;
    return true;
}

/* A worktree's git directory is REPOSITORY/worktrees/NAME, and its file "gitdir" names the
 * worktree's .git. The repository is taken from that layout and not from the file "commondir",
 * which a sandbox that has forged the git directory could point anywhere. */
static void recognize_worktree(struct checkout *checkout)
{
    HUTCH_AUTO_FREE char *back = read_start(checkout->git_dir, "gitdir");
    HUTCH_AUTO_FREE char *parent = resolve_on_host(checkout->git_dir, "..");
    HUTCH_AUTO_FREE char *repository = resolve_on_host(checkout->git_dir, "../..");
    if (!back || !parent || !repository || !hutch__text_ends_with(back, "/.git") ||
        !hutch__text_ends_with(parent, "/worktrees") || !is_repository(repository))
        return;
    back[strlen(back) - strlen(".git")] = '\0';
    if (!leads_to(checkout->git_dir, back, checkout->mount->source))
        return;
    checkout->repository_inside = resolve_inside(checkout->git_dir_inside, "../..");
    checkout->repository = HUTCH_TAKE(repository);
    checkout->needs_host_layout = !hutch__text_ends_with(
        checkout->git_dir_inside, checkout->git_dir + strlen(checkout->repository));
}

/* A submodule's git directory is a whole repository, whose core.worktree names the submodule. git
 * changes to that directory, so in the sandbox it has to lead to the volume too. */
static void recognize_submodule(struct checkout *checkout)
{
    static const char key[] = "\n\tworktree = ";
    HUTCH_AUTO_FREE char *config = read_start(checkout->git_dir, "config");
    char *back = config ? strstr(config, key) : NULL;
    if (!back || !is_repository(checkout->git_dir))
        return;
    back += strlen(key);
    bool is_quoted = *back == '"';
    if (is_quoted)
        back++;
    back[strcspn(back, is_quoted ? "\"" : "\r\n")] = '\0';
    if (!leads_to(checkout->git_dir, back, checkout->mount->source))
        return;
    HUTCH_AUTO_FREE char *back_inside = resolve_inside(checkout->git_dir_inside, back);
    checkout->is_submodule = true;
    checkout->needs_host_layout = !back_inside || strcmp(back_inside, checkout->mount->target) != 0;
    checkout->repository = strdup(checkout->git_dir);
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
        if (leads_to(mount->source, rest + strspn(rest, "/"), on_host))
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

/* Leaves `out` empty if there is nothing to warn of. */
static void describe_problem(const struct hutch__spec *spec, const struct hutch__mount *mount,
                             struct hutch__buf *out)
{
    static const char prefix[] = "gitdir: ";
    HUTCH_AUTO_FREE char *text = read_start(mount->source, ".git");
    if (!text || !hutch__text_starts_with(text, prefix))
        return;
    HUTCH_CLEANUP(checkout_clear)
    struct checkout checkout = {
        .mount = mount,
        .git_dir = resolve_on_host(mount->source, text + strlen(prefix)),
        .git_dir_inside = resolve_inside(mount->target, text + strlen(prefix)),
    };
    /* If the file leads nowhere on the host either, no mount can help. */
    if (!checkout.git_dir || !checkout.git_dir_inside)
        return;
    recognize_worktree(&checkout);
    if (!checkout.repository)
        recognize_submodule(&checkout);
    if (!checkout.repository || !checkout.repository_inside) {
        if (!is_mounted(spec, checkout.git_dir, checkout.git_dir_inside))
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
                      checkout.is_submodule ? "git submodule" : "linked git worktree");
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
