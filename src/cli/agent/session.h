/* `hutch agent` runs a coding agent in a sandbox that belongs to one project. The verb, in
 * verbs/agent.c, takes these steps in order:
 *
 *   definition.c, api.c    read the agent's file, and find its key and its API
 *   session.c              choose the sandbox's id and directories, and lock them
 *   options.c              put the user's options together with the agent's
 *   program/               get the agent's program: the host's copy, or else an installed one
 *   start.c                start the sandbox, and make it anew if its options have changed
 *   launch.c, ports.c      write the agent's settings, and run it
 *   ending.c, refusals.c   show what has happened, and ask what to do with it
 *
 * The sandbox is stopped and kept between runs. The agent's home directory and its program are
 * volumes, so that they outlast the sandbox. docs/state.md lists their directories. */
#pragma once

#include "base/clock.h"
#include "base/digest.h"
#include "cli/agent/api.h"
#include "cli/cli.h"

/* These are paths inside the sandbox. */
#define AGENT_HOME "/home/agent"
#define PROGRAM_MOUNT "/opt/agent"
#define PROGRAM_BIN PROGRAM_MOUNT "/current/bin"

/* The labels of an agent's sandbox. The first holds the agent's name, and the second a hash of the
 * project's path. */
#define AGENT_LABEL "hutch.agent"
#define PROJECT_LABEL "hutch.project"
enum { PROJECT_LABEL_DIGITS = 16 };

struct session {
    const struct invocation *call;
    struct agent agent;
    struct api api;
    json_t *user_options; /* the user's options, from config_read_given() */
    char *project;        /* the real path of the current directory */
    struct hutch__hex project_hash;
    char *id;
    char *agent_directory; /* holds all that hutch keeps for this agent */
    char *home;            /* the agent's home for this project and this id, on the host */
    int lock;              /* is held for as long as this run uses the id */

    hutch_config *config; /* the sandbox's options, to which several steps add */
    char *engine;
    unsigned engine_traits;
    bool has_review;
    bool has_host_image;
    hutch_sandbox *sandbox;
    json_t *held_warnings; /* is not NULL while the sandbox starts */
    struct hutch__timestamp started_at;
    bool has_launched;
};

/* `out` must be cleared after a failure too. */
int session_begin(const struct invocation *call, struct session *out, hutch_error **err);
void session_clear(struct session *session);

/* Makes a directory, and its parents, that the sandbox's user can write to as a volume. */
int make_writable_volume(const char *path, hutch_error **err);
/* Locks a file, which it creates, until *out is closed. If another process holds the lock, this
 * returns HUTCH_EIN_USE and sets no error. */
int try_lock(const char *path, int *out, hutch_error **err);
/* Returns whether a person is at a terminal, on which the agent can run and hutch can ask. */
bool session_is_interactive(const struct session *session);
