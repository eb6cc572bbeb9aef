/* Tests what the tool search_files tells a model. */
#include "support/tools.h"

static const char *searched(hutch_workspace *workspace, const char *arguments)
{
    return said(workspace, "search_files", arguments);
}

GUEST_TEST(search_tool_groups_lines_under_paths_that_read_file_takes)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "src/a.c", "1\nhit\n3\n4\n5\n6\nhit\n");
    put_file(box, "src/a_test.c", "HIT\n");
    put_file(box, "./~/my notes.txt", "hit\n");
    assert_string_equal(searched(workspace, "{'pattern': 'hit'}"),
                        "src/a.c\n2:hit\n7:hit\n\n./~/my notes.txt\n1:hit");
    assert_string_equal(searched(workspace, "{'pattern': 'hit', 'path': 'src/', 'context': 1}"),
                        "src/a.c\n1-1\n2:hit\n3-3\n--\n6-6\n7:hit");
    assert_string_equal(searched(workspace, "{'pattern': 'hit', 'path': '/workspace/src', "
                                            "'ignore_case': true, 'files_only': true}"),
                        "/workspace/src/a.c\n/workspace/src/a_test.c");
    assert_string_equal(searched(workspace, "{'glob': '!*_test.c,*.{c,h}'}"), "src/a.c");
    assert_string_equal(searched(workspace, "{'glob': '*_test.c *.txt', 'pattern': ''}"),
                        "src/a_test.c\n./~/my notes.txt");
    assert_string_equal(searched(workspace, "{'glob': '*my notes*,src'}"),
                        "src/\n./~/my notes.txt");
    const char *json =
        call_tool(workspace, "search_files", "{'pattern': 'HIT', 'path': 'src/a_test.c'}")->json;
    json_t *result = json_array_get(json_object_get(parsed(strdup(json)), "results"), 0);
    assert_field(result, "path", "src/a_test.c");
    assert_field(result, "text", "HIT");
    assert_int_equal(json_integer_value(json_object_get(result, "line")), 1);
}

GUEST_TEST(search_tool_says_what_it_left_out_and_how_to_get_it)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, text("seq 1500 >short; yes %sx%s | head -n 100 >long", repeated('a', 1000),
                        repeated('b', 1000)));
    assert_contains(searched(workspace, "{'pattern': '[0-9]'}"),
                    "\n200:200\n[Showing results 1-200 of over 1000. For more, set offset to 200");
    assert_string_equal(searched(workspace, "{'pattern': '00$', 'offset': 14, 'context': 1}"),
                        "short\n1499-1499\n1500:1500");
    assert_contains(searched(workspace, "{'pattern': '00$', 'offset': 15}"), "is number 15");

    const char *answer = searched(workspace, "{'pattern': 'x'}");
    assert_true(strlen(answer) < 28300);
    assert_contains(answer, text("long\n1:[900 bytes cut]%sx%s[701 bytes cut]\n",
                                 repeated('a', 100), repeated('b', 299)));
    int offset = (int)strtol(number_after(answer, "set offset to "), NULL, 10);
    assert_contains(answer, text("\n%d:", offset));
    assert_lacks(answer, text("\n%d:", offset + 1));
    assert_contains(searched(workspace, text("{'pattern': 'x', 'offset': %d}", offset)),
                    text("long\n%d:", offset + 1));
}

GUEST_TEST(search_tool_explains_an_empty_result)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "mkdir source; echo .env >.gitignore; echo KEY >.env; printf 'KEY\\0' >blob");
    const char *answer = searched(workspace, "{'pattern': 'KEY'}");
    assert_contains(answer, "No match for 'KEY' in 1 file at '.'");
    assert_contains(answer, "Set include_ignored");
    assert_contains(answer, "1 binary");
    assert_string_equal(searched(workspace, "{'pattern': 'KEY', 'include_ignored': true}"),
                        ".env\n1:KEY");
    assert_contains(searched(workspace, "{'pattern': '(?s)a.*b'}"), "single lines");
    output_of(box, "mkdir .venv; echo '*' >.venv/.gitignore; echo KEY >.venv/a");
    assert_contains(searched(workspace, "{'pattern': 'KEY', 'path': '.venv'}"), ".venv/a\n1:KEY");
    output_of(box, "rm -r .venv");
    answer = searched(workspace, "{'glob': 'blo'}");
    assert_contains(answer, "*part*");
    assert_lacks(answer, "include_ignored");
    const hutch_tool_result *result = call_tool(workspace, "search_files", "{'path': 'sourc'}");
    assert_int_equal(result->error_code, HUTCH_ENOT_FOUND);
    assert_contains(result->text, "source");
}

GUEST_TEST(search_tool_tries_the_other_reading_of_a_pattern_and_says_so)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "f", "run(items[0])\nstop()\nint | null\n");
    const char *answer = searched(workspace, "{'pattern': 'run(\\\\|stop('}");
    assert_contains(answer, "basic syntax, as run\\(|stop\\(]\nf\n1:run(items[0])\n2:stop()");
    answer = searched(workspace, "{'pattern': 'int \\\\| null'}");
    assert_contains(answer, "For alternatives, write |]\nf\n3:int | null");
    assert_contains(searched(workspace, "{'pattern': 'items[0]'}"), "read as plain text");
    assert_contains(searched(workspace, "{'pattern': 'run('}"), "1:run(items[0])");
    assert_string_equal(searched(workspace, "{'pattern': 'p()', 'literal': true}"), "f\n2:stop()");
    assert_contains(tool_error(workspace, "search_files", "{'pattern': 'run(?!x)'}"), "lookahead");
}

/* The guest that is built with ASan has glibc's regcomp(), and finds no UTF-8 locale. */
#define MUSL_TEST(name) TEST_IF(name, has_guest() && !engine_has("asan-guest"))

MUSL_TEST(search_tool_says_that_it_cannot_find_text_in_another_encoding)
{
    hutch_sandbox *box = sandbox_from("{}");
    put_file(box, "f", "caf\351\n");
    assert_contains(searched(workspace_of(box), "{'pattern': 'caf\u00e9'}"), "not UTF-8");
}

MUSL_TEST(search_tool_refuses_a_pattern_that_would_take_the_memory)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "f", "needle x\n");
    assert_contains(tool_error(workspace, "search_files", "{'pattern': 'needle(.){0,500}x'}"),
                    "too complex");
    assert_contains(searched(workspace, "{'pattern': 'needle.{0,500}x'}"), "1:needle x");
}

GUEST_TEST(search_tool_answers_in_time)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "head -c 20000000 /dev/zero | tr '\\0' x >f");
    const char *json = with_double_quotes("{'pattern': '\\\\w{1,200}\\\\s'}");
    hutch_tool_options options = { .size = sizeof(options), .answer_within_ms = 100 };
    hutch_tool_result *result;
    assert_ok(hutch_workspace_call(workspace_of(box), "search_files", json, strlen(json), &options,
                                   &result, &error));
    const char *answer = text("%s", result->text);
    hutch_tool_result_free(result);
    assert_contains(answer, "ran out of time");
    assert_lacks(answer, "No match");
}
