/* hutch-git and its client, with git as the oracle. */

#include "base/cancel.h"
#include "base/file.h"
#include "review/git/helper.h"
#include "state/home.h"
#include "state/programs.h"
#include "support/git_oracle.h"

enum { TIMEOUT_MS = 120000 };

static void release_git(void *git)
{
    hutch__git_free(git);
}

static struct hutch__git *new_git(const char *home, const hutch_cancel *cancel)
{
    return after_test(release_git, hutch__git_new(home, TIMEOUT_MS, cancel));
}

static struct hutch__buf view_of(char *content)
{
    return (struct hutch__buf){ .data = content, .length = strlen(content) };
}

static char *keep(struct hutch__buf *buf)
{
    return after_test(free, hutch__buf_take(buf));
}

static char *hunks_of(struct hutch__git *git, char *old, char *new)
{
    struct hutch__buf texts[] = { view_of(old), view_of(new) };
    struct hutch__buf hunks = { 0 };
    assert_ok(hutch__git_hunks(git, &texts[0], &texts[1], &hunks, &error));
    return keep(&hunks);
}

/* Like source code, it has both lines that are unique and lines that recur. */
static void append_random_line(struct hutch__buf *out, uint64_t *seed)
{
    static const char *const recurring[] = { "\n", "}\n", "    return 0;\n" };
    uint64_t kind = next_random(seed) % 12;
    unsigned number = (unsigned)next_random(seed);
    if (kind < HUTCH_COUNT(recurring))
        hutch__buf_printf(out, "%s", recurring[kind]);
    else if (kind == 3)
        hutch__buf_printf(out, "int f%u(%s) {\r\n", number, repeated('x', number % 100));
    else
        hutch__buf_printf(out, "    call(%u);\n", number);
}

static char *random_text(uint64_t *seed)
{
    struct hutch__buf out = { 0 };
    for (uint64_t count = 10 + next_random(seed) % 40; count > 0; count--)
        append_random_line(&out, seed);
    return keep(&out);
}

/* Edits about one line in `rarity`. */
static char *edited(const char *original, uint64_t rarity, uint64_t *seed)
{
    struct hutch__buf out = { 0 };
    while (*original) {
        size_t length = strcspn(original, "\n") + 1;
        uint64_t edit = next_random(seed) % (3 * rarity);
        if (edit == 0 || edit == 1)
            append_random_line(&out, seed);
        if (edit != 1 && edit != 2)
            hutch__buf_append(&out, original, length);
        original += length;
    }
    if (out.length && next_random(seed) % 10 == 0)
        out.data[--out.length] = '\0';
    return keep(&out);
}

TEST_IF(git_helper_makes_the_hunks_of_git_diff, has_git())
{
    char *home = make_git_home();
    struct hutch__git *git = new_git(home, NULL);
    uint64_t seed = 1;
    for (int i = 0; i < 60; i++) {
        char *old = random_text(&seed);
        char *new = i == 0 ? text("%s", "") : edited(old, 8, &seed);
        put_file(home, "old", i % 2 ? new : old);
        put_file(home, "new", i % 2 ? old : new);
        char *patch = shell_in(home, "git diff --no-index old new || test $? = 1");
        const char *expected = *patch ? strstr(patch, "@@") : "";
        assert_string_equal(i % 2 ? hunks_of(git, new, old) : hunks_of(git, old, new), expected);
    }
}

enum { MERGE_COUNT = 100 };

static void commit_texts(const char *repository, char **texts, const char *then)
{
    for (int i = 0; i < MERGE_COUNT; i++)
        put_file(repository, text("%d", i), texts[i]);
    shell_in(repository, text("git add . && git commit -qm texts && %s", then));
}

static char *content_of(const char *directory, int number)
{
    struct hutch__buf content = { 0 };
    assert_ok(hutch__file_read(text("%s/%d", directory, number), 1 << 20, &content, &error));
    return keep(&content);
}

TEST_IF(git_helper_merges_as_git_merge_does, has_git())
{
    char *home = make_git_home();
    struct hutch__git *git = new_git(home, NULL);
    char *base[MERGE_COUNT];
    char *host[MERGE_COUNT];
    char *sandbox[MERGE_COUNT];
    uint64_t seed = 2;
    for (int i = 0; i < MERGE_COUNT; i++) {
        base[i] = random_text(&seed);
        host[i] = edited(base[i], 12, &seed);
        sandbox[i] = edited(base[i], 12, &seed);
    }
    char *repository = text("%s/repository", home);
    shell_in(home, "git init -q repository");
    commit_texts(repository, base, "git checkout -qb sandbox");
    commit_texts(repository, sandbox, "git checkout -q main");
    commit_texts(repository, host, "true");

    static const char *const commands[] = {
        [HUTCH_FAVOR_MARKERS] = "! git merge sandbox; perl -pi -e 's/^<{7} \\KHEAD/host/' *",
        [HUTCH_FAVOR_HOST] = "git reset -q --hard; git merge --no-commit -X ours sandbox 2>&1",
        [HUTCH_FAVOR_SANDBOX] = "git reset -q --hard; git merge --no-commit -X theirs sandbox 2>&1",
    };
    bool conflicts[MERGE_COUNT];
    int conflict_count = 0;
    for (enum hutch__merge_favor favor = 0; favor < HUTCH_COUNT(commands); favor++) {
        shell_in(repository, commands[favor]);
        for (int i = 0; i < MERGE_COUNT; i++) {
            struct hutch__buf texts[] = { view_of(base[i]), view_of(host[i]), view_of(sandbox[i]) };
            struct hutch__buf result = { 0 };
            struct hutch__text_merge merge = { &texts[0], &texts[1], &texts[2],
                                               favor,     &result,   false };
            assert_ok(hutch__git_merge(git, &merge, &error));
            char *expected = content_of(repository, i);
            assert_string_equal(keep(&result), expected);
            if (favor == HUTCH_FAVOR_MARKERS) {
                conflicts[i] = strstr(expected, "<<<<<<<") != NULL;
                conflict_count += conflicts[i];
            }
            assert_int_equal(merge.has_conflict, conflicts[i]);
        }
    }
    assert_in_range(conflict_count, 10, MERGE_COUNT - 10);
}

