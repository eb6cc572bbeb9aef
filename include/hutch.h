/* libhutch: long-lived OCI sandboxes in which AI agents run commands.
 *
 * Rules that hold for every declaration below:
 * - A function that can fail returns 0 or a negative hutch_code. If `err` is not NULL, *err must
 *   be NULL on entry and receives an error on failure; free it with hutch_error_free().
 * - Calls block. A sandbox or a cancel token may be used from many threads at once. A config may
 *   be read from many threads, but changed by only one.
 * - Callbacks run on the calling thread. An output callback may call into the same sandbox, but a
 *   progress or warning callback may only trigger a cancel.
 * - An options struct starts with its size; make it with its _INIT macro. Zero is the default of
 *   every field, and NULL stands for a struct of defaults.
 * - `const char *` results belong to the object they came from. `char **out` results belong to the
 *   caller, who releases them with free(). Every _free function accepts NULL.
 * - The library never prints, exits, installs a signal handler or raises SIGPIPE.
 */
#ifndef HUTCH_H
#define HUTCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HUTCH_VERSION "0.2.0"
#define HUTCH_API __attribute__((visibility("default")))

/* Returns the version of the library that is loaded, which may be newer than HUTCH_VERSION. */
HUTCH_API const char *hutch_version(void);

/* ---- Errors ---- */

/* Each code has a constant for C and a name for JSON. Numbers and names never change, and later
 * versions add rows. */
#define HUTCH_CODE_MAP(X)                                                                          \
    X(HUTCH_EINVALID, -1, "invalid")                                                               \
    X(HUTCH_EUNSUPPORTED, -2, "unsupported")                                                       \
    X(HUTCH_ENOT_FOUND, -3, "not_found")                                                           \
    X(HUTCH_ENOT_OWNED, -4, "not_owned")                                                           \
    X(HUTCH_ECONFIG_MISMATCH, -5, "config_mismatch")                                               \
    X(HUTCH_EENGINE_UNAVAILABLE, -6, "engine_unavailable")                                         \
    X(HUTCH_EENGINE_FAILED, -7, "engine_failed")                                                   \
    X(HUTCH_ELINK_LOST, -8, "link_lost")                                                           \
    X(HUTCH_ECANCELLED, -9, "cancelled")                                                           \
    X(HUTCH_EDEADLINE, -10, "deadline")                                                            \
    X(HUTCH_EDESTROYED, -11, "destroyed")                                                          \
    X(HUTCH_EIMAGE, -12, "image_failed")                                                           \
    X(HUTCH_EIN_USE, -13, "in_use")                                                                \
    X(HUTCH_ENO_SHELL, -14, "no_shell")                                                            \
    X(HUTCH_ELIMIT, -15, "limit")                                                                  \
    X(HUTCH_ESTATE, -16, "bad_state")                                                              \
    X(HUTCH_ESYSTEM, -17, "system")                                                                \
    X(HUTCH_ENOMEM, -18, "out_of_memory")                                                          \
    X(HUTCH_EDENIED, -19, "permission_denied")                                                     \
    X(HUTCH_EEXISTS, -20, "exists")                                                                \
    X(HUTCH_ENO_SPACE, -21, "no_space")                                                            \
    X(HUTCH_ECLOSED, -22, "closed")                                                                \
    X(HUTCH_EREFUSED, -23, "connection_refused")                                                   \
    X(HUTCH_ESTOPPED, -24, "stopped")                                                              \
    X(HUTCH_EUNAPPLIED, -25, "unapplied_changes")                                                  \
    X(HUTCH_ECONFLICT, -26, "conflict")

#define HUTCH_CODE_ENUMERATOR(constant, number, name) constant = (number),
typedef enum hutch_code { HUTCH_OK = 0, HUTCH_CODE_MAP(HUTCH_CODE_ENUMERATOR) } hutch_code;
#undef HUTCH_CODE_ENUMERATOR

/* A code covers several causes, and the reason tells them apart. Numbers and names never change.
 * Later versions add rows, and may give a reason to an error that has none today. */
#define HUTCH_REASON_MAP(X)                                                                        \
    X(HUTCH_REASON_IS_A_DIRECTORY, 1, "is_a_directory")                                            \
    X(HUTCH_REASON_NOT_A_DIRECTORY, 2, "not_a_directory")                                          \
    X(HUTCH_REASON_NOT_A_REGULAR_FILE, 3, "not_a_regular_file")                                    \
    X(HUTCH_REASON_DIRECTORY_NOT_EMPTY, 4, "directory_not_empty")                                  \
    X(HUTCH_REASON_LINK_LOOP, 5, "link_loop")                                                      \
    X(HUTCH_REASON_NAME_TOO_LONG, 6, "name_too_long")                                              \
    X(HUTCH_REASON_READ_ONLY_FILE_SYSTEM, 7, "read_only_file_system")                              \
    X(HUTCH_REASON_NO_SUCH_FILE, 8, "no_such_file")                                                \
    X(HUTCH_REASON_NO_SUCH_SANDBOX, 9, "no_such_sandbox")                                          \
    X(HUTCH_REASON_NO_SUCH_PROCESS, 10, "no_such_process")                                         \
    X(HUTCH_REASON_NO_SUCH_CHECKPOINT, 11, "no_such_checkpoint")                                   \
    X(HUTCH_REASON_NO_SUCH_IMAGE, 12, "no_such_image")                                             \
    X(HUTCH_REASON_BAD_CWD, 13, "bad_cwd")                                                         \
    X(HUTCH_REASON_UNKNOWN_USER, 14, "unknown_user")                                               \
    X(HUTCH_REASON_UNKNOWN_OPTION, 15, "unknown_option")                                           \
    X(HUTCH_REASON_BAD_OPTION_VALUE, 16, "bad_option_value")                                       \
    X(HUTCH_REASON_UNKNOWN_PARAMETER, 17, "unknown_parameter")                                     \
    X(HUTCH_REASON_MISSING_PARAMETER, 18, "missing_parameter")                                     \
    X(HUTCH_REASON_BAD_PARAMETER_VALUE, 19, "bad_parameter_value")

#define HUTCH_REASON_ENUMERATOR(constant, number, name) constant = (number),
typedef enum hutch_reason {
    HUTCH_REASON_NONE = 0,
    HUTCH_REASON_MAP(HUTCH_REASON_ENUMERATOR)
} hutch_reason;
#undef HUTCH_REASON_ENUMERATOR

typedef struct hutch_error hutch_error;

/* Returns a code's name, such as "not_found". */
HUTCH_API const char *hutch_code_name(int code);
HUTCH_API int hutch_error_code(const hutch_error *error);
/* Returns NULL for HUTCH_REASON_NONE, and for a reason that this library does not know. */
HUTCH_API const char *hutch_reason_name(hutch_reason reason);
/* Returns HUTCH_REASON_NONE if nothing more is known than the code says. */
HUTCH_API hutch_reason hutch_error_reason(const hutch_error *error);
/* The message is one line without control characters. It gives the cause and, where there is one,
 * the remedy. */
HUTCH_API const char *hutch_error_message(const hutch_error *error);
/* If the error is that an engine's program failed, this returns that program's exit code. Otherwise
 * it returns 0. */
HUTCH_API int hutch_error_exit_code(const hutch_error *error);
HUTCH_API void hutch_error_free(hutch_error *error);

/* ---- Cancellation ---- */

/* A cancel token ends the calls that it is passed to. One token may serve any number of calls, and
 * must outlive them. Once triggered, it stays triggered. */
typedef struct hutch_cancel hutch_cancel;

HUTCH_API int hutch_cancel_new(hutch_cancel **out, hutch_error **err);
/* This is safe to call from another thread, a callback or a signal handler. */
HUTCH_API void hutch_cancel_trigger(hutch_cancel *cancel);
HUTCH_API bool hutch_cancel_triggered(const hutch_cancel *cancel);
HUTCH_API void hutch_cancel_free(hutch_cancel *cancel);

/* ---- Configuration ---- */

typedef struct hutch_config hutch_config;

/* This flag accepts the options that choose a program on the host, and lets `secrets` take its
 * values from this process's variables. Use it only for JSON that your own code wrote. */
#define HUTCH_CONFIG_TRUSTED 1U

HUTCH_API int hutch_config_new(hutch_config **out, hutch_error **err);
HUTCH_API void hutch_config_free(hutch_config *config);

