/* Finding a sandbox's new commits and bringing them over, with git as the oracle. "host" is the
 * project, and "clone" is the sandbox's copy. tests/e2e/review/branch_test.sh has the cases that
 * need a sandbox. */

#include <fcntl.h>

#include "base/cancel.h"
#include "review/git/commits.h"
#include "review/git/worktree.h"
#include "support/git_oracle.h"

enum { TIMEOUT_MS = 120000 };

/* `commit NAME` commits a new file. `literal TYPE` stores its input unchecked. `entry MODE NAME ID`
 * prints an entry of a tree, and `use TREE` makes HEAD a new commit of that tree. */
static const char functions[] =
    "commit() { echo \"$1\" >\"$1\"; git add \"$1\"; git commit -qm \"$1\"; }\n"
    "literal() { git hash-object -w --literally --stdin -t \"$1\"; }\n"
    "entry() { printf \"$1 $2\\\\0\"; for byte in $(echo $3 | sed 's/../& /g'); do\n"
    "  printf \"\\\\$(printf %o 0x$byte)\"; done; }\n"
    "use() { id=$(git commit-tree -p main -m forged $1); echo $id >.git/HEAD; }\n"
    "loose() { echo .git/objects/$(git rev-parse \"$1\" | sed 's|..|&/|'); }\n";

struct scene {
    char *home;
    struct hutch__repository repository;
};

static char *in(const struct scene *scene, const char *directory, const char *command)
{
    return shell_in(text("%s/%s", scene->home, directory), text("%s%s", functions, command));
}

static void release_scene(void *thing)
{
    struct scene *scene = thing;
    hutch__git_free(scene->repository.git);
    hutch__close(&scene->repository.project);
    hutch__close(&scene->repository.clone);
    free(scene);
}

/* `script` makes the directory "host". */
static struct scene *scene_from(const char *script)
{
    char *home = after_test(free, realpath(make_git_home(), NULL));
    struct scene *scene = calloc(1, sizeof(*scene));
    assert_non_null(scene);
    scene->home = home;
    in(scene, "", "git config --global protocol.file.allow always; mkdir state");
    in(scene, "", script);
    in(scene, "", "cp -Rp host clone");
    scene->repository = (struct hutch__repository){
        .project_path = text("%s/host", home),
        .project = open(text("%s/host", home), O_RDONLY | O_CLOEXEC),
        .clone = open(text("%s/clone", home), O_RDONLY | O_CLOEXEC),
        .path = "",
        .state_directory = text("%s/state", home),
        .git = hutch__git_new(home, TIMEOUT_MS, NULL),
    };
    return after_test(release_scene, scene);
}

static struct scene *new_scene(void)
{
    return scene_from("git init -q host; cd host; commit one; commit two");
}

static void renew_clone(const struct scene *scene)
{
    in(scene, "clone", "rm -rf .git ./*; cp -Rp ../host/. .");
}

static const char *find_new(const struct scene *scene)
{
    HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
    assert_ok(hutch__commits_find_new(&scene->repository, &where, &error));
    return text("%s", hutch__buf_text(&where));
}

static int to_branch(const struct scene *scene, const char *name)
{
    struct hutch__branch branch;
    return hutch__commits_to_branch(&scene->repository, name, &branch, &error);
}

static char *list_host(const struct scene *scene)
{
    return in(scene, "host", "find . | sort; find . -type f -exec cksum {} + | sort");
}

static void assert_refused(const struct scene *scene, const char *name, int code, const char *part)
{
    char *before = list_host(scene);
    assert_fails(to_branch(scene, name), code, part);
    assert_string_equal(list_host(scene), before);
}

static void assert_delivered(const struct scene *scene, const char *name)
{
    assert_ok(to_branch(scene, name));
    assert_string_equal(in(scene, "host", text("git rev-parse refs/heads/%s", name)),
                        in(scene, "clone", "git rev-parse HEAD"));
    in(scene, "host", "git fsck --strict --no-dangling --no-progress 2>&1");
}

