/* The rules keep a stack of levels, one for each directory from the top of the work tree down to
 * the parent of the path that was judged last. That top lies above the project if the project is a
 * subdirectory of a repository. An index is only read once a rule says that a path is ignored.
 *
 * Where a file that could keep a path from being ignored cannot be read, nothing is ignored. A diff
 * that is too long does less harm than an edit that is left behind.
 *
 * libgit2's matcher is not used, because it drops a negation whose rule is in another file. With
 * "*.log" in .gitignore and "!keep.log" in sub/.gitignore, version 1.5 ignores sub/keep.log, and
 * git does not. */
#include "review/git/rules.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "review/directory.h"
#include "review/git/ignore/config.h"
#include "review/git/ignore/exclusions.h"
#include "review/git/ignore/index.h"
#include "review/git/ignore/read.h"
#include "review/git/ignore/repositories.h"
#include "review/root/git_files.h"

/* The sandbox's limit is for all of its indexes that are in memory at one time. */
enum { HOST_INDEX_MAX = 1 << 30, SANDBOX_INDEXES_MAX = 256 << 20 };

struct lazy_index {
    struct hutch__index index;
    bool was_read;
};

struct level {
    size_t path_length; /* of this directory in the rules' `path` */
    struct hutch__ignore_list list;
    bool is_top;                              /* of a work tree, into which no outer rule reaches */
    struct hutch__git_directories repository; /* of a top, unless there is no repository */
    struct lazy_index host_index;
    struct lazy_index sandbox_index;
    /* A level takes these over from the one above it. A top keeps only the last. */
    bool ignores_case;
    bool is_precomposed;
    bool is_ignored;
    bool ignores_nothing;
    bool is_excluded;
};

struct hutch__rules {
    struct hutch__rules_source source;
    struct hutch__ignore_list exclusions;
    struct hutch__buf path; /* absolute, of the deepest level or of an entry in it */
    struct level *levels;
    char **names; /* names[i] is an entry of levels[i], and is levels[i + 1] if that exists */
    size_t count;
    size_t capacity;
    size_t project_level;
    bool is_ready;
};

static struct level *deepest(const struct hutch__rules *rules)
{
    return &rules->levels[rules->count - 1];
}

/* Returns the present path, relative to a level. */
static const char *path_below(const struct hutch__rules *rules, size_t level)
{
    const char *rest = hutch__buf_text(&rules->path) + rules->levels[level].path_length;
    return *rest == '/' ? rest + 1 : rest;
}

/* Deals with the errno value of reading `name` for the level `from`. A missing file is usual. */
static int check_read(struct hutch__rules *rules, size_t from, const char *name, int failure,
                      hutch_error **err)
{
    if (failure == 0 || failure == ENOENT)
        return 0;
    if (failure == ENOMEM)
        return hutch__fail_memory(err);
    for (size_t i = from; i < rules->count; i++)
        rules->levels[i].ignores_nothing = true;
    hutch__error_set(rules->source.warning, HUTCH_ESYSTEM, failure == EBADMSG ? 0 : failure,
                     "nothing in '%.*s/' counts as ignored, because %s %s",
                     (int)rules->levels[from].path_length, hutch__buf_text(&rules->path), name,
                     failure == EBADMSG ? "is damaged, or of an unknown kind" : "cannot be read");
    return 0;
}

/* Adds an ignore file to the deepest level, and returns an errno value. A relative path starts at
 * that level, for which `directory` is the host's descriptor. */
static int add_file(struct hutch__rules *rules, int directory, const char *path, int flags)
{
    const struct hutch__root *root = rules->source.root;
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    int failure =
        root ? hutch__root_read_ignore_file(root, hutch__buf_text(&rules->path), path, flags,
                                            &content)
             : hutch__read_regular_file(directory, path, flags, HUTCH_IGNORE_FILE_MAX, &content);
    if (!failure && content.length)
        hutch__ignore_list_append(&deepest(rules)->list, content.data, content.length);
    return failure;
}

