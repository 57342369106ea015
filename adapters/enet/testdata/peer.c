/* A stock peer for the tests, on loopback: libenet, or with -DCSHARP the native
 * library of ENet-CSharp.
 *
 * usage: peer server|client PORT [checksum] [compress] [slow] [sink] [STREAM-ORDER]
 *
 * It echoes each packet with its channel and flags, or with "sink" only counts
 * it. With "slow" it polls like a game with frames of 16 to 33 ms. A packet on
 * the last channel is an order, in text: see obey. Events go to standard
 * output. It ends with its connection, or with its standard input.
 */
#ifdef CSHARP
#define ENET_IMPLEMENTATION
#include <enet.h>
#define ENET_PACKET_FLAG_UNRELIABLE_FRAGMENT ENET_PACKET_FLAG_UNRELIABLE_FRAGMENTED
#define enet_peer_throttle_configure(...) enet_peer_throttle_configure(__VA_ARGS__, ENET_PEER_PACKET_THROTTLE_THRESHOLD)
#else
#include <enet/enet.h>
#endif
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHANNELS = 4, ORDERS = CHANNELS - 1, CONNECT_DATA = 0x1234ABCD, BACKLOG = 128 * 1024, PATIENCE = 120000 };

static ENetHost *host;
static ENetPeer *peer;
static unsigned long long received, received_bytes;

/* What "stream" and "states" have still to send. */
static unsigned stream_left, stream_size, stream_data, stream_sent, states_left;
static size_t backlog;

static void sent(void *packet) { backlog -= ((ENetPacket *)packet)->dataLength; }

static ENetPacket *numbered(unsigned number, size_t size, uint32_t flags) {
    ENetPacket *packet = enet_packet_create(NULL, size, flags);
    memset(packet->data, (int)number, size);
    memcpy(packet->data, &(uint32_t){ENET_HOST_TO_NET_32(number)}, 4);
    return packet;
}

static void pump_stream(void) {
    while (peer && stream_left > 0 && backlog < BACKLOG) {
        ENetPacket *packet = numbered(stream_sent++, stream_size, ENET_PACKET_FLAG_RELIABLE);
        packet->freeCallback = (ENetPacketFreeCallback)sent;
        backlog += stream_size;
        if (enet_peer_send(peer, 0, packet) < 0) exit(1);
        if (--stream_left == 0) enet_peer_disconnect_later(peer, stream_data);
    }
}

static int plan_stream(const char *order) {
    return sscanf(order, "stream %u of %u then later %u", &stream_left, &stream_size, &stream_data) == 3;
}

/* libenet passes its limit only to a peer that has declared a rate of its own. */
static void share_bandwidth(void) {
    if (peer) peer->outgoingBandwidth = host->incomingBandwidth;
}

static void obey(const ENetPacket *packet) {
    char order[100];
    unsigned n;
    snprintf(order, sizeof order, "%.*s", (int)packet->dataLength, packet->data);
    if (plan_stream(order)) return;
    if (sscanf(order, "states %u", &states_left) == 1) return;
    if (sscanf(order, "disconnect %u", &n) == 1) {
        enet_peer_disconnect(peer, n);
    } else if (sscanf(order, "now %u", &n) == 1) {
        enet_peer_disconnect_now(peer, n);
        exit(0);
    } else if (sscanf(order, "bandwidth %u", &n) == 1) {
        enet_host_bandwidth_limit(host, n, 0);
        share_bandwidth();
    } else if (sscanf(order, "throttle %u", &n) == 1) {
        enet_peer_throttle_configure(peer, n, 2, 0);
    } else if (strcmp(order, "report") == 0) {
        printf("bandwidth %u deceleration %u\n", peer->incomingBandwidth, peer->packetThrottleDeceleration);
    } else {
        fprintf(stderr, "unknown order: %s\n", order);
        exit(2);
    }
}

static void handle(ENetEvent *event, int sink) {
    ENetPacket *packet = event->packet;
    if (event->type == ENET_EVENT_TYPE_CONNECT) {
        peer = event->peer;
        enet_peer_timeout(peer, 0, PATIENCE, PATIENCE);
        /* libenet's first guess can be half a second, which makes each early loss cost that much. */
        if (peer->roundTripTime > 50) peer->roundTripTime = 50, peer->roundTripTimeVariance = 10;
        printf("connect %u channels %zu\n", event->data, peer->channelCount);
    } else if (event->type == ENET_EVENT_TYPE_DISCONNECT) {
        printf("disconnect %u packets %llu bytes %llu\n", event->data, received, received_bytes);
        exit(0);
    } else if (event->channelID == ORDERS) {
        obey(packet);
        enet_packet_destroy(packet);
    } else {
        received++;
        received_bytes += packet->dataLength;
        packet->flags |= packet->flags & ENET_PACKET_FLAG_RELIABLE ? 0 : ENET_PACKET_FLAG_UNRELIABLE_FRAGMENT;
        if (sink || enet_peer_send(peer, event->channelID, packet) < 0) enet_packet_destroy(packet);
    }
}

static int has(char **options, const char *name) {
    while (*options && strcmp(*options, name) != 0) options++;
    return *options != NULL;
}

int main(int argc, char **argv) {
    if (argc < 3 || enet_initialize() != 0) return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    int server = strcmp(argv[1], "server") == 0, slow = has(argv, "slow"), sink = has(argv, "sink");
    ENetAddress local = {0}, remote = {.port = (uint16_t)atoi(argv[2])};
    if (server) local.port = remote.port;
#ifdef CSHARP
    enet_address_set_ip(&local, "127.0.0.1");
    remote.ipv6 = local.ipv6;
    if (!(host = enet_host_create(&local, 4, CHANNELS, 0, 0, 1 << 20))) return 1;
    if (has(argv, "checksum")) host->checksumCallback = enet_crc64;
#else
    enet_address_set_host(&local, "127.0.0.1");
    remote.host = local.host;
    if (!(host = enet_host_create(&local, 4, CHANNELS, 0, 0))) return 1;
    if (has(argv, "checksum")) host->checksum = enet_crc32;
    if (has(argv, "compress")) enet_host_compress_with_range_coder(host);
#endif
    plan_stream(argv[argc - 1]);
    if (server) {
        printf("port %u\n", host->address.port);
    } else {
        ENetPeer *connecting = enet_host_connect(host, &remote, CHANNELS, CONNECT_DATA);
        enet_peer_timeout(connecting, 0, PATIENCE, PATIENCE);
        /* A listener that does not answer gets asked again soon, and not after half a second. */
        connecting->roundTripTime = 50;
    }
    for (;;) {
        ENetEvent event;
        while (enet_host_service(host, &event, 0) > 0) handle(&event, sink);
        share_bandwidth();
        pump_stream();
        if (states_left > 0) enet_peer_send(peer, 1, numbered(--states_left, 100, 0));
        enet_host_flush(host);
        if (slow) usleep(1000 * (16 + rand() % 18));
        struct pollfd inputs[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = host->socket, .events = POLLIN}};
        if (poll(inputs, 2, slow ? 0 : 2) > 0 && inputs[0].revents) return 0;
    }
}