/* Appends commits for `git fast-import`. Many have the same time, and some have two parents. */
static void append_history(struct hutch__buf *out, unsigned first, unsigned last, uint64_t *seed)
{
    for (unsigned mark = first; mark <= last; mark++) {
        hutch__buf_printf(out, "commit refs/imported/%u\nmark :%u\n", mark, mark);
        hutch__buf_printf(out, "committer A <a@b> %u +0000\ndata 0\n", 1000000 + mark / 40);
        for (unsigned i = 0; mark > 1 && i < (next_random(seed) % 4 ? 1U : 2U); i++)
            hutch__buf_printf(out, "%s :%u\n", i ? "merge" : "from",
                              mark - 1 - (unsigned)(next_random(seed) % HUTCH_MIN(mark - 1, 9)));
        hutch__buf_printf(out, "M 644 inline d%u/f%u\ndata <<E\n%u\nE\n", mark % 3, mark % 7,
                          (unsigned)(next_random(seed) % 50));
    }
}

TEST_IF(commits_of_a_random_history_are_counted_and_packed_as_git_would, has_git())
{
    enum { COMMITS = 300, SHARED = 240 };
    struct scene *scene = scene_from("git init -q host");
    uint64_t seed = 7;
    HUTCH_AUTO_BUF struct hutch__buf history = { 0 };
    append_history(&history, 1, SHARED, &seed);
    put_file(scene->home, "shared", history.data);
    append_history(&history, SHARED + 1, COMMITS, &seed);
    put_file(scene->home, "all", history.data);
    in(scene, "host", "git fast-import --quiet <../shared");
    in(scene, "clone", "git fast-import --quiet <../all; git pack-refs --all");
    for (unsigned mark = SHARED + 5; mark <= COMMITS; mark += 5) {
        unsigned head = SHARED - (unsigned)(next_random(&seed) % 150);
        in(scene, "host", text("git update-ref refs/heads/main refs/imported/%u", head));
        in(scene, "clone", text("git update-ref refs/heads/main refs/imported/%u", mark));
        assert_string_equal(find_new(scene), "HEAD");
        struct hutch__branch branch;
        assert_ok(
            hutch__commits_to_branch(&scene->repository, text("try%u", mark), &branch, &error));
        assert_string_equal(text("%u\n", (unsigned)branch.commit_count),
                            in(scene, "host", text("git rev-list --count main..try%u", mark)));
        assert_string_equal(find_new(scene), "");
    }
    assert_string_equal(in(scene, "host", "git fsck --strict --unreachable --no-progress 2>&1"),
                        "");
    assert_string_equal(in(scene, "host",
                           "for index in .git/objects/pack/*.idx; do git show-index <$index; done |"
                           "cut -d ' ' -f 2 | sort | uniq -d"),
                        "");
    assert_string_equal(in(scene, "state", "ls -A quarantine"), "");
}

TEST_IF(commits_are_new_only_if_the_sandbox_made_them, has_git())
{
    struct scene *scene = scene_from(
        "git init -q server; cd server; commit one; git clone -q . ../host; commit two; commit "
        "three; git checkout -q --detach; commit off; git tag -am off off; git checkout -q main");
    in(scene, "host", "git remote set-url origin \"file://$HOME/server\"");
    static const char *const cases[][2] = {
        { "git status; git gc -q; git branch other; git tag -am v v", "" },
        { "git fetch -q --tags; git gc -q", "" },
        { "git pull -q; git reset -q --hard HEAD~; rm .git/FETCH_HEAD", "" },
        { "commit a; git reset -q --hard HEAD~", "" },
        { "git tag blob $(echo a | literal blob)", "" },
        { "rm -rf .git", "" },
        { "commit a", "HEAD" },
        { "commit a; git gc -q", "HEAD" },
        { "commit a; git fetch -q . main", "HEAD" },
        { "git checkout -q --detach; commit a", "HEAD" },
        { "git checkout -qb a/b; commit a; git checkout -q main; git gc -q", "the branch 'a/b'" },
        { "commit a; git tag -am v v; git reset -q --hard HEAD~", "the tag 'v'" },
        { "echo more >>one; git stash -q", "the stash" },
        { "git worktree add -q --detach tree; cd tree; commit a", "the worktree 'tree'" },
        { "rm -rf .git; git init -q; commit a", "HEAD" },
    };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        renew_clone(scene);
        in(scene, "clone", cases[i][0]);
        if (strcmp(find_new(scene), cases[i][1]) != 0)
            fail_msg("'%s' was found after: %s", find_new(scene), cases[i][0]);
    }

    scene->repository.path = "vendor";
    static const char *const cloned[][2] = {
        { "", "" },
        { "--depth 1 --branch off", "" },
        { "; cd vendor; git checkout -q off", "" },
        { "; cd vendor; commit a; git reset -q --hard HEAD~", "" },
        { "; cd vendor; git checkout -q off; commit a", "HEAD" },
        { "; cd vendor; commit a; git tag -am v v; git reset -q --hard HEAD~", "the tag 'v'" },
    };
    for (size_t i = 0; i < HUTCH_COUNT(cloned); i++) {
        in(scene, "clone",
           text("rm -rf vendor; git clone -q -c advice.detachedHead=false \"file://$HOME/server\" "
                "vendor 2>&1 %s",
                cloned[i][0]));
        if (strcmp(find_new(scene), cloned[i][1]) != 0)
            fail_msg("'%s' was found after the clone with: %s", find_new(scene), cloned[i][0]);
    }
}

