/* Keeps the policy and the values of the secrets, and a worker that knows them. The worker starts
 * with the first job, and again with the first job after its death. Any thread may call these. */
#pragma once

#include "base/json/json.h"
#include "programs/gateway/job.h"

void supervisor_init(const char *program);
/* Applies a message from the control socket. It returns false if memory runs out. */
bool supervisor_update(const json_t *message);
/* Returns our ends of the job's sockets, or NO_JOB_SOCKETS. It waits until there is a policy. */
struct job_sockets supervisor_start_job(enum job_kind kind);
