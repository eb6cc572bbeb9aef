/* Tests hutch_file_search(). search_tool_test.c tests the tool that is built on it. */
#include <inttypes.h>
#include <sys/stat.h>

#include "support/tools.h"

#define SEARCH(...) (&(hutch_search_options){ .size = sizeof(hutch_search_options), __VA_ARGS__ })

/* The guest that is built with ASan uses glibc, which finds no UTF-8 locale in the test images. */
#define UNICODE_TEST(name) TEST_IF(name, has_guest() && !engine_has("asan-guest"))

static hutch_search_summary summary;

static void record_file(void *log, const hutch_file *file)
{
    fprintf(log, "%s%s\n", file->name, file->type == HUTCH_TYPE_DIRECTORY ? "/" : "");
}

static void record_line(void *log, const hutch_search_line *line)
{
    fprintf(log, "%" PRIu64 "%c", line->number, line->is_match ? ':' : '-');
    fwrite(line->text, 1, line->text_length, log);
    fputc('\n', log);
}

static void record_number(void *log, const hutch_search_line *line)
{
    fprintf(log, "%" PRIu64 " ", line->number);
}

static void record_summary(void *log, const hutch_search_summary *given)
{
    (void)log;
    summary = *given;
}

/* Returns the results as text, and sets `summary`. */
static const char *found(hutch_sandbox *box, const char *path, hutch_search_options *options)
{
    char *log;
    size_t length;
    options->user_data = open_memstream(&log, &length);
    options->on_summary = record_summary;
    if (!options->on_line) {
        options->on_file = record_file;
        options->on_line = record_line;
    }
    int r = hutch_file_search(box, path, options, &error);
    fclose(options->user_data);
    after_test(free, log);
    assert_ok(r);
    return log;
}

/* Returns the numbers of the lines of the file "f" that match. */
static const char *numbers(hutch_sandbox *box, const char *pattern, uint64_t flags)
{
    return found(box, "f", SEARCH(.pattern = pattern, .flags = flags, .on_line = record_number));
}

static const char *named(hutch_sandbox *box, const char *path, const char *const *globs)
{
    return found(box, path, SEARCH(.globs = globs));
}

GUEST_TEST(search_needs_no_tools_in_the_image)
{
    hutch_sandbox *box = sandbox_from(text("{'image': '%s'}", image("shell-less")));
    put_file(box, "b/.hidden", "one\nneedle two\n");
    put_file(box, "a.c", "needle");
    put_file(box, "b.c", "nothing\n");
    put_file(box, ".git/config", "needle\n");
    assert_ok(hutch_file_write(box, "binary", "needle\n\0", 8, NULL, &error));
    assert_string_equal(found(box, ".", SEARCH(.pattern = "needle")),
                        "a.c\n1:needle\nb/.hidden\n2:needle two\n");
    assert_int_equal(summary.searched_files, 3);
    assert_int_equal(summary.binary_files, 1);
    assert_false(summary.truncated);
    assert_string_equal(found(box, ".", SEARCH(.pattern = "needle", .globs = WORDS("*.c"))),
                        "a.c\n1:needle\n");
    assert_string_equal(found(box, "a.c", SEARCH(.pattern = "needle")), "\n1:needle\n");
    assert_fails(hutch_file_search(box, "missing", NULL, &error), HUTCH_ENOT_FOUND, "'missing'");
    assert_fails(hutch_file_search(box, "a.c/", NULL, &error), HUTCH_EINVALID, "a.c/");
}