TEST_IF(commits_with_a_tree_that_git_would_refuse_never_reach_the_host, has_git())
{
    struct scene *scene = new_scene();
    static const char *const cases[][2] = {
        { "entry 40000 .git $tree", "'top/.git' could be taken for .git" },
        { "entry 100644 .GiT $blob", "taken for .git" },
        { "entry 40000 '.git. ' $tree", "taken for .git" },
        { "entry 40000 GIT~1 $tree", "taken for .git" },
        { "entry 40000 '.git::$INDEX_ALLOCATION' $tree", "taken for .git" },
        { "entry 100644 'a\\\\.git\\\\config' $blob", "taken for .git" },
        { "entry 40000 '.g\\342\\200\\214it\\357\\273\\277' $tree", "taken for .git" },
        { "entry 40000 .. $tree", "not a name" },
        { "entry 40000 . $tree", "not a name" },
        { "entry 100644 a/b $blob", "not a name" },
        { "entry 120000 .gitModules $blob", "has to be a regular file" },
        { "entry 104755 a $blob", "has a mode" },
        { "entry 100644 b $blob; entry 100644 a $blob", "out of order" },
        { "entry 120000 a $blob; entry 100644 a.b $blob; entry 40000 a $tree", "listed twice" },
        { "entry 100644 a $blob; printf 100", "malformed tree" },
        { "entry 100644 a $tree", "is not a blob" },
        { "entry 40000 a $blob", "is not a tree" },
        { "entry 100644 a 0123456789012345678901234567890123456789", "is missing" },
    };
    static const char script[] = "blob=$(git rev-parse main:one) tree=$(git rev-parse main:)\n"
                                 "use $(entry 40000 top $({ %s; } | literal tree) | literal tree)";
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        in(scene, "clone", text(script, cases[i][0]));
        assert_int_not_equal(to_branch(scene, "fix"), 0);
        assert_contains(hutch_error_message(error), cases[i][1]);
    }
    in(scene, "clone",
       "printf 'tree %s\\nauthor A <a> 1 +0000\\ncommitter <a 1\\n\\n' $(git rev-parse main:) |"
       "literal commit >.git/id; mv .git/id .git/HEAD");
    assert_refused(scene, "fix", HUTCH_EDENIED, "malformed committer");
    assert_string_equal(in(scene, "host", "ls .git/objects/pack .git/refs/heads | xargs"),
                        ".git/objects/pack: .git/refs/heads: main\n");
    in(scene, "clone",
       text(script, "entry 40000 .github $tree; entry 100644 .gitmodules $blob;"
                    "entry 100644 a.b $blob; entry 40000 a $tree; entry 100644 git $blob"));
    assert_delivered(scene, "fix");
}

