#include "e2e/review/model/world.h"

#define LIST_FILES "find . -type f -exec grep -H '' {} +"

unsigned random_below(struct world *world, unsigned limit)
{
    return (unsigned)((next_random(&world->seed) >> 16) % limit);
}

const char *random_path(struct world *world)
{
    const char *path = text("%c", 'a' + random_below(world, 6));
    for (unsigned depth = random_below(world, 3); depth; depth--)
        path = text("%s/%c", path, 'a' + random_below(world, 2));
    return path;
}

static const char *random_edit(struct world *world, enum editor editor)
{
    const char *path = random_path(world);
    const char *other = random_path(world);
    const char *line = text("'<%u>%s'", world->lines++, repeated('.', random_below(world, 700)));
    switch (random_below(world, editor == ON_HOST_FILES_ONLY ? 6 : 11)) {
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
        return text("chmod %s %s", random_below(world, 2) ? "750" : "755", path);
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
    /* NOLINTNEXTLINE(cert-env33-c): the script is the test's own */
    assert_int_equal(
        system(text("cd '%s' || exit; {\n%s\n} 2>/dev/null; :", world->project, script)), 0);
}

void world_begin(struct world *world, uint64_t seed, const char *script)
{
    *world = (struct world){ seed, seed * 0x9e3779b97f4a7c15ULL + 1, .project = host_directory() };
    run_on_host(world, script ? script : random_edits(world, 25, ON_HOST));
    world->host = snapshot_of(world->project);
    for (size_t i = 0; i < REVIEWERS; i++) {
        hutch_sandbox *sandbox = sandbox_from(
            text("{'network': 'none', 'reviewVolumes': {'%s': '/workspace'}}", world->project));
        start(sandbox);
        world->reviewers[i] = (struct reviewer){ sandbox,      false,        new_object(),
                                                 new_object(), new_object(), new_object() };
        renew(world, &world->reviewers[i], NULL);
    }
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
    json_t *edited = differences(before.files, world->host.files);
    json_t *touched = differences(before.stamps, world->host.stamps);
    for (size_t i = 0; i < REVIEWERS; i++) {
        struct reviewer *reviewer = &world->reviewers[i];
        const char *path;
        json_t *value;
        /* A file that has come and gone again leaves nothing to lose. */
        json_object_foreach(edited, path, value)
            if (!json_object_get(world->host.files, path))
                json_object_del(reviewer->edited, path);
            else if (reviewer != author)
                json_object_set(reviewer->edited, path, json_object_get(world->host.files, path));
        add_unless_own(reviewer->touched, touched, reviewer == author ? own : NULL);
        reviewer->is_stale = true;
        release_what_arrived(world, reviewer);
    }
}

void edit_on_host(struct world *world, const char *script)
{
    run_on_host(world, script);
    observe_host(world, NULL, NULL);
}

void edit_in_sandbox(struct world *world, struct reviewer *reviewer, const char *script)
{
    if (reviewer->is_stale)
        assert_ok(hutch_sandbox_stop(reviewer->sandbox, NULL, &error));
    reviewer->is_stale = false;
    json_t *before = files_from_grep(output_of(reviewer->sandbox, LIST_FILES));
    const char *path;
    json_t *content;
    json_object_foreach(reviewer->written, path, content)
        require(world, json_equal(content, json_object_get(before, path)),
                "the sandbox has lost what it wrote to %s", path);
    json_t *after = files_from_grep(
        output_of(reviewer->sandbox, text("{\n%s\n} 2>/dev/null; " LIST_FILES, script)));
    json_t *changed = differences(before, after);
    json_object_foreach(changed, path, content)
        if (json_object_get(after, path))
            json_object_set(reviewer->written, path, json_object_get(after, path));
        else
            json_object_del(reviewer->written, path);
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

void renew(const struct world *world, struct reviewer *reviewer, const char *path)
{
    const char *file;
    json_t *content;
    json_object_foreach(world->host.files, file, content)
        if (is_within(file, path))
            json_object_set(reviewer->base, file, content);
    forget_within(reviewer->edited, path);
    forget_within(reviewer->touched, path);
}
