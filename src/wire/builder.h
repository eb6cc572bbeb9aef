/* The step of hutch-shim that encloses buildah; see wire/shim.h for the command line. */
#pragma once

/* Follows HUTCH_SHIM_MAKE_NAMESPACES and the steps for the network. It enters that user namespace,
 * and runs the program as the first process of new PID and mount namespaces, so that nothing of a
 * build outlives it. The shim exits with the program's code once all of it has ended. SIGTERM makes
 * it kill the program.
 *
 * The directories `storage`, `work` and `context` appear under the paths below, which are short
 * and have no character that would break a mount's options. The context is read-only.
 *
 * If `host_root` is 1, the namespace's ids are not the host's. The directories are then idmapped,
 * and the step fails unless the namespace's root can run each `program`.
 *
 * If there is a `resolver`, that file takes the place of /etc/resolv.conf. If there is a
 * `network_fd`, it is the other end of the network helper's socket, and the program starts only
 * when the helper is ready. */
#define HUTCH_SHIM_ENCLOSE_BUILDER "enclose-builder"

/* Every Linux has this directory, and a builder does not need what it holds. */
#define HUTCH_BUILDER_STAGE "/dev/shm"
#define HUTCH_BUILDER_STORAGE HUTCH_BUILDER_STAGE "/storage"
#define HUTCH_BUILDER_WORK HUTCH_BUILDER_STAGE "/work"
#define HUTCH_BUILDER_CONTEXT HUTCH_BUILDER_STAGE "/context"

/* The shim's last line if the network helper exits before it is ready. */
#define HUTCH_BUILDER_NO_NETWORK "the network helper has exited"
