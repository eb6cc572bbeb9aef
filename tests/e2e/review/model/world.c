#include "e2e/review/model/world.h"

#define LIST_FILES "find . -type f -exec grep -H '' {} +"

const char *random_path(void)
{
    const char *path = text("%c", 'a' + random_below(6));
    for (unsigned depth = random_below(3); depth; depth--)
        path = text("%s/%c", path, 'a' + random_below(2));
    return path;
}

static const char *random_edit(struct world *world, enum editor editor)
{
    const char *path = random_path();
    const char *other = random_path();
    const char *line = text("'<%u>%s'", world->lines++, repeated('.', random_below(700)));
    switch (random_below(editor == ON_HOST_FILES_ONLY ? 6 : 11)) {
    case 0:
    case 1:
    case 2:
        return text("mkdir -p $(dirname %s); echo %s >%s", path, line, path);
    case 3:
        return text("echo %s >>%s", line, path);
    case 4:
        return text("rm -f %s; echo %s >%s", path, line, path);
    case 5:
        return text("rm -rf %s", path);
    case 6:
        return text("rm -rf %s; mkdir -p %s", path, path);
    case 7:
        return text("[ -e %s ] || mv %s %s", path, other, path);
    case 8:
        return text("chmod %s %s", random_below(2) ? "750" : "755", path);
    case 9:
        return text("rm -rf %s; ln -s missing/%u %s", path, world->lines, path);
    default:
        return editor == ON_HOST
                   ? text("for f in $(find * -type f | sort | head -n 1); do ln $f %s; done", path)
                   : text("for f in $(find * -type f | sort | head -n 1); do echo %s >$f; done",
                          line);
    }
}

const char *random_edits(struct world *world, unsigned count, enum editor editor)
{
    const char *script = "";
    for (unsigned i = 0; i < count; i++)
        script = text("%s%s\n", script, random_edit(world, editor));
    return script;
}

static void run_on_host(const struct world *world, const char *script)
{
    trace("on the host:\n%s", script);
    host_output(world->project, best_effort(script));
}

void world_begin(struct world *world, const char *script)
{
    *world = (struct world){ .project = host_directory() };
    run_on_host(world, script ? script : random_edits(world, 25, ON_HOST));
    world->host = snapshot_of(world->project);
    for (size_t i = 0; i < REVIEWERS; i++)
        world->reviewers[i] = (struct reviewer){ start_reviewing(world->project), new_object(),
                                                 new_object(), new_object(), new_object() };
}

void world_end(struct world *world)
{
    for (size_t i = 0; i < REVIEWERS; i++) {
        edit_in_sandbox(world, &world->reviewers[i], ":");
        assert_ok(
            hutch_sandbox_destroy(world->reviewers[i].sandbox, HUTCH_DESTROY_FORCE, NULL, &error));
    }
}

static void add_unless_own(json_t *set, json_t *paths, const json_t *own)
{
    const char *path;
    json_t *value;
    json_object_foreach(paths, path, value)
        if (!json_object_get(own, path))
            json_object_set(set, path, value);
}

/* From here on the content is the host's, to keep or to change. */
static void release_what_arrived(const struct world *world, struct reviewer *reviewer)
{
    const char *path;
    json_t *content;
    void *next;
    json_object_foreach_safe(reviewer->written, next, path, content)
        if (json_equal(content, json_object_get(world->host.files, path)))
            json_object_del(reviewer->written, path);
}

void observe_host(struct world *world, const struct reviewer *author, const json_t *own)
{
    struct snapshot before = world->host;
    world->host = snapshot_of(world->project);
    json_t *touched = differences(before.stamps, world->host.stamps);
    for (size_t i = 0; i < REVIEWERS; i++) {
        struct reviewer *reviewer = &world->reviewers[i];
        add_unless_own(reviewer->touched, touched, reviewer == author ? own : NULL);
        release_what_arrived(world, reviewer);
    }
}

void edit_on_host(struct world *world, const char *script)
{
    run_on_host(world, script);
    observe_host(world, NULL, NULL);
}

static void note_edit(const struct world *world, struct reviewer *reviewer, const char *path,
                      json_t *before, json_t *after)
{
    for (unsigned i = 0; before && i < world->lines; i++) {
        const char *line = text("<%u>", i);
        if (strstr(json_string_value(before), line) &&
            !(after && strstr(json_string_value(after), line)))
            json_object_set(reviewer->removed, line, json_true());
    }
    if (before && !json_object_get(reviewer->written, path))
        json_object_set(reviewer->given, path, before);
    /* A file that is back as it was given is no change, so the host's edits may replace it. */
    if (after && !json_equal(after, json_object_get(reviewer->given, path)))
        json_object_set(reviewer->written, path, after);
    else
        json_object_del(reviewer->written, path);
}

/* A file that the sandbox wrote is different now. That is right only if an edit or a rename of the
 * host's has been merged into it, which keeps the sandbox's own lines. */
static void check_merged(const struct world *world, struct reviewer *reviewer, const char *path,
                         json_t *files)
{
    const char *written = text("%s", json_string_value(json_object_get(reviewer->written, path)));
    require(json_object_size(reviewer->touched), "the sandbox has lost what it wrote to %s", path);
    json_object_del(reviewer->written, path);
    for (unsigned i = 0; i < world->lines; i++) {
        const char *line = text("<%u>", i);
        if (!strstr(written, line) || any_file_has(reviewer->given, line))
            continue;
        require(any_file_has(files, line), "the sandbox has lost the line %s, which it wrote to %s",
                line, path);
        const char *new_path;
        json_t *content;
        json_object_foreach(files, new_path, content)
            if (strstr(json_string_value(content), line))
                json_object_set(reviewer->written, new_path, content);
    }
}

json_t *check_work_is_kept(struct world *world, struct reviewer *reviewer)
{
    json_t *files = files_from_grep(output_of(reviewer->sandbox, LIST_FILES));
    json_t *changed = differences(reviewer->written, files);
    const char *path;
    json_t *value;
    json_object_foreach(changed, path, value)
        if (json_object_get(reviewer->written, path) &&
            !json_equal(json_object_get(reviewer->written, path), json_object_get(files, path)))
            check_merged(world, reviewer, path, files);
    release_what_arrived(world, reviewer);
    return files;
}

void edit_in_sandbox(struct world *world, struct reviewer *reviewer, const char *script)
{
    trace("in sandbox %d:\n%s", (int)(reviewer - world->reviewers), script);
    json_t *before = check_work_is_kept(world, reviewer);
    const char *path;
    json_t *content;
    json_t *after =
        files_from_grep(output_of(reviewer->sandbox, text("%s; " LIST_FILES, best_effort(script))));
    json_t *changed = differences(before, after);
    json_object_foreach(changed, path, content)
        note_edit(world, reviewer, path, json_object_get(before, path),
                  json_object_get(after, path));
    release_what_arrived(world, reviewer);
}

bool is_within(const char *path, const char *directory)
{
    if (!directory)
        return true;
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

static void forget_within(json_t *set, const char *directory)
{
    const char *path;
    json_t *value;
    void *next;
    json_object_foreach_safe(set, next, path, value)
        if (is_within(path, directory))
            json_object_del(set, path);
}

bool is_related(const json_t *set, const char *path)
{
    const char *other;
    json_t *value;
    json_object_foreach((json_t *)set, other, value)
        if (is_within(path, other) || is_within(other, path))
            return true;
    return false;
}

void renew(struct reviewer *reviewer, const char *path)
{
    forget_within(reviewer->written, path);
    forget_within(reviewer->touched, path);
    if (!path)
        json_object_clear(reviewer->removed);
}
