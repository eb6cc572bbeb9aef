/* libhutch: long-lived OCI sandboxes in which AI agents run commands.
 *
 * Rules that hold for every declaration below:
 * - A function that can fail returns 0 or a negative hutch_code. If `err` is not NULL, *err must
 *   be NULL on entry and receives an error on failure; free it with hutch_error_free().
 * - Calls block. A sandbox or a cancel token may be used from many threads at once. A config may
 *   be read from many threads, but changed by only one.
 * - Callbacks run on the calling thread with no lock held.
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

#define HUTCH_VERSION "0.1.0"
#define HUTCH_API __attribute__((visibility("default")))

/* The version of the library that is loaded, which may be newer than HUTCH_VERSION. */
HUTCH_API const char *hutch_version(void);

/* ---- Errors ---- */

/* One list serves C and JSON. Numbers and names never change; later versions add rows. */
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

HUTCH_API const char *hutch_code_name(int code);
HUTCH_API int hutch_error_code(const hutch_error *error);
/* NULL for HUTCH_REASON_NONE, and for a reason that this library does not know. */
HUTCH_API const char *hutch_reason_name(hutch_reason reason);
/* HUTCH_REASON_NONE if the code says all that is known. */
HUTCH_API hutch_reason hutch_error_reason(const hutch_error *error);
/* One line without control characters: the cause and, where there is one, the remedy. */
HUTCH_API const char *hutch_error_message(const hutch_error *error);
/* That of the engine's program, if its failure is the cause; else 0. */
HUTCH_API int hutch_error_exit_code(const hutch_error *error);
HUTCH_API void hutch_error_free(hutch_error *error);

/* ---- Cancellation ---- */

/* A token stays triggered for good, and may serve any number of calls. It must outlive them. */
typedef struct hutch_cancel hutch_cancel;

HUTCH_API int hutch_cancel_new(hutch_cancel **out, hutch_error **err);
/* Safe in another thread, in a callback and in a signal handler. */
HUTCH_API void hutch_cancel_trigger(hutch_cancel *cancel);
HUTCH_API bool hutch_cancel_triggered(const hutch_cancel *cancel);
HUTCH_API void hutch_cancel_free(hutch_cancel *cancel);

/* ---- Configuration ---- */

typedef struct hutch_config hutch_config;

/* Accept options that choose a host program. Only for JSON that your own code wrote. */
#define HUTCH_CONFIG_TRUSTED 1U

HUTCH_API int hutch_config_new(hutch_config **out, hutch_error **err);
HUTCH_API void hutch_config_free(hutch_config *config);

/* Sets one option from text, spelled as after its flag: "30s", "K=V", "HOST:PATH:ro", "true".
 * A list or map gains one entry per call. A failed call changes nothing, here and below. */
HUTCH_API int hutch_config_set(hutch_config *config, const char *key, const char *text,
                               hutch_error **err);
/* Lays a JSON object over the config: maps merge by key, other values replace, null unsets. */
HUTCH_API int hutch_config_load_json(hutch_config *config, const char *json, size_t length,
                                     unsigned flags, hutch_error **err);
/* The same for a file, which is never trusted. */
HUTCH_API int hutch_config_load_file(hutch_config *config, const char *path, hutch_error **err);
/* Adds a file's K=V lines to `env`. */
HUTCH_API int hutch_config_load_env_file(hutch_config *config, const char *path, hutch_error **err);
/* Doubts about the files that were read; NULL past the last. A sandbox's on_warning gets them too.
 */
HUTCH_API const char *hutch_config_warning_at(const hutch_config *config, size_t index);
/* Lays `over` on `config` by the rule of hutch_config_load_json(). */
HUTCH_API int hutch_config_merge(hutch_config *config, const hutch_config *over, hutch_error **err);
/* A JSON object with the defaults filled in and every environment value replaced by null. */
HUTCH_API int hutch_config_to_json(const hutch_config *config, char **out, hutch_error **err);

#define HUTCH_CONFIG_HASH_SIZE 17
/* The 16 hex digits that guard reconnection; Mastra's providers compute the same. */
HUTCH_API int hutch_config_hash(const hutch_config *config, char out[HUTCH_CONFIG_HASH_SIZE],
                                hutch_error **err);

/* A row of the option table. The library owns it and may append fields. */
typedef struct hutch_option {
    const char *key;
    const char *flag;         /* without the dashes */
    const char *value_name;   /* what the flag takes; NULL for a switch */
    const char *switch_value; /* the text that a switch stands for in hutch_config_set() */
    const char *default_json; /* NULL: unset */
    const char *help;
    char short_flag; /* 0: none */
    bool repeatable;
    bool trusted;
    bool widens_access;
} hutch_option;

/* NULL past the last row. */
HUTCH_API const hutch_option *hutch_option_at(size_t index);

/* ---- Sandboxes ---- */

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

