#include "e2e/review/model/sides.h"

enum { FILE_LINES = 24, FIRST_FILES = 14 };

#define TOPS WORDS("src", "lib", "out", "doc")
#define MIDDLES WORDS("", "", "build/", "gen/")
#define NAMES WORDS("a.c", "b.c", "c.c", "d.c", "a.log", "b.log")

static json_t *all_paths(void)
{
    json_t *paths = new_object();
    for (const char *const *name = NAMES; *name; name++) {
        json_object_set(paths, *name, json_true());
        for (const char *const *top = TOPS; *top; top++)
            for (const char *const *middle = MIDDLES; *middle; middle++)
                json_object_set(paths, text("%s/%s%s", *top, *middle, *name), json_true());
    }
    return paths;
}

static const char *random_new_path(void)
{
    const char *name = random_word(NAMES);
    if (one_in(5))
        return name;
    const char *middle = random_word(MIDDLES);
    return text("%s/%s%s", one_in(4) ? random_word(TOPS) : "src", middle, name);
}

/* The choice does not depend on the order in which a directory lists its files. */
static const char *random_file(const json_t *tree)
{
    const char *files[128];
    unsigned count = 0;
    const char *path;
    json_t *value;
    json_t *paths = all_paths();
    json_object_foreach(paths, path, value)
        if (json_object_get(tree, path))
            files[count++] = path;
    return count ? files[random_below(count)] : random_new_path();
}

static const char *new_file(struct sides *sides, const char *path)
{
    return text("mkdir -p $(dirname %s); seq %d | sed 's/.*/line & of <%u>/' >%s", path, FILE_LINES,
                sides->lines++, path);
}

static const char *random_text_edit(struct sides *sides, const json_t *tree)
{
    const char *file = random_file(tree);
    const char *other = random_new_path();
    unsigned at = 1 + random_below(FILE_LINES);
    unsigned choice = random_below(24);
    if (choice < 9)
        return text("sed -i '%us/.*/changed <%u>/' %s", at, sides->lines++, file);
    if (choice < 12)
        return text("sed -i '%ui inserted <%u>' %s", at, sides->lines++, file);
    if (choice < 14)
        return text("sed -i %ud %s", at, file);
    if (choice < 17)
        return text("[ -e %s ] || { mkdir -p $(dirname %s); mv %s %s; }", other, other, file,
                    other);
    if (choice < 20)
        return text("[ -e %s ] || { %s; }", other, new_file(sides, other));
    if (choice == 20)
        return text("chmod %s %s", one_in(3) ? "644" : "755", file);
    if (choice == 21)
        return text("rm %s", file);
    const char *from = random_word(TOPS);
    const char *to = random_word(TOPS);
    if (one_in(6))
        return text("rm -r %s", from);
    return text("[ -e %s ] || mv %s %s", to, from, to);
}

const char *random_text_edits(struct sides *sides, const json_t *tree, unsigned count)
{
    const char *script = "";
    for (unsigned i = 0; i < count; i++)
        script = text("%s%s\n", script, random_text_edit(sides, tree));
    return script;
}

static json_t *part_of(const struct sides *sides, const json_t *tree, bool is_ignored)
{
    json_t *part = new_object();
    const char *path;
    json_t *content;
    json_object_foreach((json_t *)tree, path, content)
        if ((json_object_get(sides->ignored, path) != NULL) == is_ignored)
            json_object_set(part, path, content);
    return part;
}

void sides_begin(struct sides *sides)
{
    *sides = (struct sides){ .project = host_directory(),
                             .sandbox_ignored = new_object(),
                             .users_lines = new_object(),
                             .agents_lines = new_object() };
    const char *const *rules = WORDS("*.log", "build/", "/out", "!a.log", "src/gen/*", "!b.c",
                                     "**/gen/d.c", "src/*.log", "[bc].log");
    const char *script = "";
    for (unsigned i = 0; i < 3; i++)
        script = text("%secho '%s' >>.gitignore\n", script, random_word(rules));
    for (unsigned i = 0; i < FIRST_FILES; i++)
        script = text("%s%s\n", script, new_file(sides, random_new_path()));
    /* Some of the tracked files match the rules. */
    if (current_seed() % 2)
        script = text("%sgit init -q; git add .; find * -name 'a.*' | xargs -r git add -f", script);
    run_on_the_host(sides, script);
    sides->ignored = git_ignored(sides->project, all_paths());
    run_on_the_host(sides, ":");
    sides->now.base = sides->now.sandbox = sides->now.host;
    sides->sandbox = start_reviewing(sides->project);
}