/* Makes the deepest level the top of a work tree, with the rules that are not in a .gitignore. */
static int begin_work_tree(struct hutch__rules *rules, int directory, hutch_error **err)
{
    struct level *level = deepest(rules);
    const struct hutch__git_directories *repository = &level->repository;
    HUTCH_CLEANUP(hutch__ignore_config_clear) struct hutch__ignore_config config = { 0 };
    const struct hutch__root *root = rules->source.root;
    bool is_read = root ? hutch__root_read_config(root, repository->common, &config)
                        : hutch__ignore_config_read(&config, repository->own, repository->common);
    if (!is_read)
        return hutch__fail_memory(err);
    level->is_top = true;
    level->is_ignored = false;
    level->ignores_nothing = false;
    level->ignores_case = config.ignores_case;
    level->is_precomposed = config.is_precomposed;
    /* These are the weakest rules, so no path is ignored for the lack of them. */
    if (config.excludes_file.length &&
        add_file(rules, directory, config.excludes_file.data, 0) == ENOMEM)
        return hutch__fail_memory(err);
    if (!repository->common)
        return 0;
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/info/exclude", repository->common);
    int failure = path ? add_file(rules, AT_FDCWD, path, 0) : ENOMEM;
    return check_read(rules, rules->count - 1, "git's info/exclude", failure, err);
}

static int read_repository(struct hutch__rules *rules, int directory, hutch_error **err)
{
    const struct hutch__root *root = rules->source.root;
    struct hutch__git_directories *repository = &deepest(rules)->repository;
    const char *top = hutch__buf_text(&rules->path);
    int failure = root ? hutch__root_find_repository(root, HUTCH_ROOT_OLD, top, repository)
                       : hutch__git_directories_find(repository, top);
    if (!failure || rules->count == 1)
        HUTCH_TRY(begin_work_tree(rules, directory, err));
    return check_read(rules, rules->count - 1, "its .git", failure, err);
}

/* Most directories have no rules, and this finds that out without opening them. */
static bool may_have_entry(struct hutch__rules *rules, const char *name)
{
    size_t length = hutch__path_push(&rules->path, name);
    struct stat status;
    int r = fstatat(rules->source.project, path_below(rules, rules->project_level), &status,
                    AT_SYMLINK_NOFOLLOW);
    bool is_missing = r < 0 && (errno == ENOENT || errno == ENOTDIR);
    hutch__path_pop(&rules->path, length);
    return !is_missing;
}

/* Opens the host's directory of the deepest level. Within the project it follows no link. */
static int open_deepest(const struct hutch__rules *rules)
{
    if (rules->count - 1 == rules->project_level)
        return hutch__open_directory(rules->source.project, ".");
    if (rules->count - 1 < rules->project_level)
        return hutch__open_directory(AT_FDCWD, rules->path.length ? rules->path.data : "/");
    const char *name;
    HUTCH_AUTO_CLOSE int parent =
        hutch__open_parent(rules->source.project, path_below(rules, rules->project_level), &name);
    return parent < 0 ? -1 : hutch__open_directory(parent, name);
}

static int read_rules(struct hutch__rules *rules, int directory, bool may_be_top, hutch_error **err)
{
    if (may_be_top)
        HUTCH_TRY(read_repository(rules, directory, err));
    int failure = add_file(rules, directory, ".gitignore", O_NOFOLLOW);
    HUTCH_TRY(check_read(rules, rules->count - 1, "its .gitignore", failure, err));
    struct level *level = deepest(rules);
    return hutch__ignore_list_parse(&level->list, level->ignores_case) ? 0
                                                                       : hutch__fail_memory(err);
}

static int read_deepest(struct hutch__rules *rules, hutch_error **err)
{
    if (rules->source.root)
        return read_rules(rules, -1, true, err);
    size_t depth = rules->count - 1;
    bool is_in_project = depth > rules->project_level;
    bool may_be_top = depth == 0 || (is_in_project && may_have_entry(rules, ".git"));
    if (is_in_project && !may_be_top && !may_have_entry(rules, ".gitignore"))
        return 0;
    HUTCH_AUTO_CLOSE int directory = open_deepest(rules);
    if (directory < 0 && (errno == ENOTDIR || errno == ELOOP))
        return 0;
    if (directory < 0)
        return check_read(rules, depth, "it", errno, err);
    return read_rules(rules, directory, may_be_top, err);
}

/* The functions from here to judge_entry() are about the entry that the deepest level names. */

