/* Each guess costs a file operation in the sandbox, so their number is limited. A guess that fails
 * for any reason, such as a lack of memory, is dropped, and the original error stands. */
#include "workspace/files/path_hint.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "base/text.h"

enum {
    GUESSES_MAX = 3,
    /* A path with more components than this is not repaired. */
    COMPONENTS_MAX = 24,
    LISTINGS_MAX = 12,
    COMPARED_NAMES_MAX = 50000,
    SEARCH_TIMEOUT_MS = 1000,
    NOT_SIMILAR = 100,
};

/* Existing paths that the model may have meant, the most likely first. */
struct guesses {
    const struct hutch__tool_call *call;
    char *paths[GUESSES_MAX];
    size_t count;
    int listing_count;
    char *first_missing; /* the shortest start of the path that does not exist */
};

static void guesses_clear(struct guesses *guesses)
{
    for (size_t i = 0; i < guesses->count; i++)
        free(guesses->paths[i]);
    free(guesses->first_missing);
}

/* Takes ownership of `path`, which may be NULL. */
static void add_guess(struct guesses *guesses, char *path)
{
    bool is_wanted = path && guesses->count < GUESSES_MAX;
    for (size_t i = 0; is_wanted && i < guesses->count; i++)
        is_wanted = strcmp(guesses->paths[i], path) != 0;
    if (is_wanted)
        guesses->paths[guesses->count++] = path;
    else
        free(path);
}

static char *join(const char *directory, const char *path)
{
    while (hutch__text_starts_with(path, "./"))
        path += 2;
    if (hutch__text_is_one_of(path, "", ".", NULL))
        return strdup(directory);
    return hutch__text_format("%s%s%s", directory, hutch__text_ends_with(directory, "/") ? "" : "/",
                              path);
}

char *hutch__path_in_full(const struct hutch__tool_call *call, const char *path)
{
    return hutch__path_is_relative(path) ? join(hutch_sandbox_working_dir(call->sandbox), path)
                                         : strdup(path);
}

static void note_type(void *type, const hutch_file *file)
{
    *(hutch_file_type *)type = file->type;
}

hutch_file_type hutch__path_type(const struct hutch__tool_call *call, const char *path)
{
    hutch_file_type type = 0;
    hutch_file_options options = { .size = sizeof(options),
                                   .cancel = call->options.cancel,
                                   .user_data = &type };
    return hutch_file_stat(call->sandbox, path, note_type, &options, NULL) < 0 ? 0 : type;
}

static char *join_if_exists(const struct hutch__tool_call *call, const char *directory,
                            const char *path)
{
    HUTCH_AUTO_FREE char *joined = join(directory, path);
    return joined && hutch__path_type(call, joined) ? HUTCH_TAKE(joined) : NULL;
}

char *hutch__path_find_end(const struct hutch__tool_call *call, const char *path)
{
    const char *slash = strchr(path, '/');
    for (int i = 0; slash && i < COMPONENTS_MAX; i++) {
        const char *end = slash + strspn(slash, "/");
        if (!*end)
            break;
        char *found = join_if_exists(call, hutch_sandbox_working_dir(call->sandbox), end);
        if (found)
            return found;
        slash = strchr(end, '/');
    }
    return NULL;
}

/* Returns the length without a position such as ":12", ":12:5:", ":10-20" or "#L12". */
static size_t length_without_position(const char *path, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        bool starts_position = path[i] == ':' || (path[i] == '#' && path[i + 1] == 'L');
        if (starts_position && i + 1 + strspn(path + i + 1, HUTCH_DIGITS ":-L") >= length)
            return i;
    }
    return length;
}

/* Removes what comes along when a path is copied from a message, a command or Windows. */
static char *clean_spelling(const char *path)
{
    static const char around[] = " \t\r\n\"'`";
    path += strspn(path, around);
    if (hutch__text_starts_with(path, "file://"))
        path += strlen("file://");
    size_t length = strlen(path);
    while (length && strchr(around, path[length - 1]))
        length--;
    length = length_without_position(path, length);
    HUTCH_AUTO_BUF struct hutch__buf clean = { 0 };
    for (size_t i = 0; i < length; i++) {
        if (path[i] != '\\')
            hutch__buf_append(&clean, path + i, 1);
        else if (!strchr(" ()[]", path[i + 1]))
            hutch__buf_append(&clean, "/", 1);
    }
    return hutch__buf_take(&clean);
}