typedef enum hutch_outcome {
    HUTCH_CREATED = 1,
    HUTCH_CONNECTED,
} hutch_outcome;

HUTCH_API const char *hutch_status_name(hutch_status status);

/* `bytes` is how much has been downloaded, or 0 in a step that downloads nothing. The callback
 * may cancel, but a start, stop or destroy from inside it is refused. */
typedef void (*hutch_progress_fn)(void *user_data, const char *step, uint64_t bytes);

/* A sandbox that this object creates is ephemeral. An ephemeral sandbox that it starts stops when
 * the object is freed or its process dies, and hutch_prune() may then delete it. Without this flag,
 * a start by an object from hutch_sandbox_new() makes an ephemeral sandbox permanent. */
#define HUTCH_SANDBOX_EPHEMERAL 1U
/* A call that would first have started the sandbox, or connected to it, does nothing and fails with
 * HUTCH_ESTOPPED. */
#define HUTCH_SANDBOX_MANUAL_START 2U
/* For hutch_sandbox_open(): a start by this object makes an ephemeral sandbox permanent. It also
 * stores the remembered options that the config sets, which may then include `idleTimeout`. */
#define HUTCH_SANDBOX_PERMANENT 4U

typedef struct hutch_sandbox_options {
    size_t size;
    uint64_t flags;
    void *user_data;
    /* After this object has brought the sandbox up or connected to it. It may run commands. */
    void (*on_start)(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome);
    /* Before a running sandbox is stopped. It may run commands. */
    void (*on_stop)(void *user_data, hutch_sandbox *sandbox);
    /* Before the sandbox is destroyed. It may run commands. */
    void (*on_destroy)(void *user_data, hutch_sandbox *sandbox);
    hutch_progress_fn on_progress;
    /* Also says which process holds the sandbox's lock, when a call has waited a second for it. */
    void (*on_warning)(void *user_data, const char *message);
    /* Returns the instructions in memory from malloc(), or NULL to keep `default_text`. */
    char *(*instructions)(void *user_data, const char *default_text, void *request_context);
} hutch_sandbox_options;
#define HUTCH_SANDBOX_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(hutch_sandbox_options)                                                      \
    }

/* Makes a pending sandbox from a copy of `config`, refusing options that its engine cannot honour.
 * Nothing is created until a start or a command. */
HUTCH_API int hutch_sandbox_new(hutch_sandbox **out, const hutch_config *config,
                                const hutch_sandbox_options *options, hutch_error **err);
/* Finds an existing sandbox by id or container name, or fails with HUTCH_ENOT_FOUND. A start or a
 * command restarts it if it is stopped, but never creates it. `config` may be NULL, and may hold
 * only options that are no part of the container, such as `engine`, `timeout` and `execEnv`. */
HUTCH_API int hutch_sandbox_open(hutch_sandbox **out, const char *id, const hutch_config *config,
                                 const hutch_sandbox_options *options, hutch_error **err);
/* Releases the object once no call is using it. The sandbox lives on unless it is ephemeral. */
HUTCH_API void hutch_sandbox_free(hutch_sandbox *sandbox);

/* Fetches the image if it is missing, so that a later start is quick. It creates nothing. */
HUTCH_API int hutch_sandbox_prefetch(hutch_sandbox *sandbox, hutch_cancel *cancel,
                                     hutch_error **err);
/* Creates, restarts or reuses the container. `outcome` and `cancel` may be NULL. */
HUTCH_API int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome,
                                  hutch_cancel *cancel, hutch_error **err);
/* Sends TERM to everything inside, waits at most 2 s, then kills. Files are kept. */
HUTCH_API int hutch_sandbox_stop(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err);

/* Delete it even if it is damaged or has unapplied changes, and kill at once. Ownership is still
 * checked. */
#define HUTCH_DESTROY_FORCE 1U
/* Only kill at once, instead of sending TERM first. */
#define HUTCH_DESTROY_NOW 2U
/* Succeed without doing anything if the sandbox is permanent, as another client may have made it.
 * hutch_sandbox_status() then does not become HUTCH_STATUS_DESTROYED. */
#define HUTCH_DESTROY_IF_EPHEMERAL 4U
/* Stops the sandbox and, unless `deleteOnDestroy` is false, deletes it. The object then refuses
 * to start or to run commands. HUTCH_EUNAPPLIED if a review volume has changes. */
HUTCH_API int hutch_sandbox_destroy(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                                    hutch_error **err);

