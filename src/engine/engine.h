/* An engine keeps containers: it finds, creates, starts, stops and deletes them, and opens one byte
 * stream into one. Commands are the guest's job, and ownership is the caller's. The caller holds
 * the container's lock for every operation that changes it. */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "base/path.h"
#include "config/spec.h"
#include "link/transport.h"
#include "state/lock.h"

#define HUTCH_ID_LABEL "mastra.sandbox.id"
#define HUTCH_EPHEMERAL_LABEL "hutch.ephemeral"

/* The setting of one operation. */
struct hutch__call {
    const struct hutch__engine *engine;
    struct hutch__path home;
    const struct hutch__spec *spec;
    const json_t *options;
    uint64_t timeout_ms; /* for an ordinary engine call */
    const hutch_cancel *cancel;
    hutch_progress_fn on_progress;
    void *user_data;
    /* hutch-proxy, if the relay of a transport has to outlive this process; else NULL. */
    const char *detacher;
    void (*on_warning)(void *warning_data, const char *message); /* may be NULL */
    void *warning_data;
};

struct hutch__container {
    json_t *document; /* the engine's own account, which owns the rest; NULL if there is none */
    const char *name;
    const char *id;
    const char *created_at;
    const json_t *labels;
    const json_t *manifest; /* as given to create; NULL if another program made it */
    const char *image;      /* these two stand in for a manifest, and may be NULL */
    const char *working_dir;
    bool running;
    bool pending;          /* not running, but about to without our help */
    size_t mounted_guests; /* one for each CPU that it may run on */
    /* In a listing: why the engine could not describe it. It then has only a name. */
    const hutch_error *error;
};

struct hutch__create_request {
    const char *name;
    json_t *labels;
    /* To keep with the container. "config": the options, less environment values. "sources": each
     * volume's host path to its real path. "seed" and "restrictions": see sandbox/fork.h. */
    json_t *manifest;
    const struct hutch__checkpoint *checkpoint; /* to start from; NULL for none */
};

/* How an engine treats an option that is set. Options with no row are refused. */
struct hutch__option_support {
    const char *key;
    const char *only;    /* the one value that it takes */
    const char *refusal; /* why it takes no other; NULL if it takes all */
};

enum {
    /* The guest is PID 1, so no command can stop or kill it. */
    HUTCH_ENGINE_GUEST_IS_INIT = 1 << 0,
    /* The caller's ids are root's inside. */
    HUTCH_ENGINE_CALLER_IS_ROOT = 1 << 1,
    /* It makes the mounts of `mounts` itself, so hutch must understand and check each entry. Other
     * engines pass the entries on to their program as they were written. */
    HUTCH_ENGINE_PARSES_MOUNTS = 1 << 2,
    /* Only hutch makes its containers, within the call that asks for one. So no other program can
     * take a name or forge a label, and no container appears after its creator was killed. */
    HUTCH_ENGINE_ONLY_HUTCH_CREATES = 1 << 3,
    /* It finishes a deletion by itself, even if the container could not be stopped in time. */
    HUTCH_ENGINE_DELETES_LATER = 1 << 4,
    /* It restarts a container that has exited, without being asked. */
    HUTCH_ENGINE_RESTARTS_BY_ITSELF = 1 << 5,
    /* Clients on other machines use its containers, and do not share our locks. */
    HUTCH_ENGINE_HAS_OTHER_CLIENTS = 1 << 6,
    /* A connection to a container may fail while the container and its guest run on. */
    HUTCH_ENGINE_CONNECTION_CAN_FAIL = 1 << 7,
    /* It keeps containers in namespaces, and a call sees only one of those. */
    HUTCH_ENGINE_HAS_NAMESPACES = 1 << 8,
    /* Its `make_permanent` removes HUTCH_EPHEMERAL_LABEL. */
    HUTCH_ENGINE_REMOVES_LABELS = 1 << 9,
};

enum {
    HUTCH_CONNECT_BOOT = 1 << 0,    /* the container has just started */
    HUTCH_CONNECT_CREATED = 1 << 1, /* and was just created */
    HUTCH_CONNECT_OWNED = 1 << 2,   /* it stops once this transport closes */
};

/* An option that works on some machines only, which `hutch doctor` tries in a sandbox of its own.
 */
struct hutch__feature_check {
    const char *name;
    const char *key;
    const char *value;
    const char *success;
    bool required;
};

typedef int (*hutch__container_fn)(void *context, const struct hutch__container *container,
                                   hutch_error **err);

struct hutch__engine {
    const char *name;
    const char *provider;
    const char *sandbox_name;
    const char *description; /* completes "Commands run in ..." */
    const char *probe_image; /* the cheapest image with a shell */
    size_t container_name_min;
    size_t container_name_max;
    unsigned capabilities;
    const struct hutch__option_support *support; /* ends with a NULL key */

