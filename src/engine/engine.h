/* The interface that every engine implements.
 *
 * An engine keeps containers: it finds, creates, starts, stops and deletes them, and it opens a
 * byte stream to the guest inside one. It does not run the sandbox's commands, which is the guest's
 * job. Nor does it decide which container belongs to which sandbox, which is the job of
 * src/sandbox.
 *
 * An engine is one constant `struct hutch__engine`, listed in registry.c. docs/extending.md
 * goes through writing one. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"
#include "base/path.h"
#include "config/spec.h"
#include "link/transport.h"
#include "state/lock.h"

/* The label that holds the id of a container's sandbox. */
#define HUTCH_ID_LABEL "mastra.sandbox.id"
/* The label of a container that was created to last only as long as the process that owns it. */
#define HUTCH_EPHEMERAL_LABEL "hutch.ephemeral"

enum {
    HUTCH_CONTAINER_NAME_SIZE = 256,
    /* This leaves room to spare for any "USER:GROUP" that hutch__is_user() accepts. */
    HUTCH_USER_TEXT_SIZE = 256,
    /* A step that may move a whole image without a sign of progress can take this many times the
     * call's timeout. By default that is an hour. */
    HUTCH_SLOW_STEP_FACTOR = 120,
};

/* The context of one call into an engine. Every operation takes it as its first argument. */
struct hutch__call {
    const struct hutch__engine *engine;
    struct hutch__path home; /* hutch's state directory */
    const struct hutch__spec *spec;
    /* How long an ordinary step may take. Slow steps, such as a pull, allow a multiple of it. */
    uint64_t timeout_ms;
    const hutch_cancel *cancel;    /* may be NULL */
    hutch_progress_fn on_progress; /* may be NULL */
    void *user_data;               /* for `on_progress`, and for the public `visit` callbacks */
    /* This is NULL unless the program that the engine's `exec` starts has to outlive this process.
     * It is then the path of hutch-gateway, whose `detach` command starts such programs. */
    const char *detach_program;
    void (*on_warning)(void *warning_data, const char *message); /* may be NULL */
    void *warning_data;
};

struct hutch__container_name {
    char text[HUTCH_CONTAINER_NAME_SIZE];
};

/* "USER" or "USER:GROUP", where each part is a name or a number. */
struct hutch__user_text {
    char text[HUTCH_USER_TEXT_SIZE];
};

/* What an engine knew about a container at the moment when it was asked. */
struct hutch__container {
    /* The engine's own description, in any shape. The strings and the JSON below point into it. It
     * is NULL if the container does not exist. */
    json_t *document;
    const char *name;
    const char *id;         /* the engine's id for the container, which may equal its name */
    const char *created_at; /* in RFC 3339, in UTC */
    const json_t *labels;   /* an object of strings */
    /* The manifest that `create` was given; see struct hutch__create_request. It is NULL if a
     * program other than hutch created the container, or if the stored manifest is not valid. */
    const json_t *manifest;
    /* `image` and `working_dir` are used only when there is no manifest. Either may be NULL. */
    const char *image;
    const char *working_dir;
    bool running;
    bool pending;         /* it is not running yet, but the engine is already starting it */
    bool is_being_fenced; /* this call has begun to install its fence; see `begin_fence` */
    bool has_never_run;   /* `reset` made it anew, so its next boot is set up as a first one */
    /* How many builds of the guest are mounted in it: one for each CPU type that it may run on. */
    size_t mounted_guests;
    /* Set only by `list`, for a container that the engine could not describe. The only other field
     * that is set is then `name`. */
    const hutch_error *error;
};

static inline bool hutch__container_exists(const struct hutch__container *container)
{
    return container->document != NULL;
}

/* What `create` needs besides the call's spec. */
struct hutch__create_request {
    const char *name;
    json_t *labels; /* those of sandbox/ownership.h, with those of the option `labels` */
    /* The engine stores this document with the container, and gives it back in `find` and `list`.
     * Its member "sources" maps each volume's host path to the real path that the engine is to
     * mount. The other members are for src/sandbox: "config" has the options, without the values of
     * variables, and sandbox/fork.h describes "seed" and "restrictions". "secretSalt" is for the
     * placeholders of config/secrets.h. If there is an object "fence", the engine must keep the
     * container from the addresses that egress/address_policy.h closes. */
    json_t *manifest;
    const struct hutch__checkpoint *checkpoint; /* the checkpoint to start from, or NULL */
    bool guest_cannot_run; /* an earlier attempt has shown that, so the main process must not be it
                            */
};

/* What `build_image` needs besides the call's spec. */
struct hutch__build_request {
    const char *reference;
    const char *directory; /* the context, as an absolute path */
    const char *file;      /* the Dockerfile, as an absolute path */
    const hutch_build_options *options;
};

