/* Warnings that quote the cluster, or a program in a sandbox. */
#pragma once

#include "engine/engine.h"

/* Gives the caller the message as one printable line, unless it is empty. */
void hutch__kube_warn(const struct hutch__call *call, const struct hutch__buf *message);
