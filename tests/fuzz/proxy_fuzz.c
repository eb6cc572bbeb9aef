/* What a program in the sandbox sends to the proxy. */
#include <strings.h>

#include "fuzz/fuzz.h"
#include "programs/proxy/policy.h"
#include "programs/proxy/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *const rules[] = { "a.test", "*.b.test:81", "[::1]:82", NULL };
    struct request request = { 0 };
    if (request_parse((const char *)data, size, &request) == REQUEST_COMPLETE) {
        const char *host = request.to.host;
        unsigned port = request.to.port;
        size_t length = strlen(host);
        require(length && port && port <= 65535 &&
                strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789._-:") == length);
        require(!policy_allows_host(rules, host, port) ||
                (strcmp(host, "a.test") == 0 && (port == 80 || port == 443)) ||
                (length > 7 && strcmp(host + length - 7, ".b.test") == 0 && port == 81) ||
                (strchr(host, ':') && port == 82));
        const char *head = hutch__buf_text(&request.for_server);
        int hosts = 0;
        for (const char *line = head; !request.is_tunnel && *line != '\r';
             line = strchr(line, '\n') + 1)
            hosts += strncasecmp(line, "host:", 5) == 0;
        require(hosts == !request.is_tunnel);
    }
    hutch__buf_clear(&request.for_server);
    return 0;
}
