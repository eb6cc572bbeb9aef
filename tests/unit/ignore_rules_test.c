/* What a review takes for ignored, with git as the oracle. */
#include <fcntl.h>
#include <sys/stat.h>

#include "review/git/rules.h"
#include "support/git_oracle.h"

#define GIT_TEST(name) TEST_IF(ignore_rules_##name, has_git())

struct judge {
    struct hutch__rules_source source;
    struct hutch__rules *rules;
    hutch_error *warning;
};

static void release_judge(void *thing)
{
    struct judge *judge = thing;
    hutch__rules_free(judge->rules);
    hutch_error_free(judge->warning);
    hutch__close(&judge->source.project);
    hutch__close(&judge->source.clone);
    free(judge);
}

/* The clone is the directory "clone" of the home directory, if that exists. */
static struct judge *new_judge(const char *home, const char *project, const char *const *exclude)
{
    struct judge *judge = after_test(release_judge, calloc(1, sizeof(*judge)));
    char *path = after_test(free, realpath(text("%s/%s", home, project), NULL));
    judge->source = (struct hutch__rules_source){
        .project_path = path,
        .project = open(path, O_RDONLY | O_CLOEXEC),
        .clone = open(text("%s/clone", home), O_RDONLY | O_CLOEXEC),
        .exclude = exclude,
        .warning = &judge->warning,
    };
    assert_ok(hutch__rules_new(&judge->source, &judge->rules, &error));
    return judge;
}

