/* The kernel's settings for a sandbox's own network namespace. */
#pragma once

/* Brings the loopback interface up, and lets every user listen on a low port and use `ping`, as
 * Docker does. The caller has just entered the namespace. */
void prepare_own_network(const char *first_ping_gid, const char *last_ping_gid);
