#include "cli/agent/definition.h"

#include <string.h>

#include "base/file.h"
#include "base/json/members.h"
#include "base/path.h"
#include "base/text.h"

enum { FILE_MAX_BYTES = 1 << 20, NAME_MAX_BYTES = 24, COMPANIONS_MAX = 16 };

#define TEXTS .items = HUTCH_FIELD_TEXT

static const struct hutch__field members[] = {
    HUTCH_OPTIONAL("extends", TEXT, NULL),
    HUTCH_OPTIONAL("title", TEXT, NULL),
    HUTCH_OPTIONAL("program", TEXT, NULL),
    HUTCH_OPTIONAL("arguments", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("keys", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("keyHint", TEXT, NULL),
    HUTCH_OPTIONAL("url", TEXT, NULL),
    HUTCH_OPTIONAL("urlVariable", TEXT, NULL),
    HUTCH_OPTIONAL("hosts", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("registries", BOOLEAN, NULL),
    HUTCH_OPTIONAL("env", OBJECT, NULL, TEXTS),
    HUTCH_OPTIONAL("passEnv", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("settings", OBJECT, NULL),
    HUTCH_OPTIONAL("files", OBJECT, NULL),
    HUTCH_OPTIONAL("companions", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("packageFile", TEXT, NULL),
    HUTCH_OPTIONAL("image", TEXT, NULL),
    HUTCH_OPTIONAL("install", TEXT, NULL),
    HUTCH_OPTIONAL("installEnv", ARRAY, NULL, TEXTS),
    HUTCH_OPTIONAL("resumeHint", TEXT, NULL),
    { 0 },
};

void agent_clear(struct agent *agent)
{
    json_decref(agent->document);
}

static struct hutch__path user_directory(void)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (config && *config == '/')
        return hutch__path("%s/hutch/agents", config);
    return hutch__path("%s/.config/hutch/agents", home ? home : "");
}

static const char *built_in_text(const char *name)
{
    for (const struct built_in_agent *each = built_in_agents; each->name; each++) {
        if (strcmp(each->name, name) == 0)
            return each->text;
    }
    return NULL;
}

static int parse(const char *text, size_t length, json_t **out, hutch_error **err)
{
    if (strlen(text) != length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    if (hutch__text_starts_with(text, HUTCH_BOM))
        text += strlen(HUTCH_BOM);
    HUTCH_TRY(hutch__json_parse_object(text, strlen(text), out, err));
    return hutch__fields_check(members, *out, err);
}

static int fail_unknown(const char *name, hutch_error **err)
{
    struct hutch__path directory = user_directory();
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    for (const struct built_in_agent *each = built_in_agents; each->name; each++)
        hutch__buf_printf(&names, "%s, ", each->name);
    HUTCH_AUTO_LISTING struct hutch__listing files = { 0 };
    hutch__listing_read(&files, directory.text, NULL);
    for (int i = 0; i < files.count; i++) {
        char *file = files.entries[i]->d_name;
        if (!hutch__text_ends_with(file, ".json"))
            continue;
        *strrchr(file, '.') = '\0';
        if (!built_in_text(file))
            hutch__buf_printf(&names, "%s, ", file);
    }
    return hutch__fail(err, HUTCH_EINVALID,
                       "there is no agent '%.100s'; choose one of %sor add its file to '%s'", name,
                       hutch__buf_text(&names), directory.text);
}

/* Replaces *document with the built-in agent that it extends, and adds its own members to that.
 * Lists are joined, objects are merged, and any other value is replaced. */
static int extend(json_t **document, hutch_error **err)
{
    const char *base_name = hutch__json_string(*document, "extends");
    if (!base_name)
        return 0;
    const char *text = built_in_text(base_name);
    if (!text)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'extends' must name an agent that comes with hutch, such as '%s'",
                           built_in_agents[0].name);
    json_auto_t *base = NULL;
    HUTCH_TRY(parse(text, strlen(text), &base, err));
    const char *key;
    json_t *value;
    json_object_foreach(*document, key, value) {
        json_t *inherited = json_object_get(base, key);
        int r;
        if (json_is_array(inherited))
            r = json_array_extend(inherited, value);
        else if (json_is_object(inherited))
            r = json_object_update_recursive(inherited, value);
        else
            r = json_object_set(base, key, value);
        if (r < 0)
            return hutch__fail_memory(err);
    }
    json_decref(*document);
    *document = HUTCH_TAKE(base);
    return 0;
}

static bool is_file_name(const char *text)
{
    return *text != '.' && *text != '-' &&
           hutch__text_consists_of(text, HUTCH_ALPHANUMERIC "_.+-", 1, 100);
}

static int check_file_name(const char *member, const char *text, hutch_error **err)
{
    if (text && !is_file_name(text))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' takes a file's name without a directory, and not '%.100s'", member,
                           text);
    return 0;
}

/* The text is not shown, since it may be a key that was pasted in by mistake. */
static int check_variable_name(const char *member, const char *text, hutch_error **err)
{
    if (text && (strspn(text, HUTCH_DIGITS) ||
                 !hutch__text_consists_of(text, HUTCH_ALPHANUMERIC "_", 1, 100)))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' takes the names of variables, such as MY_API_KEY, and no values",
                           member);
    return 0;
}

static int check_home_files(const char *member, json_t *files, hutch_error **err)
{
    const char *path;
    json_t *content;
    json_object_foreach(files, path, content) {
        if (!*path || !hutch__path_is_relative(path))
            return hutch__fail(err, HUTCH_EINVALID,
                               "'%s' takes paths from the agent's home, such as '.tool/config', "
                               "and not '%.100s'",
                               member, path);
        if (!json_is_string(content) && !json_is_object(content))
            return hutch__fail(err, HUTCH_EINVALID,
                               "'%.100s' in '%s' must be a string or an object", path, member);
    }
    return 0;
}

static int check(const struct agent *agent, hutch_error **err)
{
    if (!agent->program)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "'program' is missing; give the name of the agent's command, or add to a "
            "built-in agent with \"extends\": \"claude\"");
    if (!agent->url)
        return hutch__fail(err, HUTCH_EINVALID, "'url' is missing; give the base URL of its API");
    if (json_array_size(agent->companions) > COMPANIONS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "'companions' takes at most %d programs",
                           COMPANIONS_MAX);
    HUTCH_TRY(check_file_name("program", agent->program, err));
    HUTCH_TRY(check_file_name("packageFile", agent->package_file, err));
    HUTCH_TRY(check_variable_name("urlVariable", agent->url_variable, err));
    size_t i;
    const char *name;
    json_t *value;
    json_array_foreach(agent->companions, i, value)
        HUTCH_TRY(check_file_name("companions", json_string_value(value), err));
    json_array_foreach(agent->keys, i, value)
        HUTCH_TRY(check_variable_name("keys", json_string_value(value), err));
    json_array_foreach(agent->passed_variables, i, value)
        HUTCH_TRY(check_variable_name("passEnv", json_string_value(value), err));
    json_array_foreach(agent->install_variables, i, value)
        HUTCH_TRY(check_variable_name("installEnv", json_string_value(value), err));
    json_object_foreach(agent->env, name, value)
        HUTCH_TRY(check_variable_name("env", name, err));
    HUTCH_TRY(check_home_files("settings", agent->settings, err));
    return check_home_files("files", agent->files, err);
}

static int read_members(struct agent *agent, const char *text, size_t length, hutch_error **err)
{
    HUTCH_TRY(parse(text, length, &agent->document, err));
    HUTCH_TRY(extend(&agent->document, err));
    const json_t *document = agent->document;
    agent->title = hutch__json_string_or(document, "title", agent->name);
    agent->program = hutch__json_string(document, "program");
    agent->key_hint = hutch__json_string(document, "keyHint");
    agent->url = hutch__json_string(document, "url");
    agent->url_variable = hutch__json_string(document, "urlVariable");
    agent->package_file = hutch__json_string(document, "packageFile");
    agent->image = hutch__json_string_or(document, "image", "node:22");
    agent->install = hutch__json_string(document, "install");
    agent->install_variables = json_object_get(document, "installEnv");
    agent->resume_hint = hutch__json_string(document, "resumeHint");
    agent->arguments = json_object_get(document, "arguments");
    agent->keys = json_object_get(document, "keys");
    agent->hosts = json_object_get(document, "hosts");
    agent->env = json_object_get(document, "env");
    agent->passed_variables = json_object_get(document, "passEnv");
    agent->settings = json_object_get(document, "settings");
    agent->files = json_object_get(document, "files");
    agent->companions = json_object_get(document, "companions");
    agent->reaches_registries = !json_is_false(json_object_get(document, "registries"));
    return check(agent, err);
}

int agent_load(const char *name, struct agent *out, hutch_error **err)
{
    out->name = name;
    if (!is_file_name(name))
        return fail_unknown(name, err);
    if (strlen(name) > NAME_MAX_BYTES)
        return hutch__fail(err, HUTCH_ELIMIT, "an agent's name has at most %d characters",
                           NAME_MAX_BYTES);
    struct hutch__path path = hutch__path("%s/%s.json", user_directory().text, name);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    int r = hutch__file_read(path.text, FILE_MAX_BYTES, &text, err);
    if (r != HUTCH_ENOT_FOUND) {
        HUTCH_TRY(r);
        r = read_members(out, hutch__buf_text(&text), text.length, err);
        return r < 0 ? hutch__wrap(err, r, "%s", path.text) : 0;
    }
    hutch__error_clear(err);
    const char *built_in = built_in_text(name);
    return built_in ? read_members(out, built_in, strlen(built_in), err) : fail_unknown(name, err);
}