/* A row of an engine's support table, which says what happens when a caller sets an option. A row
 * with only a key accepts every value. An option that has no row is refused. */
struct hutch__option_support {
    const char *key;
    const char *only;    /* a value that is accepted in spite of `refusal`; may be NULL */
    const char *refusal; /* why the option is refused; NULL if it is accepted */
};

/* The bits of an engine's `capabilities`. Shared code tests these, and never an engine's name. */
enum {
    /* The guest is PID 1, so no command can stop or kill it. It also filters their system calls. */
    HUTCH_ENGINE_GUEST_IS_INIT = 1 << 0,
    /* The user and the group that hutch runs as always appear as root inside a container. */
    HUTCH_ENGINE_CALLER_IS_ROOT = 1 << 1,
    /* The engine makes the mounts of `mounts` itself, so hutch must understand and check each
     * entry. Other engines pass the entries on to their program as they were written. */
    HUTCH_ENGINE_PARSES_MOUNTS = 1 << 2,
    /* Only hutch makes its containers, within the call that asks for one. So no other program can
     * take a name or forge a label, and no container appears after its creator was killed. */
    HUTCH_ENGINE_ONLY_HUTCH_CREATES = 1 << 3,
    /* The engine finishes a deletion by itself, even if the container did not stop in time. */
    HUTCH_ENGINE_DELETES_LATER = 1 << 4,
    /* The engine restarts a container that has exited, without being asked. */
    HUTCH_ENGINE_RESTARTS_BY_ITSELF = 1 << 5,
    /* Clients on other machines use its containers, and do not share our locks. */
    HUTCH_ENGINE_HAS_OTHER_CLIENTS = 1 << 6,
    /* A connection to a container may fail while the container and its guest keep running. */
    HUTCH_ENGINE_CONNECTION_CAN_FAIL = 1 << 7,
    /* The engine groups containers as Kubernetes namespaces do, and a call sees only one group. */
    HUTCH_ENGINE_HAS_NAMESPACES = 1 << 8,
    /* The engine's `make_permanent` removes HUTCH_EPHEMERAL_LABEL. */
    HUTCH_ENGINE_REMOVES_LABELS = 1 << 9,
    /* The engine asks the network around a container to fence it. No capability gets past that, but
     * hutch cannot tell whether the network obeys. */
    HUTCH_ENGINE_FENCES_BY_POLICY = 1 << 10,
    /* Without the option `sudo`, no program in a container can gain privileges, as a setuid one
       otherwise would. */
    HUTCH_ENGINE_NO_NEW_PRIVILEGES = 1 << 11,
    /* A save pauses the guest along with the commands, and holds HUTCH_PAUSE_LOCK meanwhile. */
    HUTCH_ENGINE_PAUSES_GUEST = 1 << 12,
    /* These two are the HUTCH_TRAIT_ bits of hutch.h. */
    HUTCH_ENGINE_HAS_HOST_IMAGE = 1 << 13,
    HUTCH_ENGINE_RUNS_VIRTUAL_MACHINES = 1 << 14,
};

/* The format of that lock's name, which takes the container's name. */
#define HUTCH_PAUSE_LOCK "_paused-%s"

/* The `flags` of `connect`. */
enum {
    HUTCH_CONNECT_BOOT = 1 << 0,    /* the container has just started */
    HUTCH_CONNECT_CREATED = 1 << 1, /* the container has just been created, too */
    HUTCH_CONNECT_OWNED = 1 << 2,   /* the container is to stop when this transport closes */
};

/* An option that works only on some machines. `hutch doctor` tests it by starting a sandbox with
 * the option set. */
struct hutch__feature_check {
    const char *name;    /* the check's name in the report */
    const char *key;     /* the option's key */
    const char *value;   /* the value to give the option */
    const char *success; /* what the report says if that sandbox works */
    bool required;       /* whether a failure makes `hutch doctor` fail */
};

/* The container is valid only during the callback. A negative result ends the listing. */
typedef int (*hutch__container_fn)(void *context, const struct hutch__container *container,
                                   hutch_error **err);

/* Every member is required unless its comment says "Optional". An operation that takes `err`
 * returns 0 or a negative error code. The caller holds the container's lock during every operation
 * that changes the container. */
struct hutch__engine {
    /* ---- What the engine is ---- */