void run_on_the_host(struct sides *sides, const char *script)
{
    trace("on the host:\n%s", script);
    host_output(sides->project, best_effort(script));
    json_t *tree = tree_on_host(sides->project);
    json_t *earlier_lines = lines_of(sides->now.host);
    sides->now.host = part_of(sides, tree, false);
    const char *line;
    json_t *value;
    json_t *lines = lines_of(sides->now.host);
    json_object_foreach(lines, line, value)
        if (!json_object_get(earlier_lines, line) && !json_object_get(sides->agents_lines, line))
            json_object_set(sides->users_lines, line, value);
    sides->host_ignored = part_of(sides, tree, true);
}

void run_in_the_sandbox(struct sides *sides, const char *script)
{
    trace("in the sandbox:\n%s", script);
    json_t *before = tree_in_sandbox(sides->sandbox);
    require_equal_trees("the sandbox before a command", part_of(sides, before, false),
                        sides->now.sandbox);
    output_of(sides->sandbox, best_effort(script));
    json_t *after = tree_in_sandbox(sides->sandbox);
    json_t *earlier_lines = lines_of(sides->now.sandbox);
    sides->now.sandbox = part_of(sides, after, false);
    const char *line;
    json_t *value;
    json_t *changed_lines = differences(earlier_lines, lines_of(sides->now.sandbox));
    json_object_foreach(changed_lines, line, value) {
        json_object_set(sides->agents_lines, line, value);
        json_object_del(sides->users_lines, line);
    }
    const char *path;
    json_t *written = part_of(sides, differences(before, after), true);
    json_object_foreach(written, path, value)
        put_file(sides->sandbox_ignored, path, json_object_get(after, path));
}

json_t *look_at_host(const struct sides *sides)
{
    json_t *tree = tree_on_host(sides->project);
    require_equal_trees("what the host ignores", part_of(sides, tree, true), sides->host_ignored);
    return part_of(sides, tree, false);
}

json_t *look_at_sandbox(const struct sides *sides)
{
    json_t *tree = tree_in_sandbox(sides->sandbox);
    const char *path;
    json_t *content;
    json_object_foreach(sides->sandbox_ignored, path, content)
        require(json_equal(content, json_object_get(tree, path)),
                "the sandbox has lost its ignored file %s", path);
    return part_of(sides, tree, false);
}

json_t *lines_of(const json_t *tree)
{
    json_t *lines = new_object();
    const char *path;
    json_t *content;
    json_object_foreach((json_t *)tree, path, content)
        for (const char *line = json_string_value(content); *line; line = strchr(line, '\n') + 1)
            if (memchr(line, '>', strcspn(line, "\n")) && *line != '>')
                json_object_setn(lines, line, strcspn(line, "\n"), json_true());
    return lines;
}

void require_equal_trees(const char *what, const json_t *actual, const json_t *expected)
{
    json_t *wrong = differences(actual, expected);
    const char *path;
    json_t *value;
    json_object_foreach(wrong, path, value) {
        const char *is = json_string_value(json_object_get(actual, path));
        const char *should_be = json_string_value(json_object_get(expected, path));
        trace("%s is:\n%sand should be:\n%s", path, is ? is : "(missing)\n",
              should_be ? should_be : "(missing)\n");
    }
    require(!json_object_size(wrong), "%s is wrong at %s", what, names_of(wrong));
}

void put_file(json_t *tree, const char *path, json_t *content)
{
    if (content)
        json_object_set(tree, path, content);
    else
        json_object_del(tree, path);
}

bool same_file(const json_t *one, const json_t *other, const char *path)
{
    const json_t *first = json_object_get(one, path);
    const json_t *second = json_object_get(other, path);
    return first == second || json_equal(first, second);
}
