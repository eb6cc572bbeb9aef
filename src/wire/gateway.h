/* How the library talks to hutch-gateway, the program on the host that serves `allowHosts` and
 * `secrets` for one sandbox.
 *
 *   hutch-gateway trust KEY_FILE DIRECTORY [ROOTS_FILE]
 *       Makes the sandbox's certificate authority in KEY_FILE unless that exists, and writes the
 *       files below into DIRECTORY. ROOTS_FILE has further roots, besides the system's.
 *   hutch-gateway detach FD_COUNT PROGRAM ARGUMENT...
 *       Runs a program that outlives its caller, with that many descriptors from 3 on.
 *   hutch-gateway serve WINDOW
 *       Serves the sandbox until its link ends. WINDOW is the size of the link window.
 *
 * The library runs only its own copy, so those command lines may change between versions. But a
 * later library talks to a gateway that is still running, so its control socket may not.
 *
 * On that socket a client sends JSON objects, one on each line. The gateway answers each with a
 * line that is empty, or that holds the reason for a failure. An object may have these members:
 *
 *   "policy"    Only the first one counts. It has "allowHosts", "allowPrivate" and "secretHeaders"
 *               as the options do; "secrets", a list of objects with "name", "placeholder", "host",
 *               "plainHttp" and perhaps "standIn"; the paths "log" and "keyFile"; and
 * "environment", with the host's settings for proxies and trusted roots. "values"    Maps the names
 * of secrets to their new values. "defaults"  The same, for use only where the gateway has no
 * value. */
#pragma once

/* `serve` inherits these descriptors. The last is there only if a relay carries the link. */
enum {
    HUTCH_GATEWAY_FD_LINK_READ = 3,
    HUTCH_GATEWAY_FD_LINK_WRITE,
    HUTCH_GATEWAY_FD_CONTROL,
    HUTCH_GATEWAY_FD_RELAY_ERRORS,
};

enum { HUTCH_GATEWAY_LINE_MAX = 4 << 20 };

/* The directory that `trust` writes is mounted at this path in the sandbox. */
#define HUTCH_TRUST_MOUNT "/.hutch-trust"
#define HUTCH_TRUST_CA_FILE "ca.pem"         /* the sandbox's own authority */
#define HUTCH_TRUST_BUNDLE_FILE "bundle.pem" /* that, and the roots that the host trusts */
#define HUTCH_TRUST_JAVA_FILE "bundle.jks"   /* the same, as a Java key store */
/* These two are settings that name the bundle. */
#define HUTCH_TRUST_APT_FILE "apt.conf"
#define HUTCH_TRUST_WGET_FILE "wgetrc"
