/* edit_file changes just what was meant, or refuses and says why. */
#include "support/tools.h"

/* Returns the text of the answer. `old` and `new` are written as in JSON. */
static const char *check_edit(hutch_sandbox *box, const char *before, const char *old,
                              const char *new, const char *after)
{
    put_file(box, "f", before);
    const hutch_tool_result *result =
        call_tool(workspace_of(box), "edit_file",
                  text("{'path': 'f', 'old_string': '%s', 'new_string': '%s'}", old, new));
    if (result->is_error != !after)
        fail_msg("%s", result->text);
    assert_string_equal(output_of(box, "cat f"), after ? after : before);
    return result->text;
}

static const char *refused(hutch_sandbox *box, const char *content, const char *old,
                           const char *new)
{
    return check_edit(box, content, old, new, NULL);
}

GUEST_TEST(edit_tool_makes_several_edits_or_none)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "seq 30 >f; cp f before");
    const char *arguments = "{'path': 'f', 'edits': [{'old_string': '20', 'new_string': 'twenty'}, "
                            "{'old_string': '\\n5\\n', 'new_string': '\\nfive\\n5.5\\n'}, %s]}";
    assert_contains(tool_error(workspace, "edit_file",
                               text(arguments, "{'old_string': '20', 'new_string': 'x'}")),
                    "edit 3 of 3 failed, so none was made: old_string is not in the file");
    assert_contains(tool_error(workspace, "edit_file", text(arguments, "{'old_string': '30'}")),
                    "edit 3 of 3 failed, so none was made: 'new_string' is missing");
    assert_contains(tool_error(workspace, "edit_file", text(arguments, "7")), "must be an object");
    assert_contains(tool_error(workspace, "edit_file", "{'path': 'f'}"), "'old_string' is missing");
    assert_contains(tool_error(workspace, "edit_file",
                               "{'path': 'f', 'old_string': '30', 'new_string': '', "
                               "'edits': [{'old_string': '29', 'new_string': ''}]}"),
                    "give either");
    output_of(box, "cmp f before");
    assert_string_equal(
        said(workspace, "edit_file", text(arguments, "{'old_string': 'ty', 'new_string': 'TY'}")),
        "Replaced 3 occurrences.\n3\t3\n4\t4\n5\tfive\n6\t5.5\n7\t6\n8\t7\n...\n"
        "19\t18\n20\t19\n21\ttwenTY\n22\t21\n23\t22");
    output_of(box, "sed 's/^5$/five\\n5.5/; s/20/twenTY/' before | cmp - f");
}

GUEST_TEST(edit_tool_lists_the_places_of_an_ambiguous_match)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *answer = refused(box, "a\nx\nb\nc\nd\nx\n", "x", "y");
    assert_contains(answer, "1\ta\n2\tx\n3\tb\n...\n5\td\n6\tx");
    assert_contains(answer, "occurs 2 times, at lines 2, 6;");
    assert_lacks(answer, "overlap");
    answer = refused(box, "same\nsame\nsame\n", "same\\nsame\\n", "one\\n");
    assert_contains(answer, "occurs 2 times, at lines 1, 2;");
    assert_contains(answer, "overlap, so replace_all would go from the top and replace 1 of them");
    assert_contains(refused(box, "a\r\nb\r\na\nb\n", "a\\nb", "c"), "occurs 2 times");
}