static bool list_says(const struct hutch__rules *rules, const struct hutch__ignore_list *list,
                      size_t level, bool is_directory, bool *is_left_out)
{
    const struct hutch__glob *rule = hutch__ignore_list_find(
        list, (const char *const *)rules->names + level, rules->count - level, is_directory);
    *is_left_out = rule && !rule->is_negated;
    return rule != NULL;
}

static bool is_excluded(const struct hutch__rules *rules, bool is_directory)
{
    bool excluded = deepest(rules)->is_excluded;
    if (!excluded && rules->count > rules->project_level)
        list_says(rules, &rules->exclusions, rules->project_level, is_directory, &excluded);
    return excluded;
}

static bool rules_ignore(const struct hutch__rules *rules, bool is_directory)
{
    if (deepest(rules)->ignores_nothing)
        return false;
    bool is_ignored = deepest(rules)->is_ignored;
    for (size_t i = rules->count; i > 0 && !is_ignored; i--) {
        const struct level *level = &rules->levels[i - 1];
        if (list_says(rules, &level->list, i - 1, is_directory, &is_ignored) || level->is_top)
            break;
    }
    return is_ignored;
}

static struct hutch__index *prepare_index(const struct level *level, struct lazy_index *lazy)
{
    lazy->index.ignores_case = level->ignores_case;
    lazy->index.is_precomposed = level->is_precomposed;
    return &lazy->index;
}

/* A base is trusted no more than the sandbox is, since a checkpoint is a sandbox's work. */
static size_t room_for_untrusted_index(const struct hutch__rules *rules)
{
    size_t room = SANDBOX_INDEXES_MAX;
    for (size_t i = 0; i < rules->count; i++) {
        room -= hutch__index_memory_bytes(&rules->levels[i].sandbox_index.index);
        if (rules->source.root)
            room -= hutch__index_memory_bytes(&rules->levels[i].host_index.index);
    }
    return room;
}

static int read_host_index(struct hutch__rules *rules, size_t depth, hutch_error **err)
{
    struct level *level = &rules->levels[depth];
    if (!level->repository.own || level->host_index.was_read)
        return 0;
    struct hutch__index *index = prepare_index(level, &level->host_index);
    int failure;
    if (rules->source.root) {
        failure = hutch__root_read_index(rules->source.root, HUTCH_ROOT_OLD, level->repository.own,
                                         index, room_for_untrusted_index(rules));
    } else {
        HUTCH_AUTO_CLOSE int directory = hutch__open_directory(AT_FDCWD, level->repository.own);
        failure = directory < 0 ? errno : hutch__index_read(index, directory, HOST_INDEX_MAX);
    }
    level->host_index.was_read = failure != ENOMEM;
    return check_read(rules, depth, "git's index", failure, err);
}

/* This and the next function return an errno value. */
static int read_index_in_clone(const struct hutch__rules *rules, size_t depth,
                               struct hutch__index *index)
{
    const char *below = path_below(rules, rules->project_level);
    size_t start = (size_t)(below - rules->path.data);
    size_t length = depth == rules->project_level ? 0 : rules->levels[depth].path_length - start;
    HUTCH_AUTO_FREE char *path = strndup(below, length);
    if (!path)
        return ENOMEM;
    HUTCH_AUTO_CLOSE int directory = hutch__open_git_directory_in_clone(rules->source.clone, path);
    if (directory < 0)
        return ENOENT;
    return hutch__index_read(index, directory, room_for_untrusted_index(rules));
}

static int read_index_in_root(const struct hutch__rules *rules, size_t depth,
                              struct hutch__index *index)
{
    const struct hutch__root *root = rules->source.root;
    HUTCH_AUTO_FREE char *top = strndup(rules->path.data, rules->levels[depth].path_length);
    HUTCH_CLEANUP(hutch__git_directories_clear) struct hutch__git_directories repository = { 0 };
    int failure =
        top ? hutch__root_find_repository(root, HUTCH_ROOT_NEW, top, &repository) : ENOMEM;
    if (failure)
        return failure;
    return hutch__root_read_index(root, HUTCH_ROOT_NEW, repository.own, index,
                                  room_for_untrusted_index(rules));
}

