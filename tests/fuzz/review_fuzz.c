/* The input builds a project, and then edits the sandbox's clone of it, which is the untrusted
 * side. That is scanned, shown, applied, undone and discarded. The same bytes also serve as a path
 * that a user names, as each of the review's state files, and as the steps of a journal. Nothing
 * outside the project may ever change. */
#include <fcntl.h>
#include <ftw.h>

#include "base/file.h"
#include "fuzz/fuzz.h"
#include "review/clone/copy.h"
#include "review/record.h"
#include "review/review.h"
#include "review/scan/stamp.h"
#include "review/store/history.h"
#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"
#include "review/user_paths.h"

#define VOLUME "state/0123456789abcdef"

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
    static const char *const names[] = {
        "a", "b", "c", "outside", ".git", ".hutch-apply", "\n\"", ".gitignore", "index", "HEAD", "A"
    };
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
        /* The kind 6 enters a directory that is there, and each other kind replaces the entry. */
        if (kind != 6)
            remove_tree(hutch__path("/proc/self/fd/%d/%s", directory, name.text).text);
        if (kind <= 2) {
            add_file(input, directory, name.text);
        } else if (kind == 3) {
            require(symlinkat(in_scratch("outside").text, directory, name.text) == 0 ||
                    errno == EEXIST);
        } else if (kind == 4) {
            mkfifoat(directory, name.text, 0600);
        } else if (kind == 5) {
            require(linkat(directory, "a", directory, name.text, 0) == 0 || errno != EFAULT);
        } else {
            mkdirat(directory, name.text, kind == 6 ? 0755 : 0700);
            HUTCH_AUTO_CLOSE int child = hutch__open_directory(directory, name.text);
            if (child >= 0)
                fill(input, child, depth + 1);
        }
    }
}

static void edit(struct input *input, const char *tree)
{
    HUTCH_AUTO_CLOSE int top = hutch__open_directory(AT_FDCWD, in_scratch(tree).text);
    require(top >= 0);
    fill(input, top, 0);
}

static uint64_t fingerprint_of(const char *name)
{
    HUTCH_AUTO_CLOSE int top = hutch__open_directory(AT_FDCWD, in_scratch("").text);
    uint64_t fingerprint;
    require(hutch__fingerprint(top, name, &fingerprint));
    return fingerprint;
}

/* nftw() passes no context. */
static uint64_t files_hash;

static int hash_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind;
    (void)place;
    char tail[32] = "";
    if (S_ISREG(status->st_mode)) {
        HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY);
        require(pread(fd, tail, sizeof(tail), status->st_size < 1 << 20 ? 0 : 1 << 20) >= 0);
    } else if (!S_ISLNK(status->st_mode)) {
        return 0;
    }
    uint64_t hash = (uint64_t)status->st_size << 16 | (status->st_mode & (S_IFMT | 0777));
    for (const char *c = path; *c; c++)
        hash = hash * 1099511628211U + (uint8_t)*c;
    for (size_t i = 0; i < sizeof(tail); i++)
        hash = hash * 1099511628211U + (uint8_t)tail[i];
    files_hash += hash;
    return 0;
}

/* Unlike a fingerprint, this is the same for files that were written again as they had been. */
static uint64_t hash_project_files(void)
{
    files_hash = 0;
    require(nftw(in_scratch("project").text, hash_file, 16, FTW_PHYS) == 0);
    return files_hash;
}

static int take_over(const void *context, const struct hutch__volume *volume, hutch_error **err)
{
    (void)context;
    (void)volume;
    (void)err;
    return 0;
}

/* Describes the review as an engine would, for one call. */
static void describe(struct hutch__review *review, const hutch_review_options *options)
{
    static const hutch_review_options no_options = HUTCH_REVIEW_OPTIONS_INIT;
    review->options = options ? options : &no_options;
    review->take_over = take_over;
    review->directory = strdup(in_scratch("state").text);
    review->git = hutch__git_new(getenv("HUTCH_HOME"), 30000, NULL);
    review->volumes = calloc(1, sizeof(*review->volumes));
    require(review->directory && review->git && review->volumes);
    review->count = 1;
    *review->volumes = (struct hutch__volume){ .review = review,
                                               .project_path = strdup(in_scratch("project").text),
                                               .target = strdup("/work"),
                                               .diff_prefix = "",
                                               .key = { "0123456789abcdef" },
                                               .state_directory = strdup(in_scratch(VOLUME).text),
                                               .project = -1,
                                               .clone = -1 };
}

/* Opens the review, makes the call, and checks the form of any error. */
static int call(int (*verb)(struct hutch__review *review, hutch_error **err),
                const hutch_review_options *options)
{
    HUTCH_AUTO_REVIEW(review);
    describe(&review, options);
    hutch_error *error = NULL;
    int r = hutch__review_open(&review, &error);
    if (r == 0)
        r = verb(&review, &error);
    check_outcome(r, &error);
    return r;
}

static int record(struct hutch__review *review, hutch_error **err)
{
    return hutch__record_step(review, HUTCH_STEP_COMMAND, "edits", NULL, err);
}

static int diff(struct hutch__review *review, hutch_error **err)
{
    return hutch__review_diff(review, NULL, err);
}

static void check_step(void *user_data, const hutch_step *step)
{
    (void)user_data;
    require(step->kind && step->command && step->recorded_at);
}