GUEST_TEST(edit_tool_explains_a_miss)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *file = "int first(void);\n\nint total(int count)\n{\n\tint sum = 0; \n"
                       "\treturn sum + count; /* it\u2019s\u00a0all */\n}";
    static const char *const cases[][2] = {
        { "    int sum = 0;", "line 5 has 1 tab where old_string has 4 spaces" },
        { "sum = 0;\\n\\treturn",
          "line 5 has 1 space at the end of the line where old_string has no" },
        { "/* it\\u0027s", "line 6 has \"\u2019\" (U+2019) where old_string has \"'s\"" },
        { "s all */", "(U+00A0)" },
        { "3\\tint total(int count)\\n4\\t{", "begin with line numbers" },
        { "int total(int amount)\\n{", "line 3 has \"count)\" where old_string has \"amount)\"" },
        { "long total(int count)\\n{\\n", "\n3\tint total(int count)\n4\t{" },
        { "*/\\n}\\n", "line 7 has the end of the file where old_string has a line end" },
        { "something else entirely", "Nothing in it is similar" },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_contains(refused(box, file, cases[i][0], "x"), cases[i][1]);
    assert_contains(refused(box, file, "int zeroth(void);", "int first(void);"),
                    "new_string is already there, at line 1");
    assert_lacks(refused(box, file, "  int sum = 0;", "int sum = 0"), "already");
    assert_contains(refused(box, "", "a", "b"), "which is empty; use write_file");
}

GUEST_TEST(edit_tool_keeps_the_conventions_of_the_file)
{
    hutch_sandbox *box = sandbox_from("{}");
    check_edit(box, "\ufeffa\r\nb", "a\\nb", "0\\na\\nb\\nc", "\ufeff0\r\na\r\nb\r\nc");
    check_edit(box, "a\rb\r", "a\\nb", "a\\nx\\nb", "a\rx\rb\r");
    check_edit(box, "a\nb\r\nc\n", "b", "b\\nx", "a\nb\r\nx\r\nc\n");
    check_edit(box, "a\nb\r\nc\n", "a\\nb\\nc", "A\\nb\\nC", "A\nb\r\nC\n");
    check_edit(box, "a\r\nb\r\n", "a\\r\\nb", "a\\r\\nx\\r\\nb", "a\r\nx\r\nb\r\n");
    check_edit(box, "a\nb\n", "a\\r\\nb", "a\\r\\nx\\r\\nb", "a\nx\nb\n");
    check_edit(box, "a\nb\n", "a", "GET /\\r\\na", "GET /\r\na\nb\n");
    check_edit(box, "a\r\nb\r\n", "\\nb", "", "a\r\n");
    check_edit(box, "a\r\nb\nc\r\nd\n", "a\\nb\\nc\\nd", "X\\nnew\\nb\\nc\\nY",
               "X\r\nnew\nb\nc\r\nY\n");
    check_edit(box, "printf 50%\r.", "printf", "set -e\\nprintf", "set -e\nprintf 50%\r.");
    assert_contains(refused(box, "a\r\nb\r\n", "a\\r", "x"), "cannot split a CRLF");
    assert_contains(refused(box, "a\r\nb\r\n", "a\\r\\n", "a\\n"), "only in their line ends");

    check_edit(box, "caf\351 \2512020\n", "2020", "2027", "caf\351 \2512027\n");
    assert_contains(refused(box, "caf\351 a\n", " a", " \\u00e0"), "would mix two encodings");
    assert_contains(refused(box, "caf\351\n", "caf\\ufffd", "tea"), "U+FFFD does not match");
    /* In Shift-JIS, the second byte of this character is that of a backslash. */
    assert_contains(refused(box, "\225\\n\n", "\\\\n", "x"), "may begin inside a character");
    assert_contains(refused(box, "\377\376ab", "a", "x"), "iconv -f UTF-8 -t UTF-16LE COPY");
    output_of(box, "cp /bin/busybox f");
    assert_contains(tool_error(workspace_of(box), "edit_file",
                               "{'path': 'f', 'old_string': 'ELF', 'new_string': 'x'}"),
                    "binary");
}