/* The sandbox may have made a repository in any directory. One that cannot be read adds nothing. */
static int read_sandbox_index(struct hutch__rules *rules, size_t depth, hutch_error **err)
{
    struct level *level = &rules->levels[depth];
    if (depth < rules->project_level || level->sandbox_index.was_read)
        return 0;
    struct hutch__index *index = prepare_index(level, &level->sandbox_index);
    int failure = 0;
    if (rules->source.root)
        failure = read_index_in_root(rules, depth, index);
    else if (rules->source.clone >= 0)
        failure = read_index_in_clone(rules, depth, index);
    if (failure == ENOMEM)
        return hutch__fail_memory(err);
    level->sandbox_index.was_read = true;
    return 0;
}

/* Returns 1 if an index tracks the entry or a path below it, or if one of the host's may. */
static int may_be_tracked(struct hutch__rules *rules, hutch_error **err)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct level *level = &rules->levels[i];
        HUTCH_TRY(read_host_index(rules, i, err));
        if (deepest(rules)->ignores_nothing ||
            hutch__index_tracks(&level->host_index.index, path_below(rules, i)))
            return 1;
        HUTCH_TRY(read_sandbox_index(rules, i, err));
        if (hutch__index_tracks(&level->sandbox_index.index, path_below(rules, i)))
            return 1;
    }
    return 0;
}

static int judge_entry(struct hutch__rules *rules, bool is_directory, enum hutch__verdict *out,
                       hutch_error **err)
{
    *out = HUTCH_VERDICT_REVIEWED;
    if (is_excluded(rules, is_directory)) {
        *out = HUTCH_VERDICT_EXCLUDED;
    } else if (rules_ignore(rules, is_directory)) {
        int is_tracked = may_be_tracked(rules, err);
        HUTCH_TRY(is_tracked);
        if (!is_tracked)
            *out = HUTCH_VERDICT_IGNORED;
    }
    return 0;
}

/* Makes the deepest level name an entry of its own. */
static int name_entry(struct hutch__rules *rules, const char *name, size_t length,
                      hutch_error **err)
{
    char **slot = &rules->names[rules->count - 1];
    free(*slot);
    *slot = strndup(name, length);
    hutch__path_pop(&rules->path, deepest(rules)->path_length);
    hutch__buf_append(&rules->path, "/", 1);
    hutch__buf_append(&rules->path, name, length);
    return !*slot || rules->path.failed ? hutch__fail_memory(err) : 0;
}

static int push_level(struct hutch__rules *rules, const struct level *level, hutch_error **err)
{
    if (rules->count == rules->capacity) {
        size_t capacity = rules->capacity * 2 + 16;
        struct level *levels = realloc(rules->levels, capacity * sizeof(*levels));
        if (levels)
            rules->levels = levels;
        char **names = realloc(rules->names, capacity * sizeof(*names));
        if (names)
            rules->names = names;
        if (!levels || !names)
            return hutch__fail_memory(err);
        rules->capacity = capacity;
    }
    rules->names[rules->count] = NULL;
    rules->levels[rules->count++] = *level;
    deepest(rules)->path_length = rules->path.length;
    return 0;
}

static void keep_levels(struct hutch__rules *rules, size_t count)
{
    for (; rules->count > count; rules->count--) {
        struct level *level = deepest(rules);
        hutch__ignore_list_clear(&level->list);
        hutch__git_directories_clear(&level->repository);
        hutch__index_clear(&level->host_index.index);
        hutch__index_clear(&level->sandbox_index.index);
        free(rules->names[rules->count - 1]);
    }
}

/* Adds a level for a directory in the deepest one, and gives the verdict on that directory. */
static int enter(struct hutch__rules *rules, const char *name, size_t length,
                 enum hutch__verdict *verdict, hutch_error **err)
{
    HUTCH_TRY(name_entry(rules, name, length, err));
    HUTCH_TRY(judge_entry(rules, true, verdict, err));
    const struct level *parent = deepest(rules);
    struct level level = {
        .ignores_case = parent->ignores_case,
        .is_precomposed = parent->is_precomposed,
        .is_ignored = rules_ignore(rules, true),
        .ignores_nothing = parent->ignores_nothing,
        .is_excluded = *verdict == HUTCH_VERDICT_EXCLUDED,
    };
    /* Nothing inside a directory that is left out has a say, not even a repository. */
    level.sandbox_index.was_read = *verdict != HUTCH_VERDICT_REVIEWED;
    HUTCH_TRY(push_level(rules, &level, err));
    return *verdict == HUTCH_VERDICT_REVIEWED ? read_deepest(rules, err) : 0;
}

