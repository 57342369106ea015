/* Passes each message of a packet to the part that it is for. */
#include "client.h"

/* Messages of a pairing before may still be on their way for this long. */
#define STRAGGLER_TIME TD_SECOND

static void spend_budget(td_client *c) {
    td_budget *b = &c->budget;
    if (td_since(&c->env, b->since) > c->env.limits.error_window) {
        b->since = c->env.now;
        b->spent = 0;
    }
    b->spent++;
    if (b->spent <= c->env.limits.errors || c->error != TD_OK) return;
    const char *reason = "more than limits.errors bad messages and restarts";
    td_end(c, td_because(&c->env, TD_MISBEHAVING, reason), reason);
}

/* If there is known to have been an earlier pairing, a slow lane may hold a long backlog of it. */
static bool expects_stragglers(const td_client *c) {
    const td_env *env = &c->env;
    td_time age = td_since(env, c->pairing->confirmed_at);
    if (!c->budget.successor) return age < STRAGGLER_TIME;
    return age < env->limits.stall ||
           env->stats.received_bytes - c->budget.received_before < 2 * (uint64_t)env->limits.queue_bytes;
}

static td_status note_stray(td_client *c) {
    c->budget.successor = true;
    c->env.stats.dropped++;
    return TD_OK;
}

/* Counts a refused message, and returns the error for the game, if it deserves one. */
static td_status refuse(td_client *c, td_status status) {
    if (status == TD_MISBEHAVING) td_end(c, status, c->env.detail);
    if (status == TD_OK || c->error != TD_OK || status == TD_PEER_RESTARTED || status == TD_MEMORY) return status;
    if (c->pairing && !c->pairing->confirmed_at && status == TD_CHECKSUM) return note_stray(c);
    c->env.stats.errors++;
    c->heard_junk |= !c->pairing;
    if (!c->pairing || status != TD_CHECKSUM || !expects_stragglers(c)) spend_budget(c);
    return c->pairing ? status : TD_NOT_TICKDELTA;
}

static td_status handle_hello(td_client *c, const td_wire_message *message) {
    td_pairing *opened = NULL;
    td_status status = td_handshake_handle(&c->handshake, message, c->pairing, &opened);
    if (!opened) return status;
    td_pairing *old = c->pairing;
    bool sent_every = td_sender_open(&c->sender, opened);
    if (old) td_receiver_free(&c->receiver);
    td_pairing_free(old);
    c->pairing = opened;
    td_receiver_init(&c->receiver, opened, &c->inbox, &c->playouts);
    c->budget.received_before = c->env.stats.received_bytes;
    td_end(c, status, c->env.detail);
    if (!old || c->error != TD_OK) return c->error;

    /* A restart costs a full snapshot of every stream, and nothing else paces it. */
    c->budget.successor = true;
    bool broken = td_inbox_restart(&c->inbox, sent_every);
    spend_budget(c);
    if (!broken || c->error != TD_OK) return c->error;
    return td_because(&c->env, TD_PEER_RESTARTED, "the server lost its state, so messages may be missing");
}

static void handle_close(td_client *c, td_reader *body) {
    td_bytes reason = td_take(body, td_read_number(body, TD_MAX_REASON));
    if (body->failed) return;
    td_end(c, td_because(&c->env, TD_PEER_CLOSED, "the server closed the connection"), NULL);
    td_copy(c->reason, reason.data, reason.size);
    c->reason_size = reason.size;
}

static void handle_stamp(td_client *c, unsigned kind, td_reader *body) {
    uint64_t stamp = td_read_counter(body);
    if (body->failed) return;
    if (kind == TD_PING) td_queue_control(c->pairing, TD_PONG, TD_NUMBERS(stamp));
    if (kind == TD_PONG && td_stamped(&c->env, stamp)) td_sample_round_trip(&c->env, td_stamped(&c->env, stamp));
}

/* Of these only an ack matters to a client, which sends no deltas, asks for no part acks and closes no streams. */
static td_status handle_answer(td_client *c, unsigned kind, td_reader *body) {
    uint16_t id = td_read_stream(body);
    uint64_t number = td_read_number(body, kind == TD_RESYNC ? UINT16_MAX : TD_MAX_NUMBER);
    if (kind == TD_PART_ACK || kind == TD_HOLDINGS) td_read_counter(body);
    if (kind == TD_HOLDINGS) td_read_number(body, 1);
    if (kind == TD_HOLDINGS) td_read_counter(body);
    td_require(body, kind != TD_PART_ACK || body->left <= TD_ACK_SPAN / 8);
    if (body->failed || kind == TD_STREAM_CLOSED) return TD_OK;
    if (kind == TD_ACK) return td_sender_ack(&c->sender, id, number, 64, 0);
    return td_find_outbound(&c->sender, id)
               ? TD_OK
               : td_because(&c->env, TD_MALFORMED, "an answer names a stream on which nothing was sent");
}

static td_status handle_control(td_client *c, unsigned kind, td_reader *body) {
    td_receiver *r = &c->receiver;
    switch (kind) {
    case TD_PART: return td_receive_part(r, body);
    case TD_SHARD: return td_receive_shard(r, body);
    case TD_INPUTS: return td_receive_inputs(r, body);
    case TD_PIECE: return td_receive_piece(r, body);
    case TD_RESTART: return td_receive_restart(r, body);
    case TD_CLOSE_STREAM: return td_receive_close_stream(r, body);
    case TD_PROBE: return td_receive_probe(r, body);
    case TD_RECEIPT_PROBE: return td_receive_receipt_probe(r, body);
    case TD_RECEIPT: return td_outbox_receipt(&c->sender, body);
    case TD_ACK:
    case TD_PART_ACK:
    case TD_RESYNC:
    case TD_HOLDINGS:
    case TD_STREAM_CLOSED: return handle_answer(c, kind, body);
    case TD_PING:
    case TD_PONG: handle_stamp(c, kind, body); break;
    case TD_CLOSE: handle_close(c, body); break;
    case TD_LOSS: td_read_number(body, UINT8_MAX); break;
    default: break;
    }
    return TD_OK;
}

