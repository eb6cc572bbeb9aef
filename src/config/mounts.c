/* Resolves the options `volumes`, `reviewVolumes`, `tmpfs` and `mounts` into one list of mounts. */
#include <string.h>

#include "base/text.h"
#include "config/resolve.h"
#include "config/values.h"

enum { DEFAULT_TMPFS_MODE = 01777 };

/* An entry of `mounts`, such as "type=bind,source=/a,target=/b", while it is being read. The
 * functions that read it return what is wrong with it, or NULL. */
struct entry {
    const char *type;
    bool has_tmpfs_field;
    struct hutch__mount mount;
};

static const char *read_mode(const char *value, struct entry *entry)
{
    entry->has_tmpfs_field = true;
    entry->mount.mode = (unsigned)strtoul(value, NULL, 8);
    if (!hutch__text_consists_of(value, "01234567", 3, 5) || entry->mount.mode > 01777)
        return "write the mode in octal, such as 1777";
    return NULL;
}

static const char *read_size(const char *value, struct entry *entry)
{
    entry->has_tmpfs_field = true;
    size_t digits = strspn(value, HUTCH_DIGITS);
    const char *unit = value + digits;
    if (*unit && strchr("kmgtKMGT", *unit))
        unit += unit[1] == 'i' ? 2 : 1;
    if (digits <= 15 && hutch__text_is_one_of(unit, "", "b", "B", NULL))
        entry->mount.size_bytes = hutch__size_parse(value);
    else
        entry->mount.size_bytes = 0;
    return entry->mount.size_bytes ? NULL : "write the size as a number above zero, such as 64m";
}

static const char *read_source(const char *value, struct entry *entry)
{
    if (entry->mount.source)
        return "give one source";
    entry->mount.source = *value ? value : NULL;
    return NULL;
}

static const char *read_target(const char *value, struct entry *entry)
{
    if (!hutch__is_mount_target(value, strlen(value)))
        return "the target must be an absolute path with no ':' or '..'";
    if (entry->mount.target)
        return "give one target";
    entry->mount.target = value;
    return NULL;
}

static const char *read_read_only(const char *value, struct entry *entry)
{
    if (!hutch__text_is_one_of(value, "true", "1", "false", "0", NULL))
        return "readonly is true or false";
    entry->mount.read_only = hutch__text_is_one_of(value, "true", "1", NULL);
    return NULL;
}

static const char *read_field(char *field, struct entry *entry)
{
    const char *key = strsep(&field, "=");
    const char *value = field ? field : "";
    if (strcmp(key, "type") == 0) {
        entry->type = value;
        return NULL;
    }
    if (hutch__text_is_one_of(key, "source", "src", NULL))
        return read_source(value, entry);
    if (hutch__text_is_one_of(key, "target", "destination", "dst", NULL))
        return read_target(value, entry);
    if (hutch__text_is_one_of(key, "readonly", "ro", NULL))
        return read_read_only(field ? value : "true", entry);
    if (hutch__text_is_one_of(key, "size", "tmpfs-size", NULL))
        return read_size(value, entry);
    if (hutch__text_is_one_of(key, "mode", "tmpfs-mode", NULL))
        return read_mode(value, entry);
    return "its keys are type, source, target, readonly, and for a tmpfs size and mode";
}

/* Cuts `fields` into pieces in place. The strings of `entry` point into it afterwards. */
static const char *read_entry(char *fields, struct entry *entry)
{
    while (fields) {
        const char *problem = read_field(strsep(&fields, ","), entry);
        if (problem)
            return problem;
    }
    struct hutch__mount *mount = &entry->mount;
    if (!mount->target)
        return "give a target";
    if (strcmp(entry->type, "tmpfs") == 0) {
        mount->kind = HUTCH_MOUNT_TMPFS;
        return mount->source ? "a tmpfs has no source" : NULL;
    }
    if (!hutch__text_is_one_of(entry->type, "bind", "virtiofs", NULL))
        return "the type is bind or tmpfs; in the place of a named volume, bind a directory";
    if (entry->has_tmpfs_field)
        return "only a tmpfs has a size or a mode";
    if (!mount->source || *mount->source != '/')
        return "give an absolute source, or use `volumes`";
    mount->kind = HUTCH_MOUNT_BIND;
    return NULL;
}

/* Appends `mount` to the spec. Only the first `target_length` bytes of `mount.target` are its path,
 * since a suffix such as ":ro" may follow. */
