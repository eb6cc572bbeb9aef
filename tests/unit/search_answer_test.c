/* Tests that the host refuses an answer to a search which no honest guest would give. */
#include "ops/search.h"
#include "support/test.h"

static void add_file(struct hutch__buf *frames, const char *name)
{
    hutch__entry_write(
        frames, &(struct hutch__entry){ .kind = HUTCH_ENTRY_FILE, .name = name, .target = "" });
}

static void add_match(struct hutch__buf *frames, uint64_t number, const char *line)
{
    hutch__search_line_write(frames, HUTCH_LINE_MATCH,
                             &(hutch_search_line){ .text = line,
                                                   .text_length = strlen(line),
                                                   .line_bytes = strlen(line),
                                                   .number = number });
}

/* Returns whether the host takes all of the frames, and empties them. */
static bool is_accepted(struct hutch__buf *frames)
{
    hutch_search_options options = { .pattern = "x", .max_results = 2, .max_line_bytes = 5 };
    struct hutch__search_answer answer = { .options = &options };
    struct hutch__reader in = { .next = frames->data, .left = frames->length };
    bool accepted = true;
    for (struct hutch__frame frame; accepted && hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;)
        accepted = hutch__search_answer_take(&answer, &frame);
    hutch__buf_clear(frames);
    return accepted;
}

TEST(search_answer_names_only_paths_below_the_searched_one)
{
    struct hutch__buf frames = { 0 };
    static const char *const outside[] = { "/etc", "..", "a/../..", "a//b", "a/", "./a" };
    for (size_t i = 0; i < HUTCH_COUNT(outside); i++) {
        add_file(&frames, outside[i]);
        assert_false(is_accepted(&frames));
    }
    add_file(&frames, "a/.../..b");
    assert_true(is_accepted(&frames));
}

TEST(search_answer_keeps_to_its_order_and_its_limits)
{
    static const struct {
        uint64_t second_number;
        const char *second_line;
        bool has_third_line;
        bool is_accepted;
    } cases[] = {
        { 6, "12345", false, true }, { 5, "x", false, false },    { 6, "123456", false, false },
        { 6, "x\ny", false, false }, { 6, "12345", true, false },
    };
    struct hutch__buf frames = { 0 };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        add_file(&frames, "a");
        add_match(&frames, 5, "x");
        add_match(&frames, cases[i].second_number, cases[i].second_line);
        if (cases[i].has_third_line)
            add_match(&frames, 7, "x");
        assert_int_equal(is_accepted(&frames), cases[i].is_accepted);
    }
    add_match(&frames, 1, "x");
    assert_false(is_accepted(&frames));
    hutch__search_summary_write(&frames, &(hutch_search_summary){ 0 });
    add_file(&frames, "a");
    assert_false(is_accepted(&frames));
    add_file(&frames, "a");
    hutch__search_line_write(&frames, HUTCH_LINE_MATCH,
                             &(hutch_search_line){ .text = "", .number = 1, .match_offset = 1 });
    assert_false(is_accepted(&frames));
}
