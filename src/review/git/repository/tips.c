#include "review/git/repository/tips.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "review/git/repository/files.h"

struct reading {
    int git_dir;
    struct hutch__tips *tips;
    struct hutch__refs refs;
    struct hutch__refs host_refs;
    /* `git clone` brings tags that no branch leads to, and may check one out. Only the reflog tells
     * those from the sandbox's own. */
    enum hutch__git_role role_of_tags;
};

static void reading_clear(struct reading *reading)
{
    hutch__refs_clear(&reading->refs);
    hutch__refs_clear(&reading->host_refs);
}

void hutch__tips_clear(struct hutch__tips *tips)
{
    for (size_t i = 0; i < tips->count; i++)
        free(tips->items[i].where);
    free(tips->items);
}

static int add(struct hutch__tips *tips, enum hutch__git_role role, const char id[65],
               hutch_error **err)
{
    if (id[strspn(id, "0")] == '\0')
        return 0;
    if (!HUTCH_MAKE_ROOM(tips))
        return hutch__fail_memory(err);
    struct hutch__tip *tip = &tips->items[tips->count++];
    *tip = (struct hutch__tip){ .role = role };
    memcpy(tip->id, id, sizeof(tip->id));
    return 0;
}

/* `kind` and `name` describe the ref. `name` may be NULL. */
static int add_tip(struct reading *reading, enum hutch__git_role role, const struct hutch__ref *ref,
                   const char *kind, const char *name, hutch_error **err)
{
    /* The ref that a symbolic one leads to is a tip itself. */
    const struct hutch__ref *resolved = hutch__refs_resolve(&reading->refs, ref);
    if (!resolved)
        return 0;
    const struct hutch__ref *on_host = hutch__refs_find(&reading->host_refs, resolved->name);
    if (on_host && *on_host->id && strcmp(on_host->id, resolved->id) == 0)
        return 0;
    HUTCH_AUTO_FREE char *text =
        name ? hutch__text_format("%s '%.200s'", kind, name) : strdup(kind);
    HUTCH_AUTO_FREE char *where = text ? hutch__text_printable(text) : NULL;
    if (!where)
        return hutch__fail_memory(err);
    if (resolved->id[strspn(resolved->id, "0")] == '\0')
        return hutch__fail(err, HUTCH_ESTATE, "%s is damaged", where);
    HUTCH_TRY(add(reading->tips, role, resolved->id, err));
    reading->tips->items[reading->tips->count - 1].where = HUTCH_TAKE(where);
    reading->tips->tip_count++;
    return 0;
}

static int add_refs(struct reading *reading, hutch_error **err)
{
    for (size_t i = 0; i < reading->refs.count; i++) {
        const struct hutch__ref *ref = &reading->refs.items[i];
        if (hutch__text_starts_with(ref->name, "refs/heads/"))
            HUTCH_TRY(add_tip(reading, HUTCH_GIT_ROLE_TIP, ref, "the branch",
                              ref->name + strlen("refs/heads/"), err));
        else if (hutch__text_starts_with(ref->name, "refs/tags/"))
            HUTCH_TRY(add_tip(reading, reading->role_of_tags, ref, "the tag",
                              ref->name + strlen("refs/tags/"), err));
        else if (strcmp(ref->name, "refs/stash") == 0)
            HUTCH_TRY(add_tip(reading, HUTCH_GIT_ROLE_TIP, ref, "the stash", NULL, err));
        else if (hutch__text_starts_with(ref->name, "refs/remotes/"))
            HUTCH_TRY(add(reading->tips, HUTCH_GIT_ROLE_FETCHED, ref->id, err));
    }
    return 0;
}

static int add_head(struct reading *reading, hutch_error **err)
{
    HUTCH_AUTO_REF(head);
    HUTCH_TRY(hutch__ref_read(reading->git_dir, "HEAD", &head, err));
    enum hutch__git_role role = head.target ? HUTCH_GIT_ROLE_TIP : reading->role_of_tags;
    return add_tip(reading, role, &head, "HEAD", NULL, err);
}