static td_status handle_sealed(td_client *c, const td_wire_message *message, bool *verified) {
    *verified = td_verify(&c->pairing->in, message);
    if (!*verified) return td_because(&c->env, TD_CHECKSUM, "a message is damaged, or belongs to another connection");
    td_pairing_heard(c->pairing);
    td_reader body = td_reader_on(message->body);
    c->env.stats.dropped += !td_is_known(message);
    td_status status = td_is_known(message) ? handle_control(c, message->kind, &body) : TD_OK;
    return body.failed ? td_because(&c->env, TD_MALFORMED, "a control message cannot be read") : status;
}

static td_status handle_rider(td_client *c, td_rider rider) {
    if (rider.kind == TD_SHORT_ACK) return td_sender_ack(&c->sender, rider.stream, rider.low, TD_ACK_BITS, rider.delay);
    if (rider.kind == TD_SHORT_RECEIPT) return td_outbox_short_receipt(&c->sender, rider.low);
    td_receive_hurry(&c->receiver);
    return TD_OK;
}

static td_status handle_paired(td_client *c, const td_wire_message *message) {
    bool verified = false;
    bool is_block = td_is_known(message) && (message->kind == TD_BLOCK || message->kind == TD_NAMED_BLOCK);
    td_status status = message->kind == TD_SNAPSHOT ? td_receive_snapshot(&c->receiver, message, &verified)
                       : is_block                   ? td_receive_block(&c->receiver, message, &verified)
                                                    : handle_sealed(c, message, &verified);
    for (td_reader riders = td_reader_on(message->riders); verified && riders.left > 0 && c->error == TD_OK;) {
        td_status refused = handle_rider(c, td_read_rider(&riders));
        if (status == TD_OK) status = refused;
    }
    for (; c->receiver.refused_parked > 0; c->receiver.refused_parked--) refuse(c, TD_MALFORMED);
    return status;
}

/* A server that does not know of the client's restart sends messages of the old pairing, and soon a hello. */
static bool is_stray(const td_client *c, td_bytes packet) {
    for (unsigned version = 1; version <= c->catalog.version; version++) {
        td_bytes rest = packet;
        td_wire_message message;
        td_snapshot snapshot;
        td_block_head block;
        if (!td_split(&c->env.crc, &rest, version, &message) || !td_is_known(&message) || message.kind == TD_HELLO) continue;
        if (message.kind == TD_SNAPSHOT ? td_parse_snapshot(&message, &snapshot)
                                        : message.kind != TD_BLOCK || td_parse_block(&message, &block))
            return true;
    }
    return false;
}

static td_status handle_first(td_client *c, td_bytes *packet) {
    td_wire_message message;
    if (!c->pairing && is_stray(c, *packet)) {
        packet->size = 0;
        return note_stray(c);
    }
    if (!td_split(&c->env.crc, packet, c->pairing ? c->pairing->terms.version : 1, &message)) {
        return td_because(&c->env, TD_MALFORMED, "a message is cut short");
    }
    if (message.kind == TD_HELLO && message.riders.size == 0) return handle_hello(c, &message);
    return c->pairing ? handle_paired(c, &message)
                      : td_because(&c->env, TD_MALFORMED, "the answer to the hello is not of this protocol");
}

/* Reports whether the packet is for the protocol. */
static bool pass_greeter(td_client *c, td_bytes packet) {
    td_env *env = &c->env;
    switch (td_greeter_handle(&c->greeter, packet)) {
    case TD_PASS_ON: return true;
    case TD_TAKEN: break;
    case TD_WELCOME: td_start_protocol(c); break;
    case TD_DIAL_AGAIN: td_lose_channel(c); break;
    case TD_REFUSED: td_end(c, td_because(env, TD_SESSION_REFUSED, "the server no longer has the session"), NULL); break;
    case TD_FULL: td_end(c, td_because(env, TD_SERVER_FULL, "the server takes no more sessions"), NULL); break;
    case TD_OTHER_VERSION: td_end(c, td_because(env, TD_INCOMPATIBLE, "the server lacks this version of sessions"), NULL); break;
    }
    return false;
}

td_status td_handle(td_client *c, const void *data, size_t size, td_time now) {
    td_bytes packet = td_span(data, size);
    if (c->error != TD_OK) return c->error;
    td_set_clock(c, now);
    c->env.stats.received_packets++;
    c->env.stats.received_bytes += size;
    c->env.stats.dropped += !c->attached;
    c->packets_due = true;
    if (!c->attached || (c->has_session && !pass_greeter(c, packet))) return c->error;

    td_status first = TD_OK;
    const char *detail = c->env.detail;
    do {
        td_status status = handle_first(c, &packet);
        /* After damage the bounds of the following messages mean nothing. */
        if (status == TD_CHECKSUM || status == TD_MALFORMED) packet.size = 0;
        status = refuse(c, status);
        if (first != TD_OK || status == TD_OK) continue;
        first = status;
        detail = c->env.detail;
    } while (packet.size > 0 && c->error == TD_OK);
    return c->error != TD_OK ? c->error : td_because(&c->env, first, detail);
}
