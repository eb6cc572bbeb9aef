/* read_file shows all of a file in pages, and says where what it shows is not exact. */
#include "support/tools.h"

enum { TEXT_MAX = 30000 };

static json_t *fields_of(const hutch_tool_result *result)
{
    assert_false(result->is_error);
    return parsed(strdup(result->json));
}

static const char *shown(hutch_sandbox *box, const char *printf_format)
{
    output_of(box, text("printf '%s' >f", printf_format));
    return call_tool(workspace_of(box), "read_file", "{'path': 'f'}")->text;
}

GUEST_TEST(read_tool_says_what_is_not_exact)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_string_equal(shown(box, "caf\\303\\251\\n\\n\\tb\\n"), "1\tcaf\303\251\n2\t\n3\t\tb\n");
    assert_string_equal(shown(box, ""), "[The file is empty]");
    assert_string_equal(shown(box, "a"), "1\ta\n[No newline at the end of the file]");
    assert_contains(shown(box, "a\\r\\nb\\r\\n"), "1\ta\n2\tb\n[Lines end in CRLF,");
    assert_contains(shown(box, "a\\rb\\r"), "1\ta\n2\tb\n[Lines end in CR,");
    assert_contains(shown(box, "a\\nb\\r\\nc\\n"), "CRLF in line 2; LF in the others");
    assert_contains(shown(box, "a\\n\\351\\nc\\n\\377\\n"), "shown as \ufffd in lines 2, 4.");
    assert_string_equal(shown(box, "\\357\\277\\275\\n"), "1\t\ufffd\n");
    const char *answer = shown(box, "a\\n\\033[m\\rb\\000\\177\\n");
    assert_contains(answer, "2\t\u241b[m\u240db\u2400\u2421\n[Control characters");
    assert_contains(answer, "in line 2]");
    assert_contains(shown(box, "\\357\\273\\277a\\r\\n"),
                    "1\ta\n[The file starts with a byte order");
    assert_field(fields_of(call_tool(workspace_of(box), "read_file", "{'path': 'f'}")), "content",
                 "\ufeffa\r\n");
    assert_contains(shown(box, "\\377\\376a\\000"), "`iconv -f UTF-16LE -t UTF-8 /workspace/f`");
    assert_contains(shown(box, "a\\000b\\000\\n\\000"), "Error: the file is binary");
    assert_string_equal(shown(box, "GIF89a is a format\\n"), "1\tGIF89a is a format\n");
    answer = tool_error(workspace_of(box), "read_file", "{'path': '.'}");
    assert_contains(answer, "f (19 bytes)");
    assert_contains(answer, "is a directory");
}

/* The file is fetched in parts, and the first of them ends between a CR and its LF. */
GUEST_TEST(read_tool_pages_add_up_to_the_file)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *file = output_of(box, "{ echo; seq 100000 120000 | sed 's/$/\r/'; } | tee f");
    assert_memory_equal(file + (128 << 10) - 1, "\r\n", 2);
    for (json_int_t offset = 1; offset;) {
        const hutch_tool_result *page = call_tool(
            workspace, "read_file", text("{'path': 'f', 'offset': %lld, 'limit': 9999}", offset));
        assert_in_range(strlen(page->text), 1, TEXT_MAX - 1);
        assert_lacks(page->text, "Control");
        if (offset > 1)
            assert_contains(page->text, text("%lld\t%lld\n", offset, offset + 99998));
        json_t *fields = fields_of(page);
        const json_t *content = json_object_get(fields, "content");
        assert_memory_equal(json_string_value(content), file, json_string_length(content));
        file += json_string_length(content);
        offset = json_integer_value(json_object_get(fields, "nextOffset"));
        if (offset)
            assert_contains(page->text, text("give offset %lld]", offset));
    }
    assert_string_equal(file, "");
}

