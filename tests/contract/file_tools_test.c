/* write_file, list_files, and the hints for paths that all the file tools give. */
#include "support/tools.h"

static bool mark_line(void *workspace, int index)
{
    char arguments[128];
    snprintf(arguments, sizeof(arguments),
             "{\"path\": \"shared\", \"old_string\": \"%d\", \"new_string\": \"x\"}", index);
    hutch_tool_result *result = NULL;
    bool done = hutch_workspace_call(workspace, "edit_file", arguments, strlen(arguments), NULL,
                                     &result, NULL) == 0 &&
                !result->is_error;
    hutch_tool_result_free(result);
    return done;
}

GUEST_TEST(workspace_edits_exactly_or_not_at_all)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "printf 'a\\r\\nb\\r\\na\\377\\r\\n' >dos; chmod 750 dos");
    const char *edit = "{'path': 'dos', 'old_string': '%s', 'new_string': '%s'%s}";
    assert_contains(tool_error(workspace, "edit_file", text(edit, "a", "c", "")), "2 times");
    assert_contains(tool_error(workspace, "edit_file", text(edit, "z", "c", "")),
                    "not in the file");
    said(workspace, "edit_file", text(edit, "a\\nb", "a\\nx\\nb", ""));
    said(workspace, "edit_file", text(edit, "a", "aa", ", 'replace_all': true"));
    assert_string_equal(output_of(box, "cat dos; stat -c %a dos"),
                        "aa\r\nx\r\nb\r\naa\377\r\n750\n");
    assert_contains(tool_error(workspace, "edit_file", text(edit, "b", "b", "")), "nothing");
    put_file(box, "shared", "01234567");
    assert_int_equal(in_threads(8, mark_line, workspace), 8);
    assert_string_equal(output_of(box, "cat shared"), "xxxxxxxx");
}

GUEST_TEST(workspace_reads_and_lists_in_parts)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "mkdir -p d/e .git/x; seq 400000 >d/long; ln -s d l; : >\"$(printf 'n\\nl')\"");
    assert_string_equal(
        said(workspace, "read_file", "{'path': 'd/long', 'offset': 399998, 'limit': 2}"),
        "399998\t399998\n399999\t399999\n"
        "[Lines 399998 to 399999 of 400000. For more, give offset 400000]");
    assert_contains(tool_error(workspace, "read_file", "{'path': 'd/long', 'offset': 400001}"),
                    "no line 400001, since it has only 400000");
    assert_contains(tool_error(workspace, "read_file", "{'path': '/bin/busybox'}"), "binary");
    assert_string_equal(said(workspace, "list_files", "{'depth': 2}"),
                        ".git/ (not entered)\nd/\nd/e/\nd/long (2688895 bytes)\nl -> d\n"
                        "n\\nl (0 bytes)");
    output_of(box, "cd d/e; touch $(seq 600)");
    assert_contains(said(workspace, "list_files", "{'path': 'd/e'}"), "[Cut at 500 entries");
}

GUEST_TEST(list_tool_stays_under_the_text_limit_with_long_names)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, text("mkdir plain odd; touch $(seq 500 | sed 's|^|plain/%s|') "
                        "$(seq 500 | sed 's|^|odd/%s|')",
                        repeated('n', 240), repeated('\377', 240)));
    for (const char *const *name = WORDS("plain", "odd"); *name; name++) {
        const char *listing = said(workspace, "list_files", text("{'path': '%s'}", *name));
        assert_in_range(strlen(listing), 25000, 29000);
        assert_contains(listing, "entries; list less");
    }
    assert_contains(tool_error(workspace, "list_files", "{'path': '/bin/busybox'}"),
                    "is a file, and not a directory; use read_file");
}

static const char *missing(hutch_workspace *workspace, const char *path)
{
    const hutch_tool_result *result =
        call_tool(workspace, "read_file", text("{'path': '%s'}", path));
    assert_int_equal(result->error_code, HUTCH_ENOT_FOUND);
    return result->text;
}

GUEST_TEST(path_that_is_nearly_right_gets_a_hint)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "mkdir -p src/parser; echo a >src/parser/tokens.ts; touch src/parser/other.ts");
    const char *hint = "Did you mean '/workspace/src/parser/tokens.ts'?";
    const char *const *paths = WORDS(
        "src/parser/token.ts", "scr/Parser/tokens.ts", "/workspace/src/parsers/tokens.ts",
        "src/parser/tokens.js", "src/parser/tokens", "project/src/parser/tokens.ts",
        "/home/me/project/src/parser/tokens.ts", " \\u0022src/parser/tokens.ts\\u0022",
        "src/parser/tokens.ts:12:5", "src/parser/tokens.ts#L3", "lib/tokens.ts",
        "C:\\\\project\\\\src\\\\parser\\\\tokens.ts", "file:///workspace/src/parser/tokens.ts");
    for (; *paths; paths++)
        assert_contains(missing(workspace, *paths), hint);
    assert_contains(
        tool_error(workspace, "edit_file",
                   "{'path': 'src/parser/Tokens.ts', 'old_string': 'a', 'new_string': 'b'}"),
        hint);
    assert_contains(tool_error(workspace, "list_files", "{'path': 'src/praser'}"),
                    "Did you mean '/workspace/src/parser'?");
    assert_lacks(missing(workspace, "src/parser/unrelated.ts"), "Did you mean");
    assert_contains(missing(workspace, "src/lexer/a.ts"), "no directory '/workspace/src/lexer'");
    assert_string_equal(output_of(box, "cat src/parser/tokens.ts"), "a\n");
}

