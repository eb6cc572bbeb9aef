/* How the shim's message begins when the system restricts user namespaces. The text of errno
 * follows in parentheses. The library looks for these words, and adds the cause and the remedy. */
#pragma once

#define HUTCH_USER_NAMESPACE_REFUSED "cannot make a user namespace"
#define HUTCH_USER_NAMESPACE_UNPRIVILEGED "a new user namespace has no privileges"