HUTCH_API const char *hutch_sandbox_id(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_name(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_provider(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_container_name(const hutch_sandbox *sandbox);
/* Where commands start. One that starts from a checkpoint may learn this only at its start. */
HUTCH_API const char *hutch_sandbox_working_dir(const hutch_sandbox *sandbox);
/* Whether its engine has the option of that key at all, such as "checkpointName". */
HUTCH_API bool hutch_sandbox_supports(const hutch_sandbox *sandbox, const char *key);
/* What this object last saw; hutch_sandbox_info() asks the engine. */
HUTCH_API hutch_status hutch_sandbox_status(hutch_sandbox *sandbox);

/* Text that tells a model about the sandbox. `request_context` goes to the options' function. */
HUTCH_API int hutch_sandbox_instructions(hutch_sandbox *sandbox, void *request_context, char **out,
                                         hutch_error **err);

/* ---- Info ---- */

typedef struct hutch_info hutch_info;

/* Never starts the sandbox. A running one is watched for 100 ms to measure its CPU use. */
HUTCH_API int hutch_sandbox_info(hutch_sandbox *sandbox, hutch_info **out, hutch_cancel *cancel,
                                 hutch_error **err);
/* Calls `visit` for each sandbox of the config's engine, oldest first, without live figures.
 * One that is damaged, or for which the engine does not answer, has the status HUTCH_STATUS_ERROR.
 * `config` may be NULL. The info is valid during the callback. */
HUTCH_API int hutch_sandbox_list(const hutch_config *config,
                                 void (*visit)(void *user_data, const hutch_info *info),
                                 void *user_data, hutch_error **err);

HUTCH_API const char *hutch_info_id(const hutch_info *info);
HUTCH_API hutch_status hutch_info_status(const hutch_info *info);
HUTCH_API const char *hutch_info_image(const hutch_info *info);
/* The container name until the engine's id is known. */
HUTCH_API const char *hutch_info_container_id(const hutch_info *info);
/* RFC 3339, in UTC. */
HUTCH_API const char *hutch_info_created_at(const hutch_info *info);
/* These four are negative when unknown. One busy core is 100 percent. */
HUTCH_API double hutch_info_memory_mb(const hutch_info *info);
HUTCH_API double hutch_info_memory_used_mb(const hutch_info *info);
HUTCH_API double hutch_info_cpu_cores(const hutch_info *info);
HUTCH_API double hutch_info_cpu_percent(const hutch_info *info);
HUTCH_API int hutch_info_to_json(const hutch_info *info, char **out, hutch_error **err);
HUTCH_API void hutch_info_free(hutch_info *info);

/* ---- Terminals ---- */

/* Asks for a terminal, and carries its size to the one call that is using it. It must outlive that
 * call. Both sizes are from 1 to 65535; hutch_terminal_resize() returns false for others. */
typedef struct hutch_terminal hutch_terminal;

HUTCH_API int hutch_terminal_new(hutch_terminal **out, unsigned rows, unsigned columns,
                                 hutch_error **err);
/* Safe in another thread, in a callback and in a signal handler. */
HUTCH_API bool hutch_terminal_resize(hutch_terminal *terminal, unsigned rows, unsigned columns);
HUTCH_API void hutch_terminal_free(hutch_terminal *terminal);

/* ---- Commands ---- */

typedef struct hutch_result hutch_result;

typedef enum hutch_stream {
    HUTCH_STDOUT = 1,
    HUTCH_STDERR = 2,
} hutch_stream;

#define HUTCH_NO_TIMEOUT UINT64_MAX
#define HUTCH_RETAIN_NOTHING UINT64_MAX
#define HUTCH_RETAIN_MAX (256ULL << 20)
#define HUTCH_COMMAND_MAX (16ULL << 20)

/* Give stdout and stderr one pipe, which keeps their order. It all arrives as stdout. */
#define HUTCH_EXEC_MERGE_STDERR 1U
/* Feed stdin from `stdin_fd` until its end. The descriptor stays open and unchanged. */
#define HUTCH_EXEC_STDIN_FD 2U
/* For hutch_process_spawn(): while this sandbox object stays connected, the process waits instead
 * of dropping output that a read with HUTCH_READ_AS_SPAWNER has not yet taken. */
#define HUTCH_EXEC_LOSSLESS 4U

typedef void (*hutch_output_fn)(void *user_data, hutch_stream stream, const void *bytes,
                                size_t length);

typedef struct hutch_exec_options {
    size_t size;
    uint64_t flags;
    const char *command;     /* a line for `sh -c`; set this or argv */
    const char *const *argv; /* NULL-terminated; no shell reads it */
    const char *const *env;  /* NULL-terminated "K=V" */
    const char *cwd;         /* a relative one starts at workingDir */
    const char *user;        /* NAME or UID, with an optional :GROUP */
    const void *stdin_data;  /* with neither this nor stdin_fd, stdin is at end of file */
    size_t stdin_length;
    int64_t stdin_fd;
    uint64_t timeout_ms;         /* 0: the sandbox's; none for a terminal or in the background */
    uint64_t max_retained_bytes; /* per stream; 0: 1 MiB */
    hutch_cancel *cancel;
    /* Gets every byte as it comes. A slow callback slows this command alone. */
    hutch_output_fn on_output;
    void *user_data;
    /* Runs it on a terminal, whose output arrives as stdout. Stderr then has only the complaint
     * about a program that cannot be run. */
    hutch_terminal *terminal;
} hutch_exec_options;
#define HUTCH_EXEC_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_exec_options)                                                         \
    }

/* Runs a command, starting the sandbox first if need be. A command that fails, times out or is
 * cancelled is a result. HUTCH_ECANCELLED means that it never began. HUTCH_ELINK_LOST means that it
 * may have, and the library does not run it again. */
HUTCH_API int hutch_sandbox_exec(hutch_sandbox *sandbox, const hutch_exec_options *options,
                                 hutch_result **out, hutch_error **err);

/* An exit code of 0, which a command that a timeout, a cancel or a stop ended never has. */
HUTCH_API bool hutch_result_success(const hutch_result *result);
/* 124 after a timeout, 126 if not executable, 127 if not found, 128+N after signal N. It is 143, as
 * for TERM, if a stop or a cancel ended the command and the command then exited with 0. */
HUTCH_API int hutch_result_exit_code(const hutch_result *result);
/* The newest retained bytes, followed by a NUL that `length` (which may be NULL) leaves out. */
HUTCH_API const char *hutch_result_output(const hutch_result *result, hutch_stream stream,
                                          size_t *length);
/* How many older bytes were not retained. */
HUTCH_API uint64_t hutch_result_dropped_bytes(const hutch_result *result, hutch_stream stream);
HUTCH_API double hutch_result_time_ms(const hutch_result *result);
/* The program could not be started, so the exit code 126 or 127 is hutch's and not the program's.
 * A command line is run by a shell, which does start, so this is false for it. */
HUTCH_API bool hutch_result_not_started(const hutch_result *result);
HUTCH_API bool hutch_result_timed_out(const hutch_result *result);
/* hutch ended the command: a timeout, a cancel or a stop. */
HUTCH_API bool hutch_result_killed(const hutch_result *result);
/* It was killed because its sandbox stopped. */
HUTCH_API bool hutch_result_stopped(const hutch_result *result);
HUTCH_API bool hutch_result_oom_killed(const hutch_result *result);
/* The Linux name of the signal that ended it, such as "SIGSEGV", or NULL. */
HUTCH_API const char *hutch_result_signal(const hutch_result *result);
/* Bytes that are not UTF-8 become U+FFFD here. */
HUTCH_API int hutch_result_to_json(const hutch_result *result, char **out, hutch_error **err);
HUTCH_API void hutch_result_free(hutch_result *result);

/* ---- Background processes ----
 *
 * They belong to the sandbox, so any client can reach one by its id, until it is released or the
 * sandbox stops. After that the id fails with HUTCH_ENOT_FOUND, and is never given out again. Of
 * these calls only a spawn starts a stopped sandbox. Each `cancel` and `out` may be NULL. */

/* The library makes it and may append fields. Arrays are indexed by hutch_stream. */
typedef struct hutch_process {
    uint64_t id;
    const char *command;    /* for people; at most 1 KiB of it */
    const char *started_at; /* RFC 3339, in UTC */
    /* NULL while it runs. It holds no output, which hutch_process_wait() gives. */
    const hutch_result *result;
    uint64_t total_bytes[3];   /* written so far, and so the offset of the next byte */
    uint64_t dropped_bytes[3]; /* and so the offset of the oldest byte that is kept */
    bool has_terminal;
    bool stdin_open;
} hutch_process;

HUTCH_API int hutch_process_to_json(const hutch_process *process, char **out, hutch_error **err);
HUTCH_API void hutch_process_free(hutch_process *process);

/* Returns once the process has begun. Its stdin is open. The options for stdin and `on_output` are
 * refused here, and a `terminal` gives only the first size. */
HUTCH_API int hutch_process_spawn(hutch_sandbox *sandbox, const hutch_exec_options *options,
                                  uint64_t *id, hutch_error **err);
/* Oldest first. The process is valid during the callback. */
HUTCH_API int hutch_process_list(hutch_sandbox *sandbox,
                                 void (*visit)(void *user_data, const hutch_process *process),
                                 void *user_data, hutch_cancel *cancel, hutch_error **err);

/* Release the process too, if it has ended. */
#define HUTCH_GET_RELEASE 1U
HUTCH_API int hutch_process_get(hutch_sandbox *sandbox, uint64_t id, unsigned flags,
                                hutch_process **out, hutch_cancel *cancel, hutch_error **err);

/* Go on until the process has ended. Without this, a read stops at what had been written. */
#define HUTCH_READ_FOLLOW 1U
#define HUTCH_READ_NO_STDOUT 2U
#define HUTCH_READ_NO_STDERR 4U
/* See HUTCH_EXEC_LOSSLESS. */
#define HUTCH_READ_AS_SPAWNER 8U
/* While following, feed the process from `stdin_fd`, whose end closes its stdin. What it has not
 * taken when the read ends is lost. */
#define HUTCH_READ_STDIN_FD 16U

typedef struct hutch_read_options {
    size_t size;
    uint64_t flags;
    uint64_t stdout_offset;
    uint64_t stderr_offset;
    uint64_t timeout_ms; /* after which it fails with HUTCH_EDEADLINE; 0: none */
    hutch_cancel *cancel;
    hutch_output_fn on_output;
    /* In the place of bytes that were dropped before this reader got them. Each stream's offset
     * advances by the lengths that these two callbacks are given. */
    void (*on_missed)(void *user_data, hutch_stream stream, uint64_t length);
    void *user_data;
    int64_t stdin_fd;
    uint64_t detach_key;      /* a byte from stdin_fd that cancels the read; 0: none */
    hutch_terminal *terminal; /* the process's terminal takes its size, now and when it changes */
} hutch_read_options;
#define HUTCH_READ_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_read_options)                                                         \
    }

/* Any number of reads can run at once. A cancel or a timeout leaves the process running. */
HUTCH_API int hutch_process_read(hutch_sandbox *sandbox, uint64_t id,
                                 const hutch_read_options *options, hutch_process **out,
                                 hutch_error **err);
/* Waits for the end, and gives the result with the retained output. It can be repeated. The cancel
 * and the timeout are as for a read. */
HUTCH_API int hutch_process_wait(hutch_sandbox *sandbox, uint64_t id, uint64_t timeout_ms,
                                 hutch_result **out, hutch_cancel *cancel, hutch_error **err);

/* Close stdin after the bytes, of which there may be none. On a terminal that types Ctrl-D. */
#define HUTCH_WRITE_CLOSE 1U
/* Returns when the process's pipe has taken it all. HUTCH_ECLOSED if it takes no more input. After
 * a failure or a cancel, it may have had a part. */
HUTCH_API int hutch_process_write(hutch_sandbox *sandbox, uint64_t id, const void *bytes,
                                  size_t length, unsigned flags, hutch_cancel *cancel,
                                  hutch_error **err);
HUTCH_API int hutch_process_resize(hutch_sandbox *sandbox, uint64_t id, unsigned rows,
                                   unsigned columns, hutch_cancel *cancel, hutch_error **err);
/* Signals its whole tree, even children that have outlived it. `signal` is a name ("TERM",
 * "SIGTERM") or Linux's number. NULL is KILL, which alone waits until all are gone. */
HUTCH_API int hutch_process_kill(hutch_sandbox *sandbox, uint64_t id, const char *signal,
                                 bool *was_running, hutch_cancel *cancel, hutch_error **err);
/* Ends this object's HUTCH_EXEC_LOSSLESS hold on the process. */
HUTCH_API int hutch_process_detach(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                                   hutch_error **err);
/* Forgets a process and its output. HUTCH_EIN_USE while it runs. */
HUTCH_API int hutch_process_release(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                                    hutch_error **err);

/* ---- Files ----
 *
 * As a command of the sandbox's user would see them. A relative path starts at workingDir. These
 * calls start the sandbox if need be, and have no timeout. Each refuses the options that are not
 * named for it, apart from `user` and `cancel`. */

/* Remove: with all that it holds. Mkdir: with its parents, and it may exist. */
#define HUTCH_FILE_RECURSIVE 1U
/* Stat: a symbolic link itself. */
#define HUTCH_FILE_NO_FOLLOW 2U
/* Write: add to the end in place, which an interruption can leave half done. It takes no mode. */
#define HUTCH_FILE_APPEND 4U
/* Write and rename: fail with HUTCH_EEXISTS instead of replacing anything. */
#define HUTCH_FILE_NO_REPLACE 8U
/* Write: fail with HUTCH_ECONFLICT if the file exists and its time is not `expected_modified_ms`.
 */
#define HUTCH_FILE_IF_UNMODIFIED 16U
/* The mode 0000. */
#define HUTCH_MODE_NONE UINT64_MAX

typedef struct hutch_file_options {
    size_t size;
    uint64_t flags;
    const char *user; /* as for a command */
    hutch_cancel *cancel;
    uint64_t offset; /* read */
    uint64_t length; /* read: at most this many bytes; 0: all */
    uint64_t mode;   /* write and mkdir; 0: the file's own, or 0644 and 0755 for new ones */
    /* Copy: the current file, and the bytes of all files so far. */
    hutch_progress_fn on_progress;
    /* Copy: a FIFO, socket or device in the tree was left out. */
    void (*on_skipped)(void *user_data, const char *path);
    void *user_data; /* for every callback of the call */
    /* Write, with HUTCH_FILE_IF_UNMODIFIED: milliseconds since 1970, rounded down. */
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

/* The library owns it during a callback, and may append fields. */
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
/* Replaces the file whole or not at all, and makes its missing parents. A link is followed. A file
 * that has to be written in place, to keep its hard links, can be cut short by SIGKILL or a crash.
 */
HUTCH_API int hutch_file_write(hutch_sandbox *sandbox, const char *path, const void *bytes,
                               size_t length, const hutch_file_options *options, hutch_error **err);
/* The same for content of any size. `give` fills the buffer and returns how many bytes it put
 * there, 0 at the end, or a negative number to give up with HUTCH_ECANCELLED. */
HUTCH_API int hutch_file_write_from(hutch_sandbox *sandbox, const char *path,
                                    int64_t (*give)(void *user_data, void *buffer, size_t size),
                                    const hutch_file_options *options, hutch_error **err);
/* Calls `visit` once, with the path as the name. */
HUTCH_API int hutch_file_stat(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                              const hutch_file_options *options, hutch_error **err);
/* Sorted by the bytes of their names, without "." and "..". Links are not followed. */
HUTCH_API int hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                              const hutch_file_options *options, hutch_error **err);
HUTCH_API int hutch_file_mkdir(hutch_sandbox *sandbox, const char *path,
                               const hutch_file_options *options, hutch_error **err);
HUTCH_API int hutch_file_remove(hutch_sandbox *sandbox, const char *path,
                                const hutch_file_options *options, hutch_error **err);
/* As rename(2): it replaces a file, and stays on one filesystem. */
HUTCH_API int hutch_file_rename(hutch_sandbox *sandbox, const char *from, const char *to,
                                const hutch_file_options *options, hutch_error **err);

/* These copy a file or a tree. If `to` is a directory or ends in a slash the copy goes into it, and
 * a `from` that ends in "/." stands for its contents. Each file is replaced whole. No link below
 * `from` or `to` is followed, and no setuid or setgid bit is set. */
HUTCH_API int hutch_file_copy_in(hutch_sandbox *sandbox, const char *from, const char *to,
                                 const hutch_file_options *options, hutch_error **err);
HUTCH_API int hutch_file_copy_out(hutch_sandbox *sandbox, const char *from, const char *to,
                                  const hutch_file_options *options, hutch_error **err);

/* ---- Ports ----
 *
 * TCP to a port on the sandbox's loopback, over the link, whatever its network. These calls never
 * start a stopped sandbox. One thread at a time uses a connection or a forward, and the sandbox and
 * the cancel token must outlive it. */

typedef struct hutch_connection hutch_connection;

/* HUTCH_EREFUSED if nothing listens there. `cancel`, which may be NULL, also ends later calls. */
HUTCH_API int hutch_connection_open(hutch_connection **out, hutch_sandbox *sandbox, unsigned port,
                                    hutch_cancel *cancel, hutch_error **err);
/* Waits for at least one byte. *length is 0 once the server has closed its side. */
HUTCH_API int hutch_connection_read(hutch_connection *connection, void *buffer, size_t size,
                                    size_t *length, hutch_error **err);
/* HUTCH_WRITE_CLOSE closes this side after the bytes; reading goes on. */
HUTCH_API int hutch_connection_write(hutch_connection *connection, const void *bytes, size_t length,
                                     unsigned flags, hutch_error **err);
/* Carries both directions at once between the connection and a stream socket of the caller's,
 * until both have closed. The socket stays open. */
HUTCH_API int hutch_connection_relay(hutch_connection *connection, int socket, hutch_error **err);
/* Resets the connection if the server has not taken all that was written, so read its answer first.
 */
HUTCH_API void hutch_connection_free(hutch_connection *connection);

typedef struct hutch_forward hutch_forward;

typedef struct hutch_forward_options {
    size_t size;
    uint64_t host_port; /* 0: any free one */
    hutch_cancel *cancel;
    /* A client could not be connected, and was turned away. The forward goes on. */
    void (*on_refused)(void *user_data, const hutch_error *error);
    void *user_data;
} hutch_forward_options;
#define HUTCH_FORWARD_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(hutch_forward_options)                                                      \
    }

