/* The shell script that runs one command on the transport 'exec'.
 *
 * The script travels on the stdin of the engine's exec, so neither the command nor its environment
 * shows in an argv. After it, the host sends the line "go", and then the command's input in chunks.
 * A line with its length comes before each chunk, and the length 0 ends the input.
 *
 * The script reports to the host in marks, which it mixes into the command's output. A mark is the
 * byte 1, the command's random job id, one of these messages, and a newline:
 *
 *   cwd                   the working directory cannot be entered, and nothing runs
 *   ready GROUP BOOT_ID   the script waits for "go"; GROUP is its process group
 *   more                  a chunk of input has been read, and the host may send the next
 *   unstartable           the argv's program is missing, or is not an executable file
 *   end STATUS            STATUS is "timeout", or an exit code with an optional " stopped"
 *
 * "end" comes last on both stdout and stderr, and " stopped" means that the sandbox was stopping.
 * The job id is also in the command's environment, as HUTCH_JOB, which is how its processes are
 * found. BOOT_ID is the value that HUTCH_SH_READ_BOOT_ID reads. */
#pragma once

#include "engine/engine.h"
#include "wire/requests.h"

/* The shell function `job_pids [JOB]` prints the pids of one job, or of all jobs. */
#define HUTCH_SH_JOB_PIDS                                                                          \
    "job_pids() { grep -ls \"HUTCH_JOB=$1\" /proc/[0-9]*/environ | cut -d/ -f3; }\n"

/* The shell function `kill_job JOB GROUP` kills a job's processes. It signals the process group
 * first, because that reaches all members at once, even those that keep forking. That signal is
 * VTALRM, which ends a process by default. The script's own shells are in the group too, but ignore
 * it, so that they can still report how the command ended. */
#define HUTCH_SH_KILL_JOB                                                                          \
    HUTCH_SH_JOB_PIDS                                                                              \
    "kill_job() { kill -VTALRM -$2; while p=$(job_pids $1); [ -n \"$p\" ]; do kill -9 $p; done; "  \
    "}\n"

/* This sets $hutch_boot to the start time of the container's first process, which differs for each
 * boot. */
#define HUTCH_SH_READ_BOOT_ID                                                                      \
    "read -r hutch_boot </proc/1/stat; set -- ${hutch_boot##*) }; hutch_boot=${20}\n"

/* Appends the script for one command to `script`. */
int hutch__exec_script_write(struct hutch__buf *script, const char *job_id, const char *working_dir,
                             const struct hutch__exec_parameters *parameters,
                             const struct hutch__exec_body *body, hutch_error **err);
/* Runs `sh -c SCRIPT sh FIRST SECOND THIRD` in the container, and waits for its end. The arguments
 * end at the first that is NULL. `user` and `output` may be NULL too. */
int hutch__exec_script_run(const struct hutch__call *call, const struct hutch__container *container,
                           const char *user, const char *script, const char *first,
                           const char *second, const char *third, struct hutch__buf *output,
                           hutch_error **err);
