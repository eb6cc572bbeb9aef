/* A model of ignore rules. The sandbox has changed every file, and has told its own .gitignore to
 * hide them all. The host writes random rules, and the diff must then show exactly the paths that
 * git does not ignore. */
#include "e2e/review/model/oracle.h"

#define DIRECTORIES "a b a/a a/b a/b/c b/x.o b/x.o/a"
#define NAMES "x y.o z.c Y.O .h 'x y'"
#define FOR_EACH_FILE(action)                                                                      \
    "for d in . " DIRECTORIES "; do mkdir -p $d; for n in " NAMES "; do f=\"$d/$n\"; " action      \
    "; done; done"

static const char *random_rule(void)
{
    const char *const *parts = WORDS("a", "b", "c", "x", "*", "**", "*.o", "?.c", "[xy]*", "[!a]",
                                     "y.o", ".*", "x\\ y", "x*", "[[:upper:]]*");
    const char *rule = random_word(parts);
    for (unsigned more = one_in(2) ? 0 : 1 + random_below(2); more; more--)
        rule = text("%s/%s", rule, random_word(parts));
    const char *prefix = random_word(WORDS("", "", "", "", "/", "!", "!", "!/", "#"));
    return text("%s%s%s", prefix, rule, random_word(WORDS("", "", "", "", "/", "/", " ", "\r")));
}

static void write_random_rules(const char *project, const char *file)
{
    const char *rules = "";
    for (unsigned count = random_below(4); count; count--)
        rules = text("%s%s\n", rules, random_rule());
    trace("%s:\n%s", file, rules);
    write_file(text("%s/%s", project, file), rules);
}

struct listing {
    json_t *shown;
    json_t *left_out;
};

static void add_shown(void *user_data, const hutch_change *change)
{
    struct listing *listing = user_data;
    if (change->new_type == HUTCH_TYPE_FILE)
        json_object_set(listing->shown, change->path, json_true());
}

static void add_left_out(void *user_data, const char *path, const char *reason)
{
    struct listing *listing = user_data;
    json_object_set_new(listing->left_out, path, json_string(reason));
}

static bool is_reported_as_ignored(const struct listing *listing, const char *path)
{
    const char *reported;
    json_t *reason;
    json_object_foreach(listing->left_out, reported, reason) {
        size_t length = strlen(reported);
        if (strncmp(path, reported, length) == 0 && (!path[length] || reported[length - 1] == '/'))
            return strcmp(json_string_value(reason), "ignored") == 0;
    }
    return false;
}

static void check_diff(hutch_sandbox *sandbox, const json_t *changed, const json_t *ignored)
{
    struct listing listing = { new_object(), new_object() };
    assert_ok(hutch_review_diff(
        sandbox, REVIEW(.on_change = add_shown, .on_left_out = add_left_out, .user_data = &listing),
        NULL, &error));
    const char *path;
    json_t *content;
    json_object_foreach((json_t *)changed, path, content) {
        bool is_ignored = json_object_get(ignored, path);
        require(is_ignored == !json_object_get(listing.shown, path), "git %s %s, unlike the diff",
                is_ignored ? "ignores" : "shows", path);
        require(is_ignored == is_reported_as_ignored(&listing, path),
                "what the diff says it has left out is wrong about %s", path);
    }
}

static void play(unsigned rounds)
{
    const char *project = host_directory();
    bool is_repository = current_seed() % 2;
    host_output(project, FOR_EACH_FILE("[ \"$n\" = x ] || echo \"old $f\" >\"$f\""));
    if (is_repository)
        host_output(project, "git init -q; git add a/y.o a/b/c/z.c b/x.o/.h");
    const char *const *rule_files = WORDS(".gitignore", "a/.gitignore", "a/b/.gitignore",
                                          is_repository ? ".git/info/exclude" : NULL);
    write_random_rules(project, ".gitignore");
    hutch_sandbox *sandbox = start_reviewing(project);
    output_of(sandbox, FOR_EACH_FILE("echo \"new $f\" >>\"$f\"") "; echo '*' >b/.gitignore");
    json_t *changed = tree_in_sandbox(sandbox);
    json_object_del(changed, ".gitignore");

    json_t *ignored = NULL;
    for (unsigned round = 0; round < rounds; round++) {
        for (const char *const *file = rule_files; *file; file++)
            write_random_rules(project, *file);
        ignored = git_ignored(project, changed);
        check_diff(sandbox, changed, ignored);
    }

    json_t *expected = tree_on_host(project);
    const char *path;
    json_t *content;
    json_object_foreach(changed, path, content)
        if (!json_object_get(ignored, path))
            json_object_set(expected, path, content);
    assert_ok(hutch_review_apply(sandbox, NULL, &error));
    json_t *wrong = differences(expected, tree_on_host(project));
    require(!json_object_size(wrong), "the apply is wrong at %s", names_of(wrong));
    assert_ok(hutch_sandbox_destroy(sandbox, HUTCH_DESTROY_FORCE, NULL, &error));
}

TEST(model_ignores_what_git_ignores)
{
    play_seeds(play, 60, 15);
}
