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
    assert_contains(tool_error(workspace, "write_file", "{'path': '~/x', 'content': ''}"), "shell");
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
        "399998\n399999\n[Lines 399998 to 399999. For more, give offset 400000]");
    assert_contains(tool_error(workspace, "read_file", "{'path': 'd/long', 'offset': 400001}"),
                    "no line");
    assert_contains(tool_error(workspace, "read_file", "{'path': '/bin/busybox'}"), "binary");
    assert_string_equal(said(workspace, "list_files", "{'depth': 2}"),
                        ".git/ (not entered)\nd/\nd/e/\nd/long (2688895 bytes)\nl -> d\n"
                        "n\\nl (0 bytes)");
    output_of(box, "cd d/e; touch $(seq 600)");
    assert_contains(said(workspace, "list_files", "{'path': 'd/e'}"), "[Cut at 500 entries");
}
