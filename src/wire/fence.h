/* The fence is a set of nftables rules in a sandbox's network namespace. It decides which addresses
 * the sandbox reaches, and redirects the connections that are meant for the gateway. The library
 * describes it as a list of words, from which the shim or the guest installs it.
 *
 * A container keeps the guest that it was created with, so the meaning of these words must never
 * change. A guest refuses a word that it does not know. */
#pragma once

/* The first of these words that matches an address decides, and all other addresses are closed. */
#define HUTCH_FENCE_ALLOW "allow="    /* takes ADDRESS/BITS */
#define HUTCH_FENCE_DENY "deny="      /* takes ADDRESS/BITS */
#define HUTCH_FENCE_SUBNETS "subnets" /* allows the subnets of the sandbox's own interfaces */
#define HUTCH_FENCE_DNS "dns="        /* takes an address, and allows its port 53 */
/* Allows port 53 of each server in the sandbox's /etc/resolv.conf, and prints a HUTCH_FENCE_DNS
 * word for it. */
#define HUTCH_FENCE_RESOLV_CONF "resolv-conf"
/* Lets the sandbox answer the UDP that reaches its published ports. */
#define HUTCH_FENCE_UDP_REPLIES "udp-replies"

/* Takes ADDRESS/BITS:PORT, and redirects TCP that goes there to HUTCH_CAPTURE_PORT. The port 0
 * stands for every port. */
#define HUTCH_FENCE_CAPTURE "capture="
/* The sandbox has only a loopback interface. This gives it a default route, without which nothing
 * could be captured, and redirects all its DNS queries to HUTCH_QUERY_PORT. */
#define HUTCH_FENCE_GATEWAY_ONLY "gateway-only"
/* Takes "ADDRESS NAME", and adds that line to /etc/hosts unless it is there. */
#define HUTCH_FENCE_HOSTS_LINE "hosts-line="
/* Takes the inode number of the host's network namespace, in which no rule may be installed. */
#define HUTCH_FENCE_NOT_IN "not-in="

/* The message of every failure to install a fence begins with this. */
#define HUTCH_FENCE_FAILED "cannot fence its network"
/* A program that finds no fence in a container that should have one fails with this message. */
#define HUTCH_FENCE_MISSING "the container was not started by hutch, so its network has no fence"

/* `guest fence WORD...` installs the fence in a container whose init is not the guest.
 *
 * `guest enter FLAGS USER DROPPED PROGRAM...` comes before every other program there. It checks
 * that the fence is up, gives up the capabilities in the hexadecimal mask DROPPED, becomes USER
 * unless that is HUTCH_ENTER_SAME_USER, and runs the program. FLAGS is an "x" and any of these
 * letters. */
#define HUTCH_ENTER_SAME_USER "-"
#define HUTCH_ENTER_AWAIT_FENCE "f"   /* Wait for the fence, which is being installed. */
#define HUTCH_ENTER_AWAIT_GATEWAY "g" /* Then wait until the guest listens for the gateway. */

/* `guest find-guest DIRECTORY...` prints the index, from 0, of the first directory that holds a
 * program or a symbolic link named "guest". It prints nothing if none does. */
#define HUTCH_FIND_GUEST_VERB "find-guest"

/* The guest listens on these ports of the sandbox's loopback, and passes what arrives on to the
 * gateway. */
enum {
    HUTCH_PROXY_PORT = 33128,   /* TCP, for programs that follow the proxy variables */
    HUTCH_CAPTURE_PORT = 33129, /* TCP, for the connections that the fence has redirected */
    HUTCH_QUERY_PORT = 33129,   /* UDP, for DNS queries */
};

/* A name that leads to the gateway has a stand-in address inside the sandbox. With `allowHosts`,
 * the gateway's name server hands out addresses in the first range. On other networks, /etc/hosts
 * gives each host that has a secret an address of the second form. */
#define HUTCH_LISTED_NAMES_RANGE "198.18.0.0/16"
#define HUTCH_SECRET_HOST_FORMAT "198.19.255.%zu"
