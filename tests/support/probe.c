/* Usage: probe tcp|udp ADDRESS PORT [INTERFACE]
 * Sends a line, and prints the answer or why there is none. The tests of the fence build it as a
 * static program, since an image's own tools cannot bind a socket to an interface. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
    struct addrinfo *address;
    if (argc < 4)
        return 2;
    hints.ai_socktype = strcmp(argv[1], "udp") == 0 ? SOCK_DGRAM : SOCK_STREAM;
    if (getaddrinfo(argv[2], argv[3], &hints, &address) != 0)
        return 2;
    int fd = socket(address->ai_family, address->ai_socktype, 0);
    struct timeval patience = { .tv_sec = 10 };
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (argc > 4 &&
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, argv[4], (socklen_t)strlen(argv[4])) < 0)
        return 2;
    char answer[64] = "";
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0 && write(fd, "hello\n", 6) == 6 &&
        read(fd, answer, sizeof(answer) - 1) > 0)
        fputs(answer, stdout);
    else if (errno == EAGAIN || errno == EINPROGRESS)
        puts("silent");
    else
        printf("blocked: %s\n", strerror(errno));
    return 0;
}
