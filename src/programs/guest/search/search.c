#include "programs/guest/search/search.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>

#include "programs/guest/search/batches.h"
#include "programs/guest/search/scan.h"
#include "programs/guest/search/walk.h"

/* Threads may use these until the process exits. */
static struct pattern pattern;
static struct query query;
static struct report report = { .query = &query };

static uint64_t parse_number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static uint64_t parse_limit(const char *text)
{
    uint64_t limit = parse_number(text);
    return limit ? limit : UINT64_MAX;
}

static bool read_query(char **operands, struct hutch__archive_error *error)
{
    uint64_t flags = parse_number(operands[HUTCH_SEARCH_OPERAND_FLAGS]);
    if (flags & ~(uint64_t)HUTCH_SEARCH_KNOWN_FLAGS)
        return hutch__archive_fail(error, HUTCH_FAILURE_UNSUPPORTED,
                                   "the sandbox runs an older guest that lacks an option of this "
                                   "search; stop the sandbox and start it again");
    const char *source = operands[HUTCH_SEARCH_OPERAND_PATTERN];
    query = (struct query){
        .pattern = *source ? &pattern : NULL,
        .includes_ignored = flags & HUTCH_SEARCH_INCLUDE_IGNORED,
        .lists_all_types = flags & HUTCH_SEARCH_ALL_TYPES,
        .max_depth = parse_limit(operands[HUTCH_SEARCH_OPERAND_MAX_DEPTH]),
        .max_results = parse_number(operands[HUTCH_SEARCH_OPERAND_MAX_RESULTS]),
        .max_per_file = parse_limit(operands[HUTCH_SEARCH_OPERAND_MAX_PER_FILE]),
        .context_lines = parse_number(operands[HUTCH_SEARCH_OPERAND_CONTEXT_LINES]),
        .max_line_bytes = parse_number(operands[HUTCH_SEARCH_OPERAND_MAX_LINE_BYTES]),
    };
    if (query.pattern && !pattern_compile(&pattern, source, flags, error))
        return false;
    bool globs_ignore_case = !query.pattern && flags & HUTCH_SEARCH_IGNORE_CASE;
    return selection_parse(&query.selection, operands[HUTCH_SEARCH_OPERAND_GLOBS],
                           globs_ignore_case, error);
}

/* Returns how many parts the current directory has, if `real_path` lies below it. */
static size_t count_cwd_parts(const char *real_path)
{
    char cwd[HUTCH_LINUX_PATH_MAX];
    if (!getcwd(cwd, sizeof(cwd)))
        return SIZE_MAX;
    size_t length = strcmp(cwd, "/") == 0 ? 0 : strlen(cwd);
    if (strncmp(real_path, cwd, length) != 0 || real_path[length] != '/')
        return SIZE_MAX;
    return count_bytes(cwd, length, '/');
}

/* Splits the real path of what is searched. For a file, the root is its directory. */
static bool split_real_path(const char *path, bool is_directory, struct split_path *split)
{
    static char real[HUTCH_LINUX_PATH_MAX];
    /* Each part takes at least two bytes of the path. */
    static const char *parts[HUTCH_LINUX_PATH_MAX / 2 + HUTCH_TREE_DEPTH_MAX];
    if (!realpath(path, real))
        return false;
    size_t cwd_count = *path == '/' ? SIZE_MAX : count_cwd_parts(real);
    *split = (struct split_path){ .parts = parts };
    for (char *rest = real + 1; rest && *rest;)
        parts[split->count++] = strsep(&rest, "/");
    split->root_count = is_directory ? split->count : split->count - 1;
    split->cwd_count = HUTCH_MIN(cwd_count, split->root_count);
    return true;
}

/* The caller has named this file, so no rule of .gitignore applies to it. */
static bool search_one_file(const char *path, const struct stat *status, struct hutch__walk *walk)
{
    static struct scanner scanner = { .query = &query };
    struct findings findings = { 0 };
    if (query.lists_all_types) {
        hutch__tree_describe(&findings.frames, AT_FDCWD, "", status);
    } else {
        HUTCH_AUTO_CLOSE int fd = hutch__tree_open_file(walk, AT_FDCWD, path, 0);
        if (fd < 0)
            return false;
        if (query.pattern)
            scan_file(&scanner, fd, "", &findings);
        else
            hutch__tree_describe(&findings.frames, AT_FDCWD, "", status);
    }
    report_add(&report, &findings);
    return true;
}

static bool search_directory(const char *path, struct split_path root, struct hutch__walk *walk)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || fchdir(fd) < 0)
        return hutch__walk_fail(walk, "search");
    batches_init(&report);
    if (walk_tree(&query, root))
        batches_finish();
    return true;
}

bool search_run(char **operands, struct hutch__walk *walk)
{
    /* musl has this locale built in, so the image needs no files for it. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (!read_query(operands, &walk->error))
        return false;
    const char *path = operands[HUTCH_SEARCH_OPERAND_PATH];
    struct stat status;
    struct split_path split;
    if (stat(path, &status) < 0 || !split_real_path(path, S_ISDIR(status.st_mode), &split))
        return hutch__walk_fail(walk, "search");
    if (S_ISDIR(status.st_mode)) {
        if (!search_directory(path, split, walk))
            return false;
    } else if (selection_judge(&query.selection, &split, false) == VERDICT_SELECTED) {
        if (!search_one_file(path, &status, walk))
            return false;
    }
    return report_finish(&report) || hutch__walk_fail(walk, "search");
}
