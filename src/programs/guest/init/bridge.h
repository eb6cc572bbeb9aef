/* Relays each connection to a listener on to the unix socket at a path. */
#pragma once

/* A listener that every user of the sandbox can reach; -1 on failure. */
int bridge_listen(const char *path);
void bridge_open(int listener, const char *path);