/* Listens on 127.0.0.1 of the host. HUTCH_EIN_USE if that port is taken. */
HUTCH_API int hutch_forward_new(hutch_forward **out, hutch_sandbox *sandbox, unsigned port,
                                const hutch_forward_options *options, hutch_error **err);
HUTCH_API unsigned hutch_forward_host_port(const hutch_forward *forward);
/* Connects clients to the port until it is cancelled, which is its success. This is the one call
 * that starts threads: one for each connection, all ended before it returns. */
HUTCH_API int hutch_forward_serve(hutch_forward *forward, hutch_error **err);
HUTCH_API void hutch_forward_free(hutch_forward *forward);

/* ---- Review volumes ----
 *
 * The changes that a sandbox has made in its `reviewVolumes`. These calls never start it. Each
 * refuses the options that are not named for it. */

/* The library owns it during a callback, and may append fields. */
typedef struct hutch_change {
    /* Relative to the volume, or to the sandbox's root if it has several. Any bytes. */
    const char *path;
    const char *old_path; /* NULL unless it was renamed */
    const char *status;   /* "added", "modified", "deleted" or "renamed" */
    /* In git's format. It may hold control characters. Only a diff gives this and the line counts.
     */
    const char *patch;
    uint64_t old_size_bytes;
    uint64_t new_size_bytes;
    uint64_t added_lines;
    uint64_t removed_lines;
    hutch_file_type old_type; /* 0 on a side that has nothing */
    hutch_file_type new_type;
    uint32_t old_mode;
    uint32_t new_mode;
    bool is_binary;    /* a side has a NUL or is too large, so the patch has no lines */
    bool conflicts;    /* the host has changed the path too, so an apply would refuse it */
    bool is_too_large; /* for a diff: a side has over 8 MiB, or comparing them takes too long */
} hutch_change;