    const struct hutch__feature_check *feature_checks; /* optional; ends with a NULL name */

    const struct hutch__dialect *dialect; /* for an engine that is a command-line program */

    /* Optional: a rule of its own for names, which leaves a valid one as it is. */
    struct hutch__path (*name_container)(const char *wanted);
    /* Optional, for an engine that loses files at a restart: tells a model which. */
    const char *(*describe_files)(const struct hutch__spec *spec);

    /* An absent container is a success with no document. An error never means absent. */
    int (*find)(const struct hutch__call *call, const char *name, struct hutch__container *out,
                hutch_error **err);
    int (*list)(const struct hutch__call *call, hutch__container_fn visit, void *context,
                hutch_error **err);
    /* Fetches the image if need be. A failure leaves nothing behind. */
    int (*create)(const struct hutch__call *call, const struct hutch__create_request *blueprint,
                  struct hutch__container *out, hutch_error **err);
    /* Makes it run. An engine that gets its first transport on the way gives that, and when `owned`
     * the container stops once it closes. */
    int (*start)(const struct hutch__call *call, const struct hutch__container *container,
                 bool owned, struct hutch__transport *out, hutch_error **err);
    /* HUTCH_ELINK_LOST if the container is known not to be running after all. */
    int (*connect)(const struct hutch__call *call, const struct hutch__container *container,
                   unsigned flags, struct hutch__transport *out, hutch_error **err);
    /* Optional: starts a program inside, in /, with its stdin open. `user` may be NULL. */
    int (*exec)(const struct hutch__call *call, const struct hutch__container *container,
                const char *user, const char *const *argv, struct hutch__child *out,
                hutch_error **err);
    /* Why a container ended by itself, if that is known. */
    void (*read_exit_log)(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__buf *out);
    /* Kills whatever still runs after the grace. This and remove succeed on what has gone. */
    int (*stop)(const struct hutch__call *call, const struct hutch__container *container,
                uint64_t grace_ms, hutch_error **err);
    /* After a stop. */
    int (*remove)(const struct hutch__call *call, const struct hutch__container *container,
                  hutch_error **err);
    /* Optional: the engine's part in making an ephemeral container permanent. It may be running. */
    int (*make_permanent)(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err);
    /* Optional: clears away what killed operations left. */
    void (*tidy)(const struct hutch__call *call);
    /* Optional, for an engine whose files are hutch's own: what a container takes of the disk, and
     * removing images and leftovers that no container needs. */
    uint64_t (*measure)(const struct hutch__call *call, const char *name);
    int (*prune)(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);

    const struct hutch__checkpoint_store *checkpoints; /* optional; see engine/checkpoint_store.h */
    const struct hutch__review_ops *review;            /* optional; see engine/review_ops.h */

    int (*pull)(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                hutch_error **err);
    /* Optional: pulls the options' image unless it is there. */
    int (*prefetch)(const struct hutch__call *call, hutch_error **err);
    int (*list_images)(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err);
    int (*remove_image)(const struct hutch__call *call, const char *reference, hutch_error **err);
    void (*diagnose)(const struct hutch__call *call, hutch_check_fn visit);
};

const struct hutch__option_support *hutch__engine_support(const struct hutch__engine *engine,
                                                          const char *key);

/* For a value that the engine cannot honour, though it has the option. */
int hutch__refuse(const struct hutch__call *call, const char *key, const char *why,
                  hutch_error **err);
/* The same, with a printf() format for the reason. */
int hutch__engine_refuse(const struct hutch__call *call, hutch_error **err, const char *key,
                         const char *format, ...) HUTCH_PRINTF(4, 5);

/* Spells out the user "host". */
struct hutch__path hutch__engine_user(const struct hutch__engine *engine, const char *user);

/* Opens the state directory at `location`, and fills in `home` and `timeout_ms`. */
int hutch__call_prepare(struct hutch__call *call, const char *location, hutch_error **err);
void hutch__call_progress(const struct hutch__call *call, const char *step, uint64_t bytes);
/* How this call waits for a lock: it can be cancelled, and its caller is told who holds the lock.
 */
struct hutch__lock_wait hutch__call_lock_wait(const struct hutch__call *call);
int hutch__call_lock(const struct hutch__call *call, struct hutch__lock *lock, const char *name,
                     hutch_error **err);

/* The spec that the container was created with, without the values of its variables. */
int hutch__container_spec(const struct hutch__container *container, struct hutch__spec **out,
                          hutch_error **err);
void hutch__container_clear(struct hutch__container *container);
#define HUTCH_AUTO_CONTAINER(name)                                                                 \
    HUTCH_CLEANUP(hutch__container_clear) struct hutch__container name = { 0 }
