/* Preloaded into every process of a test: records each IP destination, and refuses all but loopback
   and 10.77.0.0/24, the wires between a drill's own namespaces. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ours(uint32_t network_order) {
    uint32_t ip = ntohl(network_order);
    return ip >> 24 == 127 || ip >> 8 == 0x0a4d00 || ip == 0;
}

static int refused(const struct sockaddr *address) {
    char host[INET6_ADDRSTRLEN];
    int local;
    if (address && address->sa_family == AF_INET) {
        const struct in_addr *ip = &((const struct sockaddr_in *)address)->sin_addr;
        local = ours(ip->s_addr);
        inet_ntop(AF_INET, ip, host, sizeof host);
    } else if (address && address->sa_family == AF_INET6) {
        const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
        local = IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ours(ip->s6_addr32[3]));
        inet_ntop(AF_INET6, ip, host, sizeof host);
    } else {
        return 0;
    }
    int log = open(LOG, O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(log, "%s %s %s\n", local ? "local" : "outside", host, program_invocation_short_name);
    close(log);
    if (!local) errno = ENETUNREACH;
    return !local;
}

int connect(int fd, const struct sockaddr *address, socklen_t size) {
    return refused(address) ? -1 : syscall(SYS_connect, fd, address, size);
}

ssize_t sendto(int fd, const void *data, size_t n, int flags, const struct sockaddr *address,
               socklen_t size) {
    return refused(address) ? -1 : syscall(SYS_sendto, fd, data, n, flags, address, size);
}
