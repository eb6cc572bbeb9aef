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
    X(HUTCH_ENOMEM, -18, "out_of_memory")

#define HUTCH_CODE_ENUMERATOR(constant, number, name) constant = (number),
typedef enum hutch_code { HUTCH_OK = 0, HUTCH_CODE_MAP(HUTCH_CODE_ENUMERATOR) } hutch_code;
#undef HUTCH_CODE_ENUMERATOR

typedef struct hutch_error hutch_error;

HUTCH_API const char *hutch_code_name(int code);
HUTCH_API int hutch_error_code(const hutch_error *error);
/* One line without control characters: the cause and, where there is one, the remedy. */
HUTCH_API const char *hutch_error_message(const hutch_error *error);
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

/* A container that this object creates is ephemeral. An ephemeral container that it starts stops
 * when the object is freed or its process dies. */
#define HUTCH_SANDBOX_EPHEMERAL 1U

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

/* Creates, restarts or reuses the container. `outcome` and `cancel` may be NULL. */
HUTCH_API int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome,
                                  hutch_cancel *cancel, hutch_error **err);
/* Sends TERM to everything inside, waits at most 2 s, then kills. Files are kept. */
HUTCH_API int hutch_sandbox_stop(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err);

/* Kill at once instead of sending TERM first. Ownership is still checked. */
#define HUTCH_DESTROY_FORCE 1U
/* Stops the sandbox and, unless `deleteOnDestroy` is false, deletes it. The object then refuses
 * to start or to run commands. */
HUTCH_API int hutch_sandbox_destroy(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                                    hutch_error **err);

HUTCH_API const char *hutch_sandbox_id(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_name(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_provider(const hutch_sandbox *sandbox);
HUTCH_API const char *hutch_sandbox_container_name(const hutch_sandbox *sandbox);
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
    uint64_t timeout_ms;         /* 0: the sandbox's */
    uint64_t max_retained_bytes; /* per stream; 0: 1 MiB */
    hutch_cancel *cancel;
    /* Gets every byte as it comes. A slow callback slows this command alone. */
    void (*on_output)(void *user_data, hutch_stream stream, const void *bytes, size_t length);
    void *user_data;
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

HUTCH_API bool hutch_result_success(const hutch_result *result);
/* 124 after a timeout, 126 if not executable, 127 if not found, 128+N after signal N. */
HUTCH_API int hutch_result_exit_code(const hutch_result *result);
/* The newest retained bytes, followed by a NUL that `length` (which may be NULL) leaves out. */
HUTCH_API const char *hutch_result_output(const hutch_result *result, hutch_stream stream,
                                          size_t *length);
/* How many older bytes were not retained. */
HUTCH_API uint64_t hutch_result_dropped_bytes(const hutch_result *result, hutch_stream stream);
HUTCH_API double hutch_result_time_ms(const hutch_result *result);
HUTCH_API bool hutch_result_timed_out(const hutch_result *result);
/* hutch ended the command: a timeout, a cancel or a stop. */
HUTCH_API bool hutch_result_killed(const hutch_result *result);
HUTCH_API bool hutch_result_oom_killed(const hutch_result *result);
/* The Linux name of the signal that ended it, such as "SIGSEGV", or NULL. */
HUTCH_API const char *hutch_result_signal(const hutch_result *result);
/* Bytes that are not UTF-8 become U+FFFD here. */
HUTCH_API int hutch_result_to_json(const hutch_result *result, char **out, hutch_error **err);
HUTCH_API void hutch_result_free(hutch_result *result);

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

/* In these four, `config` chooses the engine and may be NULL. */
HUTCH_API int hutch_image_pull(const hutch_config *config, const char *reference,
                               const hutch_pull_options *options, hutch_error **err);
HUTCH_API int hutch_image_list(const hutch_config *config, hutch_image_fn visit, void *user_data,
                               hutch_error **err);
/* Takes a reference or a digest. Fails with HUTCH_EIN_USE while a sandbox needs the image. */
HUTCH_API int hutch_image_remove(const hutch_config *config, const char *reference,
                                 hutch_error **err);
/* Reports each prerequisite, then tries a real sandbox. A failed check is not a failed call. */
HUTCH_API int hutch_doctor(const hutch_config *config, hutch_check_fn visit, void *user_data,
                           hutch_error **err);

#ifdef __cplusplus
}
#endif

#endif