/* Makes the levels from the first `top_length` bytes of the project's path down to the project. */
static int enter_project_from(struct hutch__rules *rules, size_t top_length,
                              enum hutch__verdict *verdict, hutch_error **err)
{
    const char *rest = rules->source.project_path + top_length;
    keep_levels(rules, 0);
    hutch__buf_clear(&rules->path);
    hutch__buf_append(&rules->path, rules->source.project_path, top_length);
    if (rules->path.failed)
        return hutch__fail_memory(err);
    rules->project_level = 0;
    for (const char *at = rest; *at; at++)
        rules->project_level += *at == '/';
    HUTCH_TRY(push_level(rules, &(struct level){ 0 }, err));
    HUTCH_TRY(read_deepest(rules, err));
    *verdict = HUTCH_VERDICT_REVIEWED;
    while (*rest == '/') {
        size_t length = strcspn(rest + 1, "/");
        HUTCH_TRY(enter(rules, rest + 1, length, verdict, err));
        rest += 1 + length;
    }
    return 0;
}

static int enter_project(struct hutch__rules *rules, hutch_error **err)
{
    const char *project = rules->source.project_path;
    size_t top_length =
        rules->source.root ? strlen(project) : hutch__path_find_work_tree_top(project);
    enum hutch__verdict verdict;
    HUTCH_TRY(enter_project_from(rules, top_length, &verdict, err));
    /* A repository that ignores the whole project, as one of a home directory may, is not the
     * project's. Its rules would leave nothing to review. */
    if (verdict == HUTCH_VERDICT_IGNORED ||
        (rules->project_level && !rules->levels->repository.own))
        HUTCH_TRY(enter_project_from(rules, strlen(project), &verdict, err));
    for (size_t i = 0; i < rules->exclusions.count; i++)
        rules->exclusions.rules[i].ignores_case = deepest(rules)->ignores_case;
    return 0;
}

static int judge(struct hutch__rules *rules, const char *path, bool is_directory,
                 enum hutch__verdict *out, hutch_error **err)
{
    if (!rules->is_ready)
        HUTCH_TRY(enter_project(rules, err));
    size_t depth = rules->project_level;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1, depth++) {
        size_t length = (size_t)(slash - path);
        const char *entered = depth + 1 < rules->count ? rules->names[depth] : NULL;
        if (entered && strncmp(entered, path, length) == 0 && !entered[length])
            continue;
        keep_levels(rules, depth + 1);
        HUTCH_TRY(enter(rules, path, length, out, err));
    }
    keep_levels(rules, depth + 1);
    HUTCH_TRY(name_entry(rules, path, strlen(path), err));
    return judge_entry(rules, is_directory, out, err);
}

int hutch__rules_judge(struct hutch__rules *rules, const char *path, bool is_directory,
                       enum hutch__verdict *out, hutch_error **err)
{
    *out = HUTCH_VERDICT_REVIEWED;
    if (!*path)
        return 0;
    int r = judge(rules, path, is_directory, out, err);
    if (r == 0 && rules->path.failed)
        r = hutch__fail_memory(err);
    /* A failure may leave a level half read, so the next call starts again. */
    rules->is_ready = r == 0;
    return r;
}

int hutch__rules_new(const struct hutch__rules_source *source, struct hutch__rules **out,
                     hutch_error **err)
{
    HUTCH_AUTO(hutch__rules) rules = calloc(1, sizeof(*rules));
    if (!rules)
        return hutch__fail_memory(err);
    rules->source = *source;
    HUTCH_TRY(hutch__exclusions_parse(&rules->exclusions, source->exclude, err));
    *out = HUTCH_TAKE(rules);
    return 0;
}

void hutch__rules_free(struct hutch__rules *rules)
{
    if (!rules)
        return;
    keep_levels(rules, 0);
    hutch__ignore_list_clear(&rules->exclusions);
    hutch__buf_clear(&rules->path);
    free(rules->levels);
    free(rules->names);
    free(rules);
}
