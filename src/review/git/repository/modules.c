#include "review/git/repository/modules.h"

#include "review/git/repository/files.h"

enum { NAME_MAX_BYTES = 255 };

struct search {
    hutch__module_visitor *visit;
    void *context;
    struct hutch__buf name;
};

/* NOLINTNEXTLINE(misc-no-recursion): the length of the name is limited */
static int search_entry(struct search *search, int parent, const char *entry, hutch_error **err)
{
    if (search->name.failed)
        return hutch__fail_memory(err);
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(parent, entry);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return 0;
    HUTCH_AUTO_NAMES(names);
    if (fd < 0 || !hutch__names_read(fd, &names))
        return hutch__git_fail_file("read", entry, err);
    if (search->name.length > NAME_MAX_BYTES)
        return hutch__fail(err, HUTCH_ELIMIT, "the name of a submodule has more than %d bytes",
                           NAME_MAX_BYTES);
    if (search->name.length && hutch__git_has_entry(fd, "HEAD"))
        return search->visit(search->context, fd, search->name.data, err);
    int r = 0;
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        size_t length = hutch__path_push(&search->name, names.items[i]);
        r = search_entry(search, fd, names.items[i], err);
        hutch__path_pop(&search->name, length);
    }
    return r;
}

int hutch__git_visit_modules(int git_dir, hutch__module_visitor *visit, void *context,
                             hutch_error **err)
{
    struct search search = { .visit = visit, .context = context };
    int r = search_entry(&search, git_dir, "modules", err);
    hutch__buf_clear(&search.name);
    return r;
}