    const char *name; /* the value of the option `engine` that chooses it */
    /* Mastra, the agent framework, shows `provider` as a sandbox's provider, and `sandbox_name` as
     * its class name. */
    const char *provider;
    const char *sandbox_name;
    const char *description;  /* completes "Commands run in ..." in the instructions for a model */
    const char *doctor_image; /* the smallest image with a shell, for `hutch doctor` */
    unsigned capabilities;    /* HUTCH_ENGINE_* bits */
    const struct hutch__option_support *support; /* ends with a NULL key */
    /* Optional. The list ends with a NULL name. */
    const struct hutch__feature_check *feature_checks;
    /* Optional, for an engine that loses files at a restart: tells a model which files survive. */
    const char *(*describe_files)(const struct hutch__spec *spec);
    /* Optional: returns true if, for this caller, rename(2) fails with EXDEV on a directory that
     * comes from the image or from a checkpoint. */
    bool (*cannot_rename_directories)(void);

    /* Optional, for an engine that hutch drives through its command-line program: how to call that
     * program (program/program.h). If the engine uses the shared driver, `dialect` says how its
     * commands are spelled (program/driver/dialect.h). */
    const struct hutch__engine_program *program;
    const struct hutch__dialect *dialect;

    /* Optional, for an engine that may be installed either way: says whether it is rootless, in
     * which case it has the effect of HUTCH_ENGINE_CALLER_IS_ROOT. */
    int (*is_rootless)(const struct hutch__call *call, bool *out, hutch_error **err);

    /* ---- Container names ---- */

    /* The shortest and the longest name. They are not used if there is a `name_container`. */
    size_t container_name_min;
    size_t container_name_max;
    /* Optional, for an engine with its own rules for names: turns any text into a valid name. A
     * name that is valid already must stay as it is. */
    struct hutch__container_name (*name_container)(const char *wanted);

    /* ---- Containers ---- */

    /* If no container has that name, this succeeds and leaves out->document NULL. So an error never
     * means that the container is absent. */
    int (*find)(const struct hutch__call *call, const char *name, struct hutch__container *out,
                hutch_error **err);
    /* Calls `visit` for each container, running or not. It may leave out containers that are not
     * sandboxes. */
    int (*list)(const struct hutch__call *call, hutch__container_fn visit, void *context,
                hutch_error **err);
    /* Creates a container from the call's spec, and pulls a missing image unless the engine does
     * that in `start`. The container may be running afterwards, as out->running says. A failure is
     * HUTCH_EIN_USE if the name is taken. It must leave nothing behind, except that a stopped
     * container may stay if the spec's `delete_on_destroy` is false. */
    int (*create)(const struct hutch__call *call, const struct hutch__create_request *request,
                  struct hutch__container *out, hutch_error **err);
    /* Starts a container, unless it is running. Most engines ignore `owned` and `out`, and
     * `connect` is called next. An engine that gets a transport to the guest while it starts the
     * container puts that in *out, and `owned` then means the same as HUTCH_CONNECT_OWNED. */
    int (*start)(const struct hutch__call *call, const struct hutch__container *container,
                 bool owned, struct hutch__transport *out, hutch_error **err);
    /* Optional, for an engine whose `start` leaves the container waiting for its fence.
     * `begin_fence` starts a host process that installs it, while the caller connects.
     * `finish_fence` then gets the result of connecting, and returns it, unless the fence is the
     * cause of a failure. */
    int (*begin_fence)(const struct hutch__call *call, const struct hutch__container *container,
                       struct hutch__child *out, hutch_error **err);
    int (*finish_fence)(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__child *installer, int connect_result, hutch_error **err);
    /* Opens a byte stream to the guest of a running container. It fails with HUTCH_ELINK_LOST if
     * the container turns out not to be running. An engine that has `exec` can use
     * hutch__guest_connect() of transport/guest_delivery.h for this. That function reports a
     * stopped container as HUTCH_EENGINE_FAILED, so its callers have to check with `find`. */
    int (*connect)(const struct hutch__call *call, const struct hutch__container *container,
                   unsigned flags, struct hutch__transport *out, hutch_error **err);
    /* Optional: starts a program in a running container, and does not wait for it. *out is the host
     * process that relays its stdin, stdout and stderr. The program runs in the directory /, as
     * `user`, or as the container's user if that is NULL. Kubernetes can choose neither, and always
     * uses the main process's directory and user. */
    int (*exec)(const struct hutch__call *call, const struct hutch__container *container,
                const char *user, const char *const *argv, struct hutch__child *out,
                hutch_error **err);
    bool exec_can_choose_user; /* whether `exec` honours its `user` */
    /* Appends a message that says why the container exited by itself, or nothing if that is not
     * known. */
    void (*read_exit_log)(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__buf *out);
    /* Optional: appends the end of the log of a running container, in which wire/main_process.h
     * says whether the entrypoint has exited. It may append nothing if there is no entrypoint. */
    void (*read_entrypoint_log)(const struct hutch__call *call,
                                const struct hutch__container *container, struct hutch__buf *out);
    /* Stops a container, and kills whatever still runs in it after `grace_ms`. It succeeds if the
     * container has already stopped or no longer exists. Kubernetes has a fixed grace period. */
    int (*stop)(const struct hutch__call *call, const struct hutch__container *container,
                uint64_t grace_ms, hutch_error **err);
    /* Deletes a container, after `stop`. It succeeds if the container no longer exists. */
    int (*remove)(const struct hutch__call *call, const struct hutch__container *container,
                  hutch_error **err);
    /* Optional: refuses what `reset` would refuse, while the container may still be running. */
    int (*check_reset)(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err);
    /* Optional: after `stop`, gives a container the files that it was created with. It keeps its
     * name, its labels, its manifest, its variables and its volumes, and stays stopped. A failure
     * or a kill must leave the container as it was, or as it is to be. */
    int (*reset)(const struct hutch__call *call, const struct hutch__container *container,
                 hutch_error **err);
    /* Optional: notes in the engine that an ephemeral container, which may be running, is now
     * permanent. */
    int (*make_permanent)(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err);

