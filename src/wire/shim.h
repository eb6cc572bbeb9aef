/* The command line of hutch-shim, which prepares its own process and then becomes a host program.
 *
 *   hutch-shim STEP [FIELD=VALUE...] [STEP [FIELD=VALUE...]...] -- PROGRAM [ARGUMENT...]
 *
 * The steps run in the order given. The library runs only a shim whose bytes equal those of the one
 * that it carries, so unlike the link this may change between versions. */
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
/* Tells the program that the user's D-Bus is in `directory`. */
#define HUTCH_SHIM_USE_USER_BUS "use-user-bus"
/* Enters a new network namespace, and starts a helper (slirp4netns) that serves it. Each `word`
 * field is one argument of the helper's command line. The helper inherits `socket_fd` and
 * `log_fd`. */
#define HUTCH_SHIM_START_NETWORK "start-network"
/* Enters a private mount namespace, and mounts the root's overlay with `options` on `target`. */
#define HUTCH_SHIM_MOUNT_ROOT "mount-root"
/* After the root, mounts the overlay of a review volume with `options` on `target`. */
#define HUTCH_SHIM_MOUNT_REVIEW "mount-review"
/* After the root, mounts the host path `source` on `target`. The step fails if `source` now leads
 * through a symbolic link. */
#define HUTCH_SHIM_MOUNT_VOLUME "mount-volume"
/* Pauses the sandbox at the other end of `link_fd` while the program runs. Each answer of its guest
 * may take `timeout_ms`. */
#define HUTCH_SHIM_PAUSE "pause"
/* Merges the layer `below` into the layer `top`. In both layers, the names of overlayfs's extended
 * attributes begin with `xattr_prefix`. */
#define HUTCH_SHIM_MERGE_LAYERS "merge-layers"
/* Lets the caller go on, and the program outlive the caller. */
#define HUTCH_SHIM_DETACH "detach"

/* The shim's exit codes for a pause that failed. `cp`, which runs in a pause, uses neither. */
enum {
    HUTCH_PAUSE_EXIT_STOPPED = 80, /* the sandbox has stopped, or is stopping */
    HUTCH_PAUSE_EXIT_BROKEN = 81,  /* one of its processes ran or ended during the pause */
};