/* A search that began afresh at each position would need 10^13 steps here, and so never end. */
GUEST_TEST(edit_tool_handles_a_large_repetitive_file)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "f", repeated('a', 16 << 20));
    const char *arguments = "{'path': 'f', 'old_string': '%s%s', 'new_string': '%s'}";
    const char *run = repeated('a', 1 << 20);
    const char *answer = tool_error(workspace, "edit_file", text(arguments, run, "", "b"));
    assert_contains(answer, "occurs 15728641 times");
    assert_in_range(strlen(answer), 1, 2000);
    answer = tool_error(workspace, "edit_file", text(arguments, run, "b", "c"));
    assert_contains(answer, "The nearest match");
    assert_in_range(strlen(answer), 1, 2000);
    assert_contains(tool_error(workspace, "edit_file",
                               text("{'path': 'f', 'old_string': '%s', 'new_string': '%sb', "
                                    "'replace_all': true}",
                                    run, run)),
                    "over 16 MiB");

    output_of(box, "seq 100000 >f");
    answer = said(workspace, "edit_file",
                  "{'path': 'f', 'old_string': '7', 'new_string': 'seven', 'replace_all': true}");
    assert_contains(answer, "Replaced 50000 occurrences.");
    assert_contains(answer, "[Later changes are not shown]");
    output_of(box, "seq 100000 | sed s/7/seven/g | cmp - f");
    put_file(box, "f", text("%sold%s", run, run));
    assert_contains(said(workspace, "edit_file", text(arguments, "old", "", "new")), "aanewaa");
}

/* The model of edit_file works on strings in which L, D and M stand for the line ends of Linux, DOS
 * and the old Mac. In old_string and new_string, N stands for any line end. */
static bool is_line_end(char symbol)
{
    return symbol && strchr("LDM", symbol);
}

static bool matches_at(const char *file, const char *old)
{
    for (; *old; file++, old++) {
        if (*old == 'N' ? !is_line_end(*file) : *old != *file)
            return false;
    }
    return true;
}

/* This is the first line end that the file had before the edits of a round. */
static char original_end;

/* Returns the first line end from `place` on, or else the file's last one. */
static char line_end_at(const char *file, const char *place)
{
    const char *next = strpbrk(place, "LDM");
    if (next)
        return *next;
    while (place > file && !is_line_end(*place))
        place--;
    if (!is_line_end(*place))
        return original_end;
    return *place;
}

/* If `line`, which ends in N, is a whole line between *unused and `end`, this returns the place of
 * that line's end, and moves *unused past it. */
static const char *find_same_line(const char **unused, const char *end, const char *line)
{
    for (const char *at = *unused; at && at < end; at++) {
        if (is_line_end(at[-1]) && at + strlen(line) <= end && matches_at(at, line)) {
            *unused = at + strlen(line);
            return *unused - 1;
        }
    }
    return NULL;
}

static char *model_replacement(const char *file, const char *match, const char *old,
                               const char *new)
{
    size_t first = 0;
    size_t old_end = strlen(old);
    size_t new_end = strlen(new);
    char *result = text("%s", new);
    for (; old[first] && old[first] == new[first]; first++)
        result[first] = match[first];
    while (old_end > first && new_end > first && old[old_end - 1] == new[new_end - 1])
        result[--new_end] = match[--old_end];
    const char *place = match + first;
    const char *unused = place + 1;
    const char *line = NULL;
    for (size_t i = first; i < new_end; i++) {
        if (new[i] != 'N')
            continue;
        const char *same = NULL;
        if (line)
            same = find_same_line(&unused, match + old_end,
                                  text("%.*s", (int)(new + i + 1 - line), line));
        line = new + i + 1;
        result[i] = line_end_at(file, same ? same : place);
        const char *used = strpbrk(place, "LDM");
        if (used && used < match + old_end)
            place = used + 1;
    }
    return result;
}

/* Returns false if the edit must be refused. */
static bool model_edit(const char **content, const char *old, const char *new, bool replace_all)
{
    const char *file = *content;
    int count = 0;
    for (const char *at = file; *at; at++)
        count += matches_at(at, old);
    if (!count || (count > 1 && !replace_all) || strcmp(old, new) == 0)
        return false;
    const char *result = "";
    for (const char *at = file; *at;) {
        bool matches = matches_at(at, old);
        result =
            text("%s%s", result, matches ? model_replacement(file, at, old, new) : text("%c", *at));
        at += matches ? strlen(old) : 1;
    }
    *content = result;
    return true;
}

