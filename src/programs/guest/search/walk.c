#include "programs/guest/search/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "archive/tree.h"
#include "programs/guest/search/batches.h"
#include "programs/guest/search/ignore.h"

enum {
    ENTRIES_READ_SIZE = 32 << 10,
    /* A listing is sent in pieces of about this size. */
    LISTED_PIECE_SIZE = 4 << 10,
};

struct walker {
    const struct query *query;
    struct split_path path;
    char relative_path[HUTCH_LINUX_PATH_MAX]; /* This is empty for the root. */
    size_t relative_length;
};

/* These buffers are kept for each depth, so that entering a directory allocates nothing. */
static struct directory {
    struct hutch__buf entries; /* This holds the kernel's records, each of them a struct dirent. */
    struct hutch__buf chosen;  /* This holds a struct chosen_entry for some of them. */
    bool may_have_rules;
} directories[HUTCH_TREE_DEPTH_MAX];

struct chosen_entry {
    const char *name;
    bool is_directory;
    bool is_selected;
};

static void count_unreadable(void)
{
    batches_current()->counts.unreadable_entries++;
}

/* Reading files of /proc or /sys can block, never end, or have side effects. */
static bool is_kernel_directory(int fd, const char *name)
{
    enum { PROC_MAGIC = 0x9fa0, SYSFS_MAGIC = 0x62656572 };
    struct statfs status;
    return (strcmp(name, "proc") == 0 || strcmp(name, "sys") == 0) && fstatfs(fd, &status) == 0 &&
           (status.f_type == PROC_MAGIC || status.f_type == SYSFS_MAGIC);
}

/* The record is read by offsets, because it is shorter than a whole struct dirent. */
static const char *record_name(const char *record)
{
    return record + offsetof(struct dirent, d_name);
}

static const char *next_record(const char *record)
{
    return record + *(const unsigned short *)(record + offsetof(struct dirent, d_reclen));
}

static unsigned record_type(int fd, const char *record)
{
    unsigned type = (unsigned char)record[offsetof(struct dirent, d_type)];
    struct stat status;
    if (type == DT_UNKNOWN && fstatat(fd, record_name(record), &status, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(status.st_mode);
    return type;
}

/* readdir() would take many more system calls, because musl gives it a small buffer. */
static bool read_entries(struct directory *directory, int fd)
{
    struct hutch__buf *entries = &directory->entries;
    hutch__buf_consume(entries, entries->length);
    directory->may_have_rules = false;
    for (;;) {
        char *room = hutch__buf_reserve(entries, ENTRIES_READ_SIZE);
        long got = room ? syscall(SYS_getdents64, fd, room, ENTRIES_READ_SIZE) : -1;
        if (got <= 0)
            return got == 0;
        for (const char *record = room; record < room + got; record = next_record(record))
            if (strncmp(record_name(record), ".git", strlen(".git")) == 0)
                directory->may_have_rules = true;
        hutch__buf_commit(entries, (size_t)got);
    }
}

static void choose_entry(struct walker *walker, struct directory *directory,
                         const struct ignore_level *rules, const char *name, unsigned type)
{
    const struct query *query = walker->query;
    bool is_directory = type == DT_DIR;
    bool is_wanted_type = type == DT_REG || query->lists_all_types;
    if (!is_wanted_type && !is_directory)
        return;
    if (*name == '.' && (!name[1] || strcmp(name, "..") == 0 || strcmp(name, ".git") == 0))
        return;
    struct split_path path = walker->path;
    path.parts[path.count++] = name;
    enum verdict verdict = selection_judge(&query->selection, &path, is_directory);
    if (verdict == VERDICT_EXCLUDED || (verdict == VERDICT_UNSELECTED && !is_directory))
        return;
    if (rules && ignore_applies(rules, &path, is_directory)) {
        batches_current()->counts.ignored_entries++;
        return;
    }
    struct chosen_entry entry = { .name = name,
                                  .is_directory = is_directory,
                                  .is_selected = is_wanted_type && verdict == VERDICT_SELECTED };
    hutch__buf_append(&directory->chosen, &entry, sizeof(entry));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct chosen_entry *)left)->name,
                  ((const struct chosen_entry *)right)->name);
}

/* Fills `directory->chosen` with the entries to visit, in order, and returns their number. */
static size_t choose_entries(struct walker *walker, struct directory *directory, int fd,
                             const struct ignore_level *rules)
{
    struct hutch__buf *chosen = &directory->chosen;
    hutch__buf_consume(chosen, chosen->length);
    const char *end = directory->entries.data + directory->entries.length;
    for (const char *record = directory->entries.data; record < end; record = next_record(record))
        choose_entry(walker, directory, rules, record_name(record), record_type(fd, record));
    if (chosen->failed)
        count_unreadable();
    size_t count = chosen->length / sizeof(struct chosen_entry);
    if (count)
        qsort(chosen->data, count, sizeof(struct chosen_entry), compare_names);
    return count;
}

