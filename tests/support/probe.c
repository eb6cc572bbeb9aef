/* Usage: probe tcp|udp ADDRESS PORT [INTERFACE]
 *        probe answer UDP_PORT
 * Sends a line, and prints the answer or why there is none. The tests of the fence build it as a
 * static program, since an image's own tools cannot bind a socket to an interface. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static int answer_datagrams(const char *port)
{
    struct sockaddr_in own = { .sin_family = AF_INET,
                               .sin_port = htons((uint16_t)strtoul(port, NULL, 10)) };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(fd, (struct sockaddr *)&own, sizeof(own)) < 0)
        return 2;
    for (;;) {
        struct sockaddr client;
        socklen_t size = sizeof(client);
        if (recvfrom(fd, &(char){ 0 }, 1, 0, &client, &size) >= 0)
            sendto(fd, "reached\n", 8, 0, &client, size);
    }
}

int main(int argc, char **argv)
{
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
    struct addrinfo *address;
    if (argc < 4)
        return argc == 3 ? answer_datagrams(argv[2]) : 2;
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
