/* Review volumes: the sandbox's changes reach the host only through an apply. */
#include <sys/stat.h>

#include "support/sandboxes.h"

#define REVIEW_TEST(name) TEST_IF(name, engine_has("review"))
#define REVIEW(...) (&(hutch_review_options){ .size = sizeof(hutch_review_options), __VA_ARGS__ })

/* A directory of the host, which the sandbox sees at /work. */
struct project {
    char *directory;
    hutch_sandbox *box;
};

static char *on_host(struct project project, const char *path)
{
    return text("%s/%s", project.directory, path);
}

/* Returns "(missing)" for a file that does not exist. */
static const char *host_content(struct project project, const char *path)
{
    FILE *file = fopen(on_host(project, path), "r");
    if (!file)
        return "(missing)";
    char content[256];
    size_t length = fread(content, 1, sizeof(content), file);
    fclose(file);
    return text("%.*s", (int)length, content);
}

static unsigned host_mode(struct project project, const char *path)
{
    struct stat status;
    assert_int_equal(lstat(on_host(project, path), &status), 0);
    return status.st_mode & 0777;
}

static hutch_sandbox *sandbox_reviewing(const char *directory)
{
    return sandbox_from(
        text("{'reviewVolumes': {'%s': '/work'}, 'workingDir': '/work'}", directory));
}

/* The project has three files, each of which holds its own name. `line` makes the changes. */
static struct project changed_project(const char *line)
{
    struct project project = { .directory = host_directory() };
    for (const char *const *name = WORDS("one", "two", "three"); *name; name++) {
        write_file(on_host(project, *name), text("%s\n", *name));
        assert_int_equal(chmod(on_host(project, *name), 0644), 0);
    }
    project.box = sandbox_reviewing(project.directory);
    start(project.box);
    output_of(project.box, line);
    return project;
}

/* What a call has reported. */
struct report {
    const char *summary; /* "STATUS PATH;" for each change, with more for a rename or a merge */
    const char *patch;
    char digest[HUTCH_DIGEST_SIZE];
};

static void add_change(void *user_data, const hutch_change *change)
{
    struct report *report = user_data;
    const char *origin = change->old_path ? text(" from %s", change->old_path) : "";
    report->summary = text("%s%s %s%s%s%s;", report->summary, change->status, change->path, origin,
                           change->conflicts ? " conflicts" : "", change->merges ? " merges" : "");
    report->patch = text("%s%s", report->patch, change->patch);
}

static struct report diff_of(struct project project)
{
    struct report report = { .summary = "", .patch = "" };
    assert_ok(hutch_review_diff(project.box, REVIEW(.on_change = add_change, .user_data = &report),
                                report.digest, &error));
    return report;
}

static bool is_running(struct project project)
{
    return container_runs(hutch_sandbox_id(project.box));
}

REVIEW_TEST(review_shows_each_kind_of_change_and_applies_it_only_when_asked)
{
    struct project project =
        changed_project("echo edited > one; rm two; chmod 755 three; echo new > added;"
                        " ln -s one link");
    struct report diff = diff_of(project);
    const char *expected = "added added;added link;modified one;modified three;deleted two;";
    assert_string_equal(diff.summary, expected);
    assert_contains(diff.patch, "--- a/one\n+++ b/one\n@@ -1 +1 @@\n-one\n+edited\n");
    assert_contains(diff.patch, "a/three b/three\nold mode 100644\nnew mode 100755\n");
    assert_contains(diff.patch, "a/link b/link\nnew file mode 120000\n");
    assert_string_equal(host_content(project, "one"), "one\n");
    assert_string_equal(host_content(project, "two"), "two\n");
    assert_int_equal(host_mode(project, "three"), 0644);
    assert_string_equal(host_content(project, "added"), "(missing)");
    assert_string_equal(host_content(project, "link"), "(missing)");

    struct report applied = { .summary = "", .patch = "" };
    assert_ok(hutch_review_apply(project.box,
                                 REVIEW(.on_change = add_change, .user_data = &applied), &error));
    assert_string_equal(applied.summary, expected);
    assert_string_equal(host_content(project, "one"), "edited\n");
    assert_string_equal(host_content(project, "two"), "(missing)");
    assert_int_equal(host_mode(project, "three"), 0755);
    assert_string_equal(host_content(project, "added"), "new\n");
    char target[8] = "";
    assert_int_equal(readlink(on_host(project, "link"), target, sizeof(target) - 1), 3);
    assert_string_equal(target, "one");
    assert_true(is_running(project));
    assert_string_equal(diff_of(project).summary, "");
}