    /* ---- Disk space ---- */

    /* Optional: deletes the temporary files of operations whose process was killed. */
    void (*remove_leftovers)(const struct hutch__call *call);
    /* Optional: returns how many bytes of disk the container with that name takes. */
    uint64_t (*disk_usage)(const struct hutch__call *call, const char *name);
    /* Optional: deletes the images and leftovers that no container needs, and reports each one to
     * `visit`. */
    int (*prune)(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);

    /* ---- Checkpoints and review volumes ---- */

    const struct hutch__checkpoint_store *checkpoints; /* Optional; see engine/checkpoint_store.h */
    const struct hutch__review_ops *review;            /* Optional; see engine/review_ops.h */

    /* ---- Images ---- */

    /* Downloads an image even if the engine has one of that name, and reports it to `visit`, which
     * may be NULL. */
    int (*pull)(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                hutch_error **err);
    /* Optional: builds an image, and reports it to the options' `on_image`. */
    int (*build_image)(const struct hutch__call *call, const struct hutch__build_request *request,
                       hutch_error **err);
    /* Optional: pulls the spec's image unless the engine has it already. */
    int (*prefetch)(const struct hutch__call *call, hutch_error **err);
    int (*list_images)(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err);
    /* A missing image is HUTCH_ENOT_FOUND, with the reason HUTCH_REASON_NO_SUCH_IMAGE. */
    int (*remove_image)(const struct hutch__call *call, const char *reference, hutch_error **err);

    /* ---- hutch doctor ---- */

    /* Checks what the engine needs from this machine, and reports each check to `visit`. */
    void (*diagnose)(const struct hutch__call *call, hutch_check_fn visit);
};

/* Returns the row of the engine's support table for an option. The result is never NULL: an option
 * that the table lacks gets a row that refuses it. */
const struct hutch__option_support *hutch__engine_support(const struct hutch__engine *engine,
                                                          const char *key);

/* Fails with HUTCH_EUNSUPPORTED, for a value that the engine cannot honour although it supports the
 * option `key`. `format` gives the cause and the remedy. */
int hutch__engine_refuse(const struct hutch__call *call, hutch_error **err, const char *key,
                         const char *format, ...) HUTCH_PRINTF(4, 5);

/* The user "host" stands for whoever runs hutch. This turns it into the ids that this user has
 * inside the engine's containers. Any other user stays as it is. */
int hutch__engine_user(const struct hutch__call *call, const char *user,
                       struct hutch__user_text *out, hutch_error **err);

/* Opens the state directory at `location`, and fills in `home` and `timeout_ms`. */
int hutch__call_prepare(struct hutch__call *call, const char *location, hutch_error **err);
/* Returns a copy of the call that cannot be cancelled, or NULL if memory runs out. The caller frees
 * it. */
struct hutch__call *hutch__call_without_cancel(const struct hutch__call *call);
/* Tells the caller's `on_progress`, if there is one, which step is under way. */
void hutch__call_progress(const struct hutch__call *call, const char *step, uint64_t bytes);
/* Returns the settings with which this call waits for a lock: the wait can be cancelled, and the
 * caller is told who holds the lock. */
struct hutch__lock_wait hutch__call_lock_wait(const struct hutch__call *call);
/* Takes the lock `name` in the state directory, and waits for it with those settings. */
int hutch__call_lock(const struct hutch__call *call, struct hutch__lock *lock, const char *name,
                     hutch_error **err);

/* Rebuilds the spec that the container was created with. The values of its environment variables
 * are missing, because the manifest does not store them. */
int hutch__container_spec(const struct hutch__container *container, struct hutch__spec **out,
                          hutch_error **err);
void hutch__container_clear(struct hutch__container *container);
#define HUTCH_AUTO_CONTAINER(name)                                                                 \
    HUTCH_CLEANUP(hutch__container_clear) struct hutch__container name = { 0 }
