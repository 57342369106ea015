/* A client on libenet, for a server on adapters/enet: tickdelta-enet HOST PORT */
#define _DEFAULT_SOURCE

#include <enet/enet.h>

#include "game.h"

/* libenet would send a larger unreliable packet reliably. */
enum { ENET_OVERHEAD = 32, RELIABLE_PACKET = 16384 };

static void send_packets(td_client *client, ENetPeer *peer) {
    td_packet packet;
    while (td_next_packet(client, now(), &packet)) {
        bool is_reliable = packet.lane == TD_RELIABLE;
        ENetPacket *out = enet_packet_create(packet.bytes.data, packet.bytes.size,
                                             is_reliable ? ENET_PACKET_FLAG_RELIABLE : ENET_PACKET_FLAG_UNSEQUENCED);
        if (out && enet_peer_send(peer, is_reliable ? 0 : 1, out) < 0) enet_packet_destroy(out);
    }
}

/* Waits for a frame's time at most, and reports whether the peer is still there. */
static bool receive_packets(td_client *client, ENetHost *host) {
    ENetEvent event;
    for (enet_uint32 wait = FRAME_MILLISECONDS; enet_host_service(host, &event, wait) > 0; wait = 0) {
        if (event.type == ENET_EVENT_TYPE_DISCONNECT) return false;
        if (event.type == ENET_EVENT_TYPE_CONNECT)
            td_attach(client, (td_lanes){RELIABLE_PACKET, event.peer->mtu - ENET_OVERHEAD}, now());
        if (event.type != ENET_EVENT_TYPE_RECEIVE) continue;
        td_handle(client, event.packet->data, event.packet->dataLength, now());
        enet_packet_destroy(event.packet);
    }
    return true;
}

int main(int argc, char **argv) {
    ENetAddress address;
    if (argc != 3) quit("usage: tickdelta-enet HOST PORT");
    if (enet_initialize() != 0 || enet_address_set_host(&address, argv[1]) != 0) quit("the host is not known");
    address.port = (enet_uint16)atoi(argv[2]);
    ENetHost *host = enet_host_create(NULL, 1, 2, 0, 0);
    ENetPeer *peer = host ? enet_host_connect(host, &address, 2, 0) : NULL;
    if (!peer) quit("there is no socket");

    /* ENet notices a dead server by itself. */
    td_client *client = new_client((td_config){.watched = true});
    for (bool open = true; open && td_get_state(client) != TD_STATE_ENDED;) {
        open = receive_packets(client, host);
        play_frame(client);
        send_packets(client, peer);
    }
    enet_host_flush(host);
    enet_peer_disconnect_now(peer, 0);
    enet_host_destroy(host);
    enet_deinitialize();
    return report_end(client);
}