/* Sets one option from text, written as it would be after the option's flag: "30s", "K=V",
 * "HOST:PATH:ro" or "true". A list or a map gains one entry with each call. If this function or one
 * of those below fails, the config is unchanged. */
HUTCH_API int hutch_config_set(hutch_config *config, const char *key, const char *text,
                               hutch_error **err);
/* Merges a JSON object into the config. Maps are merged by key, other values replace the old ones,
 * and null unsets an option. A bare name in `volumes`, such as "cache", is a named volume. */
HUTCH_API int hutch_config_load_json(hutch_config *config, const char *json, size_t length,
                                     unsigned flags, hutch_error **err);
/* Does the same for a JSON file, but always without HUTCH_CONFIG_TRUSTED. Here, as in
 * hutch_config_set(), a bare name in `volumes` is a relative host path. */
HUTCH_API int hutch_config_load_file(hutch_config *config, const char *path, hutch_error **err);
/* Adds a file's K=V lines to the option `env`. */
HUTCH_API int hutch_config_load_env_file(hutch_config *config, const char *path, hutch_error **err);
/* Returns one of the warnings about the files that were loaded into the config, or NULL if `index`
 * is past the last warning. A sandbox's on_warning gets these warnings too. */
HUTCH_API const char *hutch_config_warning_at(const hutch_config *config, size_t index);
/* Merges `over` into `config`, by the rules of hutch_config_load_json(). */
HUTCH_API int hutch_config_merge(hutch_config *config, const hutch_config *over, hutch_error **err);
/* Gives the options as a JSON object, with the defaults filled in and the value of every
 * environment variable replaced by null. */
HUTCH_API int hutch_config_to_json(const hutch_config *config, char **out, hutch_error **err);

#define HUTCH_CONFIG_HASH_SIZE 17
/* Gives a hash of the options that shape the container, as 16 hex digits. A start reuses an
 * existing sandbox only if its hash is the same. Mastra's providers compute the same hash. */
HUTCH_API int hutch_config_hash(const hutch_config *config, char out[HUTCH_CONFIG_HASH_SIZE],
                                hutch_error **err);

/* This describes one option. The library owns it, and may append fields. */
typedef struct hutch_option {
    const char *key;
    const char *flag;         /* without the dashes */
    const char *value_name;   /* what the flag takes; NULL for a switch */
    const char *switch_value; /* the text that a switch stands for in hutch_config_set() */
    const char *default_json; /* NULL: unset */
    const char *help;
    char short_flag; /* 0: none */
    bool repeatable;
    bool trusted;          /* it chooses a program on the host; see HUTCH_CONFIG_TRUSTED */
    bool widens_access;    /* it can give the sandbox more access to the host, as a volume does */
    const char *alias;     /* an older key that means the same; NULL if there is none */
    const char *group;     /* its purpose, which is one of the titles of hutch_option_group_at() */
    const char *flag_help; /* describes the flag in short, whereas `help` describes the key */
} hutch_option;

/* Returns NULL after the last option. */
HUTCH_API const hutch_option *hutch_option_at(size_t index);
/* Returns the title of a group of options, such as "Network", or NULL after the last group. The
 * titles and their order are meant for people, and may change in any release. */
HUTCH_API const char *hutch_option_group_at(size_t index);

/* Gives the path of the directory `volumes` in hutch's state, and creates it if it is missing. A
 * program can keep files for its sandboxes there. Unlike the rest of the state, anything below it
 * may be a volume. The library never reads or deletes what it holds. */
HUTCH_API int hutch_volumes_directory(char **out, hutch_error **err);

/* ---- Sandboxes ---- */

/* This object is one client of a sandbox. Many objects, in many processes, may share a sandbox. */
typedef struct hutch_sandbox hutch_sandbox;

typedef enum hutch_status {
    HUTCH_STATUS_PENDING,
    HUTCH_STATUS_STARTING,
    HUTCH_STATUS_RUNNING,
    HUTCH_STATUS_STOPPING,
    HUTCH_STATUS_STOPPED,
    HUTCH_STATUS_DESTROYING,
    HUTCH_STATUS_DESTROYED,
    HUTCH_STATUS_ERROR,
} hutch_status;

/* A start either creates the sandbox, or connects to one that exists, restarting it if needed. */
typedef enum hutch_outcome {
    HUTCH_CREATED = 1,
    HUTCH_CONNECTED,
} hutch_outcome;

HUTCH_API const char *hutch_status_name(hutch_status status);

/* This callback reports the steps of a long call. `bytes` is how much has been downloaded, or 0 in
 * a step that downloads nothing. The callback may trigger a cancel, but may not start, stop or
 * destroy the sandbox. */
typedef void (*hutch_progress_fn)(void *user_data, const char *step, uint64_t bytes);

/* With this flag, a sandbox that the object creates is ephemeral. If the object starts an ephemeral
 * sandbox, that sandbox stops when the object is freed or its process dies, and hutch_prune() may
 * then delete it. Without this flag, a start by an object from hutch_sandbox_new() makes an
 * ephemeral sandbox permanent. */
#define HUTCH_SANDBOX_EPHEMERAL 1U
/* With this flag, only hutch_sandbox_start() starts the sandbox or connects to it. Other calls that
 * would have done so fail with HUTCH_ESTOPPED. */
#define HUTCH_SANDBOX_MANUAL_START 2U
/* This flag is for hutch_sandbox_open(). A start by the object then makes an ephemeral sandbox
 * permanent. A sandbox remembers some options, such as `timeout`, for later clients, and that start
 * also stores the config's values for them. The config may then set `idleTimeout`. */
#define HUTCH_SANDBOX_PERMANENT 4U
/* Normally, if someone destroys a sandbox, an object's next start or command creates an empty one.
 * With the first of these flags, that call fails with HUTCH_ENOT_FOUND once the object has started
 * the sandbox. With the second, the object never creates it. */
#define HUTCH_SANDBOX_CREATE_ONCE 8U
#define HUTCH_SANDBOX_NO_CREATE 16U

typedef struct hutch_sandbox_options {
    size_t size;
    uint64_t flags;
    void *user_data;
    /* This runs after the object has started the sandbox or connected to it. It may run
     * commands. */
    void (*on_start)(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome);
    /* This runs before a running sandbox is stopped. It may run commands. */
    void (*on_stop)(void *user_data, hutch_sandbox *sandbox);
    /* This runs before the sandbox is destroyed. It may run commands. */
    void (*on_destroy)(void *user_data, hutch_sandbox *sandbox);
    hutch_progress_fn on_progress;
    /* This gets warnings. When a call has waited a second for the sandbox's lock, a warning says
     * which process holds it. */
    void (*on_warning)(void *user_data, const char *message);
    /* This may replace the text that hutch_sandbox_instructions() gives. It returns text from
     * malloc(), or NULL to keep `default_text`. */
    char *(*instructions)(void *user_data, const char *default_text, void *request_context);
} hutch_sandbox_options;
#define HUTCH_SANDBOX_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(hutch_sandbox_options)                                                      \
    }

/* Makes a sandbox object, in HUTCH_STATUS_PENDING, from a copy of `config`, refusing options that
 * its engine cannot honour. Nothing is created until a start or a command. */
HUTCH_API int hutch_sandbox_new(hutch_sandbox **out, const hutch_config *config,
                                const hutch_sandbox_options *options, hutch_error **err);
/* Finds an existing sandbox by its id or its container name, or fails with HUTCH_ENOT_FOUND. A
 * start or a command restarts that sandbox if it is stopped, but never creates it. `config` may be
 * NULL. It may hold only options that are not part of the container, such as `engine`, `timeout`
 * and `execEnv`. */
HUTCH_API int hutch_sandbox_open(hutch_sandbox **out, const char *id, const hutch_config *config,
                                 const hutch_sandbox_options *options, hutch_error **err);
/* Releases the object, which no call may still be using. The sandbox keeps running unless it is
 * ephemeral. */
HUTCH_API void hutch_sandbox_free(hutch_sandbox *sandbox);

/* Fetches the image if it is missing, so that a later start is quick. It creates nothing. */
HUTCH_API int hutch_sandbox_prefetch(hutch_sandbox *sandbox, hutch_cancel *cancel,
                                     hutch_error **err);
