/* The input builds a project and a sandbox's layer, which is the untrusted side, and these are then
 * compared and applied. The same bytes also serve as a path that a user names, as a baseline, and
 * as the steps of a journal. */
#include <fcntl.h>

#include "base/file.h"
#include "fuzz/fuzz.h"
#include "overlay/format.h"
#include "overlay/source.h"
#include "review/review.h"
#include "review/scan/baseline.h"
#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"
#include "review/user_paths.h"

/* Any user may set attributes with this prefix. */
#define XATTR_PREFIX "user"

struct input {
    const uint8_t *data;
    size_t size;
};

static uint8_t next_byte(struct input *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

static struct hutch__path in_scratch(const char *name)
{
    return hutch__path("%s/review/%s", scratch(), name);
}

/* Most names are from a short list, so that both sides often have the same one. */
static struct hutch__path next_name(struct input *input)
{
    static const char *const names[] = { "a", "b", "c", "outside", ".git", ".hutch-apply", "\n\"" };
    uint8_t choice = next_byte(input);
    if (choice < 224)
        return hutch__path("%s",
                           names[choice % 32 < HUTCH_COUNT(names) ? choice % 32 : choice % 3]);
    struct hutch__path name = { "x" };
    for (size_t i = 1; i <= choice - 224U; i++) {
        uint8_t byte = next_byte(input);
        name.text[i] = (char)(byte && byte != '/' ? byte : '_');
    }
    return name;
}

static void add_file(struct input *input, int directory, const char *name)
{
    HUTCH_AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    uint8_t shape = next_byte(input);
    size_t length = HUTCH_MIN(shape % 32U, input->size);
    if (fd >= 0)
        require(pwrite(fd, input->data, length, shape & 32 ? 1 << 20 : 0) >= 0 &&
                fchmod(fd, shape & 64 ? 06755 : 0644) == 0);
    input->data += length;
    input->size -= length;
}

/* An entry that cannot be made, as when its name is taken, is left out. */
/* NOLINTNEXTLINE(misc-no-recursion): to the input's end */
static void fill(struct input *input, int directory, unsigned depth)
{
    while (depth < 8) {
        uint8_t kind = next_byte(input) % 8;
        if (kind == 0)
            return;
        struct hutch__path name = next_name(input);
        if (kind <= 2) {
            add_file(input, directory, name.text);
        } else if (kind == 3) {
            require(symlinkat(in_scratch("outside").text, directory, name.text) == 0 ||
                    errno == EEXIST);
        } else if (kind == 4) {
            /* A FIFO hides the host's as a whiteout does, and anyone may make one. */
            mkfifoat(directory, name.text, 0600);
        } else if (kind == 5) {
            require(linkat(directory, "a", directory, name.text, 0) == 0 || errno != EFAULT);
        } else if (mkdirat(directory, name.text, kind == 6 ? 0755 : 0700) == 0) {
            HUTCH_AUTO_CLOSE int child = hutch__open_directory(directory, name.text);
            if (kind == 7)
                hutch__overlay_set_opaque(child, XATTR_PREFIX);
            fill(input, child, depth + 1);
        }
    }
}

static int delete_tree(const void *context, const char *path, hutch_error **err)
{
    (void)context;
    (void)err;
    remove_tree(path);
    return 0;
}

static uint64_t fingerprint_of(const char *name)
{
    HUTCH_AUTO_CLOSE int top = hutch__open_directory(AT_FDCWD, in_scratch("").text);
    uint64_t fingerprint;
    require(hutch__fingerprint(top, name, &fingerprint));
    return fingerprint;
}

static void count_change(void *user_data, const hutch_change *change)
{
    require(*change->path && change->patch);
    ++*(size_t *)user_data;
}

static void compare_and_apply(struct hutch__review review)
{
    size_t shown = 0;
    size_t applied = 0;
    hutch_review_options options = { .on_change = count_change, .user_data = &shown };
    review.options = &options;
    require(hutch__review_diff(&review, NULL, NULL) == 0);
    uint64_t before = fingerprint_of("project");
    hutch_error *error = NULL;
    options.user_data = &applied;
    int r = hutch__review_apply(&review, &error);
    check_outcome(r, &error);
    /* The host has done nothing, so only a name can be refused. */
    require(r == 0 || r == HUTCH_EDENIED || r == HUTCH_EEXISTS);
    require(r == 0 ? applied == shown : fingerprint_of("project") == before);
    require((hutch__review_check_unchanged(&review, NULL) == 0) == (r == 0));
}

static void select_path(struct hutch__review review, const char *given)
{
    struct hutch__volume *volume = review.volumes;
    hutch_error *error = NULL;
    hutch_review_options options = { .paths = (const char *[]){ given, NULL },
                                     .directory = strlen(given) % 2 ? volume->project_path : NULL };
    review.options = &options;
    check_outcome(hutch__select_paths(&review, &error), &error);
    for (size_t i = 0; i < volume->selection.count; i++) {
        const struct hutch__selected_path *item = &volume->selection.items[i];
        struct hutch__path framed = hutch__path("/%s/", item->path);
        require(!strstr(framed.text, "/../") && !strstr(framed.text, "/./") &&
                (!*item->path || !strstr(framed.text, "//")));
        require(hutch__selection_find(&volume->selection, item->path) == item->kind);
        require(hutch__selection_covers(&volume->selection, item->path) ==
                (item->kind == HUTCH_SELECTED_TREE));
    }
}

static void read_as_baseline(const struct hutch__volume *volume, struct input input)
{
    hutch_error *error = NULL;
    require(hutch__file_write(in_scratch("baseline").text, input.data, input.size, 0600, NULL) ==
            0);
    HUTCH_CLEANUP(hutch__baseline_clear) struct hutch__baseline baseline = { 0 };
    int r = hutch__baseline_open(&baseline, volume, &error);
    check_outcome(r, &error);
    if (r == 0)
        hutch__baseline_find(&baseline, "src/a");
    check_outcome(hutch__baseline_renew(volume, NULL, &error), &error);
}

static void read_as_journal(const struct hutch__volume *volume, struct input input)
{
    remove_tree(in_scratch("project/" HUTCH_JOURNAL_NAME).text);
    HUTCH_CLEANUP(hutch__journal_clear)
    struct hutch__journal journal = { .root = volume->project,
                                      .project = volume->project_path,
                                      .fd = -1,
                                      .token = { "0123456789abcdef" } };
    require(hutch__journal_create(&journal) &&
            write(journal.fd, input.data, input.size) == (ssize_t)input.size);
    journal.phase = HUTCH_PHASE_ROLL_BACK;
    require(hutch__journal_save(&journal));
    hutch_error *error = NULL;
    check_outcome(hutch__transaction_recover(volume, 1, &error), &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct input whole = { data, size };
    struct hutch__path project = in_scratch("project");
    remove_tree(in_scratch("").text);
    require(hutch__directory_make_all(project.text, NULL) == 0 &&
            mkdir(in_scratch("upper").text, 0700) == 0 &&
            mkdir(in_scratch("outside").text, 0700) == 0 &&
            hutch__file_write(in_scratch("outside/a").text, "safe", 4, 0600, NULL) == 0);
    uint64_t outside = fingerprint_of("outside");
    HUTCH_CLEANUP(hutch__volume_clear)
    struct hutch__volume volume = { .project_path = project.text,
                                    .project = -1,
                                    .state_directory = in_scratch(""),
                                    .target = { "/work" },
                                    .diff_prefix = "" };
    volume.source = hutch__overlay_source_new(volume.state_directory.text, XATTR_PREFIX, false);
    struct hutch__review review = { .volumes = &volume,
                                    .count = 1,
                                    .diff_timeout_ms = 30000,
                                    .delete_tree = delete_tree,
                                    .delete_tree_later = delete_tree };
    require(volume.source && hutch__review_open(&review, NULL) == 0);
    struct input input = whole;
    fill(&input, volume.project, 0);
    require(hutch__volume_select_all(&volume, NULL) == 0 &&
            hutch__baseline_renew(&volume, NULL, NULL) == 0);
    fill(&input, volume.source->root, 0);

    compare_and_apply(review);
    HUTCH_AUTO_FREE char *given = strndup(size ? (const char *)data : "", size);
    select_path(review, given);
    read_as_baseline(&volume, whole);
    read_as_journal(&volume, whole);
    require(fingerprint_of("outside") == outside);
    return 0;
}