/* Apply what lies under a .git too. */
#define HUTCH_APPLY_GIT 1U
/* Apply and discard: fail if the call would be refused now, and else do nothing. */
#define HUTCH_REVIEW_CHECK_ONLY 2U

typedef struct hutch_review_options {
    size_t size;
    uint64_t flags;
    /* NULL-terminated, each with all below it: as in a change, or absolute. NULL: everything. */
    const char *const *paths;
    const char *expected_digest; /* apply: refuse other changes than those of this diff */
    hutch_cancel *cancel;
    /* Each change that was found, applied or discarded. It must not use the sandbox. */
    void (*on_change)(void *user_data, const hutch_change *change);
    void *user_data;
    /* A directory of the host. If it lies in a review volume, relative paths start there. */
    const char *directory;
} hutch_review_options;
#define HUTCH_REVIEW_OPTIONS_INIT                                                                  \
    {                                                                                              \
        .size = sizeof(hutch_review_options)                                                       \
    }

#define HUTCH_DIGEST_SIZE 65
/* `digest`, which may be NULL, stands for exactly the changes that were reported. */
HUTCH_API int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                                char digest[HUTCH_DIGEST_SIZE], hutch_error **err);
/* Stops the sandbox, and writes the changes to the host: all of them, or after a failure or a
 * cancel none. It is refused, with the sandbox left running, if the host has changed one of their
 * paths or the digest differs (HUTCH_ECONFLICT), or if one lies under a .git (HUTCH_EDENIED). If
 * the process is killed, the next start or review call rolls the apply back or finishes it. */