GUEST_TEST(search_reads_the_syntax_that_models_write)
{
    hutch_sandbox *box = sandbox_from("{}");
    put_file(box, "f",
             text("func f(x interface{}) {\n"
                  "id = 2024-01\n"
                  "\tFOO_bar \n"
                  "a|b ]^-[ \\\n"
                  "foobar\n"
                  "%s\n",
                  repeated('z', 300)));
    static const char *const cases[][2] = {
        { "interface{}", "1 " },
        { "\\) {$", "1 " },
        { "\\d{4}-\\d\\d$", "2 " },
        { "^[\\w\\s]+=[\\d -]+$", "2 " },
        { "^\\s\\w+\\s$", "3 " },
        { "[\\s\\S]bar", "3 5 " },
        { "(?i)^\\s?foo", "3 5 " },
        { "\\bbar|\\bid\\b", "2 " },
        { "(?:foo|id).*?r", "5 " },
        { "(?P<name>fo+?)b", "5 " },
        { "a\\|b", "4 " },
        { "[\\]][\\^][\\-][\\[] [\\\\]", "4 " },
        { "\\t\\x46\\u004f", "3 " },
        { "^[^\\d\\s]{,6}$", "5 " },
        { "^z{300}$", "6 " },
        { "z{301,}", "" },
        { "((b{1,2}){2,}|\\d{2}o+)+", "" },
        { "[[:upper:]]{3}", "3 " },
        { "\\Afoo\\w+\\z", "5 " },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_string_equal(text("%s: %s", cases[i][0], numbers(box, cases[i][0], 0)),
                            text("%s: %s", cases[i][0], cases[i][1]));
    assert_string_equal(numbers(box, "|b ]^-[ \\", HUTCH_SEARCH_LITERAL), "4 ");
    assert_string_equal(numbers(box, "F(X", HUTCH_SEARCH_LITERAL | HUTCH_SEARCH_IGNORE_CASE), "1 ");
}

GUEST_TEST(search_refuses_what_it_cannot_match)
{
    hutch_sandbox *box = sandbox_from("{}");
    static const char *const cases[][2] = {
        { "a(?!b)", "lookahead" },
        { "(a)\\1", "backreferences" },
        { "\\p{L}", "\\p" },
        { "a\\nb", "single lines" },
        { "f(", "( is not" },
        { "f)", ") closes no" },
        { "a[", "[ is not" },
        { "*.c", "nothing to repeat" },
        { "a(?i)b", "(?i)" },
        { "a\\", "backslash" },
        { "[^\\S]", "\\S" },
        { "(^|x)?y", "anchor" },
        { "(a{99}){99}", "1,000" },
        { "[[:nothing:]]", "unknown class" },
        { "", "empty" },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        int r = hutch_file_search(box, ".", SEARCH(.pattern = cases[i][0]), &error);
        assert_int_equal(hutch_error_reason(error), HUTCH_REASON_BAD_PARAMETER_VALUE);
        assert_fails(r, HUTCH_EINVALID, cases[i][1]);
    }
    assert_fails(hutch_file_search(box, ".", SEARCH(.pattern = repeated('(', 5000)), &error),
                 HUTCH_EINVALID, "nested");
    assert_fails(hutch_file_search(box, ".", SEARCH(.globs = WORDS("*.{c")), &error),
                 HUTCH_EINVALID, "{ is not closed");
    assert_fails(hutch_file_search(box, ".", SEARCH(.context_lines = 1), &error), HUTCH_EINVALID,
                 "give a pattern");
    assert_fails(hutch_file_search(box, ".", SEARCH(.max_results = 200001), &error), HUTCH_ELIMIT,
                 "200000 results");
}

GUEST_TEST(search_reads_crlf_and_a_byte_order_mark_like_clean_text)
{
    hutch_sandbox *box = sandbox_from("{}");
    put_file(box, "f", "\xef\xbb\xbfone\r\ntwo\r\n\r\ntwo\n");
    assert_string_equal(found(box, "f", SEARCH(.pattern = "^one$", .context_lines = 1)),
                        "\n1:one\n2-two\n");
    assert_string_equal(numbers(box, "^$", 0), "3 ");
    assert_string_equal(numbers(box, "o\\s", 0), "");
    assert_string_equal(numbers(box, "o\\r$", 0), "2 ");
    assert_string_equal(numbers(box, "o\\r?$", 0), "2 4 ");
}

static void record_offsets(void *log, const hutch_search_line *line)
{
    fprintf(log, "%" PRIu64 " %" PRIu64 "+%zu of %" PRIu64, line->match_offset, line->text_offset,
            line->text_length, line->line_bytes);
}

UNICODE_TEST(search_matches_characters_and_reads_past_other_bytes)
{
    hutch_sandbox *box = sandbox_from("{}");
    /* A NUL makes a file binary only near its start. */
    const char *start = text("Привет café\ncaf\xe9 latin\n%s\n", repeated('-', 8000));
    put_file(box, "f", start);
    output_of(box, "printf 'nul\\0after\\n' >>f");
    assert_string_equal(numbers(box, "^пРИВЕТ CAFÉ$", HUTCH_SEARCH_IGNORE_CASE), "1 ");
    assert_string_equal(numbers(box, "^.{6} \\w{4}\\b", 0), "1 ");
    assert_string_equal(numbers(box, "[а-я]т", 0), "1 ");
    assert_string_equal(numbers(box, "[^\\x00-\\x7f]", 0), "1 2 ");
    assert_string_equal(numbers(box, "caf. latin$|^nul.after$", 0), "2 4 ");
    assert_string_equal(found(box, "f", SEARCH(.pattern = "latin", .on_line = record_offsets)),
                        "5 0+10 of 10");
    put_file(box, "f", "€€€€€€€€€€x€€€€€€€€€€");
    assert_string_equal(found(box, "f", SEARCH(.pattern = "x", .max_line_bytes = 16)),
                        "\n1:€x€€€\n");
}

GUEST_TEST(search_finds_lines_and_context_all_through_a_large_file)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "seq 60000 >f");
    /* With these matches and their context, every line is sent once. */
    assert_string_equal(
        found(box, "f", SEARCH(.pattern = "[38]$", .context_lines = 2, .max_results = 20000)),
        output_of(box, "echo; awk '{ print $1 (/[38]$/ ? \":\" : \"-\") $1 }' f"));
    assert_false(summary.truncated);
    assert_string_equal(found(box, "f", SEARCH(.pattern = "^59999$", .context_lines = 2)),
                        "\n59997-59997\n59998-59998\n59999:59999\n60000-60000\n");
    assert_string_equal(
        found(box, "f", SEARCH(.pattern = "5$", .context_lines = 1, .max_results = 1)),
        "\n4-4\n5:5\n6-6\n");
    assert_true(summary.truncated);
    assert_string_equal(found(box, "f", SEARCH(.pattern = "5$", .max_per_file = 2)),
                        "\n5:5\n15:15\n");
    assert_false(summary.truncated);

    put_file(box, "f", text("%sneedle%s\n", repeated('a', 300000), repeated('b', 300000)));
    assert_string_equal(found(box, "f", SEARCH(.pattern = "needle", .on_line = record_offsets)),
                        "300000 299500+2000 of 600006");
}

