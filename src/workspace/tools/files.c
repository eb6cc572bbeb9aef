/* The tools that read, write and edit a file. Their work is done in files/. */
#include "workspace/files/edit/edit.h"
#include "workspace/files/read/read.h"
#include "workspace/files/write.h"

#define PATH                                                                                       \
    HUTCH_REQUIRED("path", TEXT, "Absolute, or relative to the working directory, whatever cd did.")

static const struct hutch__tool read_file_tool = {
    .public = { .name = "read_file",
                .title = "Read a file",
                .description = "Read a text file of the sandbox, or look at a PNG, JPEG, GIF or "
                               "WebP image. Each line comes after its number and a tab, which are "
                               "not part of the file. A long file or line comes in parts, and the "
                               "answer says where to go on.",
                .read_only = true,
                .idempotent = true },
    .input = HUTCH_FIELDS(
        PATH, HUTCH_OPTIONAL("offset", COUNT, "The first line to show, counted from 1."),
        HUTCH_OPTIONAL("limit", COUNT, "How many lines to show. By default 2000."),
        HUTCH_OPTIONAL("column", COUNT, "The byte of the first line to start at, counted from 1.")),
    .output = HUTCH_FIELDS(
        HUTCH_OPTIONAL("content", STRING, NULL), HUTCH_OPTIONAL("truncated", BOOLEAN, NULL),
        HUTCH_OPTIONAL("nextOffset", COUNT, NULL), HUTCH_OPTIONAL("cutLines", ARRAY, NULL),
        HUTCH_OPTIONAL("mimeType", TEXT, NULL), HUTCH_OPTIONAL("width", COUNT, NULL),
        HUTCH_OPTIONAL("height", COUNT, NULL)),
    .run = hutch__tool_read_file,
};

static const struct hutch__tool write_file_tool = {
    .public = { .name = "write_file",
                .title = "Write a file",
                .description = "Create a file in the sandbox, or replace all of one. Missing "
                               "directories are made. To change a part, use edit_file.",
                .idempotent = true },
    .input = HUTCH_FIELDS(PATH, HUTCH_REQUIRED("content", STRING, "The whole text of the file."),
                          HUTCH_OPTIONAL("keep_format", BOOLEAN,
                                         "Keep the old file's line ends and byte order mark.")),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("bytes", COUNT, NULL),
                           HUTCH_OPTIONAL("created", BOOLEAN, NULL)),
    .run = hutch__tool_write_file,
};

static const struct hutch__tool edit_file_tool = {
    .public = { .name = "edit_file",
                .title = "Edit a file",
                .description = "Replace exact text in a file of the sandbox, and show the changed "
                               "lines. The text must occur once, unless replace_all is set. Give "
                               "old_string and new_string, or edits. The file keeps its line "
                               "ends." },
    .input = HUTCH_FIELDS(
        PATH,
        HUTCH_OPTIONAL("old_string", STRING,
                       "The text to find, with its white space and without line numbers."),
        HUTCH_OPTIONAL("new_string", STRING, "What takes its place."),
        HUTCH_OPTIONAL("replace_all", BOOLEAN, "Replace every occurrence."),
        HUTCH_OPTIONAL("edits", ARRAY,
                       "Several edits, applied in order. If one fails, none is made.",
                       .shape = &hutch__edit_shape)),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("replacements", COUNT, NULL)),
    .run = hutch__tool_edit_file,
};

const struct hutch__tool *const hutch__file_tools[] = {
    &read_file_tool,
    &write_file_tool,
    &edit_file_tool,
    NULL,
};