HUTCH_API int hutch_review_apply(hutch_sandbox *sandbox, const hutch_review_options *options,
                                 hutch_error **err);
/* Stops the sandbox, and drops the changes. */
HUTCH_API int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                                   hutch_error **err);

/* ---- Checkpoints ---- */

/* The library owns it during a callback, and may append fields. */
typedef struct hutch_checkpoint {
    const char *name;
    const char *image;
    const char *created_at; /* RFC 3339, in UTC */
    uint64_t size_bytes;    /* without the image */
    /* NULL unless it is damaged. Then `name` serves only to remove it, and the rest is empty. */
    const char *error;
} hutch_checkpoint;

typedef void (*hutch_checkpoint_fn)(void *user_data, const hutch_checkpoint *checkpoint);

/* Saves the sandbox's restrictions and its files, in the place of any checkpoint of that name.
 * Volumes and tmpfs are left out. Its processes are paused meanwhile. A NULL `name` is
 * `checkpointName`. `visit`, which may be NULL and must not use the sandbox, is called once. */
HUTCH_API int hutch_checkpoint_save(hutch_sandbox *sandbox, const char *name,
                                    hutch_checkpoint_fn visit, void *user_data,
                                    hutch_cancel *cancel, hutch_error **err);
/* Oldest first. `config` chooses the engine and may be NULL, here and below. */
HUTCH_API int hutch_checkpoint_list(const hutch_config *config, hutch_checkpoint_fn visit,
                                    void *user_data, hutch_error **err);