static bool list_entry(const char *path)
{
    struct findings *findings = batches_current();
    struct stat status;
    if ((lstat(path, &status) < 0 ||
         !hutch__tree_describe(&findings->frames, AT_FDCWD, path, &status)) &&
        errno != ENOENT)
        count_unreadable();
    return findings->frames.length < LISTED_PIECE_SIZE || batches_report_listed();
}

static bool walk_directory(struct walker *walker, const struct ignore_level *outer_rules);

/* NOLINTNEXTLINE(misc-no-recursion): walk_directory() checks the depth */
static bool visit_entry(struct walker *walker, const struct chosen_entry *entry,
                        const struct ignore_level *rules)
{
    size_t parent_length = walker->relative_length;
    size_t name_offset = parent_length ? parent_length + 1 : 0;
    size_t name_length = strlen(entry->name);
    if (name_offset + name_length >= sizeof(walker->relative_path)) {
        count_unreadable();
        return true;
    }
    walker->relative_path[parent_length] = '/';
    memcpy(walker->relative_path + name_offset, entry->name, name_length + 1);
    if (entry->is_selected) {
        const char *path = walker->relative_path;
        if (walker->query->pattern ? !batches_add_file(path) : !list_entry(path))
            return false;
    }
    if (!entry->is_directory)
        return true;
    walker->relative_length = name_offset + name_length;
    walker->path.parts[walker->path.count++] = entry->name;
    bool goes_on = walk_directory(walker, rules);
    walker->path.count--;
    walker->relative_length = parent_length;
    return goes_on;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is checked */
static bool walk_directory(struct walker *walker, const struct ignore_level *outer_rules)
{
    const struct split_path *path = &walker->path;
    size_t depth = path->count - path->root_count;
    if (depth >= walker->query->max_depth)
        return true;
    HUTCH_AUTO_CLOSE int fd =
        open(depth ? walker->relative_path : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT)
        return true;
    if (fd >= 0 && depth && is_kernel_directory(fd, path->parts[path->count - 1]))
        return true;
    if (fd < 0 || depth == HUTCH_TREE_DEPTH_MAX || !read_entries(&directories[depth], fd)) {
        count_unreadable();
        return true;
    }
    struct directory *directory = &directories[depth];
    const struct ignore_level *rules = outer_rules;
    HUTCH_CLEANUP(ignore_level_clear)
    struct ignore_level level = { .outer = outer_rules, .part_count = path->count };
    if (directory->may_have_rules && !walker->query->includes_ignored) {
        if (!ignore_level_read(&level, fd))
            count_unreadable();
        rules = &level;
    }
    size_t count = choose_entries(walker, directory, fd, rules);
    hutch__close(&fd);
    const struct chosen_entry *chosen = (const struct chosen_entry *)directory->chosen.data;
    for (size_t i = 0; i < count; i++)
        if (!visit_entry(walker, &chosen[i], rules))
            return false;
    return true;
}

/* Reads the rules of the directories above the root into `levels`, from "/" down, and returns the
 * innermost level. */
static const struct ignore_level *read_rules_above(struct ignore_level *levels,
                                                   struct split_path root)
{
    const struct ignore_level *rules = NULL;
    HUTCH_AUTO_CLOSE int directory = open("/", O_PATH | O_DIRECTORY);
    for (size_t i = 0; i < root.root_count; i++) {
        levels[i] = (struct ignore_level){ .outer = rules, .part_count = i };
        if (!ignore_level_read(&levels[i], directory))
            count_unreadable();
        root.count = i + 1;
        /* The caller has named a path in an ignored directory, and so wants it to be searched. */
        rules = ignore_applies(&levels[i], &root, true) ? NULL : &levels[i];
        int inner = openat(directory, root.parts[i], O_PATH | O_DIRECTORY);
        hutch__close(&directory);
        directory = inner;
    }
    return rules;
}

bool walk_tree(const struct query *query, struct split_path root)
{
    struct walker walker = { .query = query, .path = root };
    if (query->includes_ignored)
        return walk_directory(&walker, NULL);
    HUTCH_AUTO_FREE struct ignore_level *levels = calloc(root.root_count + 1, sizeof(*levels));
    if (!levels) {
        count_unreadable();
        return true;
    }
    bool goes_on = walk_directory(&walker, read_rules_above(levels, root));
    for (size_t i = 0; i < root.root_count; i++)
        ignore_level_clear(&levels[i]);
    return goes_on;
}
