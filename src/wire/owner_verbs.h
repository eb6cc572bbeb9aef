/* The verbs `guest take DIRECTORY` and `guest give DIRECTORY USER`, which change the owners in a
 * review volume's clone. The host runs its own, current guest for them, as root of a container that
 * has nothing else of the host's. So unlike wire/attach.h, this may change between versions. */
#pragma once

/* Gives the user who runs hutch each directory, and each file that not everybody can read. That is
 * enough to read, replace and delete all of them. */
#define HUTCH_TAKE_VERB "take"
/* Gives everything to USER, who is looked up in the image. */
#define HUTCH_GIVE_VERB "give"
