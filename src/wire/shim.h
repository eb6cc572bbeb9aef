/* The command line of hutch-shim, which prepares its own process and then becomes a host program,
 * or starts a container.
 *
 *   hutch-shim STEP [FIELD=VALUE...] [STEP [FIELD=VALUE...]...] [-- PROGRAM [ARGUMENT...]]
 *
 * builder.h describes one more step. The steps run in the order given. The library runs only a shim
 * that is identical to its own copy, so unlike the link protocol, this may change between versions.
 */
#pragma once

/* ---- Steps for any job ---- */

/* The first step. It closes each descriptor from `first_leaked_fd` up, and enters `directory`. The
 * shim and its program are killed when the process `parent` ends. */
#define HUTCH_SHIM_BEGIN "begin"
/* Forks, and the parent exits, so that the caller need not wait. The rest then runs in a session of
 * its own, and can outlive the caller. */
#define HUTCH_SHIM_DETACH "detach"
/* Enters a user namespace whose only id is the caller's, as root. */
#define HUTCH_SHIM_MAP_OWN_ID "map-own-id"
/* Enters a user namespace in which the caller is root, and the caller's subordinate ids are mapped
 * from 1 up. The fields are `uid_mapper`, `first_uid`, `uid_count`, `gid_mapper`, `first_gid` and
 * `gid_count`. */
#define HUTCH_SHIM_MAP_SUBORDINATE_IDS "map-subordinate-ids"
/* Sets the environment variables that tell programs that the socket of the user's D-Bus is in
 * `directory`. */
#define HUTCH_SHIM_USE_USER_BUS "use-user-bus"
/* Pauses the sandbox at the other end of `link_fd` while the program runs. Each answer of its guest
 * may take `timeout_ms`. */
#define HUTCH_SHIM_PAUSE "pause"
/* Makes the new directory `to` a tree of hard links to the files of the layer `from`. */
#define HUTCH_SHIM_LINK_LAYER "link-layer"
/* Merges the layer `below` into the layer `top`. In both layers, the names of overlayfs's extended
 * attributes begin with `xattr_prefix`. */
#define HUTCH_SHIM_MERGE_LAYERS "merge-layers"
/* Exchanges the upper directory `upper` with the empty directory `layer`, which first gets its
 * owner and its mode. */
#define HUTCH_SHIM_SEAL_LAYER "seal-layer"
/* In the tree at `path`, exchanges user 0 with `uid`, and group 0 with `gid`. */
#define HUTCH_SHIM_SWAP_OWNERS "swap-owners"
/* Answers the requests of wire/layer_reader.h. The `layer` fields go from the top down. The first
 * `own_count` of them are the container's own, and the rest are its base. `has_fork_layer` is 1 if
 * the base begins with a fork layer. `xattr_prefix` is as above. */
#define HUTCH_SHIM_READ_LAYERS "read-layers"
/* Deletes the tree at `path`. */
#define HUTCH_SHIM_DELETE "delete"

/* ---- Steps that prepare a container, for either runner ---- */

/* Starts a process that connects the guest's sockets to the SSH agent at `path`. It shares the
 * socket `socket_fd` with the guest; see wire/setup.h. */
#define HUTCH_SHIM_SERVE_AGENT "serve-agent"
/* Makes the container's user namespace with `uid_map` and `gid_map`, and does not enter it. If
 * `network` is 1, a network namespace is made in it while the next steps run. The groups from
 * `first_ping_gid` to `last_ping_gid` may send pings there. */
#define HUTCH_SHIM_MAKE_NAMESPACES "make-namespaces"
/* Enters that network namespace. */
#define HUTCH_SHIM_ENTER_NETWORK "enter-network"
/* Does the same, and starts a helper (slirp4netns) that serves it. Each `word` field is one
 * argument of the helper's command line. The helper inherits `socket_fd` and `log_fd`. */
#define HUTCH_SHIM_START_NETWORK "start-network"
/* Installs the fence in the namespace that one of the two steps above has entered. Each `word`
 * field is a word of wire/fence.h. */
#define HUTCH_SHIM_FENCE "fence"

/* Enters a private mount namespace, and mounts the stage on HUTCH_SHIM_STAGE_DIRECTORY. The stage
 * is a tmpfs on which the next steps put all that the container is to get from the host, each under
 * its `name`. The container's root can reach it there, though not by its path on the host.
 *
 * If `host_root` is 1, the overlay and the volumes are idmapped with the container's user
 * namespace, or with the step's own `uid_map` and `gid_map` if it has those. `root_uid` and
 * `root_gid` are the host's ids of the container's root. */
