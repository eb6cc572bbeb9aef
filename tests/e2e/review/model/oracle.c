#include "e2e/review/model/oracle.h"

#define EXECUTABLE "executable\n"
#define FILES "find . -name .git -prune -o -type f "
#define LIST_TREE FILES "-exec grep -H '' {} +; " FILES "-perm -100 -print | sed 's/$/:executable/'"

json_t *tree_on_host(const char *directory)
{
    return files_from_grep(host_output(directory, LIST_TREE));
}

json_t *tree_in_sandbox(hutch_sandbox *sandbox)
{
    return files_from_grep(output_of(sandbox, LIST_TREE));
}

/* Writes a commit for `git fast-import`. Each branch but "base" starts from that one. */
static void write_commit(FILE *stream, const char *branch, const json_t *tree)
{
    fprintf(stream, "commit refs/heads/%s\ncommitter T <t@example.org> 0 +0000\ndata %zu\n%s\n",
            branch, strlen(branch), branch);
    if (strcmp(branch, "base") != 0)
        fputs("from refs/heads/base\ndeleteall\n", stream);
    const char *path;
    json_t *value;
    json_object_foreach((json_t *)tree, path, value) {
        const char *content = json_string_value(value);
        const char *mark = strstr(content, EXECUTABLE);
        int length = (int)(mark ? (size_t)(mark - content) : strlen(content));
        fprintf(stream, "M %s inline %s\ndata %d\n%.*s\n", mark ? "755" : "644", path, length,
                length, content);
    }
}

static bool has_tree_conflict(const char *messages)
{
    for (const char *at = messages; (at = strstr(at, "CONFLICT (")); at++)
        if (strncmp(at, "CONFLICT (content)", strlen("CONFLICT (content)")) != 0)
            return true;
    return false;
}

struct git_merge git_merge(const json_t *base, const json_t *host, const json_t *sandbox,
                           uint64_t flags)
{
    const char *directory = host_directory();
    FILE *stream = fopen(text("%s/commits", directory), "w");
    assert_non_null(stream);
    write_commit(stream, "base", base);
    write_commit(stream, "host", host);
    write_commit(stream, "sandbox", sandbox);
    assert_int_equal(fclose(stream), 0);

    const char *option = "";
    if (flags == HUTCH_CONFLICT_HOST)
        option = "-X ours";
    if (flags == HUTCH_CONFLICT_SANDBOX)
        option = "-X theirs";
    const char *messages = host_output(
        directory,
        text("git init -q --template= -b none work; cd work\n"
             "git -c core.fsync=none fast-import --quiet <../commits; git checkout -q host\n"
             "git -c merge.directoryRenames=false merge --no-commit %s sandbox 2>&1 || [ $? = 1 ]",
             option));
    const char *work = text("%s/work", directory);
    /* Git labels its markers with the branches, and after a rename with the paths too. */
    const char *unmerged =
        host_output(work, "for path in $(git diff --name-only --diff-filter=U); do echo ./$path:\n"
                          "[ ! -f $path ] || sed -i 's/^<<<<<<< .*/<<<<<<< host/; "
                          "s/^>>>>>>> .*/>>>>>>> sandbox/' $path; done");
    return (struct git_merge){ tree_on_host(work), files_from_grep(unmerged),
                               has_tree_conflict(messages) };
}

json_t *git_ignored(const char *project, const json_t *paths)
{
    const char *directory = host_directory();
    FILE *list = fopen(text("%s/paths", directory), "w");
    assert_non_null(list);
    const char *path;
    json_t *value;
    json_object_foreach((json_t *)paths, path, value)
        fprintf(list, "%s\n", path);
    assert_int_equal(fclose(list), 0);
    return files_from_grep(host_output(
        project,
        text(
            "d='%s'; [ -d .git ] || { export GIT_DIR=\"$d/empty\" GIT_WORK_TREE=.; git init -q; }\n"
            "git check-ignore --stdin <\"$d/paths\" >\"$d/ignored\" || [ $? = 1 ]\n"
            "sed 's|.*|./&:|' \"$d/ignored\"",
            directory)));
}
