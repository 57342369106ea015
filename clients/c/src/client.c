/* The calls of the game that neither take nor make a packet. */
#include "client.h"

#define FIRST_DIAL_PAUSE (100 * TD_MILLISECOND)
#define LAST_DIAL_PAUSE TD_SECOND
/* The break of a channel that has worked for this long is no reason to pause. */
#define STEADY_AFTER (5 * TD_SECOND)

const char *td_status_name(td_status status) {
    static const char *const names[] = {
        "ok",          "empty",     "config",       "too large", "too many streams", "memory",          "queue full",
        "delivery",    "malformed", "checksum",     "format",    "not tickdelta",    "peer restarted",  "closed",
        "peer closed", "peer gone", "incompatible", "stalled",   "misbehaving",      "session refused", "server full"};
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}

void td_set_clock(td_client *c, td_time now) {
    td_env *env = &c->env;
    if (!c->has_clock) c->origin = now;
    c->has_clock = true;
    td_time own = td_clamp(td_add(td_sub(now, c->origin), TD_START), env->now, INT64_MAX / 16);
    if (env->deadline != TD_NEVER && own - TD_MAX(env->deadline, env->now) > TD_SECOND) env->resumed_at = own;
    env->now = own;
}

td_time td_deadline(const td_client *c) {
    td_time own = c->packets_due ? c->env.now : c->env.deadline;
    return own == TD_NEVER ? TD_NEVER : td_add(own - TD_START, c->origin);
}

/* Keeps as much of a reason as fits, without cutting a character of UTF-8. */
static void set_reason(td_client *c, const char *reason) {
    td_bytes text = td_text(reason, TD_MAX_REASON);
    while (text.size > 0 && ((uint8_t)reason[text.size] & 0xc0) == 0x80) text.size--;
    td_copy(c->reason, text.data, text.size);
    c->reason_size = text.size;
}

void td_end(td_client *c, td_status status, const char *reason) {
    if (status == TD_OK || c->error != TD_OK) return;
    c->error = status;
    c->packets_due = true;
    c->farewell_due = reason && c->pairing;
    c->last_receipt_due = c->farewell_due && c->inbox.arrived > 0 && c->pairing->terms.version > 1 && status != TD_INCOMPATIBLE;
    if (c->farewell_due) td_owe_last_acks(&c->receiver);
    if (reason) set_reason(c, reason);
    if (!c->farewell_due) td_handshake_restart(&c->handshake);
    td_outbox_abandon(&c->sender);
}

void td_close(td_client *c, const char *reason) {
    if (c->error == TD_OK) td_end(c, td_because(&c->env, TD_CLOSED, "the game closed the connection"), reason ? reason : "");
}

void td_start_protocol(td_client *c) {
    td_handshake_restart(&c->handshake);
    if (c->pairing) td_pairing_lost_channel(c->pairing);
    td_sender_reattach(&c->sender);
}

void td_lose_channel(td_client *c) {
    /* A channel on which the server was never heard does not start the wait over. */
    bool has_worked = c->attached && c->pairing && c->pairing->live;
    if (has_worked) td_pairing_lost_channel(c->pairing);
    if (has_worked && td_since(&c->env, c->attached_at) >= STEADY_AFTER) c->dial_pause = 0;
    c->attached = false;
    c->packets_due = true;
}

td_status td_attach(td_client *c, td_lanes lanes, td_time now) {
    if (c->error != TD_OK) return c->error;
    bool is_small = (lanes.reliable && lanes.reliable < TD_MIN_PACKET) || (lanes.unreliable && lanes.unreliable < TD_MIN_PACKET);
    if (is_small || (!lanes.reliable && !lanes.unreliable))
        return td_because(&c->env, TD_CONFIG, "there must be a lane, and each must take 128 bytes");
    td_set_clock(c, now);
    td_lose_channel(c);
    c->env.lanes = lanes;
    c->attached = true;
    c->attached_at = c->env.now;
    if (!c->waiting_since) c->waiting_since = c->env.now;
    if (c->has_session) td_greeter_start(&c->greeter, td_random_next(&c->random));
    if (!c->has_session) td_start_protocol(c);
    return TD_OK;
}

void td_detach(td_client *c, td_time now) {
    td_set_clock(c, now);
    td_lose_channel(c);
}

