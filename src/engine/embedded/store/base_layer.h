#pragma once

#include "engine/embedded/store/generated_layers.h"