TEST_IF(commits_are_read_from_no_other_place_than_the_clone, has_git())
{
    struct scene *scene = new_scene();
    in(scene, "", "git clone -q host private; cd private; commit secret; git gc -q");
    static const char *const cases[] = {
        "echo $HOME/private/.git/objects >.git/objects/info/alternates",
        "echo $HOME/private/.git >.git/commondir",
        "rm -rf .git/objects; ln -s $HOME/private/.git/objects .git",
        "rmdir .git/objects/pack; ln -s $HOME/private/.git/objects/pack .git/objects",
        "ln -s $HOME/private/.git/objects/pack/* .git/objects/pack",
        "mkfifo .git/objects/pack/pack-1.idx .git/objects/pack/pack-1.pack",
        "rm .git/HEAD; mkfifo .git/HEAD",
        "mkfifo .git/packed-refs",
        "dd if=/dev/null of=.git/packed-refs bs=1048576 seek=65 2>&1",
        "dd if=/dev/null of=.git/objects/pack/pack-1.pack bs=1048576 seek=17000 2>&1",
        "ln -sf $HOME/private/.git/ORIG_HEAD .git/refs/heads/main",
    };
    static const char aim[] = "git -C ../private rev-parse HEAD >../private/.git/ORIG_HEAD\n"
                              "cp ../private/.git/ORIG_HEAD .git/refs/heads/main";
    char *before = list_host(scene);
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        renew_clone(scene);
        in(scene, "clone", text("%s; %s", aim, cases[i]));
        HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
        if (to_branch(scene, "fix") == 0 ||
            hutch__commits_find_new(&scene->repository, &where, NULL) == 0)
            fail_msg("there was no failure after: %s", cases[i]);
    }
    in(scene, "clone", "rm -rf .git; ln -s ../private/.git .git");
    assert_fails(to_branch(scene, "fix"), HUTCH_ENOT_FOUND, "no .git directory");
    in(scene, "clone", "rm .git; echo gitdir: ../private/.git >.git");
    assert_fails(to_branch(scene, "fix"), HUTCH_ENOT_FOUND, "no .git directory");
    assert_string_equal(list_host(scene), before);

    renew_clone(scene);
    in(scene, "clone", "commit a; commit b; cp -f $(loose HEAD:a) $(loose HEAD:b)");
    assert_refused(scene, "fix", HUTCH_ESTATE, "is damaged");
    in(scene, "clone",
       "seq 9999 >c; git add c; git commit -qm c; head -c 999 $(loose HEAD:c) >cut\n"
       "mv -f cut $(loose HEAD:c); git rm -q b; git reset -q --soft HEAD~2; git commit -qm c");
    /* The code depends on whether this version of libgit2 notices the cut. */
    int code = to_branch(scene, "fix");
    assert_int_not_equal(code, 0);
    assert_fails(code, code, "object");
    renew_clone(scene);
    in(scene, "clone",
       "commit a; commit b; git replace HEAD:b HEAD:a; git rev-parse HEAD >.git/shallow\n"
       "cp .git/shallow .git/info/grafts; rm .git/config; mkfifo .git/config");
    assert_ok(to_branch(scene, "fix"));
    assert_string_equal(in(scene, "host", "git show fix:b; git rev-list --count fix"), "b\n4\n");
}

TEST_IF(commits_move_a_branch_only_forward_and_never_under_a_worktree, has_git())
{
    struct scene *scene = new_scene();
    assert_refused(scene, "fix", HUTCH_ESTATE, "no commit that the host's HEAD lacks");
    in(scene, "clone", "commit a");
    static const char *const names[] = { "",     "-f",  "a..b", "../x", "a b",  "a.lock",
                                         "HEAD", "a//", "a/.",  "a@{1", "a\nb", "a.lock/b" };
    for (size_t i = 0; i < HUTCH_COUNT(names); i++)
        assert_fails(to_branch(scene, names[i]), HUTCH_EINVALID, "not a valid name");
    in(scene, "host",
       "git worktree add -q ../tree; git branch deep/er; git pack-refs --all\n"
       "git symbolic-ref refs/heads/alias refs/heads/main; touch .git/refs/heads/busy.lock\n"
       "git worktree add -q ../rebased; cd ../rebased; git rebase -q -x false HEAD~ 2>&1 || true");
    assert_refused(scene, "main", HUTCH_ECONFLICT, "checked out on the host;");
    assert_refused(scene, "tree", HUTCH_ECONFLICT, "in the worktree 'tree'");
    assert_refused(scene, "rebased", HUTCH_ECONFLICT, "in the worktree 'rebased'");
    assert_refused(scene, "Main", HUTCH_ECONFLICT, "'refs/heads/main' is in the way");
    assert_refused(scene, "main/a", HUTCH_ECONFLICT, "is in the way");
    assert_refused(scene, "deep", HUTCH_ECONFLICT, "'refs/heads/deep/er' is in the way");
    assert_refused(scene, "alias", HUTCH_ECONFLICT, "symbolic ref");
    /* The pack has been installed by the time that the lock is met. */
    assert_refused(scene, "busy", HUTCH_EIN_USE, "refs/heads/busy.lock");
    assert_delivered(scene, "deep/er");
    assert_delivered(scene, "deep/er");
    in(scene, "clone", "git commit -q --amend -m other");
    assert_refused(scene, "deep/er", HUTCH_ECONFLICT, "has commits that the sandbox's HEAD lacks");
    in(scene, "clone", "git checkout -q --orphan unborn");
    assert_refused(scene, "fix", HUTCH_ESTATE, "has no commit yet");
}

