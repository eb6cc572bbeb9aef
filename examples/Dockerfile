# The environment of the tasks in eval_tasks.py. Any base image with a shell will do.
ARG BASE=alpine:3
FROM $BASE
WORKDIR /workspace
RUN seq 200 | sed 's/$/ todo/' >issues.txt
