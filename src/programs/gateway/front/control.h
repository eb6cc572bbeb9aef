/* The control socket, on which the library gives the gateway its policy and the values of the
 * secrets. wire/gateway.h describes the messages. */
#pragma once

#include "link/link.h"

_Noreturn void control_serve(int listener, struct hutch__link *link);