/* Returns those of the words that get the verdict. A directory's ends in a slash. */
static char *with_verdict(struct judge *judge, enum hutch__verdict wanted, const char *words)
{
    char *found = text("%s", "");
    char *rest = NULL;
    for (char *word = strtok_r(text("%s", words), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        bool is_directory = word[strlen(word) - 1] == '/';
        char *path = text("%.*s", (int)(strlen(word) - is_directory), word);
        enum hutch__verdict verdict;
        assert_ok(hutch__rules_judge(judge->rules, path, is_directory, &verdict, &error));
        if (verdict == wanted)
            found = text("%s%s%s", found, *found ? " " : "", word);
    }
    return found;
}

static char *ignored(const char *home, const char *project, const char *words)
{
    struct judge *judge = new_judge(home, project, NULL);
    char *found = with_verdict(judge, HUTCH_VERDICT_IGNORED, words);
    assert_null(judge->warning);
    return found;
}

/* Checks that hutch and git both ignore just the expected files. */
static void assert_ignored(const char *home, const char *project, const char *files,
                           const char *expected)
{
    assert_string_equal(ignored(home, project, files), expected);
    char *command = text("cd %s; git check-ignore %s | xargs echo | tr -d '\\n'", project, files);
    assert_string_equal(shell_in(home, command), expected);
}

#define PICK(array, seed) (array)[next_random(seed) % HUTCH_COUNT(array)]

static const char *const directory_names[] = { "a", "b", "Build", "a.d", "ab" };
static const char *const file_names[] = { "x",  "x.log", "keep.log", "Y.LOG", "a.c",     "ac",
                                          "#x", "!x",    "x ",       "[x]",   "\xc3\xa9" };

static char *random_directory(uint64_t *seed)
{
    char *path = text("%s", "");
    for (uint64_t depth = next_random(seed) % 4; depth > 0; depth--)
        path = text("%s%s/", path, PICK(directory_names, seed));
    return path;
}

static char *random_rules(uint64_t *seed)
{
    static const char *const starts[] = { "", "", "", "", "!", "!", "/", "!/", "**/", "!**/" };
    static const char *const parts[] = { "*",    "**",   "*.log", "a*",          "?",      "??",
                                         "[ab]", "[!a]", "build", "[[:alpha:]]", "\\#x",   "\\!x",
                                         "x\\ ", "a.?",  "[a-",   "\\[x\\]",     "*.[a-d]" };
    static const char *const ends[] = { "\n", "\n", "\n", "/\n", "\r\n", "  \n", "/**\n", "/*\n" };
    char *rules = text("%s", next_random(seed) % 5 ? "" : "\xef\xbb\xbf");
    for (uint64_t count = 1 + next_random(seed) % 4; count > 0; count--) {
        rules = text("%s%s", rules, PICK(starts, seed));
        if (next_random(seed) % 4 == 0)
            rules = text("%s%s/", rules, PICK(directory_names, seed));
        if (next_random(seed) % 8 == 0)
            rules = text("%s**/", rules);
        const char *choices[] = { PICK(parts, seed), PICK(parts, seed), PICK(file_names, seed),
                                  PICK(directory_names, seed) };
        rules = text("%s%s", rules, PICK(choices, seed));
        rules = text("%s%s", rules, PICK(ends, seed));
    }
    return rules;
}

/* Returns how many of the files are ignored. */
static int compare_random_project(const char *home, uint64_t seed, int file_count)
{
    char *name = text("project%d", (int)seed);
    char *project = text("%s/%s", home, name);
    char **files = after_test(free, calloc((size_t)file_count, sizeof(*files)));
    char *tracked = text("%s", "");
    for (int i = 0; i < file_count; i++) {
        char *directory = random_directory(&seed);
        files[i] = text("%s%s", directory, PICK(file_names, &seed));
        put_file(project, files[i], "");
        if (i % 10 == 0)
            tracked = text("%s '%s'", tracked, files[i]);
        if (i % 8 == 0)
            put_file(project, text("%s.gitignore", i ? directory : ""), random_rules(&seed));
    }
    put_file(project, ".git/info/exclude", random_rules(&seed));
    put_file(home, ".config/git/ignore", random_rules(&seed));
    bool ignores_case = next_random(&seed) % 3 == 0;
    char *listed = shell_in(
        project, text("git init -q --template=; git config core.ignoreCase %d;"
                      "git -c index.version=%d --literal-pathspecs add -f -- %s; echo;"
                      "git -c core.quotePath=false ls-files --cached --others --exclude-standard",
                      ignores_case, next_random(&seed) % 2 ? 2 : 4, tracked));
    struct judge *judge = new_judge(home, name, NULL);
    int ignored_count = 0;
    for (int i = 0; i < file_count; i++) {
        enum hutch__verdict verdict;
        assert_ok(hutch__rules_judge(judge->rules, files[i], false, &verdict, &error));
        bool is_ignored = !strstr(listed, text("\n%s\n", files[i]));
        if (is_ignored != (verdict == HUTCH_VERDICT_IGNORED))
            fail_msg("%s: git %s '%s' with the rules\n%s", name, is_ignored ? "ignores" : "lists",
                     files[i],
                     shell_in(project, "grep -r '' --include=.gitignore --include=exclude . "
                                       "--include=ignore ../.config"));
        ignored_count += is_ignored;
    }
    return ignored_count;
}

GIT_TEST(agree_with_git_on_random_projects)
{
    enum { PROJECTS = 30, FILES = 80 };
    char *home = make_git_home();
    int ignored_count = 0;
    for (uint64_t seed = 1; seed <= PROJECTS; seed++)
        ignored_count += compare_random_project(home, seed, FILES);
    assert_in_range(ignored_count, PROJECTS * FILES / 10, PROJECTS * FILES * 9 / 10);
}

GIT_TEST(let_a_subdirectory_take_a_file_back)
{
    char *home = make_git_home();
    shell_in(home, "git init -q p; mkdir p/sub; echo '*.log' >p/.gitignore;"
                   "echo '!keep.log' >p/sub/.gitignore");
    assert_ignored(home, "p", "keep.log sub/keep.log sub/x.log", "keep.log sub/x.log");
}

GIT_TEST(read_every_kind_of_index)
{
    static const char *const kinds[][2] = {
        { "", "git add -N .gitignore" },
        { "", "git update-index --index-version 4" },
        { "--object-format=sha256", "true" },
        { "--object-format=sha256", "git update-index --index-version 4 --split-index" },
        { "", "git update-index --split-index; echo x >1.o; git add -f 1.o" },
        /* This is what index.skipHash writes. */
        { "", "perl -0777 -pi -e 's/.{20}\\z/\"\\0\" x 20/se' .git/index" },
    };
    char *home = make_git_home();
    for (size_t i = 0; i < HUTCH_COUNT(kinds); i++) {
        shell_in(home, text("rm -rf p; git init -q %s p; cd p; echo '*.o' >.gitignore;"
                            "git config splitIndex.maxPercentChange 100;"
                            "touch new.o $(seq -f %%g.o 300); git add -f [0-9]*; %s",
                            kinds[i][0], kinds[i][1]));
        assert_ignored(home, "p", "1.o 300.o 301.o new.o", "301.o new.o");
        shell_in(home, "cd p; git rm -qf --cached 1?*.o 299.o; git add -f new.o");
        assert_ignored(home, "p", "1.o 10.o 150.o 2.o 298.o 299.o 3.o new.o", "10.o 150.o 299.o");
    }
    shell_in(home, "git init -q s; cd s; mkdir in out; touch in/a.o out/a.o; git add .;"
                   "git commit -qm a; git sparse-checkout set --sparse-index in;"
                   "echo '*.o' >.gitignore; grep -q sdir .git/index");
    assert_string_equal(ignored(home, "s", "in/a.o in/b.o out/a.o"), "in/b.o");
}

GIT_TEST(ignore_nothing_if_the_hosts_index_is_damaged)
{
    char *home = make_git_home();
    shell_in(home, "git init -q p; cd p; touch a.o; git add a.o; echo '*.o' >.gitignore;"
                   "head -c 70 .git/index >short; mv short .git/index");
    struct judge *judge = new_judge(home, "p", NULL);
    assert_string_equal(with_verdict(judge, HUTCH_VERDICT_IGNORED, "sub/b.o a.o sub/c.o"), "");
    assert_contains(hutch_error_message(judge->warning), "git's index is damaged");

    shell_in(home, "cd p; rm -r .git; echo 'gitdir: ../gone' >.git");
    judge = new_judge(home, "p", NULL);
    assert_string_equal(with_verdict(judge, HUTCH_VERDICT_IGNORED, "a.o"), "");
    assert_contains(hutch_error_message(judge->warning), "its .git is damaged");
}

GIT_TEST(let_the_sandbox_track_a_file_but_not_hide_one)
{
    char *home = make_git_home();
    shell_in(home, "git init -q p; cd p; printf '*.o\\ndist\\n' >.gitignore; touch host.o;"
                   "git add -f host.o; cp -a . ../clone; cd ../clone; git rm -qf host.o;"
                   "echo secret | tee -a .gitignore .git/info/exclude; mkdir dist;"
                   "touch dist/kept; git add -f dist/kept;"
                   "git init -q new; touch new/a.o; git -C new add a.o;"
                   "git init -q --separate-git-dir=.git/inner sub; touch sub/a.o;"
                   "echo 'gitdir: ../.git/inner' >sub/.git; git -C sub add a.o");
    const char *paths = "secret host.o dist/ dist/kept dist/other dist/d/ new/a.o new/b.o sub/a.o";
    assert_string_equal(ignored(home, "p", paths), "dist/other dist/d/ new/b.o");

    static const char *const ways_out[] = {
        "ln -s ../outside .git",
        "mkdir .git; ln -s ../../outside/index .git/index",
        "echo 'gitdir: ../outside' >.git",
        "echo \"gitdir: $HOME/outside\" >.git",
        "ln -sf .. up; echo 'gitdir: up/outside' >.git",
        "mkdir .git; mkfifo .git/index",
        "cp -a ../outside .git; dd if=/dev/null of=.git/index bs=1 seek=9000000000 2>&1",
    };
    shell_in(home, "mv clone/.git outside");
    for (size_t i = 0; i < HUTCH_COUNT(ways_out); i++) {
        shell_in(home, text("cd clone; rm -rf .git; %s", ways_out[i]));
        assert_string_equal(ignored(home, "p", "host.o dist/kept"), "dist/kept");
    }
}

GIT_TEST(survive_any_damage_to_the_sandboxs_index)
{
    char *home = make_git_home();
    shell_in(home, "mkdir p; echo '*.o' >p/.gitignore; git init -q clone; cd clone;"
                   "touch a.o ab.o b.o c; git add .; git update-index --split-index;"
                   "git -c splitIndex.maxPercentChange=100 rm -qf c; touch d.o;"
                   "git -c splitIndex.maxPercentChange=100 add d.o;"
                   "git -c splitIndex.maxPercentChange=100 update-index --index-version 4");
    assert_string_equal(ignored(home, "p", "a.o d.o e.o"), "e.o");
    char *path = text("%s/clone/.git/index", home);
    HUTCH_AUTO_BUF struct hutch__buf index = { 0 };
    assert_ok(hutch__file_read(path, 4096, &index, &error));
    const struct hutch__rules_source *source = &new_judge(home, "p", NULL)->source;
    uint64_t seed = 1;
    for (size_t i = 0; i < 3 * index.length; i++) {
        size_t place = i / 3;
        char original = index.data[place];
        index.data[place] = (char)(i % 3 ? next_random(&seed) : 0xff);
        assert_ok(
            hutch__file_write(path, index.data, i % 3 == 2 ? place : index.length, 0644, &error));
        index.data[place] = original;
        HUTCH_AUTO(hutch__rules) rules = NULL;
        enum hutch__verdict verdict;
        assert_ok(hutch__rules_new(source, &rules, &error));
        assert_ok(hutch__rules_judge(rules, "other.o", false, &verdict, &error));
        assert_int_equal(verdict, HUTCH_VERDICT_IGNORED);
    }
}

GIT_TEST(follow_the_users_config)
{
    static const char *const configs[][2] = {
        { "", "default" },
        { "[core]\nexcludesFile = ~/one ; [core] excludesFile = ~/two\n", "one" },
        { "\xef\xbb\xbf[Core] ExcludesFILE=\"~/o\"\\\r\nne\r\n[core \"x\"]\nexcludesFile=~/two",
          "one" },
        { "[core]\nexcludesFile = ../two\n[alias]\nx = \"a\\\n[core] excludesFile=~/one\"", "two" },
        { "[core]\nexcludesFile =\n", "" },
        { "[core]\nexcludesFile = ~/one\nignoreCase\n", "one ONE" },
        { "[core]\nexcludesFile = ~/one\n[include]\npath = more\n", "two" },
        { "[includeIf \"gitdir:~/work/\"]\npath = ~/more\n", "two" },
        { "[includeIf \"gitdir:./work/p/.git\"]\npath = more\n", "two" },
        { "[includeIf \"gitdir:WORK/\"]\npath = more\n", "default" },
        { "[includeIf \"gitdir/i:WORK/\"]\npath = more\n", "two" },
        { "[includeIf \"onbranch:ma*\"]\npath = more\n", "two" },
        { "[includeIf \"onbranch:other\"]\npath = more\n", "default" },
    };
    char *home = make_git_home();
    shell_in(home, "git init -q work/p; git -C work/p config --unset core.ignoreCase || true;"
                   "echo one >one; echo two >two; cp two work");
    put_file(home, ".config/git/ignore", "default");
    put_file(home, "more", "[core]\n\texcludesFile = ~/two\n");
    for (size_t i = 0; i < HUTCH_COUNT(configs); i++) {
        put_file(home, ".gitconfig", configs[i][0]);
        assert_ignored(home, "work/p", "default one ONE two", configs[i][1]);
    }
    put_file(home, "xdg/git/ignore", "one");
    setenv("XDG_CONFIG_HOME", text("%s/xdg", home), 1);
    assert_ignored(home, "work/p", "default one two", "one");
    setenv("GIT_CONFIG_GLOBAL", text("%s/more", home), 1);
    assert_ignored(home, "work/p", "default one two", "two");
    shell_in(home, "git -C work/p config core.excludesFile '~/one'");
    assert_ignored(home, "work/p", "default one two", "one");
}

GIT_TEST(find_a_tracked_file_as_a_mac_spells_it)
{
    char *home = make_git_home();
    shell_in(home, "git init -q p; cd p; touch Kept.o caf\xc3\xa9.o; git add .;"
                   "echo '*.o' >.gitignore; git config core.ignoreCase true;"
                   "git config core.precomposeUnicode true");
    assert_string_equal(ignored(home, "p", "kEPT.O cafe\xcc\x81.o cafe.o the\xcc\x81.o"),
                        "cafe.o the\xcc\x81.o");
}

GIT_TEST(reach_a_project_that_is_part_of_a_repository)
{
    char *home = make_git_home();
    shell_in(home, "git init -q r; cd r; mkdir -p packages/p scratch/p; touch packages/p/kept.o;"
                   "git add .; printf '*.o\\n/top\\n/scratch\\n' >.gitignore;"
                   "echo /p/dist >packages/.gitignore; echo private >>.git/info/exclude;"
                   "echo own >scratch/p/.gitignore");
    assert_ignored(home, "r/packages/p", "a.o kept.o top dist x/dist private", "a.o dist private");
    /* git would ignore all of this project. */
    assert_string_equal(ignored(home, "r/scratch/p", "a.c a.o own"), "own");
}

GIT_TEST(know_worktrees_and_submodules)
{
    char *home = make_git_home();
    shell_in(home, "git init -q lib; cd lib; touch lib.a; git add .; echo '*.a' >.gitignore;"
                   "git add .; git commit -qm a; cd ..; git init -q r; cd r;"
                   "git -c protocol.file.allow=always submodule -q add ../lib vendor/lib;"
                   "printf '*.o\\nvendor\\n' >.gitignore; git add .gitignore; git commit -qm a;"
                   "echo private >>.git/info/exclude; git init -q nested; git init -q vendor/other;"
                   "git worktree add -q ../linked; cd ../linked; touch a.o; git add -f a.o");
    assert_ignored(home, "linked", "a.o b.o private", "b.o private");
    assert_ignored(home, "r/vendor/lib", "a.o lib.a other.a private", "other.a");
    assert_string_equal(ignored(home, "r",
                                "a.o vendor/ vendor/lib/ vendor/lib/a.o vendor/lib/lib.a "
                                "vendor/lib/other.a vendor/other/a.c vendor/x nested/a.o"),
                        "a.o vendor/lib/other.a vendor/other/a.c vendor/x");
}

TEST(ignore_rules_need_no_repository_and_follow_no_link)
{
    char *home = make_git_home();
    shell_in(home,
             "mkdir -p p/sub elsewhere; echo dist/ >p/.gitignore; echo '*' >elsewhere/.gitignore;"
             "ln -s ../elsewhere p/link; ln -s ../../elsewhere/.gitignore p/sub");
    assert_string_equal(ignored(home, "p", "dist dist/ dist/a link/a sub/a new/dist/"),
                        "dist/ dist/a new/dist/");
}

TEST(ignore_rules_exclude_what_the_caller_names)
{
    char *home = make_git_home();
    put_file(home, "p/.gitignore", "*.o\n");
    const char *patterns[] = { "*.md", "!README.md", "/docs/", "a.o", NULL };
    struct judge *judge = new_judge(home, "p", patterns);
    assert_string_equal(
        with_verdict(judge, HUTCH_VERDICT_EXCLUDED,
                     "x/a.md README.md docs docs/README.md x/docs/ a.o b.o .git/a.md"),
        "x/a.md docs/README.md a.o .git/a.md");
    static const char *const useless[] = { "", " ", "#x", "a\nb", "[a", "a\\", "./a", "/", "!" };
    for (size_t i = 0; i < HUTCH_COUNT(useless); i++) {
        struct hutch__rules_source source = { .exclude = (const char *[]){ useless[i], NULL } };
        struct hutch__rules *rules = NULL;
        assert_fails(hutch__rules_new(&source, &rules, &error), HUTCH_EINVALID, "exclude nothing");
    }
}