/* Creates, restarts or reuses the container. `outcome` and `cancel` may be NULL. */
HUTCH_API int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome,
                                  hutch_cancel *cancel, hutch_error **err);
/* Sends TERM to everything inside, waits at most 2 s, then kills. Files are kept. */
HUTCH_API int hutch_sandbox_stop(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err);
/* Gives a secret of the option `secrets` a new value, which the next request uses. If the sandbox
 * is not running, this object keeps the value for its next start. The value is never stored. */
HUTCH_API int hutch_sandbox_set_secret(hutch_sandbox *sandbox, const char *name, const char *value,
                                       hutch_cancel *cancel, hutch_error **err);

/* This flag kills the sandbox at once, and deletes it even if it is damaged or has unapplied
 * changes. The call still refuses to touch a container that has the right name but does not belong
 * to this sandbox. */
#define HUTCH_DESTROY_FORCE 1U
/* This flag kills the sandbox at once, instead of sending TERM first, and changes nothing else. */
#define HUTCH_DESTROY_NOW 2U
/* With this flag, the call does nothing and succeeds if the sandbox is permanent, for example
 * because another client has made it so. The object is then not marked as destroyed. */
#define HUTCH_DESTROY_IF_EPHEMERAL 4U
/* Stops the sandbox and, unless `deleteOnDestroy` is false, deletes it. The object then refuses to
 * start or to run commands. The call fails with HUTCH_EUNAPPLIED if a review volume has changes. */
HUTCH_API int hutch_sandbox_destroy(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                                    hutch_error **err);

/* Makes way for this object's options, after a start has failed with HUTCH_ECONFIG_MISMATCH. It
 * stops the sandbox and deletes its own files, but keeps its review volumes with their changes and
 * their history. The next start creates the sandbox again. If the new options change the
 * review volumes, or the mounts inside them, it fails with that same code and deletes nothing. */
HUTCH_API int hutch_sandbox_replace(hutch_sandbox *sandbox, hutch_cancel *cancel,
                                    hutch_error **err);

/* With this flag, a reset also drops unapplied changes. */
#define HUTCH_RESET_FORCE 1U
/* Kills the sandbox's processes, and gives it the files that it was created with: those of its
 * checkpoint, even one that has been removed or replaced since, or else those of its image. It
 * keeps its options and its volumes, and the next start or command starts it again. Review volumes
 * are copied anew, so the call fails with HUTCH_EUNAPPLIED if one has changes. */
HUTCH_API int hutch_sandbox_reset(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                                  hutch_error **err);

HUTCH_API const char *hutch_sandbox_id(const hutch_sandbox *sandbox);
/* These two return Mastra's names for this kind of sandbox, such as "HutchSandbox" and "hutch".
 * They depend only on the engine. */
