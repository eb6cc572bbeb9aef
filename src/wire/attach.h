/* How a host reaches a guest that is not the container's init. A container keeps the guest that it
 * was created with, so these words never change; docs/protocol.md has the details. */
#pragma once

#define HUTCH_GUEST_MOUNT "/.hutch"

/* The same as `attach`, under a name that older guests refuse. Its number goes up whenever a
 * restart has to replace those guests. Revision 2 has conditional writes, which edits need. */
#define HUTCH_ATTACH_CURRENT "attach-2"

/* `guest attach WORKING_DIR FLAGS`: letters that a guest does not know are skipped. */
#define HUTCH_ATTACH_BOOT "b"    /* the container has just started */
#define HUTCH_ATTACH_CREATED "c" /* and was just created */
#define HUTCH_ATTACH_OWNED "o"   /* stop the container when this link ends */

/* Its first line of output. After the first of these the link begins. */
#define HUTCH_ATTACH_READY "hutch ready"
/* The start of its complaint, on stderr, when the working directory cannot be made. */
#define HUTCH_ATTACH_NO_WORKDIR "cannot make workingDir"
/* Then UID:GID. The host runs `guest own WORKING_DIR UID:GID` as root, and attaches again. */
#define HUTCH_ATTACH_NEEDS_OWNER "hutch owner "