/* Some files are slow to search, so that later batches finish first. */
static const char *make_many_files(hutch_sandbox *box)
{
    output_of(box, "for i in $(seq 1000 5999); do echo match >$i; done; "
                   "for i in 1000 1100 3000; do yes 'mat ch' | head -n 20000 >>$i; done");
    return output_of(box, "seq 1000 5999 | sed 's/$/\\n1:match/'");
}

GUEST_TEST(search_keeps_its_order_and_stops_at_its_limit)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *all = make_many_files(box);
    assert_string_equal(found(box, ".", SEARCH(.pattern = "^\\w+$", .max_results = 5000)), all);
    assert_false(summary.truncated);
    int entry_length = (int)strlen("1000\n1:match\n");
    assert_string_equal(found(box, ".", SEARCH(.pattern = "^\\w+$")),
                        text("%.*s", 1000 * entry_length, all));
    assert_true(summary.truncated);
    assert_string_equal(found(box, ".", SEARCH(.max_results = 2)), "1000\n1001\n");
    assert_true(summary.truncated);
}

GUEST_TEST(search_bounds_the_size_of_its_answer)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, text("{ echo x; yes %s | head -n 90; } >f", repeated('y', 100000)));
    output_of(box, "ln f g");
    found(box, ".",
          SEARCH(.pattern = "x", .context_lines = 90, .max_line_bytes = 100000,
                 .on_line = record_number));
    assert_true(summary.truncated);
}