bool td_next_dial(td_client *c, td_time now) {
    td_set_clock(c, now);
    if (c->attached || c->error != TD_OK || c->env.now < c->dial_at) return false;
    c->dial_pause = td_clamp(2 * c->dial_pause, FIRST_DIAL_PAUSE, LAST_DIAL_PAUSE);
    /* The jitter spreads the clients of a server that they all lost at once. */
    c->dial_at = c->env.now + c->dial_pause - (td_time)(td_random_next(&c->random) % (uint64_t)(c->dial_pause / 2));
    /* A server that is never reached is given up as one that never answers is. */
    if (!c->waiting_since) c->waiting_since = c->env.now;
    c->packets_due = true;
    return true;
}

td_state td_get_state(const td_client *c) {
    if (c->error != TD_OK) return TD_STATE_ENDED;
    return !c->attached ? TD_STATE_DETACHED : c->pairing && c->pairing->live ? TD_STATE_CONNECTED : TD_STATE_CONNECTING;
}

td_status td_error(const td_client *c) { return c->error; }

const char *td_error_detail(const td_client *c) { return c->env.detail; }

td_bytes td_close_reason(const td_client *c) { return td_span(c->reason, c->error == TD_PEER_CLOSED ? c->reason_size : 0); }

td_status td_receive(td_client *c, td_message *message) {
    td_status status = td_inbox_take(&c->inbox, message);
    c->packets_due |= status == TD_OK && message->delivery == TD_EVERY;
    return status == TD_EMPTY && c->error != TD_OK ? c->error : status;
}

static td_status submit(td_client *c, enum td_way way, uint16_t stream, uint32_t tick, const void *bytes, size_t size) {
    if (c->error != TD_OK) return c->error;
    if (way == TD_WAY_SEND && c->inbox.broken)
        return td_because(&c->env, TD_PEER_RESTARTED, "the server lost its state; td_receive has yet to say so");
    c->packets_due = true;
    return td_sender_submit(&c->sender, way, stream, tick, td_span(bytes, size));
}

td_status td_send(td_client *c, uint16_t stream, uint32_t tick, const void *message, size_t size) {
    return submit(c, TD_WAY_SEND, stream, tick, message, size);
}

td_status td_send_input(td_client *c, uint16_t stream, uint32_t tick, const void *input, size_t size) {
    return submit(c, TD_WAY_INPUT, stream, tick, input, size);
}

td_status td_post(td_client *c, uint16_t stream, uint32_t tick, const void *datagram, size_t size) {
    return submit(c, TD_WAY_POST, stream, tick, datagram, size);
}

td_status td_publish(td_client *c, uint16_t stream, uint32_t tick, const void *state, size_t size) {
    return submit(c, TD_WAY_PUBLISH, stream, tick, state, size);
}

bool td_next_undelivered(td_client *c, td_message *message) {
    if (td_queue_length(&c->sender.undelivered) == 0) return false;
    td_inbox_lend(&c->inbox, td_queue_pop(&c->sender.undelivered), message);
    return true;
}

static td_playout *playout_of(const td_client *c, uint16_t stream) {
    for (size_t i = 0; i < TD_COUNT(c->playouts, td_playout); i++) {
        if (TD_ITEMS(c->playouts, td_playout)[i].stream == stream) return TD_ITEMS(c->playouts, td_playout) + i;
    }
    return NULL;
}

/* A game may draw for a time ahead, so the calls for drawing do not set the clock. */
static td_time drawing_time(const td_client *c, td_time now) {
    return td_clamp(td_add(td_sub(now, c->origin), TD_START), 0, INT64_MAX / 16);
}

bool td_sample(td_client *c, uint16_t stream, td_time now, td_frame *frame) {
    td_playout *playout = playout_of(c, stream);
    if (!playout || !td_playout_sample(playout, drawing_time(c, now), frame)) return false;
    c->env.stats.frames++;
    c->env.stats.starved += frame->starved;
    return true;
}

bool td_server_tick(const td_client *c, uint16_t stream, td_time now, double *tick) {
    const td_playout *playout = playout_of(c, stream);
    return playout && td_playout_arriving_tick(playout, drawing_time(c, now) + c->env.round_trip / 2, tick);
}

td_time td_round_trip(const td_client *c) { return c->env.round_trip; }

td_stats td_get_stats(const td_client *c) {
    td_stats stats = c->env.stats;
    stats.queued_bytes = c->sender.outbox.cost;
    for (size_t i = 0; i < TD_COUNT(c->playouts, td_playout); i++) stats.undrawn += TD_ITEMS(c->playouts, td_playout)[i].undrawn;
    stats.memory = c->env.heap->used;
    stats.peak_memory = c->env.heap->peak;
    stats.wire_version = c->pairing ? c->pairing->terms.version : 0;
    return stats;
}
