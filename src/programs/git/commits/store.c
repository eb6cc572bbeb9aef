#include "programs/git/commits/store.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

enum { OBJECT_MAX_GIB = 1, MEMORY_MAX_GIB = 6, TAG_DEPTH_MAX = 32 };
/* The processor time for reading one object is this, and a second more for each 8 MiB. */
enum { READ_SECONDS = 3 };

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SHADOW_MEMORY
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SHADOW_MEMORY
#endif

/* A few bytes of a pack can describe a base of any size for a small object. A sanitizer maps far
 * more than the limit for itself. */
static void limit_memory(void)
{
#ifndef HAS_SHADOW_MEMORY
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return;
    limit.rlim_cur = HUTCH_MIN(limit.rlim_cur, (rlim_t)MEMORY_MAX_GIB << 30);
    setrlimit(RLIMIT_DATA, &limit);
#endif
}

static bool open_objects(git_odb **out, const char *path)
{
    return (*path ? git_odb_open(out, path) : git_odb_new(out)) == 0;
}

int store_open(struct store *store, struct hutch__reader *in, hutch_error **err)
{
    const char *host = hutch__read_string(in);
    const char *quarantine = hutch__read_string(in);
    const char *shallow = hutch__read_string(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));
    limit_memory();
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 1);
    if (!open_objects(&store->host, host) || !open_objects(&store->all, host))
        return hutch__git_fail(err, HUTCH_ESTATE, "cannot open the objects of the host");
    /* An alternate is searched last, so no file of the sandbox can hide one of the host. */
    if (*quarantine && git_odb_add_disk_alternate(store->all, quarantine) < 0)
        return hutch__git_fail(err, HUTCH_ESTATE, "cannot open the objects of the sandbox");
    struct hutch__reader lines = { .next = shallow, .left = strlen(shallow) };
    git_oid id;
    while (read_id_line(&lines, "", &id))
        if (!id_map_add(&store->shallow, &id))
            return hutch__fail_memory(err);
    return 0;
}

void store_clear(struct store *store)
{
    git_odb_free(store->host);
    git_odb_free(store->all);
    id_map_clear(&store->shallow);
}

bool store_host_has(const struct store *store, const git_oid *id)
{
    return git_odb_exists_ext(store->host, id, GIT_ODB_LOOKUP_NO_REFRESH) == 1;
}

bool store_has(const struct store *store, const git_oid *id)
{
    return git_odb_exists_ext(store->all, id, GIT_ODB_LOOKUP_NO_REFRESH) == 1;
}

void object_clear(struct object *object)
{
    git_odb_object_free(object->handle);
    *object = (struct object){ 0 };
}

static int fail_to_read(int result, const git_oid *id, hutch_error **err)
{
    if (result == GIT_ENOTFOUND)
        return hutch__fail(err, HUTCH_ENOT_FOUND, "the object %s is missing", git_oid_tostr_s(id));
    return hutch__git_fail(err, HUTCH_ESTATE, "the object %s is damaged", git_oid_tostr_s(id));
}

static int check_type(const git_oid *id, git_object_t found, git_object_t wanted, hutch_error **err)
{
    if (wanted == GIT_OBJECT_ANY || found == wanted)
        return 0;
    return hutch__fail(err, HUTCH_ESTATE, "the object %s is not a %s", git_oid_tostr_s(id),
                       git_object_type2string(wanted));
}

int store_examine(const struct store *store, const git_oid *id, git_object_t type, size_t *size,
                  hutch_error **err)
{
    git_object_t found;
    int result = git_odb_read_header(size, &found, store->all, id);
    return result < 0 ? fail_to_read(result, id, err) : check_type(id, found, type, err);
}

static void exit_from_endless_read(int signal_number)
{
    static const char message[] = "an object cannot be read to its end; `git fsck` finds it\n";
    (void)signal_number;
    _exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? 2 : 1);
}

/* libgit2 loops for ever on a loose object that has been cut short. */
static int read_in_time(const struct store *store, const git_oid *id, size_t size,
                        git_odb_object **out)
{
    signal(SIGVTALRM, exit_from_endless_read);
    struct itimerval timer = { .it_value.tv_sec = READ_SECONDS + (time_t)(size >> 23) };
    setitimer(ITIMER_VIRTUAL, &timer, NULL);
    int result = git_odb_read(out, store->all, id);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){ 0 }, NULL);
    return result;
}

int store_read(const struct store *store, const git_oid *id, git_object_t type, struct object *out,
               hutch_error **err)
{
    size_t size;
    HUTCH_TRY(store_examine(store, id, type, &size, err));
    if (size > (size_t)OBJECT_MAX_GIB << 30)
        return hutch__fail(err, HUTCH_ELIMIT, "the object %s has more than %d GiB",
                           git_oid_tostr_s(id), OBJECT_MAX_GIB);
    int result = read_in_time(store, id, size, &out->handle);
    if (result < 0)
        return fail_to_read(result, id, err);
    out->type = git_odb_object_type(out->handle);
    out->bytes.next = git_odb_object_data(out->handle);
    out->bytes.left = git_odb_object_size(out->handle);
    return check_type(id, out->type, type, err);
}

int store_peel(const struct store *store, git_oid *id, bool *is_commit, hutch_error **err)
{
    for (int depth = 0; depth < TAG_DEPTH_MAX; depth++) {
        AUTO_OBJECT(object);
        HUTCH_TRY(store_read(store, id, GIT_OBJECT_ANY, &object, err));
        *is_commit = object.type == GIT_OBJECT_COMMIT;
        if (object.type != GIT_OBJECT_TAG)
            return 0;
        if (!read_id_line(&object.bytes, "object ", id))
            break;
    }
    return hutch__fail(err, HUTCH_ESTATE, "the tag %s is malformed", git_oid_tostr_s(id));
}

git_oid read_id(struct hutch__reader *in)
{
    git_oid id = { 0 };
    const char *text = hutch__read_string(in);
    if (*text && (strlen(text) != ID_DIGITS || git_oid_fromstr(&id, text) < 0))
        in->failed = true;
    return id;
}
