/* The command line of hutch-shim, which prepares its own process and then becomes a host program.
 *
 *   hutch-shim STEP [FIELD=VALUE...] [STEP [FIELD=VALUE...]...] -- PROGRAM [ARGUMENT...]
 *
 * The steps run in the order given. The library runs only a shim that is identical to its own copy,
 * so unlike the link protocol, this may change between versions. */
#pragma once

/* The first step. It closes each descriptor from `first_leaked_fd` up, and enters `directory`. The
 * program is killed when the process `parent` ends. */
#define HUTCH_SHIM_BEGIN "begin"
/* Enters a user namespace whose only id is the caller's, as root. */
#define HUTCH_SHIM_MAP_OWN_ID "map-own-id"
/* Enters a user namespace in which the caller is root, and the caller's subordinate ids are mapped
 * from 1 up. The fields are `uid_mapper`, `first_uid`, `uid_count`, `gid_mapper`, `first_gid` and
 * `gid_count`. */
#define HUTCH_SHIM_MAP_SUBORDINATE_IDS "map-subordinate-ids"
/* Sets the environment variables that tell the program that the socket of the user's D-Bus is in
 * `directory`. */
#define HUTCH_SHIM_USE_USER_BUS "use-user-bus"
/* Enters a new network namespace, and starts a helper (slirp4netns) that serves it. Each `word`
 * field is one argument of the helper's command line. The helper inherits `socket_fd` and
 * `log_fd`. */
#define HUTCH_SHIM_START_NETWORK "start-network"
/* Enters a new network namespace that nothing serves. */
#define HUTCH_SHIM_NEW_NETWORK "new-network"
/* Installs the fence in the namespace that one of the two steps above has entered. Each `word`
 * field is a word of wire/fence.h. */
#define HUTCH_SHIM_FENCE "fence"
/* Enters a private mount namespace, and mounts the root's overlay with `options` on `target`. */
#define HUTCH_SHIM_MOUNT_ROOT "mount-root"
/* Mounts the overlay of a review volume with `options` on `target`. It must follow mount-root,
 * which enters the mount namespace. */
#define HUTCH_SHIM_MOUNT_REVIEW "mount-review"
/* Mounts the host path `source` on `target`, and must also follow mount-root. `source` has already
 * been resolved, so the step fails if a symbolic link has since replaced a part of it. */
#define HUTCH_SHIM_MOUNT_VOLUME "mount-volume"
/* Pauses the sandbox at the other end of `link_fd` while the program runs. Each answer of its guest
 * may take `timeout_ms`. */
#define HUTCH_SHIM_PAUSE "pause"
/* Merges the layer `below` into the layer `top`. In both layers, the names of overlayfs's extended
 * attributes begin with `xattr_prefix`. */
#define HUTCH_SHIM_MERGE_LAYERS "merge-layers"
/* Forks, and the parent exits, so that the caller need not wait. The program then runs in a session
 * of its own, and can outlive the caller. */
#define HUTCH_SHIM_DETACH "detach"

/* The shim's exit codes for a pause that failed. Otherwise the shim exits with the code of the
 * program that ran during the pause. That program is `cp`, which uses neither of these. */
enum {
    HUTCH_PAUSE_EXIT_STOPPED = 80, /* the sandbox has stopped, or is stopping */
    HUTCH_PAUSE_EXIT_BROKEN = 81,  /* one of its processes ran or ended during the pause */
};