HUTCH_API const char *hutch_sandbox_name(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_provider(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_container_name(const hutch_sandbox *sandbox);
/* Returns the name of the engine that keeps the sandbox, such as "docker". */
HUTCH_API const char *hutch_sandbox_engine(const hutch_sandbox *sandbox);
/* Returns the directory in which commands start. The value can change when the sandbox starts from
 * a checkpoint, because the sandbox may inherit the checkpoint's directory. */
HUTCH_API const char *hutch_sandbox_working_dir(const hutch_sandbox *sandbox);
/* Returns the timeout of a command that gives none, or HUTCH_NO_TIMEOUT. */
HUTCH_API uint64_t hutch_sandbox_timeout_ms(const hutch_sandbox *sandbox);
/* Returns whether the sandbox's engine supports the option `key`, such as "checkpointName", with at
 * least one value. */
HUTCH_API bool hutch_sandbox_supports(const hutch_sandbox *sandbox, const char *key);
/* The engine has the image "host". */
#define HUTCH_TRAIT_HOST_IMAGE 1U
/* Each sandbox is a virtual machine, which gets little memory unless `memory` is set. */
#define HUTCH_TRAIT_VIRTUAL_MACHINE 2U
/* Returns the HUTCH_TRAIT_ bits of the sandbox's engine. */
HUTCH_API unsigned hutch_sandbox_engine_traits(const hutch_sandbox *sandbox);
/* Returns the status that this object last saw. hutch_sandbox_info() asks the engine instead. */
HUTCH_API hutch_status hutch_sandbox_status(hutch_sandbox *sandbox);

/* Gives the text that tells a model about the sandbox. `request_context` is passed to the
 * `instructions` callback. */
HUTCH_API int hutch_sandbox_instructions(hutch_sandbox *sandbox, void *request_context, char **out,
                                         hutch_error **err);

/* ---- Info ---- */

typedef struct hutch_info hutch_info;

/* Describes the sandbox, and never starts it. A running sandbox is watched for 100 ms to measure
 * its CPU use. */
HUTCH_API int hutch_sandbox_info(hutch_sandbox *sandbox, hutch_info **out, hutch_cancel *cancel,
                                 hutch_error **err);
/* Calls `visit` for each sandbox of the config's engine, oldest first, without memory and CPU use.
 * A sandbox that is damaged, or for which the engine does not answer, has the status
 * HUTCH_STATUS_ERROR. `config` may be NULL. The info is valid only during the callback. */
HUTCH_API int hutch_sandbox_list(const hutch_config *config,
                                 void (*visit)(void *user_data, const hutch_info *info),
                                 void *user_data, hutch_error **err);

HUTCH_API const char *hutch_info_id(const hutch_info *info);
HUTCH_API hutch_status hutch_info_status(const hutch_info *info);
HUTCH_API const char *hutch_info_image(const hutch_info *info);
/* Returns the engine's id for the container, or the container's name until that id is known. */
HUTCH_API const char *hutch_info_container_id(const hutch_info *info);
/* The time is in the format of RFC 3339, in UTC. */
HUTCH_API const char *hutch_info_created_at(const hutch_info *info);
/* These four return a negative number if the value is unknown. One busy core is 100 percent. */
HUTCH_API double hutch_info_memory_mb(const hutch_info *info);
HUTCH_API double hutch_info_memory_used_mb(const hutch_info *info);
HUTCH_API double hutch_info_cpu_cores(const hutch_info *info);
HUTCH_API double hutch_info_cpu_percent(const hutch_info *info);
HUTCH_API int hutch_info_to_json(const hutch_info *info, char **out, hutch_error **err);
HUTCH_API void hutch_info_free(hutch_info *info);

/* ---- Terminals ---- */

/* Give one of these to a command to run that command on a terminal. It holds the terminal's size,
 * and passes each change on. It serves one call at a time, and must outlive that call. Rows and
 * columns are from 1 to 65535. */
typedef struct hutch_terminal hutch_terminal;

HUTCH_API int hutch_terminal_new(hutch_terminal **out, unsigned rows, unsigned columns,
                                 hutch_error **err);
/* This is safe to call from another thread, a callback or a signal handler. It returns false if a
 * size is out of range. */
HUTCH_API bool hutch_terminal_resize(hutch_terminal *terminal, unsigned rows, unsigned columns);
HUTCH_API void hutch_terminal_free(hutch_terminal *terminal);

/* ---- Commands ---- */

typedef struct hutch_result hutch_result;

typedef enum hutch_stream {
    HUTCH_STDOUT = 1,
    HUTCH_STDERR = 2,
} hutch_stream;

/* Pass these as `timeout_ms` and as `max_retained_bytes`, since 0 means the default. */
#define HUTCH_NO_TIMEOUT UINT64_MAX
#define HUTCH_RETAIN_NOTHING UINT64_MAX
/* These are the largest `max_retained_bytes`, and the greatest length of `command`. */
#define HUTCH_RETAIN_MAX (256ULL << 20)
#define HUTCH_COMMAND_MAX (16ULL << 20)

/* This flag gives stdout and stderr one pipe, which keeps their order. All output arrives as
 * stdout. */
#define HUTCH_EXEC_MERGE_STDERR 1U
/* This flag feeds stdin from `stdin_fd`, until its end. The descriptor stays open, and its flags
 * are not changed. */
#define HUTCH_EXEC_STDIN_FD 2U
/* This flag is for hutch_process_spawn(). As long as this sandbox object stays connected, no output
 * is dropped before a read with HUTCH_READ_AS_SPAWNER has taken it. The process blocks on its
 * writes instead. */
#define HUTCH_EXEC_LOSSLESS 4U

typedef void (*hutch_output_fn)(void *user_data, hutch_stream stream, const void *bytes,
                                size_t length);

typedef struct hutch_exec_options {
    size_t size;
    uint64_t flags;
    const char *command;     /* a line for `sh -c`; set this or argv */
    const char *const *argv; /* NULL-terminated; no shell reads it */
    const char *const *env;  /* NULL-terminated "K=V" */
    const char *cwd;         /* a relative path starts at workingDir, and ~ is $HOME */
    const char *user;        /* NAME or UID, with an optional :GROUP */
    const void *stdin_data;  /* with neither this nor stdin_fd, stdin is at end of file */
    size_t stdin_length;
    int64_t stdin_fd;
    uint64_t timeout_ms;         /* 0: the sandbox's; none for a terminal or in the background */
    uint64_t max_retained_bytes; /* the newest output that is kept, per stream; 0: 1 MiB */
    hutch_cancel *cancel;
    /* This gets every byte as it arrives. A slow callback slows only this command. */
    hutch_output_fn on_output;
    void *user_data;
    /* If this is set, the command runs on a terminal, whose output arrives as stdout. Stderr then
     * carries only the message about a program that could not be started. */
    hutch_terminal *terminal;
    const char *label; /* for a spawn: what its hutch_process shows instead of the command */
    /* If `on_output` only writes stdout to a descriptor, name it here; 0: none. If it is a pipe,
     * the library may then move bulk output into it without a copy, in order, and not pass those
     * bytes to `on_output`. That stops at a cancel. This needs HUTCH_RETAIN_NOTHING. */
    int64_t on_output_fd;
} hutch_exec_options;
#define HUTCH_EXEC_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_exec_options)                                                         \
    }

/* Runs a command, and starts the sandbox first if that is needed. A command that fails, times out
 * or is cancelled still gives a result, and the call succeeds. HUTCH_ECANCELLED means that the
 * command never began. HUTCH_ELINK_LOST means that it may have begun, so the library does not run
 * it again. */
HUTCH_API int hutch_sandbox_exec(hutch_sandbox *sandbox, const hutch_exec_options *options,
                                 hutch_result **out, hutch_error **err);

/* Returns whether the exit code is 0. That is never so for a command that a timeout, a cancel or a
 * stop ended. */
HUTCH_API bool hutch_result_success(const hutch_result *result);
/* Returns the command's exit code. It is 124 after a timeout, 126 if the program is not executable,
 * 127 if it was not found, and 128+N after signal N. It is 143, as for TERM, if a stop or a cancel
 * ended the command and the command then exited with 0. */
HUTCH_API int hutch_result_exit_code(const hutch_result *result);
/* Returns the newest bytes of the stream, as many as were retained. A NUL follows them, which
 * *length does not count. `length` may be NULL. */
HUTCH_API const char *hutch_result_output(const hutch_result *result, hutch_stream stream,
                                          size_t *length);
/* Returns how many older bytes were not retained. */
HUTCH_API uint64_t hutch_result_dropped_bytes(const hutch_result *result, hutch_stream stream);
HUTCH_API double hutch_result_time_ms(const hutch_result *result);
/* Returns whether the program could not be started, in which case the exit code 126 or 127 is not
 * the program's own. A shell line that names a missing program does not count, because its shell
 * did start. */
HUTCH_API bool hutch_result_not_started(const hutch_result *result);
HUTCH_API bool hutch_result_timed_out(const hutch_result *result);
/* Returns whether hutch ended the command, because of a timeout, a cancel, a stop or
 * hutch_process_kill(). */
HUTCH_API bool hutch_result_killed(const hutch_result *result);
/* Returns whether the command was killed because its sandbox stopped. */
HUTCH_API bool hutch_result_stopped(const hutch_result *result);
HUTCH_API bool hutch_result_oom_killed(const hutch_result *result);
/* Returns the Linux name of the signal that ended the command, such as "SIGSEGV", or NULL. */
HUTCH_API const char *hutch_result_signal(const hutch_result *result);
/* In the JSON, each byte of output that is not valid UTF-8 becomes U+FFFD. */
HUTCH_API int hutch_result_to_json(const hutch_result *result, char **out, hutch_error **err);
HUTCH_API void hutch_result_free(hutch_result *result);

/* ---- Background processes ----
 *
 * A background process belongs to the sandbox, so any client can reach it by its id, until it is
 * released or the sandbox stops. After that, calls with that id fail with HUTCH_ENOT_FOUND, and the
 * id is never given out again. Of these calls only a spawn starts a stopped sandbox. Each `cancel`
 * and `out` may be NULL. */

/* This is the state of a process at one moment. The library allocates it, and may append fields.
 * The arrays are indexed by hutch_stream. */
typedef struct hutch_process {
    uint64_t id;
    const char *command;    /* for display; cut to 1 KiB */
    const char *started_at; /* RFC 3339, in UTC */
    /* This is NULL while the process runs. It holds no output; hutch_process_wait() gives that. */
    const hutch_result *result;
    uint64_t total_bytes[3];   /* all that was written; also the offset of the next byte */
    uint64_t dropped_bytes[3]; /* also the offset of the oldest byte that is kept */
    bool has_terminal;
    bool stdin_open;
} hutch_process;

HUTCH_API int hutch_process_to_json(const hutch_process *process, char **out, hutch_error **err);
HUTCH_API void hutch_process_free(hutch_process *process);

/* Starts a process with its stdin open, and returns once it has begun. The options for stdin and
 * `on_output` are refused here, and a `terminal` gives only the initial size. */
HUTCH_API int hutch_process_spawn(hutch_sandbox *sandbox, const hutch_exec_options *options,
                                  uint64_t *id, hutch_error **err);
/* Calls `visit` for each process, oldest first. The process is valid only during the callback. */
HUTCH_API int hutch_process_list(hutch_sandbox *sandbox,
                                 void (*visit)(void *user_data, const hutch_process *process),
                                 void *user_data, hutch_cancel *cancel, hutch_error **err);

/* This flag also releases the process, if it has ended. */
#define HUTCH_GET_RELEASE 1U
/* Gives the current state of a process. Free it with hutch_process_free(). */
HUTCH_API int hutch_process_get(hutch_sandbox *sandbox, uint64_t id, unsigned flags,
                                hutch_process **out, hutch_cancel *cancel, hutch_error **err);

/* This flag reads until the process has ended. Without it, a read gives only what has been written
 * so far. */
#define HUTCH_READ_FOLLOW 1U
#define HUTCH_READ_NO_STDOUT 2U
#define HUTCH_READ_NO_STDERR 4U
/* Use this flag for the reader that a process spawned with HUTCH_EXEC_LOSSLESS waits for. */
#define HUTCH_READ_AS_SPAWNER 8U
/* This flag needs HUTCH_READ_FOLLOW, and feeds the process from `stdin_fd`. The end of that input
 * closes the process's stdin. Input that the process has not taken when the read ends is lost. */
#define HUTCH_READ_STDIN_FD 16U

typedef struct hutch_read_options {
    size_t size;
    uint64_t flags;
    uint64_t stdout_offset;
    uint64_t stderr_offset;
    uint64_t timeout_ms; /* the read then fails with HUTCH_EDEADLINE; 0: no limit */
    hutch_cancel *cancel;
    hutch_output_fn on_output;
    /* This is called for bytes that were dropped before this reader got them. A stream's offset
     * advances by each length that is given to on_output or on_missed. */
    void (*on_missed)(void *user_data, hutch_stream stream, uint64_t length);
    void *user_data;
    int64_t stdin_fd;
    uint64_t detach_key;      /* a byte from stdin_fd that cancels the read; 0: none */
    hutch_terminal *terminal; /* the process's terminal follows this one's size */
} hutch_read_options;
#define HUTCH_READ_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_read_options)                                                         \
    }

/* Passes a process's output to the callbacks, and gives its state afterwards. Any number of reads
 * can run at once. A cancel or a timeout leaves the process running. */
HUTCH_API int hutch_process_read(hutch_sandbox *sandbox, uint64_t id,
                                 const hutch_read_options *options, hutch_process **out,
                                 hutch_error **err);
/* Waits until the process ends, and gives its result with the retained output. The call can be
 * repeated. A cancel or a timeout leaves the process running, and a `timeout_ms` of 0 is no
 * limit. */
HUTCH_API int hutch_process_wait(hutch_sandbox *sandbox, uint64_t id, uint64_t timeout_ms,
                                 hutch_result **out, hutch_cancel *cancel, hutch_error **err);