/* Sandboxes that started from it keep their files. */
HUTCH_API int hutch_checkpoint_remove(const hutch_config *config, const char *name,
                                      hutch_error **err);

/* ---- Workspaces: a sandbox as tools for a model ---- */

typedef struct hutch_workspace hutch_workspace;

/* The library owns it and may append fields. */
typedef struct hutch_tool {
    const char *name;
    const char *title;
    const char *description;
    bool read_only;
    bool idempotent;
    bool reaches_network; /* if the sandbox has one */
} hutch_tool;

/* NULL past the last one. */
HUTCH_API const hutch_tool *hutch_tool_at(size_t index);
/* The JSON Schemas of its arguments, and of its result's `json`. */
HUTCH_API int hutch_tool_input_schema(const hutch_tool *tool, char **out, hutch_error **err);
HUTCH_API int hutch_tool_output_schema(const hutch_tool *tool, char **out, hutch_error **err);

/* The sandbox stays the caller's to free, after the workspace. Many threads may use a workspace. */
HUTCH_API int hutch_workspace_new(hutch_workspace **out, hutch_sandbox *sandbox, hutch_error **err);
HUTCH_API void hutch_workspace_free(hutch_workspace *workspace);
/* These start and destroy its sandbox. Without an init, the first tool that needs it starts it. */
HUTCH_API int hutch_workspace_init(hutch_workspace *workspace, hutch_cancel *cancel,
                                   hutch_error **err);