static void trigger(void *cancel, const hutch_file *file)
{
    (void)file;
    hutch_cancel_trigger(cancel);
}

GUEST_TEST(search_ends_at_a_cancel_and_at_its_timeout)
{
    hutch_sandbox *box = sandbox_from("{}");
    /* The first batch of files has a match, and the rest would take many minutes. */
    output_of(box, "echo 1 >a; for i in $(seq 40); do : >b$i; done; "
                   "head -c 10000000 /dev/zero | tr '\\0' x >c; "
                   "for i in $(seq 20); do ln c c$i; done");
    const char *slow = "\\w{1,200}\\s|^.$";
    assert_fails(hutch_file_search(box, "c", SEARCH(.pattern = slow, .timeout_ms = 100), &error),
                 HUTCH_EDEADLINE, "timeout");
    hutch_cancel *cancel = new_cancel();
    assert_fails(hutch_file_search(box, ".",
                                   SEARCH(.pattern = slow, .cancel = cancel, .on_file = trigger,
                                          .user_data = cancel),
                                   &error),
                 HUTCH_ECANCELLED, "cancelled");
    await(box, "! grep -qs hutch-files /proc/[0-9]*/comm");
}

GUEST_TEST(search_selects_entries_by_globs)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkdir -p src/lib 'app/[id]'; ln -s src link; "
                   "touch a.c b.h .env src/m.c src/lib/n.c src/lib/N.ts 'app/[id]/p.ts'");
    assert_string_equal(named(box, ".", WORDS("*.c")), "a.c\nsrc/lib/n.c\nsrc/m.c\n");
    assert_string_equal(named(box, ".", WORDS("./*.[ch]")), "a.c\nb.h\n");
    assert_string_equal(named(box, ".", WORDS("src/*")), "src/m.c\n");
    assert_string_equal(named(box, ".", WORDS("src/**/?.{c,t{s,sx}}", "!n.*")),
                        "src/lib/N.ts\nsrc/m.c\n");
    assert_string_equal(named(box, ".", WORDS("!src/", "!app", "!.*")), "a.c\nb.h\n");
    assert_string_equal(named(box, ".", WORDS("app/[id]/*")), "app/[id]/p.ts\n");
    assert_string_equal(named(box, "src", WORDS("lib/*.c", "src/*.c")), "lib/n.c\nm.c\n");
    assert_string_equal(named(box, "link", WORDS("/workspace/src/*.c")), "m.c\n");
    assert_string_equal(named(box, "/workspace", WORDS("workspace/**")), "");
    assert_string_equal(named(box, "a.c", WORDS("*.h")), "");
    assert_string_equal(
        found(box, "src", SEARCH(.globs = WORDS("n.*"), .flags = HUTCH_SEARCH_IGNORE_CASE)),
        "lib/N.ts\nlib/n.c\n");
    assert_string_equal(found(box, ".", SEARCH(.flags = HUTCH_SEARCH_ALL_TYPES, .max_depth = 1)),
                        ".env\na.c\napp/\nb.h\nlink\nsrc/\n");
}

GUEST_TEST(search_passes_over_loops_fifos_and_the_files_of_the_kernel)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkfifo fifo .gitignore; ln -s . loop; ln -s /dev/zero zero; echo MemTotal >f");
    assert_string_equal(found(box, ".", SEARCH(.pattern = "MemTotal")), "f\n1:MemTotal\n");
    assert_fails(hutch_file_search(box, "fifo", SEARCH(.pattern = "x"), &error), HUTCH_EINVALID,
                 "FIFO");
    assert_string_equal(named(box, "/", WORDS("meminfo", "/sys/**", "/workspace/f")),
                        "workspace/f\n");
    assert_string_equal(numbers(box, "MemTotal", 0), "1 ");
    assert_contains(found(box, "/proc/meminfo", SEARCH(.pattern = "MemTotal")), "1:MemTotal");
}