/* This flag closes stdin after the bytes, of which there may be none. On a terminal, it types
 * Ctrl-D. */
#define HUTCH_WRITE_CLOSE 1U
/* Writes to a process's stdin, and returns when its pipe has taken every byte. The call fails with
 * HUTCH_ECLOSED if the process takes no more input. After a failure or a cancel, some of the bytes
 * may have been written. */
HUTCH_API int hutch_process_write(hutch_sandbox *sandbox, uint64_t id, const void *bytes,
                                  size_t length, unsigned flags, hutch_cancel *cancel,
                                  hutch_error **err);
HUTCH_API int hutch_process_resize(hutch_sandbox *sandbox, uint64_t id, unsigned rows,
                                   unsigned columns, hutch_cancel *cancel, hutch_error **err);
/* Signals a process and all its descendants, even those that have outlived it. `signal` is a name
 * ("TERM", "SIGTERM") or Linux's number, and NULL means KILL. With KILL, the call waits until all
 * of them have exited. With any other signal it does not wait. */
HUTCH_API int hutch_process_kill(hutch_sandbox *sandbox, uint64_t id, const char *signal,
                                 bool *was_running, hutch_cancel *cancel, hutch_error **err);
/* Undoes HUTCH_EXEC_LOSSLESS, so that the process no longer waits for this object's reads. */
HUTCH_API int hutch_process_detach(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                                   hutch_error **err);
/* Removes a process that has ended, with its output. The call fails with HUTCH_EIN_USE while the
 * process runs. */
HUTCH_API int hutch_process_release(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                                    hutch_error **err);

/* ---- Files ----
 *
 * These calls see the same files as a command does, and have the same rights. A relative path
 * starts at workingDir. "~" and "~/x" start at the user's $HOME, so write "./~" for a file of that
 * name. The calls start the sandbox if that is needed, and by default have no timeout. All of them
 * take `user` and `cancel`, and each refuses the other options unless they are meant for it. */

/* With this flag, a remove deletes a directory and everything in it. A mkdir creates missing
 * parents, and succeeds if the directory already exists. */
#define HUTCH_FILE_RECURSIVE 1U
/* With this flag, a stat describes a symbolic link itself, and not its target. */
#define HUTCH_FILE_NO_FOLLOW 2U
/* With this flag, a write adds to the end of the file. `mode` must then be 0, and an interrupted
 * write can be left half done. */
#define HUTCH_FILE_APPEND 4U
/* With this flag, a write or a rename fails with HUTCH_EEXISTS instead of replacing anything. */
#define HUTCH_FILE_NO_REPLACE 8U
/* With this flag, a write fails with HUTCH_ECONFLICT if the file exists and its modification time
 * is not `expected_modified_ms`. */
#define HUTCH_FILE_IF_UNMODIFIED 16U
/* Pass this as `mode` to get the permissions 0000, since 0 means the default. */
#define HUTCH_MODE_NONE UINT64_MAX

typedef struct hutch_file_options {
    size_t size;
    uint64_t flags;
    const char *user; /* as for a command */
    hutch_cancel *cancel;
    uint64_t offset; /* for a read */
    uint64_t length; /* the most bytes to read; 0: all */
    uint64_t mode;   /* for a write or a mkdir; 0: unchanged, or 0644 and 0755 if new */
    /* A copy reports the current file here, with the bytes of all files so far. */
    hutch_progress_fn on_progress;
    /* A copy reports each FIFO, socket or device here, since it leaves those out. */
    void (*on_skipped)(void *user_data, const char *path);
    void *user_data; /* for every callback of the call */
    /* This is for HUTCH_FILE_IF_UNMODIFIED, in milliseconds since 1970, rounded down. */
    int64_t expected_modified_ms;
} hutch_file_options;
#define HUTCH_FILE_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_file_options)                                                         \
    }

typedef enum hutch_file_type {
    HUTCH_TYPE_FILE = 1,
    HUTCH_TYPE_DIRECTORY,
    HUTCH_TYPE_LINK,
    HUTCH_TYPE_OTHER,
} hutch_file_type;

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_file {
    const char *name;
    const char *link_target; /* NULL unless it is a link */
    uint64_t size_bytes;
    int64_t modified_s; /* since 1970 */
    uint32_t modified_ns;
    uint32_t mode; /* the permission bits */
    uint32_t uid;
    uint32_t gid;
    hutch_file_type type;
} hutch_file;

typedef void (*hutch_file_fn)(void *user_data, const hutch_file *file);

/* Passes a regular file's bytes to `take` as they come. A FIFO or a device is refused. */
HUTCH_API int hutch_file_read(hutch_sandbox *sandbox, const char *path,
                              void (*take)(void *user_data, const void *bytes, size_t length),
                              const hutch_file_options *options, hutch_error **err);
/* Replaces the file completely or not at all, and makes its missing parents. A symbolic link is
 * followed. A file that has to be written in place, for example to keep its hard links, can be left
 * incomplete by SIGKILL or a crash. */
HUTCH_API int hutch_file_write(hutch_sandbox *sandbox, const char *path, const void *bytes,
                               size_t length, const hutch_file_options *options, hutch_error **err);
/* Does the same for content of any size. `give` fills the buffer, and returns how many bytes it put
 * there. It returns 0 at the end, or a negative number to make the call fail with
 * HUTCH_ECANCELLED. */
HUTCH_API int hutch_file_write_from(hutch_sandbox *sandbox, const char *path,
                                    int64_t (*give)(void *user_data, void *buffer, size_t size),
                                    const hutch_file_options *options, hutch_error **err);
/* Calls `visit` once, with the path as the name. */
HUTCH_API int hutch_file_stat(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                              const hutch_file_options *options, hutch_error **err);
/* Calls `visit` for each entry of a directory, except "." and "..", in the byte order of their
 * names. Entries that are symbolic links are not followed. */
HUTCH_API int hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                              const hutch_file_options *options, hutch_error **err);
/* Gives the absolute path of an existing file, without any symbolic link, "." or "..". */
HUTCH_API int hutch_file_realpath(hutch_sandbox *sandbox, const char *path,
                                  const hutch_file_options *options, char **out, hutch_error **err);
HUTCH_API int hutch_file_mkdir(hutch_sandbox *sandbox, const char *path,
                               const hutch_file_options *options, hutch_error **err);
HUTCH_API int hutch_file_remove(hutch_sandbox *sandbox, const char *path,
                                const hutch_file_options *options, hutch_error **err);
/* This works like rename(2): it replaces an existing file, and stays on one filesystem. */
HUTCH_API int hutch_file_rename(hutch_sandbox *sandbox, const char *from, const char *to,
                                const hutch_file_options *options, hutch_error **err);

/* These copy a file or a tree. If `to` is a directory or ends in a slash the copy goes into it, and
 * a `from` that ends in "/." stands for its contents. Each file is replaced whole. No link below
 * `from` or `to` is followed, and no setuid or setgid bit is set. */
HUTCH_API int hutch_file_copy_in(hutch_sandbox *sandbox, const char *from, const char *to,
                                 const hutch_file_options *options, hutch_error **err);
HUTCH_API int hutch_file_copy_out(hutch_sandbox *sandbox, const char *from, const char *to,
                                  const hutch_file_options *options, hutch_error **err);

/* With this flag, the pattern of a search is plain text, and not a regular expression. */
#define HUTCH_SEARCH_LITERAL 1U
/* This flag applies to the pattern, or to the globs if there is no pattern. */
#define HUTCH_SEARCH_IGNORE_CASE 2U
/* With this flag, a search does not apply the rules of .gitignore files. */
#define HUTCH_SEARCH_INCLUDE_IGNORED 4U
/* With this flag, a search without a pattern also lists directories, links and special files. */
#define HUTCH_SEARCH_ALL_TYPES 8U

/* This struct and the next are valid only during a callback. The library may append fields. */
typedef struct hutch_search_line {
    const char *text; /* the line or a part of it, without its ending; no NUL follows it */
    size_t text_length;
    uint64_t number;       /* the first line is 1 */
    uint64_t line_bytes;   /* the length of the whole line */
    uint64_t text_offset;  /* where `text` begins in the line */
    uint64_t match_offset; /* where the first match begins in the line */
    bool is_match;         /* false for a line of context */
} hutch_search_line;

