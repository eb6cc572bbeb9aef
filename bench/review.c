/* Measures review beside git, in one project of 5,000 tracked and 95,000 ignored files, on the
 * engine of the innermost rig. */
#include <sys/stat.h>

#include "base/file.h"
#include "measure.h"

enum {
    FILES_PER_DIRECTORY = 20,
    TRACKED_FILES = 5000,
    IGNORED_FILES = 95000,
    LINES_PER_FILE = 40,
    ROUNDS = 31,
};

#define GIT "git", "-C", "project"
#define EDIT_TEN_FILES(directory) "for i in $(seq 10); do echo edit >>src/" directory "/$i.js; done"

static const char *engine;

static void make_files(const char *top, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct hutch__path directory = hutch__path("project/%s/%u", top, i / FILES_PER_DIRECTORY);
        if (i % FILES_PER_DIRECTORY == 0)
            require(hutch__directory_make_all(directory.text, &error) == 0, "making a directory");
        FILE *file =
            fopen(hutch__path("%s/%u.js", directory.text, i % FILES_PER_DIRECTORY).text, "w");
        require(file, "making a file");
        for (unsigned line = 0; line < LINES_PER_FILE; line++)
            fprintf(file, "export const value%u = compute(%u, '%s');\n", line, i, top);
        require(fclose(file) == 0, "writing a file");
    }
}

/* The repository is packed, as after a clone. The user has ten edits of their own, which are what
 * git is timed on. */
static void make_repository(void)
{
    make_files("src", TRACKED_FILES);
    run_quietly(WORDS("sh", "-ec",
                      "cd project; echo node_modules >.gitignore; git init -q -b main; git add .\n"
                      "git -c user.name=b -c user.email=b@example.org commit -qm first; git gc "
                      "-q\n" EDIT_TEN_FILES("0")));
}

static double time_program(const char *const *argv)
{
    uint64_t began = hutch__now_us();
    run_quietly(argv);
    return ms_since(began);
}

static double time_start(const char *id, const char *volume_option)
{
    return time_program(WORDS("hutch", "start", "--id", id, "--image", busybox_of(engine),
                              "--network=none", volume_option));
}

/* The sandbox of the last round is left running. */
static void measure_creation(const char *name, size_t rounds)
{
    double ours[ROUNDS];
    double peer[ROUNDS];
    for (size_t i = 0; i < rounds; i++) {
        if (i > 0)
            run_quietly(WORDS("hutch", "destroy", "reviewing"));
        wait_for_deletions();
        run_quietly(WORDS("sync"));
        peer[i] = time_program(WORDS(GIT, "worktree", "add", "-q", "--detach", "../worktree"));
        run_quietly(WORDS(GIT, "worktree", "remove", "../worktree"));
        run_quietly(WORDS("sync"));
        ours[i] = time_start("reviewing", "--review=project:/workspace");
    }
    print_ratio(name, median(ours, rounds), median(peer, rounds),
                strcmp(engine, "embedded") == 0 ? TIME_AT_MOST : NO_GOAL, 2);
}

static uint64_t hutch_diff(void)
{
    run_quietly(WORDS("sh", "-c", "exec hutch diff reviewing 2>/dev/null"));
    return hutch__now_us();
}

static uint64_t git_status_and_diff(void)
{
    run_quietly(WORDS("sh", "-ec", "git -C project status; exec git -C project diff"));
    return hutch__now_us();
}

static void measure_diff(void)
{
    const char *edits = EDIT_TEN_FILES("1");
    const char *check = "[ $(hutch diff reviewing 2>/dev/null | grep -c '^+edit') = 10 ]\n"
                        "[ $(git -C project diff | grep -c '^+edit') = 10 ]";
    run_quietly(WORDS("hutch", "exec", "reviewing", "--", edits));
    run_quietly(WORDS("sh", "-ec", check));
    compare("Diff of 10 edits; git status and diff", hutch_diff, git_status_and_diff, ROUNDS,
            TIME_AT_MOST, 2);
}

static double time_library(hutch_sandbox *sandbox, const char *line)
{
    uint64_t began = hutch__now_us();
    execute(sandbox, WORDS("sh", "-c", line));
    return ms_since(began);
}

static double time_command_line(hutch_sandbox *sandbox, const char *line)
{
    return time_program(WORDS("hutch", "exec", hutch_sandbox_id(sandbox), "--", line));
}

struct pair {
    hutch_sandbox *reviewing;
    hutch_sandbox *plain; /* has an ordinary volume */
};

/* What a step adds is the difference between the two sandboxes, for the same command. */
static void measure_step(const char *name, struct pair pair,
                         double (*time_command)(hutch_sandbox *sandbox, const char *line),
                         const char *line)
{
    double added[ROUNDS];
    double peer[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        added[i] = time_command(pair.reviewing, line);
        added[i] -= time_command(pair.plain, line);
        peer[i] = time_program(WORDS(GIT, "status"));
    }
    print_ratio(name, median(added, ROUNDS), median(peer, ROUNDS), TIME_AT_MOST, 1);
}

static void count_step(void *count, const hutch_step *step)
{
    *(size_t *)count += strcmp(step->kind, "command") == 0;
}

static void measure_steps(void)
{
    require(mkdir("plain", 0777) == 0, "making a volume");
    time_start("plain", "--volume=./plain:/workspace");
    struct pair pair;
    require(hutch_sandbox_open(&pair.reviewing, "reviewing", NULL, NULL, &error) == 0 &&
                hutch_sandbox_open(&pair.plain, "plain", NULL, NULL, &error) == 0,
            "opening the sandboxes");
    const char *change = "echo more >>notes";
    measure_step("No change, library; git status", pair, time_library, ":");
    measure_step("A step, library; git status", pair, time_library, change);
    measure_step("No change, hutch exec; git status", pair, time_command_line, ":");
    measure_step("A step, hutch exec; git status", pair, time_command_line, change);
    size_t steps = 0;
    require(hutch_review_history(pair.reviewing, count_step, &steps, NULL, &error) == 0 &&
                steps == 1 + 2 * ROUNDS,
            "finding a step for each change");
    require(hutch_review_discard(pair.reviewing, NULL, &error) == 0, "discarding");
    destroy_sandbox(pair.reviewing);
    destroy_sandbox(pair.plain);
}

void measure_review(void)
{
    engine = getenv("HUTCH_ENGINE");
    require(engine, "finding the engine that `make bench` sets up");
    /* The user's settings could make git faster or slower. */
    setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
    make_repository();
    char title[64];
    snprintf(title, sizeof(title), "Review on %s", engine);
    print_heading(title, "hutch", "git");
    measure_creation("Create, no ignored files; git worktree add", 3);
    run_quietly(WORDS("hutch", "destroy", "reviewing"));
    make_files("node_modules", IGNORED_FILES);
    /* Without reflinks, one round of this takes longer than all the rest. */
    measure_creation("Create, 95,000 ignored; git worktree add", 1);
    /* Writing the copy out would disturb the rest. */
    run_quietly(WORDS("sync"));
    measure_diff();
    measure_steps();
}