static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - name) : strlen(name);
}

static bool differs_by_swap(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return *left && *right && left[0] == right[1] && left[1] == right[0] &&
           strcmp(left + 2, right + 2) == 0;
}

/* A lower number means that `name` is more likely what was meant by `wanted`. */
static int dissimilarity(const char *wanted, const char *name)
{
    if (strcasecmp(wanted, name) == 0)
        return 0;
    size_t stem = stem_length(wanted);
    if (stem == stem_length(name) && strncasecmp(wanted, name, stem) == 0)
        return 1;
    struct hutch__nearest nearest = { .word = wanted };
    hutch__nearest_offer(&nearest, name);
    if (differs_by_swap(wanted, name) || (nearest.distance == 1 && stem >= 3))
        return 2;
    return nearest.distance == 2 && stem >= 5 ? 3 : NOT_SIMILAR;
}

/* The names in one directory that are most like `wanted`, the best first. */
struct similar_names {
    const char *wanted;
    bool needs_directory;
    size_t compared_count;
    struct similar_name {
        char *name;
        int rank;
    } best[GUESSES_MAX];
};

static void similar_names_clear(struct similar_names *names)
{
    for (size_t i = 0; i < GUESSES_MAX; i++)
        free(names->best[i].name);
}

static void offer_name(void *user_data, const hutch_file *file)
{
    struct similar_names *names = user_data;
    if (++names->compared_count > COMPARED_NAMES_MAX ||
        (names->needs_directory && file->type == HUTCH_TYPE_FILE))
        return;
    int rank = dissimilarity(names->wanted, file->name);
    if (rank == NOT_SIMILAR)
        return;
    struct similar_name offered = { .name = strdup(file->name), .rank = rank };
    for (size_t i = 0; i < GUESSES_MAX && offered.name; i++) {
        struct similar_name held = names->best[i];
        if (!held.name || offered.rank < held.rank ||
            (offered.rank == held.rank && strcmp(offered.name, held.name) < 0)) {
            names->best[i] = offered;
            offered = held;
        }
    }
    free(offered.name);
}

/* Follows `rest` down from `directory`, which exists. In the place of a component that is missing,
 * it tries the similar names. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most COMPONENTS_MAX */
static void repair(struct guesses *guesses, const char *directory, const char *rest, int depth)
{
    const struct hutch__tool_call *call = guesses->call;
    rest += strspn(rest, "/");
    if (!*rest) {
        add_guess(guesses, strdup(directory));
        return;
    }
    HUTCH_AUTO_FREE char *component = strndup(rest, strcspn(rest, "/"));
    if (!component || depth == COMPONENTS_MAX)
        return;
    rest += strlen(component);
    HUTCH_AUTO_FREE char *next = join_if_exists(call, directory, component);
    if (next) {
        repair(guesses, next, rest, depth + 1);
        return;
    }
    if (!guesses->first_missing && *rest)
        guesses->first_missing = join(directory, component);
    HUTCH_CLEANUP(similar_names_clear)
    struct similar_names names = { .wanted = component, .needs_directory = *rest != '\0' };
    hutch_file_options options = { .size = sizeof(options),
                                   .cancel = call->options.cancel,
                                   .user_data = &names };
    if (++guesses->listing_count > LISTINGS_MAX ||
        hutch_file_list(call->sandbox, directory, offer_name, &options, NULL) < 0)
        return;
    size_t count_before = guesses->count;
    for (size_t i = 0; i < GUESSES_MAX && names.best[i].name; i++) {
        /* Once a name has led to a guess, the less similar ones would only distract. */
        if (guesses->count > count_before && names.best[i].rank > names.best[i - 1].rank)
            break;
        HUTCH_AUTO_FREE char *similar = join_if_exists(call, directory, names.best[i].name);
        if (similar)
            repair(guesses, similar, rest, depth + 1);
    }
}

static void note_namesake(void *user_data, const hutch_file *file)
{
    struct guesses *guesses = user_data;
    add_guess(guesses, hutch__path_in_full(guesses->call, file->name));
}