TEST_IF(git_helper_finds_the_renames_that_git_finds, has_git())
{
    enum { COUNT = 60 };
    char *home = make_git_home();
    struct hutch__buf deleted[COUNT];
    struct hutch__buf added[COUNT];
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT; i++) {
        deleted[i] = view_of(random_text(&seed));
        added[COUNT - 1 - i] = view_of(edited(deleted[i].data, 1 + i % 2, &seed));
        put_file(home, text("old/d%zu", i), deleted[i].data);
        put_file(home, text("new/a%zu", COUNT - 1 - i), added[COUNT - 1 - i].data);
    }
    char *listed = shell_in(home, "git diff --no-index -M --name-status old new || test $? = 1");
    size_t partners[COUNT];
    assert_ok(hutch__git_pair_similar(new_git(home, NULL), deleted, COUNT, added, COUNT, partners,
                                      &error));
    size_t rename_count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        if (partners[i] == SIZE_MAX) {
            assert_contains(listed, text("D\told/d%zu\n", i));
        } else {
            assert_contains(listed, text("\told/d%zu\tnew/a%zu\n", i, partners[i]));
            rename_count++;
        }
    }
    assert_in_range(rename_count, 10, COUNT - 10);
}

/* Puts a script in the place of the program. Its size is the program's, so it is not replaced. */
static char *replace_helper(const char *home, const char *script)
{
    struct hutch__path opened;
    assert_ok(hutch__home_open(home, &opened, &error));
    assert_ok(hutch__git_install(home, &error));
    char *path = text("%s/programs/%s/hutch-git", home, hutch__program_git.hash);
    char *content = text("#!/bin/sh\n%s\n#", script);
    content = text("%s%s", content, repeated('#', hutch__program_git.size - strlen(content)));
    assert_ok(hutch__file_replace(path, content, strlen(content), 0755, &error));
    return path;
}

static void assert_works(struct hutch__git *git)
{
    assert_string_equal(hunks_of(git, text("a\n"), text("b\n")), "@@ -1 +1 @@\n-a\n+b\n");
}

TEST(git_helper_is_started_again_after_a_crash_or_a_hang)
{
    static const struct {
        const char *script;
        uint64_t timeout_ms;
        int code;
        const char *message;
    } faults[] = {
        { "kill -KILL $$", 0, HUTCH_ESYSTEM, "hutch-git crashed or was killed" },
        { "echo no libgit2 >&2", 0, HUTCH_ESYSTEM, "hutch-git failed: no libgit2" },
        { "echo nonsense; exec sleep 600", 0, HUTCH_ESYSTEM, "malformed answer" },
        { "exec sleep 600", 50, HUTCH_EDEADLINE, "did not finish within 50 ms" },
    };
    char *home = make_git_home();
    /* It is larger than a socket's buffer, so the helper ends while it is being sent. */
    struct hutch__buf fields = view_of(repeated('x', 4 << 20));
    for (size_t i = 0; i < HUTCH_COUNT(faults); i++) {
        struct hutch__git *git = new_git(home, NULL);
        char *path = replace_helper(home, faults[i].script);
        struct hutch__git_request request = { "hunks", &fields, faults[i].timeout_ms };
        HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
        assert_fails(hutch__git_call(git, &request, &answer, &error), faults[i].code,
                     faults[i].message);
        assert_int_equal(unlink(path), 0);
        assert_works(git);
    }
}

TEST(git_helper_reports_a_bad_request_and_goes_on)
{
    struct hutch__git *git = new_git(make_git_home(), NULL);
    HUTCH_AUTO_BUF struct hutch__buf none = { 0 };
    struct hutch__git_request unknown = { .name = "push", .fields = &none };
    assert_fails(hutch__git_call(git, &unknown, &none, &error), HUTCH_EUNSUPPORTED, "'push'");
    struct hutch__git_request empty = { .name = "merge", .fields = &none };
    assert_fails(hutch__git_call(git, &empty, &none, &error), HUTCH_EINVALID, "malformed request");
    assert_works(git);
}

TEST(git_helper_that_hangs_can_be_cancelled)
{
    char *home = make_git_home();
    replace_helper(home, "exec sleep 600");
    HUTCH_AUTO(hutch_cancel) cancel = NULL;
    assert_ok(hutch_cancel_new(&cancel, &error));
    hutch_cancel_trigger(cancel);
    HUTCH_AUTO_BUF struct hutch__buf empty = { 0 };
    assert_fails(hutch__git_hunks(new_git(home, cancel), &empty, &empty, &empty, &error),
                 HUTCH_ECANCELLED, "cancelled");
}

#ifdef __linux__
TEST(git_helper_runs_although_it_cannot_be_written_to_the_disk)
{
    char *home = make_git_home();
    struct hutch__path opened;
    assert_ok(hutch__home_open(home, &opened, &error));
    put_file(home, "programs", "This file is in the way.\n");
    assert_int_not_equal(hutch__git_install(home, NULL), 0);
    assert_works(new_git(home, NULL));
}
#endif