static int append_mount(struct hutch__spec *spec, struct hutch__mount mount, size_t target_length,
                        hutch_error **err)
{
    if (!hutch__is_mount_target(mount.target, target_length))
        return hutch__fail_stored_option(mount.option, err);
    struct hutch__path normalized = hutch__path_normalize(mount.target, target_length);
    mount.target = hutch__spec_copy_text(spec, normalized.text, strlen(normalized.text));
    if (!mount.target)
        return hutch__fail_memory(err);
    spec->mounts.items[spec->mounts.count++] = mount;
    return 0;
}

static int add_volumes(struct hutch__spec *spec, const struct hutch__pair_list *volumes,
                       enum hutch__mount_kind kind, hutch_error **err)
{
    for (size_t i = 0; i < volumes->count; i++) {
        const char *value = volumes->items[i].value;
        size_t length = hutch__volume_path_length(value);
        struct hutch__mount mount = { .kind = kind,
                                      .option = hutch__option_of_field(spec, volumes)->public.key,
                                      .source = volumes->items[i].name,
                                      .target = value,
                                      .read_only = strcmp(value + length, ":ro") == 0 };
        if (kind == HUTCH_MOUNT_BIND && hutch__is_volume_name(mount.source)) {
            mount.kind = HUTCH_MOUNT_NAMED;
            mount.name = HUTCH_TAKE(mount.source);
        }
        HUTCH_TRY(append_mount(spec, mount, length, err));
    }
    return 0;
}

static int add_tmpfs(struct hutch__spec *spec, const char *path, hutch_error **err)
{
    struct hutch__mount mount = {
        .kind = HUTCH_MOUNT_TMPFS, .option = "tmpfs", .target = path, .mode = DEFAULT_TMPFS_MODE
    };
    return append_mount(spec, mount, strlen(path), err);
}

/* Finds the host path in an entry that hutch cannot parse, so that the path can still be checked.
 * Docker reads an entry as a line of CSV, and takes keys in any case. This cuts `fields` up. */
static const char *find_host_path(char *fields)
{
    const char *source = NULL;
    while (fields) {
        bool is_quoted = *fields == '"';
        if (is_quoted)
            fields++;
        char *value = strsep(&fields, is_quoted ? "\"" : ",");
        const char *key = strsep(&value, "=");
        if (value && strcasecmp(key, "type") == 0 && strcasecmp(value, "volume") == 0)
            return NULL;
        if (strcasecmp(key, "source") == 0 || strcasecmp(key, "src") == 0)
            source = value;
    }
    return source;
}

static int add_unparsed_entry(struct hutch__spec *spec, const char *text, const char *problem,
                              hutch_error **err)
{
    char *fields = hutch__spec_copy_text(spec, text, strlen(text));
    if (!fields)
        return hutch__fail_memory(err);
    spec->mounts.items[spec->mounts.count++] = (struct hutch__mount){
        .kind = HUTCH_MOUNT_OTHER,
        .option = "mounts",
        .text = text,
        .source = find_host_path(fields),
        .problem = problem,
    };
    return 0;
}

static int add_entry(struct hutch__spec *spec, const char *text, hutch_error **err)
{
    char *fields = hutch__spec_copy_text(spec, text, strlen(text));
    if (!fields)
        return hutch__fail_memory(err);
    struct entry entry = {
        .type = "bind",
        .mount = { .option = "mounts", .text = text, .mode = DEFAULT_TMPFS_MODE },
    };
    const char *problem = read_entry(fields, &entry);
    if (problem)
        return add_unparsed_entry(spec, text, problem, err);
    return append_mount(spec, entry.mount, strlen(entry.mount.target), err);
}

int hutch__mounts_resolve(struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__written_options *written = &spec->written;
    size_t count = written->volumes.count + written->review_volumes.count + written->tmpfs.count +
                   written->mounts.count;
    spec->mounts.items = hutch__spec_allocate(spec, count, sizeof(*spec->mounts.items));
    if (!spec->mounts.items)
        return hutch__fail_memory(err);
    HUTCH_TRY(add_volumes(spec, &written->volumes, HUTCH_MOUNT_BIND, err));
    HUTCH_TRY(add_volumes(spec, &written->review_volumes, HUTCH_MOUNT_REVIEW, err));
    for (size_t i = 0; i < written->tmpfs.count; i++)
        HUTCH_TRY(add_tmpfs(spec, written->tmpfs.items[i], err));
    for (size_t i = 0; i < written->mounts.count; i++)
        HUTCH_TRY(add_entry(spec, written->mounts.items[i], err));
    return 0;
}

size_t hutch__spec_count_mounts(const struct hutch__spec *spec, enum hutch__mount_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < spec->mounts.count; i++)
        if (spec->mounts.items[i].kind == kind)
            count++;
    return count;
}