typedef struct hutch_search_summary {
    uint64_t searched_files;     /* the text files that were read */
    uint64_t binary_files;       /* these were skipped */
    uint64_t ignored_entries;    /* an ignored directory counts as one */
    uint64_t unreadable_entries; /* files and directories */
    bool truncated;              /* there are more results, and the counts are incomplete */
} hutch_search_summary;

typedef struct hutch_search_options {
    size_t size;
    uint64_t flags;
    const char *user; /* as for a command */
    hutch_cancel *cancel;
    const char *pattern;      /* is matched against each line; NULL: list entries */
    const char *const *globs; /* ends with NULL; NULL: all files */
    uint64_t max_depth;       /* 1: only the directory's own entries; 0: no limit */
    uint64_t max_results;     /* matching lines, or entries, up to 200,000; 0: 1,000 */
    uint64_t max_per_file;    /* matching lines; 0: no limit */
    uint64_t context_lines;   /* before and after each match, up to 1,000 */
    uint64_t max_line_bytes;  /* a longer line is cut around its match; up to 200,000; 0: 2,000 */
    uint64_t timeout_ms;      /* the search then fails with HUTCH_EDEADLINE; 0: none */
    /* This gets each entry, or each file that has a match. The name is the path from the searched
     * directory, or "" if a file was searched. Any of the three callbacks may be NULL. */
    hutch_file_fn on_file;
    /* This gets the lines of the file that was last passed to `on_file`. */
    void (*on_line)(void *user_data, const hutch_search_line *line);
    void (*on_summary)(void *user_data, const hutch_search_summary *summary);
    void *user_data;
} hutch_search_options;
#define HUTCH_SEARCH_OPTIONS_INIT                                                                  \
    {                                                                                              \
        .size = sizeof(hutch_search_options)                                                       \
    }

/* Searches a file or a tree by content, by name, or by both. Results come depth first, and in the
 * byte order of the names in each directory. A search leaves out .git, binary files and what
 * .gitignore names, and follows no link below `path`. docs/files-and-ports.md gives the syntax of
 * patterns and globs. One that is refused has the reason HUTCH_REASON_BAD_PARAMETER_VALUE. */
HUTCH_API int hutch_file_search(hutch_sandbox *sandbox, const char *path,
                                const hutch_search_options *options, hutch_error **err);

/* ---- Ports ----
 *
 * These calls reach a TCP port on the sandbox's loopback, even if the sandbox has no network. They
 * never start a stopped sandbox. Only one thread at a time may use a connection or a forward, and
 * the sandbox and the cancel token must outlive it. */

typedef struct hutch_connection hutch_connection;

/* Connects to the port, or fails with HUTCH_EREFUSED if nothing listens there. `cancel` may be
 * NULL, and also ends later calls on the connection. */
HUTCH_API int hutch_connection_open(hutch_connection **out, hutch_sandbox *sandbox, unsigned port,
                                    hutch_cancel *cancel, hutch_error **err);
/* Waits for at least one byte. *length is 0 once the server has closed its side. */
HUTCH_API int hutch_connection_read(hutch_connection *connection, void *buffer, size_t size,
                                    size_t *length, hutch_error **err);
/* HUTCH_WRITE_CLOSE closes this side after the bytes; reading goes on. */
HUTCH_API int hutch_connection_write(hutch_connection *connection, const void *bytes, size_t length,
                                     unsigned flags, hutch_error **err);
/* Copies bytes in both directions between the connection and the caller's stream socket, until both
 * directions have ended. The call does not close `socket`. */
HUTCH_API int hutch_connection_relay(hutch_connection *connection, int socket, hutch_error **err);
/* Closes the connection. If the server has not yet taken all that was written, the connection is
 * reset, so read the server's answer first. */
HUTCH_API void hutch_connection_free(hutch_connection *connection);

/* A forward makes a port of the sandbox reachable at a port of the host. */
typedef struct hutch_forward hutch_forward;

typedef struct hutch_forward_options {
    size_t size;
    uint64_t host_port; /* 0: any free one */
    hutch_cancel *cancel;
    /* This is called when a client could not be connected and was turned away. The forward goes
     * on. */
    void (*on_refused)(void *user_data, const hutch_error *error);
    void *user_data;
} hutch_forward_options;
#define HUTCH_FORWARD_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(hutch_forward_options)                                                      \
    }

/* Listens on 127.0.0.1 of the host, or fails with HUTCH_EIN_USE if that port is taken. */
HUTCH_API int hutch_forward_new(hutch_forward **out, hutch_sandbox *sandbox, unsigned port,
                                const hutch_forward_options *options, hutch_error **err);
HUTCH_API unsigned hutch_forward_host_port(const hutch_forward *forward);
/* Connects each client to the port until the forward is cancelled, and then returns 0. It starts a
 * thread for each connection, and all of them end before it returns. */
HUTCH_API int hutch_forward_serve(hutch_forward *forward, hutch_error **err);
HUTCH_API void hutch_forward_free(hutch_forward *forward);

/* ---- Review volumes ----
 *
 * A sandbox works on a private copy of each of its `reviewVolumes`, and what it writes there
 * reaches the host only when it is applied. These calls show, apply, discard and undo those
 * changes. They neither start nor stop the sandbox, and each refuses the options that are not meant
 * for it. */

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_change {
    /* The path is relative to the volume, or to the sandbox's root if there are several review
     * volumes. Outside review volumes it starts at the top of the git repository, or else at the
     * directory that holds the named paths. It need not be UTF-8. */
    const char *path;
    const char *old_path; /* NULL unless it was renamed */
    const char *status;   /* "added", "modified", "deleted" or "renamed" */
    /* The patch is in git's format, and may hold control characters. Only a diff sets it and the
     * line counts. */
    const char *patch;
    uint64_t old_size_bytes;
    uint64_t new_size_bytes;
    uint64_t added_lines;
    uint64_t removed_lines;
    hutch_file_type old_type; /* 0 if the path was added; likewise new_type if it was deleted */
    hutch_file_type new_type;
    uint32_t old_mode;
    uint32_t new_mode;
    bool is_binary;    /* a version has a NUL or is too large, so the patch shows no lines */
    bool conflicts;    /* the host has changed the path too, and the two edits cannot be merged */
    bool is_too_large; /* for a diff: a version has over 8 MiB, or comparing takes too long */
    bool merges;       /* the host has changed the path too, and an apply keeps both edits */
    /* NULL unless the host has renamed the file. An apply then writes to this path. */
    const char *host_path;
} hutch_change;

/* This flag makes a diff or an apply include the changes under a .git directory. */
#define HUTCH_APPLY_GIT 1U
/* With this flag, an apply or a discard changes nothing, and only fails if the real call would be
 * refused now. */
#define HUTCH_REVIEW_CHECK_ONLY 2U
/* This flag makes a diff, an apply or a discard include the paths that the project ignores. */
#define HUTCH_REVIEW_IGNORED 4U
/* At most one of these three says what an apply does with a conflict, instead of failing: keep the
 * host's lines, take the sandbox's, or write both between conflict markers. */
#define HUTCH_CONFLICT_HOST 8U
#define HUTCH_CONFLICT_SANDBOX 16U
#define HUTCH_CONFLICT_MARKERS 32U
/* With this flag, a diff shows the step numbered `step`, and an undo goes back to how the files
 * were after that step. Step 0 is the beginning. */
#define HUTCH_REVIEW_STEP 64U
/* With this flag, an undo takes back the last apply, whatever has happened since. */
#define HUTCH_UNDO_APPLY 128U
/* With this flag, a diff outside review volumes leaves out the content of binary files, as other
 * diffs always do. That is quicker, but `git apply` refuses such a patch. */
#define HUTCH_DIFF_NO_BINARY 256U