static int list_history(struct hutch__review *review, hutch_error **err)
{
    return hutch__review_history(review, check_step, NULL, err);
}

static void count_change(void *user_data, const hutch_change *change)
{
    require(*change->path && change->patch);
    ++*(size_t *)user_data;
}

static void apply_and_undo(uint64_t filter, uint64_t on_conflict, bool has_host_edits)
{
    size_t shown = 0;
    size_t applied = 0;
    hutch_review_options options = { .flags = filter,
                                     .on_change = count_change,
                                     .user_data = &shown };
    require(call(diff, &options) == 0);
    uint64_t fingerprint = fingerprint_of("project");
    uint64_t files = hash_project_files();
    options.flags |= on_conflict;
    options.user_data = &applied;
    int r = call(hutch__review_apply, &options);
    if (r < 0) {
        require(r == HUTCH_EDENIED || r == HUTCH_EEXISTS || r == HUTCH_ECONFLICT);
        require(fingerprint_of("project") == fingerprint);
        return;
    }
    require(has_host_edits || on_conflict || applied == shown);
    if (hash_project_files() == files)
        return;
    require(call(hutch__review_undo, NULL) == 0);
    require(hash_project_files() == files);
}

/* Neither going back nor a discard touches the project. */
static void go_back_and_discard(struct input *input)
{
    uint64_t fingerprint = fingerprint_of("project");
    int r = call(hutch__review_undo, &(hutch_review_options){ .flags = HUTCH_REVIEW_STEP });
    require(r == 0 || r == HUTCH_ECONFLICT);
    edit(input, VOLUME "/" HUTCH_CLONE_NAME);
    call(hutch__review_check_unchanged, NULL);
    const hutch_review_options everything = { .flags = HUTCH_REVIEW_IGNORED };
    require(call(hutch__review_discard, &everything) == 0);
    size_t shown = 0;
    require(call(diff, &(hutch_review_options){ .on_change = count_change, .user_data = &shown }) ==
            0);
    require(shown == 0 && fingerprint_of("project") == fingerprint);
}

static void select_path(const char *given)
{
    HUTCH_AUTO_REVIEW(review);
    describe(&review, NULL);
    require(hutch__review_open(&review, NULL) == 0);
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

/* A damaged state file may fail any call, but only with an error. */
static void read_as_state_file(struct input input)
{
    static const char *const names[] = { VOLUME "/" HUTCH_BASE_NAME, VOLUME "/" HUTCH_VIEW_NAME,
                                         "state/steps/000000000099-0" };
    struct hutch__path path = in_scratch(names[next_byte(&input) % HUTCH_COUNT(names)]);
    require(hutch__directory_make_all(in_scratch("state/steps").text, NULL) == 0 &&
            hutch__file_write(path.text, input.data, input.size, 0600, NULL) == 0);
    call(list_history, NULL);
    call(diff, &(hutch_review_options){ .flags = HUTCH_REVIEW_STEP, .step = 99 });
    call(hutch__review_undo, NULL);
    call(diff, NULL);
    call(input.size % 2 ? hutch__review_apply : hutch__review_discard, NULL);
}

static void read_as_journal(struct input input)
{
    HUTCH_AUTO_REVIEW(review);
    describe(&review, NULL);
    struct hutch__volume *volume = review.volumes;
    require(hutch__volume_open_project(volume, NULL) == 0);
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

static void make_clone(void)
{
    HUTCH_AUTO_REVIEW(review);
    describe(&review, NULL);
    require(hutch__volume_open_project(review.volumes, NULL) == 0 &&
            hutch__review_lock(&review, NULL) == 0 && hutch__clone_make(review.volumes, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t filters[] = { 0, HUTCH_REVIEW_IGNORED, HUTCH_APPLY_GIT, 0 };
    static const uint64_t on_conflict[] = { 0, HUTCH_CONFLICT_HOST, HUTCH_CONFLICT_SANDBOX,
                                            HUTCH_CONFLICT_MARKERS };
    const struct input whole = { data, size };
    remove_tree(in_scratch("").text);
    require(hutch__directory_make_all(in_scratch("project").text, NULL) == 0 &&
            mkdir(in_scratch("state").text, 0700) == 0 &&
            mkdir(in_scratch("outside").text, 0700) == 0 &&
            hutch__file_write(in_scratch("outside/a").text, "safe", 4, 0600, NULL) == 0);
    uint64_t outside = fingerprint_of("outside");

    struct input input = whole;
    edit(&input, "project");
    make_clone();
    edit(&input, VOLUME "/" HUTCH_CLONE_NAME);
    require(call(record, NULL) == 0);
    uint8_t choices = next_byte(&input);
    bool has_host_edits = choices & 16;
    if (has_host_edits)
        edit(&input, "project");
    if (choices & 32)
        require(call(hutch__review_refresh, NULL) == 0);
    apply_and_undo(filters[choices % 4], on_conflict[choices / 4 % 4], has_host_edits);
    go_back_and_discard(&input);

    HUTCH_AUTO_FREE char *given = strndup(size ? (const char *)data : "", size);
    select_path(given);
    read_as_state_file(whole);
    read_as_journal(whole);
    require(fingerprint_of("outside") == outside);
    return 0;
}
