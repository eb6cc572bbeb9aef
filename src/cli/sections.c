#include "cli/sections.h"

#include <string.h>

struct walk {
    const struct flags *flags;
    section_flag_fn visit;
    const char *heading; /* of the current section, until its first flag has been visited */
    bool visited[FLAGS_MAX];
};

static const char *next_name(const char *names)
{
    names += strcspn(names, " ");
    return names + strspn(names, " ");
}

static bool first_name_is(const char *names, const char *flag)
{
    size_t length = strcspn(names, " ");
    return strlen(flag) == length && strncmp(names, flag, length) == 0;
}

bool names_include(const char *names, const char *flag)
{
    for (; names && *names; names = next_name(names)) {
        if (first_name_is(names, flag))
            return true;
    }
    return false;
}

static void visit_once(struct walk *walk, size_t index)
{
    if (walk->visited[index])
        return;
    walk->visit(walk->heading, &walk->flags->items[index].option);
    walk->visited[index] = true;
    walk->heading = NULL;
}

static void visit_common_flags(struct walk *walk, const char *names)
{
    walk->heading = "Common options";
    for (; names && *names; names = next_name(names)) {
        for (size_t i = 0; i < walk->flags->count; i++) {
            if (first_name_is(names, walk->flags->items[i].option.flag))
                visit_once(walk, i);
        }
    }
}

/* The sandbox options of a group come before the flags that only the command line has. */
static void visit_group(struct walk *walk, const char *group, bool sandbox_options)
{
    for (size_t i = 0; i < walk->flags->count; i++) {
        const hutch_option *option = &walk->flags->items[i].option;
        bool is_in_group = option->group && strcmp(option->group, group) == 0;
        if (is_in_group && (option->key != NULL) == sandbox_options)
            visit_once(walk, i);
    }
}

void sections_visit(const struct verb *verb, const struct flags *flags, section_flag_fn visit)
{
    struct walk walk = { .flags = flags, .visit = visit, .heading = "Options" };
    /* The other verbs have so few flags that one list is easier to read. */
    if (verb->takes & TAKES_SANDBOX_OPTIONS) {
        visit_common_flags(&walk, verb->common_flags);
        for (size_t i = 0; hutch_option_group_at(i); i++) {
            const char *group = hutch_option_group_at(i);
            walk.heading = group;
            visit_group(&walk, group, true);
            visit_group(&walk, group, false);
        }
        walk.heading = "Other options";
    }
    for (size_t i = 0; i < flags->count; i++)
        visit_once(&walk, i);
}