TEST_IF(search_has_the_rights_of_its_user, has_guest() && engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkdir -m 700 closed; echo x | tee open secret closed/f; chmod 600 secret");
    assert_string_equal(found(box, ".", SEARCH(.pattern = "x", .user = "1000")), "open\n1:x\n");
    assert_int_equal(summary.unreadable_entries, 2);
    assert_fails(hutch_file_search(box, "closed", SEARCH(.user = "1000"), &error), HUTCH_EDENIED,
                 "closed");
}

GUEST_TEST(search_applies_ignore_rules_unless_it_is_told_otherwise)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkdir -p src/dist deps/lib/dist; printf 'deps/\\ndist\\n*.log\\n' >.gitignore; "
                   "touch src/a src/a.log src/dist/b deps/lib/dist/c");
    assert_string_equal(named(box, ".", NULL), ".gitignore\nsrc/a\n");
    assert_int_equal(summary.ignored_entries, 3);
    assert_string_equal(named(box, "src", NULL), "a\n");
    assert_string_equal(named(box, "src/a.log", NULL), "\n");
    assert_string_equal(named(box, "deps/lib", NULL), "dist/c\n");
    assert_string_equal(found(box, "src", SEARCH(.flags = HUTCH_SEARCH_INCLUDE_IGNORED)),
                        "a\na.log\ndist/b\n");

    /* This makes src a worktree, to which the rules above it do not apply. */
    output_of(box, "mkdir -p /tmp/main/info /tmp/main/tree; echo a >/tmp/main/info/exclude; "
                   "echo .. >/tmp/main/tree/commondir; echo 'gitdir: /tmp/main/tree' >src/.git");
    assert_string_equal(named(box, "src", NULL), "a.log\ndist/b\n");
    assert_string_equal(named(box, ".", NULL), ".gitignore\nsrc/a.log\nsrc/dist/b\n");
}

#define PICK(seed, ...) pick(seed, WORDS(__VA_ARGS__))

static const char *pick(uint64_t *seed, const char *const *choices)
{
    size_t count = 1;
    while (choices[count])
        count++;
    return choices[next_random(seed) % count];
}

static const char *random_rules(uint64_t *seed)
{
    const char *rules = PICK(seed, "", "", "\xef\xbb\xbf");
    for (uint64_t left = 1 + next_random(seed) % 5; left; left--) {
        rules = text("%s%s", rules, PICK(seed, "", "", "", "", "!", "!", "/", "!/", "#"));
        for (uint64_t parts = 1 + next_random(seed) % 5 / 2; parts; parts--)
            rules = text("%s%s%s", rules,
                         PICK(seed, "a", "b", "a", "b", "*", "**", "**", "?", "*.c", "a*", "[!a]",
                              "[a-b].c", "[^/]*", "\\#c", "\\!", "e\\ ", "[x", "\\[x", "??", "A",
                              "{a,b}"),
                         parts > 1 ? "/" : "");
        rules = text("%s%s", rules, PICK(seed, "\n", "\n", "/\n", "\r\n", "/  \r\n", " \n\n"));
    }
    return rules;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth counts down */
static void make_random_tree(const char *directory, int depth, uint64_t *seed)
{
    static const char *const names[] = { "a", "b", "a.c", "#c", "!", "e ", "[x", "é" };
    assert_int_equal(mkdir(directory, 0755), 0);
    if (next_random(seed) % 2)
        write_file(text("%s/.gitignore", directory), random_rules(seed));
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        const char *path = text("%s/%s", directory, names[i]);
        if (depth && i < 2 && next_random(seed) % 4)
            make_random_tree(path, depth - 1, seed);
        else if (next_random(seed) % 2)
            write_file(path, "");
    }
}

