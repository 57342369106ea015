/* A client on a TCP socket, for a server on adapters/stream: tickdelta-tcp HOST PORT */
#define _DEFAULT_SOURCE

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "game.h"

enum { LARGEST_PACKET = 16384 };

typedef struct channel {
    int socket;
    td_framer framer;
    uint8_t received[TD_MAX_FRAMER_HEAD + LARGEST_PACKET];
    size_t received_size;
} channel;

static int dial(const char *host, const char *port) {
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    const int on = 1;
    struct addrinfo *addresses;
    int fd = -1;
    if (getaddrinfo(host, port, &hints, &addresses) != 0) quit("the host is not known");
    for (const struct addrinfo *a = addresses; a && fd < 0; a = a->ai_next) {
        fd = socket(a->ai_family, a->ai_socktype, a->ai_protocol);
        if (fd < 0 || connect(fd, a->ai_addr, a->ai_addrlen) == 0) continue;
        close(fd);
        fd = -1;
    }
    freeaddrinfo(addresses);
    if (fd < 0) quit("the server does not answer");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

/* The socket blocks, so it takes all or has failed. */
static bool send_packets(td_client *client, channel *c) {
    static uint8_t frame[TD_MAX_FRAMER_HEAD + LARGEST_PACKET];
    td_packet packet;
    while (td_next_packet(client, now(), &packet)) {
        size_t head = td_framer_head(&c->framer, client, frame, packet.bytes.size);
        memcpy(frame + head, packet.bytes.data, packet.bytes.size);
        if (send(c->socket, frame, head + packet.bytes.size, 0) < 0) return false;
    }
    return true;
}

/* Waits for a frame's time at most, and reports whether the stream is still open. */
static bool receive_packets(td_client *client, channel *c) {
    struct pollfd readable = {.fd = c->socket, .events = POLLIN};
    if (poll(&readable, 1, FRAME_MILLISECONDS) <= 0) return true;
    ssize_t size = recv(c->socket, c->received + c->received_size, sizeof c->received - c->received_size, 0);
    if (size <= 0) return false;

    td_bytes rest = {c->received, c->received_size + (size_t)size};
    td_status status = TD_OK;
    while (status == TD_OK) {
        td_bytes packet;
        status = td_framer_split(&c->framer, &rest, LARGEST_PACKET, &packet);
        if (status == TD_OK) td_handle(client, packet.data, packet.size, now());
    }
    memmove(c->received, rest.data, rest.size);
    c->received_size = rest.size;
    return status == TD_EMPTY;
}

int main(int argc, char **argv) {
    static channel c;
    if (argc != 3) quit("usage: tickdelta-tcp HOST PORT");
    signal(SIGPIPE, SIG_IGN);
    c.socket = dial(argv[1], argv[2]);

    td_client *client = new_client((td_config){.short_frames = true});
    td_attach(client, (td_lanes){.reliable = LARGEST_PACKET}, now());
    for (bool open = true; open && td_get_state(client) != TD_STATE_ENDED;) {
        open = send_packets(client, &c) && receive_packets(client, &c);
        play_frame(client);
    }
    close(c.socket);
    return report_end(client);
}