#define HUTCH_SHIM_MAKE_STAGE "make-stage"
#define HUTCH_SHIM_STAGE_DIRECTORY "rootfs"
/* Mounts the root's overlay. `directory` holds "upper" and "work", the `lower` fields go from the
 * top down, and `options` are the other mount options. It is nosuid unless `setuid` is 1. */
#define HUTCH_SHIM_STAGE_ROOT "stage-root"
#define HUTCH_SHIM_STAGED_ROOT "root"
/* Mounts the volume `source`, which is `read_only` or not. `source` has already been resolved, so
 * the step fails if a symbolic link has since replaced a part of it. */
#define HUTCH_SHIM_STAGE_VOLUME "stage-volume"
/* Mounts hutch's own directory `source`, read-only. */
#define HUTCH_SHIM_STAGE_OWN "stage-own"
/* Provides the device `source`. */
#define HUTCH_SHIM_STAGE_DEVICE "stage-device"

/* For an OCI runtime, which takes only paths: mounts the stage on HUTCH_SHIM_PUBLIC_STAGE too, with
 * the user namespace in it. The path is one that every Linux has, that every user can reach, and
 * whose content a runtime does not need. Each `directory`, at the top of the container's root, must
 * be a real one or missing. */
#define HUTCH_SHIM_PUBLISH_STAGE "publish-stage"
#define HUTCH_SHIM_PUBLIC_STAGE "/dev/pts"
#define HUTCH_SHIM_STAGED_USER_NAMESPACE "user-namespace"

/* ---- The steps of the native runner ---- */

/* Makes the cgroup `directory`, writes each `setting` ("FILE VALUE") there, and joins it by writing
 * to `members`. An `optional_setting` is left out if the kernel lacks its file. Before that, each
 * `enable` is written to the parent's cgroup.subtree_control. */
#define HUTCH_SHIM_JOIN_CGROUP "join-cgroup"
/* Runs the command of the `word` fields, with the shim's pid for HUTCH_SHIM_OWN_PID, and waits
 * until systemd has moved the shim into `unit`, for at most `timeout_ms`. */
#define HUTCH_SHIM_JOIN_SCOPE "join-scope"
#define HUTCH_SHIM_OWN_PID "{pid}"
#define HUTCH_SHIM_SCOPE_FAILED "systemd did not make the sandbox's cgroup"

/* Forks into the user namespace and the new `namespaces` (CLONE_NEW flags), as `uid` and `gid`, and
 * sets `hostname`. The child takes the remaining steps. The parent writes the child's pid to
 * `pid_file` and its start time to `start_time_file`, and exits when the guest has been started. */
#define HUTCH_SHIM_ENTER_CONTAINER "enter-container"
/* Mounts `source` on `target` in the container, with `type`, `data` and `flags`. A relative source
 * is a name on the stage. */
#define HUTCH_SHIM_MOUNT "mount"
/* Makes the symbolic link `name` in `directory` of the container. It leads to `target`. */
#define HUTCH_SHIM_LINK "link"
/* Hides each `masked` path, and makes each `read_only` path read-only. Any may be missing. */
#define HUTCH_SHIM_PROTECT "protect"
/* Makes the mount on `target` read-only, once it has been filled. */
#define HUTCH_SHIM_SEAL "seal"
/* Makes the container's root the process's root. */
#define HUTCH_SHIM_PIVOT "pivot"
/* Becomes the guest, which keeps the descriptors below `first_closed_fd`. `capabilities` is a
 * mask, and `no_new_privileges` is 0 or 1. */
#define HUTCH_SHIM_START_GUEST "start-guest"

/* The `flags` of a mount. */
enum {
    HUTCH_MOUNT_FLAG_BIND = 1 << 0, /* a private bind, with the mounts below its source */
    HUTCH_MOUNT_FLAG_NOSUID = 1 << 1,
    HUTCH_MOUNT_FLAG_NODEV = 1 << 2,
    HUTCH_MOUNT_FLAG_NOEXEC = 1 << 3,
    HUTCH_MOUNT_FLAG_STRICTATIME = 1 << 4,
    HUTCH_MOUNT_FLAG_READ_ONLY = 1 << 5,
    HUTCH_MOUNT_FLAG_READ_ONLY_BELOW = 1 << 6, /* the mounts below the target are read-only too */
    HUTCH_MOUNT_FLAG_NO_LINKS = 1 << 7,        /* the target's path must have no symbolic link */
};

/* The shim's exit codes for a pause that failed. Otherwise the shim exits with the code of the
 * program or the steps that ran during the pause, which use neither of these. */
enum {
    HUTCH_PAUSE_EXIT_STOPPED = 80, /* the sandbox has stopped, or is stopping */
    HUTCH_PAUSE_EXIT_BROKEN = 81,  /* one of its processes ran or ended during the pause */
};