HUTCH_API int hutch_workspace_destroy(hutch_workspace *workspace, hutch_cancel *cancel,
                                      hutch_error **err);
/* As hutch_sandbox_instructions(). */
HUTCH_API int hutch_workspace_instructions(hutch_workspace *workspace, void *request_context,
                                           char **out, hutch_error **err);

typedef struct hutch_tool_options {
    size_t size;
    hutch_cancel *cancel;
    /* The latest line of a command's output, in UTF-8, at most four times a second. */
    void (*on_progress)(void *user_data, const char *line);
    void *user_data;
} hutch_tool_options;
#define HUTCH_TOOL_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_tool_options)                                                         \
    }

/* The library makes it and may append fields. */
typedef struct hutch_tool_result {
    const char *text; /* for the model, in UTF-8 */
    const char *json; /* the same as an object; NULL with is_error */
    /* The tool could not do its work, and the text says why. A command that fails is no error. */
    bool is_error;
} hutch_tool_result;

/* `arguments` is the JSON object that the model wrote. What a model can cause, wrong arguments
 * included, is a result. The call fails only for an unknown name, a cancel, or lack of memory. */
HUTCH_API int hutch_workspace_call(hutch_workspace *workspace, const char *name,
                                   const char *arguments, size_t length,
                                   const hutch_tool_options *options, hutch_tool_result **out,
                                   hutch_error **err);
HUTCH_API void hutch_tool_result_free(hutch_tool_result *result);

/* ---- Providers: sandboxes from stored configuration ---- */

/* The library owns it and may append fields. */
typedef struct hutch_provider {
    const char *id;
    const char *name;
    const char *description;
} hutch_provider;

/* NULL past the last one, or for an unknown id. */
HUTCH_API const hutch_provider *hutch_provider_at(size_t index);
HUTCH_API const hutch_provider *hutch_provider_find(const char *id);
/* The JSON Schema of the provider's stored config; for NULL, that of a config file. */
HUTCH_API int hutch_provider_schema(const hutch_provider *provider, char **out, hutch_error **err);
/* Like hutch_sandbox_new() for stored JSON, from which `engine` and the trusted options are
 * dropped. Code may supply those in `fixed`, which may be NULL and wins over the stored values. */
HUTCH_API int hutch_provider_create(const hutch_provider *provider, hutch_sandbox **out,
                                    const char *json, size_t length, const hutch_config *fixed,
                                    const hutch_sandbox_options *options, hutch_error **err);

/* ---- Images and diagnosis ---- */

/* The library owns these two during a callback, and may append fields. */
typedef struct hutch_image {
    const char *reference; /* NULL if no name leads to it any more */
    const char *digest;
    const char *pulled_at; /* where the engine does not record that, when the image was made */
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
    hutch_image_fn on_image; /* once, on success */
    void *user_data;
} hutch_pull_options;
#define HUTCH_PULL_OPTIONS_INIT                                                                    \
    {                                                                                              \
        .size = sizeof(hutch_pull_options)                                                         \
    }

/* From here on, `config` chooses the engine and may be NULL. */
HUTCH_API int hutch_image_pull(const hutch_config *config, const char *reference,
                               const hutch_pull_options *options, hutch_error **err);
HUTCH_API int hutch_image_list(const hutch_config *config, hutch_image_fn visit, void *user_data,
                               hutch_error **err);
/* Takes a reference or a digest. Fails with HUTCH_EIN_USE while a sandbox needs the image. */
HUTCH_API int hutch_image_remove(const hutch_config *config, const char *reference,
                                 hutch_error **err);
/* The library owns it during a callback, and may append fields. */
typedef struct hutch_pruned {
    const char *kind; /* "sandbox", "image" or "leftover" */
    const char *name;
    uint64_t size_bytes; /* of the disk; 0 where the engine does not tell */
} hutch_pruned;

typedef void (*hutch_pruned_fn)(void *user_data, const hutch_pruned *pruned);

/* Destroys ephemeral sandboxes whose owner has gone, unless they have unapplied changes. On the
 * embedded engine it also removes the images that no sandbox uses, and what interrupted calls left.
 * It skips a sandbox that another call is changing. If it cannot handle something, it does all the
 * rest and then fails with a message that names it. `visit` and `cancel` may be NULL. */
HUTCH_API int hutch_prune(const hutch_config *config, hutch_pruned_fn visit, void *user_data,
                          hutch_cancel *cancel, hutch_error **err);
/* Reports each prerequisite, then tries a real sandbox. A failed check is not a failed call. */
HUTCH_API int hutch_doctor(const hutch_config *config, hutch_check_fn visit, void *user_data,
                           hutch_error **err);

#ifdef __cplusplus
}
#endif

#endif