REVIEW_TEST(review_applies_some_paths_and_keeps_the_other_changes)
{
    struct project project = changed_project("echo edited > one; mkdir sub; mv two sub/moved");
    assert_string_equal(diff_of(project).summary, "modified one;renamed sub/moved from two;");
    assert_fails(hutch_review_apply(project.box, REVIEW(.paths = WORDS("four")), &error),
                 HUTCH_ENOT_FOUND, "four");
    assert_ok(hutch_review_apply(project.box, REVIEW(.paths = WORDS("sub/moved", "two")), &error));
    assert_string_equal(host_content(project, "sub/moved"), "two\n");
    assert_string_equal(host_content(project, "two"), "(missing)");
    assert_string_equal(host_content(project, "one"), "one\n");
    assert_string_equal(diff_of(project).summary, "modified one;");
    assert_ok(hutch_sandbox_destroy(project.box, HUTCH_DESTROY_FORCE, NULL, &error));
    assert_string_equal(host_content(project, "one"), "one\n");
}

REVIEW_TEST(review_applies_with_a_digest_only_what_was_shown)
{
    struct project project = changed_project("echo shown > one");
    struct report first = diff_of(project);
    output_of(project.box, "echo later > one");
    assert_fails(hutch_review_apply(project.box, REVIEW(.expected_digest = first.digest), &error),
                 HUTCH_ECONFLICT, "digest");
    assert_string_equal(host_content(project, "one"), "one\n");
    assert_true(is_running(project));

    struct report second = diff_of(project);
    assert_ok(hutch_review_apply(project.box, REVIEW(.expected_digest = second.digest), &error));
    assert_string_equal(host_content(project, "one"), "later\n");
}

REVIEW_TEST(review_refuses_a_conflict_until_it_is_discarded)
{
    struct project project = changed_project("echo sandbox > one; echo sandbox > two");
    write_file(on_host(project, "one"), "from the host\n");
    assert_string_equal(diff_of(project).summary, "modified one conflicts;modified two;");
    assert_fails(hutch_review_apply(project.box, NULL, &error), HUTCH_ECONFLICT, "'one'");
    assert_string_equal(host_content(project, "two"), "two\n");
    assert_true(is_running(project));

    assert_ok(hutch_review_discard(project.box, REVIEW(.paths = WORDS("one")), &error));
    assert_ok(hutch_review_apply(project.box, NULL, &error));
    assert_string_equal(host_content(project, "one"), "from the host\n");
    assert_string_equal(host_content(project, "two"), "sandbox\n");
}

REVIEW_TEST(review_keeps_a_sandbox_from_being_destroyed_until_its_changes_are_discarded)
{
    struct project project = changed_project("echo edited > one; rm two; echo new > added");
    assert_fails(hutch_sandbox_destroy(project.box, 0, NULL, &error), HUTCH_EUNAPPLIED,
                 "unapplied changes");
    assert_string_equal(diff_of(project).summary, "added added;modified one;deleted two;");

    assert_ok(hutch_review_discard(project.box, NULL, &error));
    assert_string_equal(diff_of(project).summary, "");
    assert_string_equal(output_of(project.box, "cat *"), "one\nthree\ntwo\n");
    assert_ok(hutch_sandbox_destroy(project.box, 0, NULL, &error));
    assert_false(container_exists(hutch_sandbox_id(project.box)));
    assert_string_equal(host_content(project, "one"), "one\n");
}

REVIEW_TEST(review_merges_edits_and_leaves_processes_running)
{
    struct project project = changed_project("seq 9 > one");
    assert_ok(hutch_review_apply(project.box, NULL, &error));
    leave_running(project.box, "sleep 600");
    output_of(project.box, "sed -i 1s/1/sandbox/ one");
    write_file(on_host(project, "one"), "1\n2\n3\n4\n5\n6\n7\n8\nhost\n");
    write_file(on_host(project, "two"), "later\n");
    struct report diff = diff_of(project);
    assert_string_equal(diff.summary, "modified one merges;");
    assert_lacks(diff.patch, "host\n");
    assert_string_equal(output_of(project.box, "cat two"), "two\n");

    assert_ok(hutch_review_apply(project.box, REVIEW(.expected_digest = diff.digest), &error));
    const char *merged = "sandbox\n2\n3\n4\n5\n6\n7\n8\nhost\n";
    assert_string_equal(host_content(project, "one"), merged);
    assert_string_equal(output_of(project.box, "cat one two"), text("%slater\n", merged));
    assert_int_equal(process_count(project.box, "sleep 600"), 1);
}

static void add_left_out(void *user_data, const char *path, const char *reason)
{
    struct report *report = user_data;
    report->summary = text("%s%s %s;", report->summary, reason, path);
}

