/* The Kubernetes engine. A sandbox is a StatefulSet with one pod, which hutch reaches through
 * kubectl. objects.h describes what else belongs to it. A `struct hutch__container` here stands for
 * the StatefulSet together with its pod. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_kubernetes;