static char *random_symbols(uint64_t *seed, const char *alphabet, size_t min, size_t max)
{
    char *symbols = repeated(' ', min + next_random(seed) % (max - min + 1));
    for (char *at = symbols; *at; at++)
        *at = alphabet[next_random(seed) % strlen(alphabet)];
    return symbols;
}

/* Most of these are a part of the file, so that many edits succeed. */
static char *random_old_string(uint64_t *seed, const char *file)
{
    if (!*file || next_random(seed) % 8 == 0)
        return random_symbols(seed, "abeN", 1, 4);
    const char *start = file + next_random(seed) % strlen(file);
    char *old = text("%.*s", 1 + (int)(next_random(seed) % 7), start);
    for (char *at = old; *at; at++) {
        if (is_line_end(*at))
            *at = 'N';
    }
    return old;
}

static const char *spelled(const char *symbols)
{
    static const char *const spellings[] = {
        ['a'] = "a",    ['b'] = "b",  ['e'] = "\u00e9", ['L'] = "\n",
        ['D'] = "\r\n", ['M'] = "\r", ['N'] = "\\n",
    };
    const char *result = "";
    for (; *symbols; symbols++)
        result = text("%s%s", result, spellings[(unsigned char)*symbols]);
    return result;
}

static void append_text(void *content, const void *bytes, size_t length)
{
    *(char **)content = text("%s%.*s", *(char **)content, (int)length, (const char *)bytes);
}

/* Returns whether the edits were accepted. */
static bool play_round(hutch_sandbox *box, hutch_workspace *workspace, uint64_t *seed)
{
    static const char *const alphabets[] = { "aabeL", "aabeD", "aabeM", "aabLD", "aD" };
    const char *file = random_symbols(seed, alphabets[next_random(seed) % 5], 0, 24);
    /* A single CR in the middle is no line end. */
    if (strchr(file, 'M'))
        file = text("%sM", file);
    original_end = *strpbrk(text("%sL", file), "LDM");
    const char *bom = next_random(seed) % 3 ? "" : "\ufeff";
    const char *edited = file;
    bool is_accepted = true;
    const char *edits = "";
    for (uint64_t left = 1 + next_random(seed) % 3; left > 0; left--) {
        const char *old = random_old_string(seed, edited);
        const char *new = random_symbols(seed, "abeN", 0, 5);
        bool replace_all = next_random(seed) % 2;
        edits =
            text("%s%s{'old_string': '%s', 'new_string': '%s', 'replace_all': %s}", edits,
                 *edits ? ", " : "", spelled(old), spelled(new), replace_all ? "true" : "false");
        is_accepted = is_accepted && model_edit(&edited, old, new, replace_all);
    }
    put_file(box, "f", text("%s%s", bom, spelled(file)));
    const hutch_tool_result *result =
        call_tool(workspace, "edit_file", text("{'path': 'f', 'edits': [%s]}", edits));
    const char *content = "";
    hutch_file_options options = { .size = sizeof(options), .user_data = &content };
    assert_ok(hutch_file_read(box, "f", append_text, &options, &error));
    if (result->is_error == is_accepted ||
        strcmp(content, text("%s%s", bom, spelled(is_accepted ? edited : file))) != 0)
        fail_msg("%s with %s should be %s: %s", file, edits, is_accepted ? edited : "refused",
                 result->text);
    return is_accepted;
}

GUEST_TEST(edit_tool_agrees_with_its_model)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    uint64_t seed = 1;
    int accepted_count = 0;
    for (int round = 0; round < 400; round++) {
        accepted_count += play_round(box, workspace, &seed);
        renew_deadline();
    }
    assert_in_range(accepted_count, 100, 300);
}
