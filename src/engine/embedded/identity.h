/* Who runs a container, and what follows from that. This file is the only one in the engine that
 * asks who the caller is.
 *
 * The host's root prepares containers with its own privileges. A normal user does so in a user
 * namespace in which that user is root. In either case the container then gets a user namespace of
 * its own (id_maps.h).
 *
 * The prefix of overlayfs's extended attributes is a fact about a container's files: read with
 * another prefix, a layer would silently lose its deletions. So it is kept in, and read from, the
 * JSON document of each container and checkpoint.
 *
 * Everything else is looked up again at each start, since it can legitimately change. An
 * administrator may add subordinate ids (/etc/subuid and /etc/subgid) or install systemd later, and
 * the kernel lets a process map only the ids that it has now. The stored "userNamespace", "rootUid"
 * and "rootGid" only record who created the files. */
#pragma once

#include <sys/types.h>

#include "base/json/json.h"
#include "base/path.h"

struct hutch__ids {
    uid_t uid;
    gid_t gid;
};

/* In JSON the ids are a pair. Anything else reads as 0:0. */
json_t *hutch__ids_to_json(struct hutch__ids ids);
struct hutch__ids hutch__ids_from_json(const json_t *pair);

/* Root of a user namespace, as in a rootless container, has neither of the first two flags. */
struct hutch__identity {
    bool is_rootless;         /* the caller is a normal user */
    bool is_host_root;        /* the caller can make idmapped mounts */
    bool keeps_one_id;        /* the caller's subordinate ids are not to be used */
    const char *xattr_prefix; /* "user" or "trusted", as in "user.overlay.opaque"; static */
    uid_t root_uid;           /* the caller's ids, which own root's files on the disk */
    gid_t root_gid;
};

/* The identity that a container gets if it is created now. */
struct hutch__identity hutch__identity_current(void);
/* The value of "identity" in a stored document. Returns NULL if memory runs out. */
json_t *hutch__identity_to_json(const struct hutch__identity *identity);
/* Reads that value, and fails with HUTCH_ESTATE if it is damaged. `stored` is NULL for a document
 * that has no identity. */
int hutch__identity_from_json(const json_t *stored, struct hutch__identity *out, hutch_error **err);
/* Does the same for the member "identity" of a container's or a checkpoint's whole document. */
int hutch__identity_of_document(const json_t *document, struct hutch__identity *out,
                                hutch_error **err);
/* Does the same, for a caller that is about to mount or read the container's files. It also fails
 * if root created the container and the caller is a normal user, who cannot read the overlay's
 * "trusted" attributes. */
int hutch__identity_for_access(const json_t *document, struct hutch__identity *out,
                               hutch_error **err);

/* A range of subordinate ids on the host, which are mapped to the container's ids from 1
 * upwards. */
struct hutch__id_range {
    bool is_usable;
    struct hutch__path mapper; /* newuidmap or newgidmap */
    char first[24];
    char count[24];
};

struct hutch__subordinate_ids {
    /* True if root is the only user in a container, so that all of its files belong to the caller.
     * The ranges are set only if this is false and the caller is a normal user. */
    bool has_one_id;
    struct hutch__id_range users;
    struct hutch__id_range groups;
};

/* For a normal user, this reads the user database, /etc/subuid and /etc/subgid. */
int hutch__identity_find_subordinate_ids(const struct hutch__identity *identity,
                                         struct hutch__subordinate_ids *out, hutch_error **err);
/* Gives only `has_one_id`, from the same files. */
int hutch__identity_has_one_id(const struct hutch__identity *identity, bool *out,
                               hutch_error **err);

#define HUTCH_CGROUP_ROOT "/sys/fs/cgroup"
/* Where a normal user's own systemd keeps its cgroups and its D-Bus. Each %u is the user's id. */
#define HUTCH_USER_CGROUP_FORMAT HUTCH_CGROUP_ROOT "/user.slice/user-%u.slice/user@%u.service"
#define HUTCH_USER_RUNTIME_FORMAT "/run/user/%u"

/* The program that creates a container's cgroup. It is chosen again at each start. */
enum hutch__cgroup_manager {
    HUTCH_CGROUP_MANAGER_NONE,
    HUTCH_CGROUP_MANAGER_CGROUPFS, /* the runner itself */
    HUTCH_CGROUP_MANAGER_SYSTEMD,
    HUTCH_CGROUP_MANAGER_USER_SYSTEMD,
};

enum hutch__cgroup_manager hutch__identity_cgroup_manager(const struct hutch__identity *identity);
/* Whether `path` lies on a file system of cgroup v2. */
bool hutch__is_cgroup_v2(const char *path);