GUEST_TEST(read_tool_reaches_all_of_a_long_line)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *line = output_of(box, "seq 20000 | sed 's/$/\u20ac/' | tr -d '\\n' | tee line");
    output_of(box, "{ echo first; cat line; echo; echo last; } >f");
    const hutch_tool_result *page = call_tool(workspace, "read_file", "{'path': 'f'}");
    assert_contains(page->text, "]\n3\tlast\n");
    assert_contains(page->json, "\"cutLines\":[2]");
    assert_contains(page->json, "\"truncated\":true");
    for (const char *answer = page->text;;) {
        assert_in_range(strlen(answer), 1, TEXT_MAX - 1);
        const char *part = strstr(answer, "\n2\t") + 3;
        size_t length = strcspn(part, "\n");
        assert_memory_equal(part, line, length);
        line += length;
        const char *remark = strstr(part, "give offset 2 and column ");
        if (!remark)
            break;
        long column = strtol(remark + strlen("give offset 2 and column "), NULL, 10);
        answer =
            said(workspace, "read_file", text("{'path': 'f', 'offset': 2, 'column': %ld}", column));
    }
    assert_string_equal(line, "");
    assert_contains(said(workspace, "read_file", "{'path': 'f', 'offset': 2, 'column': 3}"),
                    "[Line 2 from column 5]\n2\t2\u20ac");
    assert_contains(tool_error(workspace, "read_file", "{'path': 'f', 'column': 6}"),
                    "line 1 has only 5 bytes");

    /* Each of these bytes takes three in the text. */
    put_file(box, "f", repeated('\377', 100000));
    const char *answer = said(workspace, "read_file", "{'path': 'f', 'limit': 1}");
    assert_in_range(strlen(answer), 20000, TEXT_MAX - 1);
    assert_contains(answer, "is cut here, and has 100000 bytes");
    put_file(box, "f", text("%s\nlast\n", repeated('x', 21 << 20)));
    assert_contains(said(workspace, "read_file", "{'path': 'f'}"), "For more, give offset 2]");
    assert_string_equal(said(workspace, "read_file", "{'path': 'f', 'offset': 2}"), "2\tlast\n");
}

/* Each has 3 by 2 pixels. The three of WebP are lossy, lossless and extended. */
static const struct {
    const char *type;
    const char *base64;
} images[] = {
    { "image/png", "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAASFvFNAAAAEElEQVR4nGP8zwAFTDAGAwATKQED8Ng"
                   "HhAAAAABJRU5ErkJggg==" },
    { "image/jpeg", "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAP////////////////////////////////////////////"
                    "//////////////////////////////////////////wAALCAACAAMBAREA/"
                    "8QAFAABAAAAAAAAAAAAAAAAAAAAAv/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AL//Z" },
    { "image/gif", "R0lGODdhAwACAIEAAP8AAAAAAAAAAAAAACwAAAAAAwACAAAIBgABCBwYEAA7" },
    { "image/webp", "UklGRjwAAABXRUJQVlA4IDAAAADQAQCdASoDAAIAAUAmJaACdLoB+AADsAD+8ut//NgVzXPv9//"
                    "S4P0uD9Lg/9KQAAA=" },
    { "image/webp", "UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA" },
    { "image/webp", "UklGRl4AAABXRUJQVlA4WAoAAAAQAAAAAgAAAQAAQUxQSAcAAAAACQkJCQkJAFZQOCAwAAAA0AEAnQ"
                    "EqAwACAAFAJiWgAnS6AfgAA7AA/vLrf/zYFc1z7/f/0uD9Lg/S4P/SkAAA" },
};

static const hutch_tool_result *read_image(hutch_sandbox *box, const char *base64)
{
    output_of(box, text("echo %s | base64 -d >picture.txt", base64));
    return call_tool(workspace_of(box), "read_file", "{'path': 'picture.txt'}");
}

GUEST_TEST(read_tool_shows_whole_images_only)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    for (size_t i = 0; i < sizeof(images) / sizeof(*images); i++) {
        const hutch_tool_result *result = read_image(box, images[i].base64);
        assert_contains(result->text, text("image, 3x2 pixels, %zu bytes.", result->image_length));
        assert_string_equal(result->image_type, images[i].type);
        assert_ok(hutch_file_write(box, "copy", result->image, result->image_length, NULL, &error));
        output_of(box, "cmp copy picture.txt");
        for (size_t length = 16; length < result->image_length; length += length < 30 ? 7 : 1) {
            assert_ok(hutch_file_write(box, "cut", result->image, length, NULL, &error));
            assert_contains(tool_error(workspace, "read_file", "{'path': 'cut'}"), "cut short");
        }
    }
}

GUEST_TEST(read_tool_refuses_an_image_that_a_model_would_reject)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const hutch_tool_result *wide =
        read_image(box, "iVBORw0KGgoAAAANSUhEUgAAH0EAAAABAQAAAACU2s6JAAAAEUlEQVR4nGNgGAWjYBQMfwAAA+"
                        "oAAYPNSU8AAAAASUVORK5CYII=");
    assert_contains(wide->text, "8001x1 pixels, and the limit is 8000");
    assert_null(wide->image);
    read_image(box, images[0].base64);
    output_of(box, "truncate -s 3750000 picture.txt");
    assert_int_equal(call_tool(workspace, "read_file", "{'path': 'picture.txt'}")->image_length,
                     3750000);
    output_of(box, "echo >>picture.txt");
    assert_contains(tool_error(workspace, "read_file", "{'path': 'picture.txt'}"),
                    "over the limit of 3750000 bytes; read a smaller copy");
}