TEST_IF(commits_stay_out_of_the_host_after_a_cancel, has_git())
{
    struct scene *scene = new_scene();
    in(scene, "clone", "commit a");
    HUTCH_AUTO(hutch_cancel) cancel = NULL;
    assert_ok(hutch_cancel_new(&cancel, &error));
    hutch_cancel_trigger(cancel);
    hutch__git_free(scene->repository.git);
    scene->repository.git = hutch__git_new(scene->home, TIMEOUT_MS, cancel);
    assert_refused(scene, "fix", HUTCH_ECANCELLED, "cancelled");
}

TEST_IF(commits_come_back_to_shallow_partial_and_borrowing_clones, has_git())
{
    static const char *const options[] = { "--depth 1 \"file://$HOME/server\"",
                                           "--filter blob:none --sparse \"file://$HOME/server\"",
                                           "--shared server" };
    for (size_t i = 0; i < HUTCH_COUNT(options); i++) {
        struct scene *scene = scene_from(
            text("git init -q server; cd server; git config uploadpack.allowFilter true\n"
                 "mkdir far; commit far/away; git branch old; commit one; commit two\n"
                 "cd ..; git clone -q %s host",
                 options[i]));
        assert_string_equal(find_new(scene), "");
        in(scene, "clone", "commit a");
        assert_delivered(scene, "fix");
        if (i > 0)
            continue;
        in(scene, "clone", "git fetch -q --unshallow; git checkout -q HEAD~2; commit b");
        assert_delivered(scene, "older");
        in(scene, "server", "commit three; commit four");
        in(scene, "clone", "git fetch -q --depth 1; git checkout -q origin/main; commit c");
        assert_refused(scene, "cut", HUTCH_ESTATE, "fetch that on the host first");
    }
}

TEST_IF(commits_in_a_format_that_libgit2_lacks_are_refused_and_kept, has_git())
{
    struct scene *scene =
        scene_from("git init -q --object-format sha256 host; cd host; commit one");
    assert_string_equal(find_new(scene), "");
    in(scene, "clone", "commit a");
    HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
    assert_fails(hutch__commits_find_new(&scene->repository, &where, &error), HUTCH_EUNSUPPORTED,
                 "SHA-256");
    assert_refused(scene, "fix", HUTCH_EUNSUPPORTED, "extensions.objectformat=sha256");
    in(scene, "clone", "mkdir .git/reftable; echo 1.ref >.git/reftable/tables.list");
    assert_fails(hutch__commits_find_new(&scene->repository, &where, &error), HUTCH_EUNSUPPORTED,
                 "reftable");
    in(scene, "clone", "cp -R .git/reftable ../host/.git");
    assert_string_equal(find_new(scene), "");
}

static bool holds(const struct scene *scene, const char *path)
{
    bool is_held;
    assert_ok(hutch__commits_hold_paths(&scene->repository, &path, 1, &is_held, &error));
    return is_held;
}

TEST_IF(commits_hold_a_path_only_as_it_is_and_while_they_are_on_a_branch, has_git())
{
    struct scene *scene = new_scene();
    in(scene, "clone",
       "mkdir d; ln -s one link; git add link; git rm -q two; commit d/a; commit b");
    assert_false(holds(scene, "b"));
    assert_delivered(scene, "fix");
    assert_true(holds(scene, "b") && holds(scene, "d/a") && holds(scene, "link"));
    assert_true(holds(scene, "two") && holds(scene, "b/below"));
    in(scene, "clone", "chmod +x b; echo other >d/a; rm link one; ln -s b link; touch two");
    assert_false(holds(scene, "b") || holds(scene, "d/a") || holds(scene, "link"));
    assert_false(holds(scene, "one") || holds(scene, "two"));
    in(scene, "clone", "chmod -x b");
    in(scene, "host", "git merge -q --no-ff fix; git branch -qd fix");
    assert_true(holds(scene, "b"));
    in(scene, "host", "git reset -q --hard HEAD~");
    assert_false(holds(scene, "b"));
}