typedef struct hutch_review_options {
    size_t size;
    uint64_t flags;
    /* This NULL-terminated list limits the call to these paths and all below them, even if the
     * project ignores them. Each is absolute, or written as in a hutch_change. NULL means
     * everything. */
    const char *const *paths;
    const char *expected_digest; /* an apply fails unless the changes have this digest */
    hutch_cancel *cancel;
    /* This gets each change that was found, applied, discarded or made by an undo. It must not use
     * the sandbox. */
    void (*on_change)(void *user_data, const hutch_change *change);
    void *user_data;
    /* If this directory of the host lies in a review volume, relative paths start there. */
    const char *directory;
    /* A NULL-terminated list of patterns, each like a line of .gitignore, for paths to leave out.
     */
    const char *const *exclude;
    uint64_t step; /* see HUTCH_REVIEW_STEP */
    /* A diff, an apply or a discard tells this of each path that it leaves out and that may have
     * changed. A directory's path ends in a slash, and stands for all below it. `reason` is
     * "ignored", "excluded", "git" or "mount". It must not use the sandbox. */
    void (*on_left_out)(void *user_data, const char *path, const char *reason);
} hutch_review_options;
#define HUTCH_REVIEW_OPTIONS_INIT                                                                  \
    {                                                                                              \
        .size = sizeof(hutch_review_options)                                                       \
    }

#define HUTCH_DIGEST_SIZE 65
/* Reports each change that the sandbox has made to the files that it was given. `digest`, which may
 * be NULL, receives a hash of exactly those changes, for `expected_digest`.
 *
 * On the embedded engine, `paths` may instead name paths outside every volume. The changes are then
 * those since the sandbox was created, and a running sandbox is paused while they are read. Without
 * a review volume, a relative path starts at the working directory. */
HUTCH_API int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                                char digest[HUTCH_DIGEST_SIZE], hutch_error **err);
/* Merges the changes into the host's files. After a failure or a cancel, none of them is written.
 * The call is refused if edits conflict or the digest differs (HUTCH_ECONFLICT), or if `paths`
 * names something under a .git directory without HUTCH_APPLY_GIT (HUTCH_EDENIED). If the calling
 * process is killed, the next start or review call either rolls the apply back or finishes it. */
HUTCH_API int hutch_review_apply(hutch_sandbox *sandbox, const hutch_review_options *options,
                                 hutch_error **err);
/* Gives the sandbox the host's version of each changed path, also under .git. */
HUTCH_API int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                                   hutch_error **err);

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_branch {
    const char *name;
    const char *commit;        /* the id of the commit that the branch now names */
    uint64_t commit_count;     /* of its commits that the host's HEAD lacks */
    bool has_uncommitted_work; /* the sandbox has changes that the branch does not hold */
} hutch_branch;
typedef void (*hutch_branch_fn)(void *user_data, const hutch_branch *branch);

/* Copies the commits of the sandbox's HEAD into the project's repository, and makes the branch
 * `name` there, or moves it forward. It changes no other file. `paths` may name the directory of a
 * submodule, and must name a volume if there are several. `visit` may be NULL, and gets the
 * options' `user_data`. */
HUTCH_API int hutch_review_branch(hutch_sandbox *sandbox, const char *name,
                                  const hutch_review_options *options, hutch_branch_fn visit,
                                  hutch_error **err);

/* Fails with HUTCH_EUNAPPLIED if the sandbox has a commit that the host lacks, and says where. */
HUTCH_API int hutch_review_check_commits(hutch_sandbox *sandbox, hutch_cancel *cancel,
                                         hutch_error **err);

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_step {
    uint64_t number; /* counted from 1 */
    /* "command" for a command or a tool call, "background" for changes that were found between
     * those, "host" for edits that came from the host, "apply", "discard" or "undo". */
    const char *kind;
    /* The command or tool call, of which 1000 bytes are kept, or a description of another step. It
     * may hold control characters, and need not be UTF-8. */
    const char *command;
    const char *recorded_at; /* RFC 3339, in UTC */
    uint64_t change_count;   /* of files and links */
} hutch_step;
typedef void (*hutch_step_fn)(void *user_data, const hutch_step *step);

/* Reports the steps that have changed reviewed files, oldest first. `visit` must not use the
 * sandbox. */
HUTCH_API int hutch_review_history(hutch_sandbox *sandbox, hutch_step_fn visit, void *user_data,
                                   hutch_cancel *cancel, hutch_error **err);
/* Takes back the newest step that is not of the kind "host", unless a flag chooses otherwise. Only
 * taking back an apply, or the undo of one, changes the host's files. The undo is a step itself. */
HUTCH_API int hutch_review_undo(hutch_sandbox *sandbox, const hutch_review_options *options,
                                hutch_error **err);

/* Each command and each file call that writes is a step, and so is the end of a background process.
 * These two make one step of all the calls that this thread makes on the sandbox between them. The
 * step is named `command`. If that is NULL, the changes become part of the next step. Pairs may be
 * nested, and the outermost names the step. The first call returns false, and needs no end, if the
 * sandbox has no review volume or the thread has 8 pairs open. */
HUTCH_API bool hutch_review_begin_step(hutch_sandbox *sandbox);
HUTCH_API void hutch_review_end_step(hutch_sandbox *sandbox, const char *command);

/* ---- Checkpoints ---- */

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_checkpoint {
    const char *name;
    const char *image;
    const char *created_at; /* RFC 3339, in UTC */
    uint64_t size_bytes;    /* without the image */
    /* This is NULL unless the checkpoint is damaged. In that case `name` serves only to remove it,
     * and the other fields are empty. */
    const char *error;
    bool has_review_changes; /* it was saved with HUTCH_CHECKPOINT_REVIEW */
} hutch_checkpoint;

typedef void (*hutch_checkpoint_fn)(void *user_data, const hutch_checkpoint *checkpoint);

/* Saves the sandbox's files and the options that restrict it, such as `allowHosts` and `memory`,
 * and replaces any checkpoint of that name. Volumes and tmpfs are left out. The sandbox's processes
 * are paused meanwhile. A NULL `name` means the option `checkpointName`. `visit` may be NULL; it is
 * called once, and must not use the sandbox. */
HUTCH_API int hutch_checkpoint_save(hutch_sandbox *sandbox, const char *name,
                                    hutch_checkpoint_fn visit, void *user_data,
                                    hutch_cancel *cancel, hutch_error **err);

/* With this flag, the checkpoint includes the pending changes of the sandbox's review volumes. */
#define HUTCH_CHECKPOINT_REVIEW 1U

typedef struct hutch_checkpoint_options {
    size_t size;
    uint64_t flags;
    hutch_cancel *cancel;
    /* This is called once, and must not use the sandbox. If it is NULL, the save does not have to
     * count the checkpoint's files for `size_bytes`. */
    hutch_checkpoint_fn on_checkpoint;
    void *user_data;
} hutch_checkpoint_options;
#define HUTCH_CHECKPOINT_OPTIONS_INIT                                                              \
    {                                                                                              \
        .size = sizeof(hutch_checkpoint_options)                                                   \
    }

/* Does the same as hutch_checkpoint_save(). `options` may be NULL. */
HUTCH_API int hutch_checkpoint_save_with(hutch_sandbox *sandbox, const char *name,
                                         const hutch_checkpoint_options *options,
                                         hutch_error **err);
/* Calls `visit` for each checkpoint, oldest first. Here and below, `config` chooses the engine and
 * may be NULL. */
HUTCH_API int hutch_checkpoint_list(const hutch_config *config, hutch_checkpoint_fn visit,
                                    void *user_data, hutch_error **err);
/* Removes a checkpoint. Sandboxes that started from it keep their files. */
HUTCH_API int hutch_checkpoint_remove(const hutch_config *config, const char *name,
                                      hutch_error **err);

/* ---- Workspaces: a sandbox as tools for a model ---- */

typedef struct hutch_workspace hutch_workspace;

/* The library owns this struct, and may append fields. */
typedef struct hutch_tool {
    const char *name;
    const char *title;
    const char *description;
    bool read_only;
    bool idempotent;
    bool reaches_network; /* if the sandbox has one */
} hutch_tool;

/* Lists the tools that every workspace has. Returns NULL after the last one. */
HUTCH_API const hutch_tool *hutch_tool_at(size_t index);
/* These give the JSON Schema of the tool's arguments, and that of the `json` in its result. */
HUTCH_API int hutch_tool_input_schema(const hutch_tool *tool, char **out, hutch_error **err);
HUTCH_API int hutch_tool_output_schema(const hutch_tool *tool, char **out, hutch_error **err);

/* The caller still owns the sandbox, and frees it after the workspace. Many threads may use one
 * workspace. It remembers the shell's directory and variables, and how much of each process's
 * output the model has seen, so give each model its own. */
