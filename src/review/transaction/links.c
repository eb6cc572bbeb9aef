#include "review/transaction/links.h"

#include <string.h>

#include "base/cancel.h"

/* A changed name of a file that has several. The list is sorted by file, and then by change. */
struct link {
    dev_t device;
    unsigned long long inode;
    struct hutch__change *change;
    unsigned long long names_found; /* kept in the first entry of each file */
};

struct links {
    struct link *items;
    size_t count;
    const struct hutch__volume *volume;
};

static int by_file(const void *first, const void *second)
{
    const struct link *one = first;
    const struct link *other = second;
    if (one->device != other->device)
        return one->device < other->device ? -1 : 1;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return 0;
}

static int by_file_and_change(const void *first, const void *second)
{
    const struct link *one = first;
    const struct link *other = second;
    int order = by_file(one, other);
    return order ? order : (one->change > other->change) - (one->change < other->change);
}

static void count_name(const struct links *links, const struct stat *status)
{
    struct link key = { status->st_dev, status->st_ino };
    struct link *found = bsearch(&key, links->items, links->count, sizeof(key), by_file);
    if (!found)
        return;
    while (found > links->items && by_file(found - 1, found) == 0)
        found--;
    found->names_found++;
}

/* A name that cannot be read is not counted, and so counts as one outside the project. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int count_names(const struct links *links, int directory, unsigned depth, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(links->volume->cancel, err));
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (hutch__is_under_git(names.items[i]) ||
            hutch__look(directory, names.items[i], &status) < 0)
            continue;
        if (S_ISREG(status.st_mode) && status.st_nlink > 1)
            count_name(links, &status);
        if (S_ISDIR(status.st_mode) && depth < HUTCH_REVIEW_DEPTH_MAX) {
            HUTCH_AUTO_CLOSE int child = hutch__enter(directory, names.items[i]);
            HUTCH_TRY(count_names(links, child, depth + 1, err));
        }
    }
    return 0;
}

static bool have_one_result(const struct hutch__change *one, const struct hutch__change *other)
{
    return one->new.mode == other->new.mode &&strcmp(one->new.hash.text, other->new.hash.text) == 0;
}

static void classify_file(const struct link *names, size_t count)
{
    const struct hutch__change *first = names[0].change;
    bool stays_linked = S_ISREG(first->new.mode) && names[0].names_found == first->stamp.links;
    for (size_t i = 0; i < count; i++)
        if (!have_one_result(first, names[i].change) || hutch__is_under_git(names[i].change->path))
            stays_linked = false;
    for (size_t i = 0; i < count; i++)
        names[i].change->links = stays_linked ? HUTCH_LINKS_ALREADY_WRITTEN : HUTCH_LINKS_SPLIT;
    if (stays_linked)
        names[0].change->links = HUTCH_LINKS_KEPT;
}

static bool has_other_names(const struct hutch__change *change)
{
    return S_ISREG(change->old.mode) && change->stamp.links > 1;
}

int hutch__links_classify(struct hutch__change *changes, size_t count, hutch_error **err)
{
    size_t linked = 0;
    bool is_any_rewritten = false;
    for (size_t i = 0; i < count; i++) {
        if (!has_other_names(&changes[i]))
            continue;
        linked++;
        is_any_rewritten = is_any_rewritten || S_ISREG(changes[i].new.mode);
    }
    /* Finding the other names takes a walk of the whole project, which most applies are spared. */
    if (!is_any_rewritten)
        return 0;
    HUTCH_AUTO_FREE struct link *items = calloc(linked, sizeof(*items));
    if (!items)
        return hutch__fail_memory(err);
    struct links links = { items, 0, changes[0].volume };
    for (size_t i = 0; i < count; i++)
        if (has_other_names(&changes[i]))
            items[links.count++] =
                (struct link){ changes[i].device, changes[i].stamp.inode, &changes[i] };
    qsort(items, linked, sizeof(*items), by_file_and_change);
    HUTCH_TRY(count_names(&links, links.volume->host, 0, err));
    for (size_t first = 0, end; first < linked; first = end) {
        end = first + 1;
        while (end < linked && by_file(&items[first], &items[end]) == 0)
            end++;
        classify_file(&items[first], end - first);
    }
    return 0;
}