/* Returns the files below `directory` that git does not ignore, in the order of a search. */
static const char *listed_by_git(const char *directory)
{
    FILE *git = popen(text("git -C %s -c core.excludesFile= -c core.ignoreCase=false ls-files -coz "
                           "--exclude-standard | tr '/\\0' '\\1\\n' | LC_ALL=C sort | tr '\\1' /",
                           directory),
                      "r");
    assert_non_null(git);
    char *list = repeated('\0', 1 << 16);
    assert_true(fread(list, 1, 1 << 16, git) < 1 << 16);
    assert_int_equal(pclose(git), 0);
    return list;
}

GUEST_TEST(search_ignores_the_same_files_as_git)
{
    enum { REPOSITORIES = 40 };
    hutch_sandbox *box = sandbox_from("{}");
    const char *top = host_directory();
    uint64_t seed = 16;
    for (int i = 0; i < REPOSITORIES; i++) {
        const char *repository = text("%s/%d", top, i);
        make_random_tree(repository, 3, &seed);
        assert_int_equal(
            system(text("cd %s && git init -q --template= && mkdir .git/info", repository)), 0);
        write_file(text("%s/.git/info/exclude", repository), random_rules(&seed));
    }
    assert_ok(hutch_file_copy_in(box, text("%s/.", top), ".", NULL, &error));
    uint64_t ignored_count = 0;
    for (int i = 0; i < REPOSITORIES; i++) {
        const char *expected = listed_by_git(text("%s/%d", top, i));
        assert_string_equal(named(box, text("%d", i), NULL), expected);
        ignored_count += summary.ignored_entries;
        /* Unless the directory is ignored itself, the rules above it hold for a search of it. */
        if (strstr(expected, "\na/"))
            assert_string_equal(named(box, text("%d/a", i), NULL),
                                listed_by_git(text("%s/%d/a", top, i)));
    }
    assert_true(ignored_count > REPOSITORIES);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth counts down */
static const char *random_pattern(uint64_t *seed, int depth)
{
    const char *pattern = "";
    for (uint64_t left = 1 + next_random(seed) % 4; left; left--) {
        const char *atom = PICK(seed, "a", "b", "ab", "B", "1", "\\.", "é", "É", ".", "\\d", "\\w",
                                "[ab]", "[A-b]", "[^a]", "[^\\x00-\\x7f]", "\\b.a", "\\x{fffd}");
        if (depth && next_random(seed) % 5 == 0)
            atom = text("(%s)", random_pattern(seed, depth - 1));
        pattern = text("%s%s%s", pattern, atom,
                       PICK(seed, "", "", "", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}"));
    }
    if (depth && next_random(seed) % 3 == 0)
        return text("%s|%s", pattern, random_pattern(seed, depth - 1));
    return pattern;
}

UNICODE_TEST(search_finds_the_same_lines_without_its_prefilter)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t seed = 7;
    const char *content = "";
    for (int i = 0; i < 2000; i++)
        content = text("%s%s", content,
                       PICK(&seed, "a", "a", "b", "b", "A", "B", "1", ".", " ", "é", "É", "\xff",
                            "\n", "\r\n"));
    put_file(box, "f", content);
    int with_matches = 0;
    for (int round = 0; round < 300; round++) {
        const char *pattern = random_pattern(&seed, 2);
        uint64_t flags = round % 3 ? 0 : HUTCH_SEARCH_IGNORE_CASE;
        const char *filtered = numbers(box, pattern, flags);
        /* The added alternative never matches. It has no fixed text, so no line can be skipped. */
        const char *unfiltered = numbers(box, text("%s|.^", pattern), flags);
        assert_string_equal(text("%s: %s", pattern, filtered), text("%s: %s", pattern, unfiltered));
        with_matches += *filtered != '\0';
    }
    assert_in_range(with_matches, 150, 299);
}