static int add_heads_of_worktrees(struct reading *reading, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int worktrees = hutch__open_directory(reading->git_dir, "worktrees");
    HUTCH_AUTO_NAMES(names);
    if ((worktrees < 0 && errno != ENOENT) || !hutch__names_read(worktrees, &names))
        return hutch__git_fail_file("read", "worktrees", err);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] == '.')
            continue;
        HUTCH_AUTO_FREE char *path = hutch__text_format("%s/HEAD", names.items[i]);
        if (!path)
            return hutch__fail_memory(err);
        HUTCH_AUTO_REF(head);
        HUTCH_TRY(hutch__ref_read(worktrees, path, &head, err));
        HUTCH_TRY(add_tip(reading, HUTCH_GIT_ROLE_TIP, &head, "the worktree", names.items[i], err));
    }
    return 0;
}

/* A line is "OLD NEW WHO WHEN<tab>WHY". */
static int add_reflog(struct reading *reading, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(reading->git_dir, "logs/HEAD", &text, err));
    for (char *rest = text.data; rest;) {
        const char *line = strsep(&rest, "\n");
        char id[65] = "";
        const char *after = hutch__git_parse_id(line, id);
        if (!after || *after != ' ' || !hutch__git_parse_id(after + 1, id))
            continue;
        const char *why = line + strcspn(line, "\t");
        if (hutch__text_starts_with(why, "\tclone: ")) {
            reading->role_of_tags = HUTCH_GIT_ROLE_TIP_IF_MADE_HERE;
            HUTCH_TRY(add(reading->tips, HUTCH_GIT_ROLE_FETCHED, id, err));
        } else if (!hutch__text_starts_with(why, "\tcheckout: ") &&
                   !hutch__text_starts_with(why, "\treset: ")) {
            HUTCH_TRY(add(reading->tips, HUTCH_GIT_ROLE_MADE_HERE, id, err));
        }
    }
    return 0;
}

/* Only the newest stash has a ref. The others are in its reflog, whose lines are as above. */
static int add_older_stashes(struct reading *reading, hutch_error **err)
{
    if (!hutch__refs_find(&reading->refs, "refs/stash"))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(reading->git_dir, "logs/refs/stash", &text, err));
    char name[] = "refs/stash";
    for (char *rest = text.data; rest;) {
        struct hutch__ref stash = { .name = name };
        const char *after = hutch__git_parse_id(strsep(&rest, "\n"), stash.id);
        if (after && *after == ' ' && hutch__git_parse_id(after + 1, stash.id))
            HUTCH_TRY(add_tip(reading, HUTCH_GIT_ROLE_TIP, &stash, "an older stash", NULL, err));
    }
    return 0;
}

/* A line ends with where the commit came from. One without a colon is a path in the sandbox, and
 * what lies there is lost with the sandbox too. */
static int add_last_fetch(struct reading *reading, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(reading->git_dir, "FETCH_HEAD", &text, err));
    for (char *rest = text.data; rest;) {
        const char *line = strsep(&rest, "\n");
        char id[65] = "";
        if (hutch__git_parse_id(line, id) && strchr(line, ':'))
            HUTCH_TRY(add(reading->tips, HUTCH_GIT_ROLE_FETCHED, id, err));
    }
    return 0;
}

int hutch__tips_read(int git_dir, const struct hutch__git_location *host, struct hutch__tips *out,
                     hutch_error **err)
{
    HUTCH_CLEANUP(reading_clear)
    struct reading reading = { .git_dir = git_dir,
                               .tips = out,
                               .role_of_tags = HUTCH_GIT_ROLE_TIP };
    /* The host's refs only save work, since hutch-git looks for each commit among its objects. */
    if (hutch__refs_read(host->common_fd, &reading.host_refs, NULL) < 0)
        hutch__refs_clear(&reading.host_refs);
    if (host->common_fd < 0)
        HUTCH_TRY(add_reflog(&reading, err));
    HUTCH_TRY(hutch__refs_read(git_dir, &reading.refs, err));
    HUTCH_TRY(add_head(&reading, err));
    HUTCH_TRY(add_refs(&reading, err));
    HUTCH_TRY(add_older_stashes(&reading, err));
    HUTCH_TRY(add_heads_of_worktrees(&reading, err));
    return out->tip_count ? add_last_fetch(&reading, err) : 0;
}
