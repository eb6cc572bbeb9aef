#include "overlay/baseline.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "review/directory.h"
#include "review/scan/stamp.h"

enum { FILE_MAX_BYTES = 1 << 30 };

static int read_if_present(const char *directory, const char *name, struct hutch__buf *out,
                           hutch_error **err)
{
    int r = hutch__file_read(hutch__path("%s/%s", directory, name).text, FILE_MAX_BYTES, out, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__overlay_baseline_read(struct hutch__overlay_baseline *baseline, const char *directory,
                                 hutch_error **err)
{
    HUTCH_TRY(read_if_present(directory, "baseline", &baseline->records, err));
    return read_if_present(directory, "pending", &baseline->pending, err);
}

void hutch__overlay_baseline_clear(struct hutch__overlay_baseline *baseline)
{
    hutch__buf_clear(&baseline->records);
    hutch__buf_clear(&baseline->pending);
}

/* Parses the record at `text`, and returns its path. */
static const char *read_record(char *text, struct hutch__stamp *out)
{
    unsigned long long *const fields[] = { &out->mode,  &out->inode,       &out->size,
                                           &out->links, &out->modified_ns, &out->changed_ns };
    for (size_t i = 0; i < HUTCH_COUNT(fields); i++)
        *fields[i] = strtoull(text, &text, 16);
    return *text == ' ' ? text + 1 : text;
}

static struct hutch__stamp find_record(const struct hutch__buf *records, const char *path)
{
    size_t low = 0;
    size_t high = records->length;
    while (low < high) {
        /* Records vary in length, so the search goes back to the start of the one that it hits. */
        size_t middle = low + (high - low) / 2;
        while (middle > low && records->data[middle - 1] != '\0')
            middle--;
        char *text = records->data + middle;
        struct hutch__stamp record;
        int comparison = hutch__compare_in_walk_order(path, read_record(text, &record));
        if (comparison == 0)
            return record;
        if (comparison < 0)
            high = middle;
        else
            low = middle + strlen(text) + 1;
    }
    return (struct hutch__stamp){ 0 };
}

mode_t hutch__overlay_baseline_mode(const struct hutch__overlay_baseline *baseline,
                                    const char *path)
{
    return (mode_t)find_record(&baseline->records, path).mode;
}

static bool is_pending(const struct hutch__buf *pending, const char *path)
{
    const char *text = hutch__buf_text(pending);
    for (const char *record = text; record < text + pending->length; record += strlen(record) + 1) {
        const char *colon = strchr(record, ':');
        if (colon && strcmp(colon + 1, path) == 0)
            return true;
    }
    return false;
}

bool hutch__overlay_baseline_matches(const struct hutch__overlay_baseline *baseline,
                                     const char *path, const struct stat *now)
{
    struct hutch__stamp then = find_record(&baseline->records, path);
    if (!then.mode || !now->st_mode)
        return then.mode == now->st_mode;
    struct hutch__stamp present = hutch__stamp_of(now);
    /* The rollback of an apply changes the ctime too. */
    return hutch__stamps_match(&then, &present) ||
           (hutch__stamps_match_but_for_ctime(&then, &present) &&
            is_pending(&baseline->pending, path));
}
