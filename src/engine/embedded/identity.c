#include "engine/embedded/identity.h"

#include <linux/magic.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

#define USER_XATTRS "user"
#define TRUSTED_XATTRS "trusted"

enum { SUBID_FILE_MAX = 16 << 20 };

/* The kernel gives its first user namespace this inode number. One that has no user namespaces has
 * no such file. */
static bool is_in_host_user_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/user", &status) < 0 || status.st_ino == 0xeffffffd;
}

struct hutch__identity hutch__identity_current(void)
{
    uid_t uid = geteuid();
    bool is_host_root = uid == 0 && is_in_host_user_namespace();
    return (struct hutch__identity){
        .is_rootless = uid != 0,
        .is_host_root = is_host_root,
        /* Only the host's root may read or write trusted attributes. */
        .xattr_prefix = is_host_root ? TRUSTED_XATTRS : USER_XATTRS,
        .root_uid = uid,
        .root_gid = getegid(),
    };
}

static bool has_user_xattrs(const struct hutch__identity *identity)
{
    return strcmp(identity->xattr_prefix, USER_XATTRS) == 0;
}

json_t *hutch__identity_to_json(const struct hutch__identity *identity)
{
    return json_pack("{sb ss sI sI}", "userNamespace", has_user_xattrs(identity), "xattrPrefix",
                     identity->xattr_prefix, "rootUid", (json_int_t)identity->root_uid, "rootGid",
                     (json_int_t)identity->root_gid);
}

int hutch__identity_from_json(const json_t *stored, struct hutch__identity *out, hutch_error **err)
{
    /* If no identity is stored, the files are taken to belong to the state directory's owner. That
     * is the caller, since hutch opens no other user's state directory. */
    *out = hutch__identity_current();
    if (!stored)
        return 0;

    const char *prefix = hutch__json_string_or(stored, "xattrPrefix", "");
    bool is_user_prefix = strcmp(prefix, USER_XATTRS) == 0;
    if (!json_is_boolean(json_object_get(stored, "userNamespace")) ||
        (!is_user_prefix && strcmp(prefix, TRUSTED_XATTRS) != 0))
        return hutch__fail(err, HUTCH_ESTATE,
                           "its stored identity is damaged; delete it, and create it again");
    out->xattr_prefix = is_user_prefix ? USER_XATTRS : TRUSTED_XATTRS;
    return 0;
}

int hutch__identity_of_document(const json_t *document, struct hutch__identity *out,
                                hutch_error **err)
{
    return hutch__identity_from_json(json_object_get(document, "identity"), out, err);
}

int hutch__identity_for_access(const json_t *document, struct hutch__identity *out,
                               hutch_error **err)
{
    HUTCH_TRY(hutch__identity_of_document(document, out, err));
    /* This happens when root's state directory is given to a normal user. The kernel hides
     * overlayfs's "trusted" extended attributes from that user, so a diff or a checkpoint would
     * silently lose deletions. */
    if (out->is_rootless && !has_user_xattrs(out))
        return hutch__fail(
            err, HUTCH_ESTATE,
            "root created the sandbox, and a normal user cannot read its files "
            "correctly; give HUTCH_HOME back to root, or destroy the sandbox with --force");
    return 0;
}

/* Reads the user's first range from /etc/subuid or /etc/subgid, whose lines are OWNER:FIRST:COUNT
 * with a name or an id as OWNER. The range is not usable if the user has none or may not read the
 * file, or if the program `mapper` is not installed. */
static int read_range(const char *path, const char *mapper, const struct passwd *user,
                      struct hutch__id_range *range, hutch_error **err)
{
    range->is_usable = false;
    if (access(path, R_OK) < 0)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__file_read(path, SUBID_FILE_MAX, &text, err));
    char id[16];
    snprintf(id, sizeof(id), "%u", user->pw_uid);
    for (char *rest = text.data; rest;) {
        const char *line = strsep(&rest, "\n");
        char owner[256];
        if (sscanf(line, "%255[^:]:%23[0-9]:%23[0-9]", owner, range->first, range->count) != 3)
            continue;
        if (strcmp(owner, user->pw_name) == 0 || strcmp(owner, id) == 0) {
            range->is_usable = hutch__path_find_program(mapper, &range->mapper);
            break;
        }
    }
    return 0;
}

int hutch__identity_find_subordinate_ids(const struct hutch__identity *identity,
                                         struct hutch__subordinate_ids *out, hutch_error **err)
{
    /* A normal user's container has only one id, unless both ranges are found below. */
    out->has_one_id = identity->is_rootless;
    if (!identity->is_rootless || identity->keeps_one_id)
        return 0;
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[4096];
    errno = getpwuid_r(identity->root_uid, &entry, strings, sizeof(strings), &user);
    /* Name services report an unknown user with many different errors, so only a lack of resources
     * counts as a failure. */
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return hutch__fail_errno(err, "cannot look up user %u", identity->root_uid);
    if (!user)
        return 0;
    HUTCH_TRY(read_range("/etc/subuid", "newuidmap", user, &out->users, err));
    HUTCH_TRY(read_range("/etc/subgid", "newgidmap", user, &out->groups, err));
    out->has_one_id = !out->users.is_usable || !out->groups.is_usable;
    return 0;
}

int hutch__identity_has_one_id(const struct hutch__identity *identity, bool *out, hutch_error **err)
{
    struct hutch__subordinate_ids ids;
    HUTCH_TRY(hutch__identity_find_subordinate_ids(identity, &ids, err));
    *out = ids.has_one_id;
    return 0;
}

bool hutch__is_cgroup_v2(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

static bool has_user_systemd(uid_t uid)
{
    return access(hutch__path(HUTCH_USER_CGROUP_FORMAT, uid, uid).text, W_OK) == 0 &&
           access(hutch__path(HUTCH_USER_RUNTIME_FORMAT "/bus", uid).text, F_OK) == 0;
}

enum hutch__cgroup_manager hutch__identity_cgroup_manager(const struct hutch__identity *identity)
{
    bool is_v2 = hutch__is_cgroup_v2(HUTCH_CGROUP_ROOT);
    if (identity->is_rootless) {
        if (is_v2 && has_user_systemd(identity->root_uid))
            return HUTCH_CGROUP_MANAGER_USER_SYSTEMD;
        return HUTCH_CGROUP_MANAGER_NONE;
    }
    if (is_v2 && access("/run/systemd/system", F_OK) == 0)
        return HUTCH_CGROUP_MANAGER_SYSTEMD;
    return HUTCH_CGROUP_MANAGER_CGROUPFS;
}

json_t *hutch__ids_to_json(struct hutch__ids ids)
{
    return json_pack("[II]", (json_int_t)ids.uid, (json_int_t)ids.gid);
}

struct hutch__ids hutch__ids_from_json(const json_t *pair)
{
    return (struct hutch__ids){ .uid = (uid_t)json_integer_value(json_array_get(pair, 0)),
                                .gid = (gid_t)json_integer_value(json_array_get(pair, 1)) };
}