REVIEW_TEST(review_leaves_out_what_is_ignored_or_excluded_unless_asked)
{
    struct project project =
        changed_project("mkdir .git built; echo new | tee .git/config built/file one two");
    write_file(on_host(project, ".gitignore"), "built/\n");
    struct report report = { .summary = "" };
    assert_ok(hutch_review_apply(
        project.box,
        REVIEW(.exclude = WORDS("t*"), .on_left_out = add_left_out, .user_data = &report), &error));
    assert_string_equal(report.summary, "git .git/;ignored built/;excluded two;");
    assert_string_equal(host_content(project, "one"), "new\n");
    assert_string_equal(host_content(project, "two"), "two\n");
    assert_string_equal(host_content(project, "built/file"), "(missing)");

    assert_ok(hutch_review_apply(project.box, REVIEW(.flags = HUTCH_REVIEW_IGNORED), &error));
    assert_string_equal(host_content(project, "built/file"), "new\n");
    assert_string_equal(host_content(project, ".git/config"), "(missing)");
    assert_ok(hutch_sandbox_destroy(project.box, 0, NULL, &error));
}

static void add_step(void *user_data, const hutch_step *step)
{
    struct report *report = user_data;
    const char *command = strcmp(step->kind, "command") == 0 ? step->command : step->kind;
    report->summary =
        text("%s%d %s (%d);", report->summary, (int)step->number, command, (int)step->change_count);
}

REVIEW_TEST(review_records_each_step_and_takes_it_back)
{
    struct project project = changed_project("echo edited > one");
    output_of(project.box, "cat one");
    output_of(project.box, "rm *");
    assert_ok(hutch_review_undo(project.box, NULL, &error));
    assert_string_equal(output_of(project.box, "cat *"), "edited\nthree\ntwo\n");
    struct report history = { .summary = "" };
    assert_ok(hutch_review_history(project.box, add_step, &history, NULL, &error));
    assert_string_equal(history.summary, "1 echo edited > one (1);2 rm * (3);3 undo (3);");

    assert_ok(hutch_review_apply(project.box, NULL, &error));
    assert_ok(hutch_review_undo(project.box, REVIEW(.flags = HUTCH_UNDO_APPLY), &error));
    assert_string_equal(host_content(project, "one"), "one\n");
    assert_string_equal(diff_of(project).summary, "modified one;");
    assert_ok(
        hutch_review_undo(project.box, REVIEW(.flags = HUTCH_REVIEW_STEP, .step = 0), &error));
    assert_string_equal(output_of(project.box, "cat *"), "one\nthree\ntwo\n");
}

TEST_IF(refusal_review_names_the_option_and_the_feature, !engine_has("review"))
{
    hutch_config *config =
        config_from(text("{'reviewVolumes': {'%s': '/work'}}", host_directory()));
    hutch_sandbox *refused = NULL;
    assert_fails(hutch_sandbox_new(&refused, config, NULL, &error), HUTCH_EUNSUPPORTED,
                 "reviewVolumes");

    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(hutch_review_diff(box, NULL, NULL, &error), HUTCH_EUNSUPPORTED, "review volumes");
    assert_fails(hutch_review_apply(box, NULL, &error), HUTCH_EUNSUPPORTED, "review volumes");
    assert_fails(hutch_review_discard(box, NULL, &error), HUTCH_EUNSUPPORTED, "review volumes");
    assert_fails(hutch_review_undo(box, NULL, &error), HUTCH_EUNSUPPORTED, "review volumes");
}

REVIEW_TEST(review_replace_gives_new_options_and_keeps_the_changes)
{
    struct project project = changed_project("echo edited > one; touch /tmp/own");
    const char *same_id = text("'id': '%s', 'workingDir': '/work'", hutch_sandbox_id(project.box));
    hutch_sandbox *elsewhere =
        sandbox_from(text("{%s, 'reviewVolumes': {'%s': '/other'}}", same_id, project.directory));
    assert_fails(hutch_sandbox_replace(elsewhere, NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "cannot be kept");
    output_of(project.box, "test -e /tmp/own");
    assert_fails(hutch_sandbox_replace(opened(hutch_sandbox_id(project.box)), NULL, &error),
                 HUTCH_EINVALID, "hutch_sandbox_new");

    project.box = sandbox_from(text("{%s, 'reviewVolumes': {'%s': '/work'}, 'env': {'A': 'new'}}",
                                    same_id, project.directory));
    assert_fails(hutch_sandbox_start(project.box, NULL, NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "env");
    assert_ok(hutch_sandbox_replace(project.box, NULL, &error));
    assert_int_equal(start(project.box), HUTCH_CREATED);
    assert_string_equal(output_of(project.box, "test ! -e /tmp/own && echo $A && cat one"),
                        "new\nedited\n");
    assert_string_equal(diff_of(project).summary, "modified one;");
    assert_ok(hutch_review_check_commits(project.box, NULL, &error));
    assert_ok(hutch_sandbox_destroy(project.box, HUTCH_DESTROY_FORCE, NULL, &error));
}
