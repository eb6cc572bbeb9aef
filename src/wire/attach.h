/* The arguments and output of `guest attach`, the verb by which a host reaches a guest that is not
 * the container's init. A container keeps the guest that it was created with, so these strings must
 * never change. docs/protocol.md has the details. */
#pragma once

/* The directory that holds the guest program is mounted at this path in the container. */
#define HUTCH_GUEST_MOUNT "/.hutch"

/* This is a second name for the verb `attach`. Older guests do not know this name. The host uses it
 * when it restarts a container, and replaces a guest that refuses it. Raise the number whenever old
 * guests have to be replaced. A guest that knows "attach-2" has conditional writes, which the tool
 * `edit_file` needs. */
#define HUTCH_ATTACH_CURRENT "attach-2"

/* These letters make up FLAGS in `guest attach WORKING_DIR FLAGS`. A guest skips the letters that
 * it does not know. */
#define HUTCH_ATTACH_BOOT "b"       /* The container has just started. */
#define HUTCH_ATTACH_CREATED "c"    /* The container was just created. */
#define HUTCH_ATTACH_OWNED "o"      /* The container stops when this link ends. */
#define HUTCH_ATTACH_GATEWAY "g"    /* A new guest listens for the gateway at once. */
#define HUTCH_ATTACH_ENTRYPOINT "e" /* The wait for the main process is that for an entrypoint. */
#define HUTCH_ATTACH_HAS_ROOT "r"   /* The host can run `guest own` as root. */
#define HUTCH_ATTACH_KEEP_HOME "h"  /* The sandbox's options set HOME. */

/* If this is the first line of output, the link begins after it. */
#define HUTCH_ATTACH_READY "hutch ready"
/* The verb's message on stderr begins with this when the working directory cannot be made. */
#define HUTCH_ATTACH_NO_WORKDIR "cannot make workingDir"
/* If the first line of output begins with this, only root can supply something for the guest's
 * user, whose UID:GID follows: the working directory, or what an ordinary machine has. The host
 * then runs `guest own WORKING_DIR UID:GID` as root, and attaches again. */
#define HUTCH_ATTACH_NEEDS_ROOT "hutch owner "
