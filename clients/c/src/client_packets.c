/* Runs the timers, and builds the next packet. */
#include "client.h"

/* Behind a large message, acks would be late where the other lane is quick. */
enum { LARGEST_CARRIER = 1200, MOST_RIDER_BYTES = 512 };

static bool speaks_protocol(const td_client *c) { return c->attached && (!c->has_session || c->greeter.welcomed); }

static td_status wait_for_pairing(td_client *c) {
    td_env *env = &c->env;
    if (!c->waiting_since || !td_due(env, TD_MAX(c->waiting_since + env->limits.silence, env->resumed_at + TD_SECOND)))
        return TD_OK;
    if (c->heard_junk)
        return td_because(env, TD_NOT_TICKDELTA, "for limits.silence the server answered the hello with something else");
    return td_because(env, TD_PEER_GONE, "the server did not answer within limits.silence");
}

static void run_timers(td_client *c) {
    if (c->has_session && c->attached && td_greeter_gives_up(&c->greeter)) td_lose_channel(c);
    if (!c->attached) td_due(&c->env, c->dial_at);
    if (speaks_protocol(c)) td_handshake_run_timers(&c->handshake, c->pairing);
    td_end(c, c->pairing ? td_pairing_run_timers(c->pairing, c->catalog.watched) : wait_for_pairing(c), NULL);
    if (c->error != TD_OK) return;
    td_pack_datagrams(&c->sender, NULL);
    if (!c->pairing) return;
    td_receiver_run_timers(&c->receiver);
    td_status status = td_outbox_run_timers(&c->sender);
    td_end(c, status, c->env.detail);
}

/* The acks and the receipt tell the server what has arrived, since it may be waiting for that in Flush. */
static void pack_farewell(td_client *c, td_packer *packer) {
    if (!c->farewell_due || !td_pack_last_acks(&c->receiver, packer)) return;
    if (c->last_receipt_due) c->last_receipt_due = !td_pack_receipt(&c->receiver, packer);
    if (c->last_receipt_due) return;
    c->farewell_due =
        !td_pack_sealed(packer, &c->pairing->out, TD_CLOSE, TD_NUMBERS(c->reason_size), td_span(c->reason, c->reason_size));
}

static void pack_messages(td_client *c, td_lane lane, td_packer *packer) {
    bool is_fast = lane == td_fast_lane(&c->env);
    if (is_fast) td_pack_control(c->pairing, packer);
    size_t before = packer->size;
    if (is_fast && c->pairing->live) td_pack_datagrams(&c->sender, packer);
    bool carries = packer->size > before;
    if (is_fast) td_pack_answers(&c->receiver, packer);
    before = packer->size;
    td_status status = lane == td_sure_lane(&c->env) ? td_pack_outbox(&c->sender, packer) : TD_OK;
    td_end(c, status, c->env.detail);
    if (carries || packer->size > before) td_note_carrier(&c->receiver);
}

static void mount_riders(td_client *c, td_lane lane, td_packer *packer) {
    uint8_t riders[MOST_RIDER_BYTES];
    size_t room = TD_MIN(packer->limit - packer->size, sizeof riders);
    if (c->pairing->terms.version == 1 || !packer->carrier_checksum || room == 0) return;
    size_t size = c->sender.outbox.hurry_due;
    riders[0] = TD_HURRY;
    c->sender.outbox.hurry_due = false;
    if (lane == td_fast_lane(&c->env) || packer->size <= LARGEST_CARRIER)
        size += td_take_riders(&c->receiver, riders + size, room - size);
    td_mount(packer, &c->env.crc, td_span(riders, size));
}

static td_packer packer_for(td_client *c, td_lane lane) {
    td_packer packer = {c->packet, 0, td_packet_size(&c->env, lane), 0, 0, false};
    return packer;
}

static size_t finish(td_client *c, td_lane lane, td_packer *packer) {
    if (packer->size == 0 || c->error != TD_OK || !c->pairing) return packer->size;
    td_pack_ping_if_due(c->pairing, packer);
    mount_riders(c, lane, packer);
    c->pairing->sent_at = c->env.now;
    return packer->size;
}

/* Builds a packet of the protocol, and returns its size or zero. */
static size_t build(td_client *c, td_lane *lane) {
    td_env *env = &c->env;
    const td_lane lanes[2] = {td_fast_lane(env), td_sure_lane(env)};
    for (size_t i = 0; i < (lanes[0] == lanes[1] ? 1u : 2u); i++) {
        *lane = lanes[i];
        td_packer packer = packer_for(c, *lane);
        bool hello_has_left = i > 0 || td_handshake_pack(&c->handshake, &packer);
        if (hello_has_left && c->pairing && c->error == TD_OK) pack_messages(c, *lane, &packer);
        if (hello_has_left && *lane == lanes[1]) pack_farewell(c, &packer);
        if (packer.size > 0) return finish(c, *lane, &packer);
    }
    if (c->error != TD_OK || !c->pairing) return 0;
    if (!c->sender.outbox.hurry_due && !td_due(env, td_riders_alone_at(&c->receiver))) return 0;
    *lane = lanes[0];
    td_packer packer = packer_for(c, *lane);
    td_pack_sealed(&packer, &c->pairing->out, TD_NOTHING, NULL, 0, td_span(NULL, 0));
    return finish(c, *lane, &packer);
}

bool td_next_packet(td_client *c, td_time now, td_packet *packet) {
    td_set_clock(c, now);
    c->env.deadline = TD_NEVER;
    if (c->error == TD_OK) run_timers(c);
    size_t size = c->has_session && c->attached && c->error == TD_OK ? td_greeter_next(&c->greeter, c->packet, &packet->lane) : 0;
    if (size == 0 && speaks_protocol(c)) size = build(c, &packet->lane);
    if (c->error != TD_OK) c->env.deadline = TD_NEVER;
    packet->bytes = td_span(c->packet, size);
    c->packets_due = size > 0;
    c->env.stats.sent_packets += size > 0;
    c->env.stats.sent_bytes += size;
    return size > 0;
}