/* Looks for the file's name in the other directories of the project. */
static void find_namesakes(struct guesses *guesses, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    /* The name is used as a glob, so it must have no character that is special in one. */
    if (!hutch__text_consists_of(name, HUTCH_ALPHANUMERIC "._-+@", 1, NAME_MAX))
        return;
    hutch_search_options options = { .size = sizeof(options),
                                     .flags = HUTCH_SEARCH_ALL_TYPES,
                                     .cancel = guesses->call->options.cancel,
                                     .globs = (const char *const[]){ name, NULL },
                                     .max_results = GUESSES_MAX,
                                     .timeout_ms = SEARCH_TIMEOUT_MS,
                                     .on_file = note_namesake,
                                     .user_data = guesses };
    hutch_file_search(guesses->call->sandbox, ".", &options, NULL);
}

static void guess(struct guesses *guesses, const char *path, const char *shell_directory)
{
    const struct hutch__tool_call *call = guesses->call;
    if (*path == '/') {
        repair(guesses, "/", path, 0);
    } else if (!hutch__path_is_relative(path)) {
        repair(guesses, "~", path + 1, 0);
    } else {
        if (shell_directory)
            add_guess(guesses, join_if_exists(call, shell_directory, path));
        repair(guesses, hutch_sandbox_working_dir(call->sandbox), path, 0);
    }
    if (guesses->listing_count)
        add_guess(guesses, hutch__path_find_end(call, path));
    if (!guesses->count)
        find_namesakes(guesses, path);
}

static void describe(const struct guesses *guesses, struct hutch__buf *hint)
{
    for (size_t i = 0; i < guesses->count; i++)
        hutch__buf_printf(hint, "%s '%s'", i ? " or" : ". Did you mean", guesses->paths[i]);
    if (guesses->count) {
        hutch__buf_printf(hint, "?");
        return;
    }
    if (guesses->first_missing)
        hutch__buf_printf(hint, ". There is no directory '%s'", guesses->first_missing);
    hutch__buf_printf(hint, ". The working directory is %s, and search_files finds a file by name",
                      hutch_sandbox_working_dir(guesses->call->sandbox));
}

int hutch__path_add_hint(struct hutch__tool_call *call, const char *path, int code,
                         hutch_error **err)
{
    if (code >= 0 || !err || !path)
        return code;
    hutch_reason reason = hutch_error_reason(*err);
    if (reason != HUTCH_REASON_NO_SUCH_FILE && reason != HUTCH_REASON_BAD_CWD)
        return code;
    /* A directory can be a bad cwd although it exists. */
    if (reason == HUTCH_REASON_BAD_CWD && hutch__path_type(call, path))
        return code;
    HUTCH_AUTO_FREE char *clean = clean_spelling(path);
    if (!clean)
        return code;
    HUTCH_AUTO_FREE char *shell_directory = hutch__tool_shell_directory(call);
    HUTCH_CLEANUP(guesses_clear) struct guesses guesses = { .call = call };
    guess(&guesses, clean, shell_directory);
    HUTCH_AUTO_BUF struct hutch__buf hint = { 0 };
    describe(&guesses, &hint);
    if (hint.failed)
        return code;
    return hutch__fail_because(err, code, reason, "%s%s", hutch_error_message(*err), hint.data);
}

static void print_absolute(struct hutch__tool_call *call, const char *path)
{
    HUTCH_AUTO_FREE char *absolute = hutch__path_in_full(call, path);
    HUTCH_AUTO_FREE char *printable = absolute ? hutch__text_printable(absolute) : NULL;
    if (printable)
        hutch__tool_print(call, "[This is %.500s; paths do not follow the shell's cd]", printable);
    else
        call->text.failed = true;
}

void hutch__path_print_if_ambiguous(struct hutch__tool_call *call, const char *path)
{
    HUTCH_AUTO_FREE char *shell_directory = hutch__tool_shell_directory(call);
    if (!shell_directory || !hutch__path_is_relative(path))
        return;
    HUTCH_AUTO_FREE char *namesake = join_if_exists(call, shell_directory, path);
    if (namesake)
        print_absolute(call, path);
}

void hutch__path_print_if_outside_shell(struct hutch__tool_call *call, const char *path)
{
    HUTCH_AUTO_FREE char *shell_directory = hutch__tool_shell_directory(call);
    if (!shell_directory || !hutch__path_is_relative(path))
        return;
    HUTCH_AUTO_FREE char *absolute = hutch__path_in_full(call, path);
    if (!absolute || !hutch__path_within(absolute, shell_directory))
        print_absolute(call, path);
}