GUEST_TEST(path_starts_at_the_working_directory_wherever_the_shell_is)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "mkdir sub; echo top >both; echo below >sub/both; touch sub/only");
    assert_string_equal(said(workspace, "read_file", "{'path': 'both'}"), "1\ttop\n");
    ran(workspace, "cd sub");
    assert_string_equal(said(workspace, "read_file", "{'path': 'both'}"),
                        "1\ttop\n[This is /workspace/both; paths do not follow the shell's cd]");
    assert_string_equal(said(workspace, "read_file", "{'path': '/workspace/both'}"), "1\ttop\n");
    assert_string_equal(said(workspace, "read_file", "{'path': 'sub/both'}"), "1\tbelow\n");
    assert_lacks(said(workspace, "write_file", "{'path': 'sub/new', 'content': 'a'}"), "This is");
    assert_contains(missing(workspace, "only"), "Did you mean '/workspace/sub/only'?");
    assert_contains(said(workspace, "write_file", "{'path': 'new', 'content': 'a'}"),
                    "This is /workspace/new;");
    assert_contains(tool_error(workspace, "edit_file",
                               "{'path': 'both', 'old_string': 'below', 'new_string': 'b'}"),
                    "This is /workspace/both;");
    assert_contains(said(workspace, "list_files", "{}"), "This is /workspace;");
    said(workspace, "write_file", "{'path': '~/at-home', 'content': 'home'}");
    assert_string_equal(output_of(box, "cat new ~/at-home"), "ahome");
}

GUEST_TEST(write_tool_says_what_it_created)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *arguments = "{'path': '%s', 'content': 'text'}";
    assert_string_equal(said(workspace, "write_file", text(arguments, "src/a")),
                        "Created the file. Wrote 4 bytes.\n[Made the directory /workspace/src]");
    assert_string_equal(said(workspace, "write_file", text(arguments, "src/b")),
                        "Created the file. Wrote 4 bytes.");
    assert_string_equal(said(workspace, "write_file", text(arguments, "src/b")),
                        "Replaced the file. Wrote 4 bytes.");
    const char *answer = said(workspace, "write_file", text(arguments, "/tmp/me/project/src/c"));
    assert_contains(answer, "Made the directory /tmp/me and those below it, outside");
    assert_contains(answer, "such as /workspace/src/c]");
    assert_contains(tool_error(workspace, "write_file", text(arguments, "src")), "directory");
}

GUEST_TEST(write_tool_keeps_the_format_or_says_that_it_changed)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "dos", "\357\273\277one\r\ntwo\r\n");
    assert_string_equal(said(workspace, "write_file",
                             "{'path': 'dos', 'content': '1\\n2\\n', 'keep_format': true}"),
                        "Replaced the file. Wrote 9 bytes.");
    assert_string_equal(output_of(box, "cat dos"), "\357\273\2771\r\n2\r\n");
    const char *answer = said(workspace, "write_file", "{'path': 'dos', 'content': 'x\\ny\\n'}");
    assert_contains(answer, "ended in CRLF, and now end in LF");
    assert_contains(answer, "began with a byte order mark, and now does not");
    assert_string_equal(output_of(box, "cat dos"), "x\ny\n");
    /* These are the remedies that the answer gives. */
    said(workspace, "edit_file",
         "{'path': 'dos', 'edits': [{'old_string': 'x', 'new_string': '\\ufeffx'}, "
         "{'old_string': '\\n', 'new_string': '\\r\\n', 'replace_all': true}]}");
    assert_string_equal(output_of(box, "cat dos"), "\357\273\277x\r\ny\r\n");

    put_file(box, "colors", "\033[m\n");
    const char *symbol = "{'path': 'colors', 'content': '\\u241b[m\\n'}";
    assert_contains(said(workspace, "write_file", symbol), "had control characters");
    assert_lacks(said(workspace, "write_file", symbol), "had control characters");

    put_file(box, "latin", "caf\351\n");
    assert_contains(
        tool_error(workspace, "write_file", "{'path': 'latin', 'content': 'caf\\ufffd'}"),
        "would be lost");
    assert_contains(tool_error(workspace, "write_file",
                               "{'path': 'latin', 'content': 'caf\\u00e9', 'keep_format': true}"),
                    "unknown encoding");
    assert_string_equal(output_of(box, "cat latin"), "caf\351\n");
    assert_contains(said(workspace, "write_file", "{'path': 'latin', 'content': 'caf\\u00e9'}"),
                    "was not UTF-8, and now is");
}