HUTCH_API int hutch_workspace_new(hutch_workspace **out, hutch_sandbox *sandbox, hutch_error **err);
HUTCH_API void hutch_workspace_free(hutch_workspace *workspace);
/* Adds the tool forward_port, with which a model makes a port of the sandbox reachable on the
 * host's loopback. Each forward runs on a thread until the workspace is freed. Call this before the
 * workspace is used. */
HUTCH_API void hutch_workspace_allow_forwarding(hutch_workspace *workspace);
/* Lists this workspace's tools: those of hutch_tool_at(), and then any that were added to it. */
HUTCH_API const hutch_tool *hutch_workspace_tool_at(const hutch_workspace *workspace, size_t index);
/* These start and destroy the workspace's sandbox. Without hutch_workspace_init(), the first tool
 * that needs the sandbox starts it. */
HUTCH_API int hutch_workspace_init(hutch_workspace *workspace, hutch_cancel *cancel,
                                   hutch_error **err);
HUTCH_API int hutch_workspace_destroy(hutch_workspace *workspace, hutch_cancel *cancel,
                                      hutch_error **err);
/* This is hutch_sandbox_instructions() for the workspace's sandbox. */
HUTCH_API int hutch_workspace_instructions(hutch_workspace *workspace, void *request_context,
                                           char **out, hutch_error **err);

typedef struct hutch_tool_options {
    size_t size;
    hutch_cancel *cancel;
    /* This gets the latest line of a command's output, in UTF-8, at most four times a second. */
    void (*on_progress)(void *user_data, const char *line);
    void *user_data;
    /* After this long, a tool stops waiting for a command, and answers with the output so far and a
     * pid. The command runs on. 0: it waits until the command ends. */
    uint64_t answer_within_ms;
} hutch_tool_options;
#define HUTCH_TOOL_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_tool_options)                                                         \
    }

/* The library allocates this struct, and may append fields. */
typedef struct hutch_tool_result {
    const char *text; /* for the model, in UTF-8; under 30,000 bytes */
    const char *json; /* the same result as a JSON object; NULL with is_error */
    /* This is true if the tool could not do its work, and `text` then says why. A command that
     * fails does not count. */
    bool is_error;
    int error_code; /* the hutch_code behind is_error, or 0 */
    /* If read_file read a picture, these are the file's bytes and their type, such as "image/png".
     * Otherwise they are NULL. */
    const void *image;
    size_t image_length;
    const char *image_type;
} hutch_tool_result;

/* Runs a tool. `arguments` is the JSON object that the model wrote. Whatever a model can cause is
 * reported in the result, even wrong arguments. The call itself fails only for an unknown name, a
 * cancel, or lack of memory. */
HUTCH_API int hutch_workspace_call(hutch_workspace *workspace, const char *name,
                                   const char *arguments, size_t length,
                                   const hutch_tool_options *options, hutch_tool_result **out,
                                   hutch_error **err);
HUTCH_API void hutch_tool_result_free(hutch_tool_result *result);

/* ---- Providers: sandboxes from stored configuration ---- */

/* A provider is a kind of sandbox that an application can offer, and make from JSON that it has
 * stored. The library owns this struct, and may append fields. */
typedef struct hutch_provider {
    const char *id;
    const char *name;
    const char *description;
} hutch_provider;

/* These return NULL after the last provider, or for an unknown id. */
HUTCH_API const hutch_provider *hutch_provider_at(size_t index);
HUTCH_API const hutch_provider *hutch_provider_find(const char *id);
/* Gives the JSON Schema of the provider's stored config. For a NULL provider, it gives that of a
 * config file. */
HUTCH_API int hutch_provider_schema(const hutch_provider *provider, char **out, hutch_error **err);
/* This is hutch_sandbox_new() for stored JSON. Stored options are not trusted, so `engine`, the
 * options for secrets and the options that need HUTCH_CONFIG_TRUSTED are dropped from them. Your
 * code may set those in `fixed`, which may be NULL and overrides the stored values. */
HUTCH_API int hutch_provider_create(const hutch_provider *provider, hutch_sandbox **out,
                                    const char *json, size_t length, const hutch_config *fixed,
                                    const hutch_sandbox_options *options, hutch_error **err);

/* ---- Images and diagnosis ---- */

/* These two structs are valid only during a callback. The library may append fields. */
typedef struct hutch_image {
    const char *reference; /* NULL if the image no longer has a name */
    const char *digest;
    const char *pulled_at; /* or the image's creation, if the engine does not record pulls */
    uint64_t size_bytes;   /* as the engine counts it */
    const char *platform;  /* OS/ARCH if that is known not to be the machine's own, else NULL */
} hutch_image;

typedef struct hutch_check {
    const char *name;
    const char *detail; /* what was found; after a failure, the remedy too */
    bool passed;
    bool required;
} hutch_check;

typedef void (*hutch_image_fn)(void *user_data, const hutch_image *image);
typedef void (*hutch_check_fn)(void *user_data, const hutch_check *check);

typedef struct hutch_pull_options {
    size_t size;
    hutch_cancel *cancel;
    hutch_progress_fn on_progress;
    hutch_image_fn on_image; /* called once, on success */
    void *user_data;
} hutch_pull_options;
#define HUTCH_PULL_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_pull_options)                                                         \
    }

/* With this flag, a build runs every step again, whatever the builder's cache holds. */
#define HUTCH_BUILD_NO_CACHE 1U

typedef struct hutch_build_options {
    size_t size;
    uint64_t flags;
    /* The Dockerfile's path, from the caller's working directory. NULL means the one in the
     * build's directory. */
    const char *file;
    const char *const *build_args; /* a NULL-terminated list of "NAME=VALUE"; may be NULL */
    const char *target;            /* the stage to build; NULL means the last one */
    hutch_cancel *cancel;
    /* This gets what the builder and the Dockerfile's commands print, as they print it. It may
     * hold control characters, and need not be UTF-8. */
    void (*on_output)(void *user_data, const void *data, size_t length);
    hutch_image_fn on_image; /* called once, on success */
    void *user_data;
} hutch_build_options;
#define HUTCH_BUILD_OPTIONS_INIT                                                                   \
    {                                                                                              \
        .size = sizeof(hutch_build_options)                                                        \
    }

/* From here on, `config` chooses the engine and may be NULL. */

/* Builds a Dockerfile, with `directory` as its context, into an image that the option `image` finds
 * as `reference`. A step that fails is HUTCH_EIMAGE, and the message ends with what it printed. */
HUTCH_API int hutch_image_build(const hutch_config *config, const char *reference,
                                const char *directory, const hutch_build_options *options,
                                hutch_error **err);
HUTCH_API int hutch_image_pull(const hutch_config *config, const char *reference,
                               const hutch_pull_options *options, hutch_error **err);
HUTCH_API int hutch_image_list(const hutch_config *config, hutch_image_fn visit, void *user_data,
                               hutch_error **err);
/* Removes an image by its reference or its digest. The call fails with HUTCH_EIN_USE while a
 * sandbox needs the image. */
HUTCH_API int hutch_image_remove(const hutch_config *config, const char *reference,
                                 hutch_error **err);

/* This struct is valid only during a callback. The library may append fields. */
typedef struct hutch_pruned {
    const char *kind; /* "sandbox", "image" or "leftover" */
    const char *name;
    uint64_t size_bytes; /* the disk space that was freed; 0 if it is not known */
} hutch_pruned;

typedef void (*hutch_pruned_fn)(void *user_data, const hutch_pruned *pruned);

/* Destroys ephemeral sandboxes whose owner (the process that started them) has gone, unless they
 * have unapplied changes. It also removes saved files that nothing uses. On the embedded engine it
 * removes unused images that were not built, the builder's cache, and the files that interrupted
 * calls left behind. That includes review volumes whose container has gone, but for one with
 * changes it fails with HUTCH_EUNAPPLIED. It skips a sandbox that another call is changing. If it
 * cannot handle something, it does all the rest and then fails with a message that names it.
 * `visit` and `cancel` may be NULL. */
HUTCH_API int hutch_prune(const hutch_config *config, hutch_pruned_fn visit, void *user_data,
                          hutch_cancel *cancel, hutch_error **err);
/* Checks each prerequisite, and then tries a real sandbox. The call succeeds even if a check
 * fails. */
HUTCH_API int hutch_doctor(const hutch_config *config, hutch_check_fn visit, void *user_data,
                           hutch_error **err);

#ifdef __cplusplus
}
#endif

#endif