TEST_IF(commits_bring_their_files_of_git_lfs, has_git())
{
    struct scene *scene = new_scene();
    static const char id[] = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
    char *path = text(".git/lfs/objects/58/91/%s", id);
    put_file(text("%s/clone", scene->home), "large",
             text("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n", id));
    in(scene, "clone", "git add large; git commit -qm large; echo hello >large");
    put_file(text("%s/clone", scene->home), path, "other\n");
    assert_refused(scene, "fix", HUTCH_ESTATE, "is damaged");
    put_file(text("%s/clone", scene->home), path, "hello\n");
    assert_delivered(scene, "fix");
    assert_string_equal(in(scene, "host", text("cat %s", path)), "hello\n");
    assert_true(holds(scene, "large"));
}

TEST_IF(commits_of_a_submodule_are_new_until_they_are_brought_over, has_git())
{
    struct scene *scene = scene_from("git init -q library; cd library; commit one; cd ..\n"
                                     "git init -q host; cd host\n"
                                     "git submodule -q add ../library deps/lib; commit two");
    assert_string_equal(find_new(scene), "");
    in(scene, "clone/deps/lib", "git rm -q one; commit a; cd ../..; git commit -qam update");
    assert_delivered(scene, "fix");
    assert_string_equal(find_new(scene), "HEAD of the submodule 'deps/lib'");
    assert_false(holds(scene, "deps/lib/a") || holds(scene, "deps/lib/one"));
    scene->repository.path = "deps/lib";
    assert_ok(to_branch(scene, "fix"));
    scene->repository.path = "";
    assert_string_equal(find_new(scene), "");
    assert_true(holds(scene, "deps/lib/a") && holds(scene, "deps/lib/one"));
    assert_string_equal(in(scene, "host/deps/lib", "git show fix:a"), "a\n");
}

TEST_IF(commits_work_in_the_copy_of_a_worktree_of_a_bare_repository, has_git())
{
    struct scene *scene = scene_from(
        "git init -q library; cd library; commit one; cd ..; git init -q first; cd first\n"
        "mkdir far; commit far/away; git submodule -q add ../library lib; commit two; cd ..\n"
        "git clone -q --bare first bare; git -C bare worktree add -q ../host; cd host\n"
        "git submodule -q update --init; git sparse-checkout set near; git update-index "
        "--split-index; echo staged >two; git add two; echo private >../bare/notes");
    assert_true(hutch__worktree_is_linked(scene->repository.project_path));
    assert_ok(hutch__worktree_copy_repository(&scene->repository, &error));
    static const char report[] = "git status -sb; git log --oneline; git sparse-checkout list";
    char *expected = in(scene, "host", report);
    in(scene, "", "mv bare hidden");
    assert_string_equal(in(scene, "clone", report), expected);
    assert_string_equal(in(scene, "clone", "find .git -name notes -o -type f -links +1"), "");
    in(scene, "clone", "git checkout -qb other; commit a; git config a.b c; echo b >a; git stash");
    in(scene, "", "mv hidden bare");
    assert_delivered(scene, "main");

    in(scene, "clone",
       "git rm -q a; rm -r .git/refs/tags .git/hooks; ln -s $HOME/first .git/hooks");
    assert_ok(hutch__worktree_copy_repository(&scene->repository, &error));
    assert_string_equal(in(scene, "clone", report), expected);
    assert_string_equal(in(scene, "clone", "git config a.b || git stash list; git branch -l other"),
                        "");
    assert_contains(in(scene, "clone", "git reflog"), "commit: a");
    assert_string_equal(in(scene, "first", "git status -s"), "");
    assert_string_equal(find_new(scene), "");
}

TEST_IF(commits_of_the_host_reach_the_copy_of_a_worktree_unless_it_has_changed, has_git())
{
    struct scene *scene =
        scene_from("git init -q first; cd first; commit one; git worktree add -q ../host");
    assert_ok(hutch__worktree_copy_repository(&scene->repository, &error));
    static const char *const edits[] = { "touch one; git status", "echo b >one; git add one",
                                         "git branch other", "commit a" };
    for (size_t i = 0; i < HUTCH_COUNT(edits); i++) {
        in(scene, "clone", edits[i]);
        char *expected = in(scene, "clone", "git rev-parse HEAD");
        in(scene, "host", text("commit later%zu", i));
        if (i == 0)
            expected = in(scene, "host", "git rev-parse HEAD");
        assert_ok(hutch__worktree_refresh_repository(&scene->repository, &error));
        assert_string_equal(in(scene, "clone", "git log -1 --format=%H"), expected);
        assert_ok(hutch__worktree_copy_repository(&scene->repository, &error));
    }
}
