/* The tool that lists a directory. Its work is done in files/list.c. */
#include "workspace/files/list.h"

static const struct hutch__tool list_files_tool = {
    .public = { .name = "list_files",
                .title = "List a directory",
                .description = "List a directory of the sandbox, hidden files included. "
                               "Directories end in a slash.",
                .read_only = true,
                .idempotent = true },
    .input = HUTCH_FIELDS(HUTCH_OPTIONAL("path", TEXT, "By default the working directory."),
                          HUTCH_OPTIONAL("depth", COUNT, "How many levels to show. By default 1.")),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("entries", ARRAY, NULL),
                           HUTCH_OPTIONAL("truncated", BOOLEAN, NULL)),
    .run = hutch__tool_list_files,
};

const struct hutch__tool *const hutch__directory_tools[] = { &list_files_tool, NULL };
