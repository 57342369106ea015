/* Acks and receipts. In version 2 they ride on packets that leave anyway, and go alone only when needed or worth a packet. */
#include "receiver_internal.h"

#define HURRY_TIME (250 * TD_MILLISECOND)
#define SUSPECT_TIME (10 * TD_SECOND)
#define BURST_GAP (2 * TD_MILLISECOND)

/* What a packet of its own costs in IP bytes. On a reliable lane that includes the transport's ack. */
enum { UNRELIABLE_COST = 37, RELIABLE_COST = 115 };
/* A delta grows by about a twentieth for each tick that its baseline is older, which gives this factor. */
enum { PAYOFF = 80, MAX_UNREPORTED = 4096 };

void td_owe_ack(td_inbound *s, td_time alone_at) {
    s->ack.alone_at = s->ack.alone_at ? TD_MIN(s->ack.alone_at, alone_at) : alone_at;
}

void td_owe_receipt(td_receiver *r) {
    if (!r->answers.receipt_since) r->answers.receipt_since = r->env->now;
}

void td_ask_for_resync(td_receiver *r, uint16_t id, uint64_t base) {
    td_inbound *s = td_find_inbound(r, id);
    td_time *asked_at = s ? &s->asked_at : &r->asked_at;
    if (td_since(r->env, *asked_at) < TD_RESYNC_GAP) return;
    *asked_at = r->env->now;
    r->env->stats.resync_requests++;
    td_queue_control(r->pairing, TD_RESYNC, TD_NUMBERS(id, base & 0xffff));
}

void td_note_carrier(td_receiver *r) {
    td_time gap = td_since(r->env, r->answers.carrier_at);
    if (gap > BURST_GAP) r->answers.carrier_gap = gap;
    r->answers.carrier_at = r->env->now;
}

void td_receive_hurry(td_receiver *r) {
    r->answers.hurried_at = r->env->now;
    r->answers.hurried_up_to = r->inbox->arrived;
}

static bool is_hurried(const td_receiver *r) { return td_since(r->env, r->answers.hurried_at) < HURRY_TIME; }

/* Returns after how many snapshots a lone ack pays for itself. It is a power of two. */
static uint32_t ack_period(const td_receiver *r, const td_inbound *s) {
    int64_t cost = td_fast_lane(r->env) == TD_RELIABLE ? RELIABLE_COST : UNRELIABLE_COST;
    uint32_t period = 1;
    for (uint32_t next = 2; next <= r->pairing->terms.records / 4; next *= 2) {
        if ((next - 1) * s->mean_interval >= td_ack_delay(r->pairing) * 7 / 8 || s->mean_payload * next * next > PAYOFF * cost)
            break;
        period = next;
    }
    return period;
}

static bool needs_ack_now(const td_receiver *r, const td_inbound *s, const td_snapshot *snapshot) {
    uint32_t records = r->pairing->terms.records;
    td_time gap = r->answers.carrier_gap;
    if (!snapshot->base_bits) return snapshot->keep || s->delivery == TD_LATEST;
    if (s->chained) return s->ack.count >= records;
    if (s->ack.count >= records / 4) return true;
    if (gap < td_ack_delay(r->pairing) && td_since(r->env, r->answers.carrier_at) <= 2 * gap) return false;
    uint32_t period = ack_period(r, s);
    uint32_t stride = snapshot->tick - s->tick;
    /* All members of a room ack the same ticks, so that they share baselines and thus encodes. */
    return stride != 0 && s->ack.count <= period ? snapshot->tick / stride % period == 0 : s->ack.count >= period;
}

void td_plan_ack(td_receiver *r, td_inbound *s, const td_snapshot *snapshot) {
    s->ack.count++;
    /* The first delta after an ack looks the same in a chain as outside one. */
    s->chained = snapshot->base_bits && (snapshot->base > s->ack.acked || (s->chained && snapshot->base == s->current));
    s->mean_payload += ((int64_t)snapshot->payload.size - s->mean_payload) / 4;
    s->mean_interval += (TD_MIN(td_since(r->env, s->installed_at), TD_SECOND) - s->mean_interval) / 4;
    td_owe_ack(s, r->env->now + (needs_ack_now(r, s, snapshot) ? 0 : td_ack_delay(r->pairing)));
}

static td_time receipt_alone_at(td_receiver *r) {
    const td_answers *a = &r->answers;
    const td_inbox *inbox = r->inbox;
    const td_terms *terms = &r->pairing->terms;
    if (inbox->taken > a->taken || (terms->version == 1 && inbox->arrived > a->arrived)) td_owe_receipt(r);
    if (a->receipt_urgent) return r->env->now;
    if (!a->receipt_since) return TD_NEVER;
    bool is_awaited = is_hurried(r) || a->taken < a->hurried_up_to || td_since(r->env, a->restarted_at) < SUSPECT_TIME;
    bool is_much = inbox->taken - a->taken >= MAX_UNREPORTED ||
                   inbox->taken_cost - a->taken_cost >= TD_MIN(r->env->limits.queue_bytes, terms->peer_queue) / 4;
    return is_awaited || is_much ? r->env->now : a->receipt_since + td_receipt_delay(r->pairing);
}

static td_time acks_alone_at(const td_receiver *r) {
    td_time first = TD_NEVER;
    TD_EACH_INBOUND(s, r) {
        if (s->ack.alone_at) first = TD_MIN(first, s->ack.alone_at);
    }
    return first != TD_NEVER && is_hurried(r) ? r->env->now : first;
}

td_time td_riders_alone_at(td_receiver *r) {
    if (r->pairing->terms.version == 1) return TD_NEVER;
    td_time acks = acks_alone_at(r);
    td_time receipt = receipt_alone_at(r);
    return TD_MIN(acks, receipt);
}

static void note_receipt_sent(td_receiver *r) {
    td_answers *a = &r->answers;
    a->receipt_since = 0;
    a->receipt_at = r->env->now;
    a->arrived = r->inbox->arrived;
    a->taken = r->inbox->taken;
    a->taken_cost = r->inbox->taken_cost;
}

/* Returns how many of the numbers the version has. */
static size_t receipt_numbers(const td_receiver *r, uint64_t stamp, uint64_t numbers[5]) {
    const uint64_t all[5] = {r->inbox->taken, r->inbox->arrived - r->inbox->taken, stamp, r->blocks.next, r->blocks.broken};
    td_copy(numbers, all, sizeof all);
    return r->pairing->terms.version == 1 ? 3 : 5;
}

bool td_pack_receipt(td_receiver *r, td_packer *packer) {
    uint64_t numbers[5];
    size_t count = receipt_numbers(r, 0, numbers);
    if (!td_pack_sealed(packer, &r->pairing->out, TD_RECEIPT, numbers, count, td_span(NULL, 0))) return false;
    note_receipt_sent(r);
    r->answers.receipt_urgent = false;
    return true;
}

td_status td_receive_receipt_probe(td_receiver *r, td_reader *body) {
    uint64_t numbers[5];
    size_t count = receipt_numbers(r, td_read_counter(body), numbers);
    if (body->failed) return TD_MALFORMED;
    td_queue_control(r->pairing, TD_RECEIPT, numbers, count);
    return TD_OK;
}

td_status td_receive_probe(td_receiver *r, td_reader *body) {
    uint16_t id = td_read_stream(body);
    uint64_t stamp = td_read_counter(body);
    uint64_t base = td_read_counter(body);
    if (body->failed) return TD_MALFORMED;
    const td_inbound *s = td_find_inbound(r, id);
    uint64_t newest = !s ? 0 : r->pairing->terms.version == 1 ? td_newest_baseline(&s->held) : s->current;
    bool holds = s && td_has_baseline(&s->held, base);
    td_queue_control(r->pairing, TD_HOLDINGS, TD_NUMBERS(id, stamp, base, holds, newest));
    return TD_OK;
}

void td_pack_answers(td_receiver *r, td_packer *packer) {
    const td_seal *seal = &r->pairing->out;
    td_answers *a = &r->answers;
    bool has_riders = r->pairing->terms.version > 1;
    TD_EACH_INBOUND(s, r) {
        if (has_riders || !s->ack.alone_at) continue;
        if (!td_newest_baseline(&s->held) || TD_PACK_CONTROL(packer, seal, TD_ACK, s->id, td_newest_baseline(&s->held)))
            td_zero(&s->ack, sizeof s->ack);
    }
    /* A short receipt has only the count taken. */
    bool needs_long = !has_riders || a->receipt_urgent || r->inbox->arrived > r->inbox->taken || r->inbox->taken == a->taken;
    if (needs_long && receipt_alone_at(r) <= r->env->now) td_pack_receipt(r, packer);
    td_pack_part_acks(r, packer);
    bool leaves_anyway = packer->size > 0 || acks_alone_at(r) <= r->env->now;
    if (a->loss_due && leaves_anyway) a->loss_due = !TD_PACK_CONTROL(packer, seal, TD_LOSS, td_measured_loss(&r->loss));
}

/* An ack that has left already is owed again, because the farewell could overtake it on the other lane. */
void td_owe_last_acks(td_receiver *r) {
    TD_EACH_INBOUND(s, r) s->ack.alone_at = s->delivery == TD_LATEST && s->current ? r->env->now : 0;
}

bool td_pack_last_acks(td_receiver *r, td_packer *packer) {
    TD_EACH_INBOUND(s, r) {
        if (s->ack.alone_at && !TD_PACK_CONTROL(packer, &r->pairing->out, TD_ACK, s->id, s->current)) return false;
        s->ack.alone_at = 0;
    }
    return true;
}

static size_t write_ack(uint8_t *at, uint16_t id, uint64_t target, td_time delay) {
    at[0] = (uint8_t)(TD_SHORT_ACK + TD_MIN(id, 7));
    size_t size = 1 + (id >= 7 ? td_store_varint(at + 1, id) : 0);
    uint64_t steps = (uint64_t)(TD_MIN(delay, TD_MAX_ACK_DELAY) / TD_ACK_STEP);
    td_store(at + size, 2, td_low_bits(target, TD_ACK_BITS) | steps << TD_ACK_BITS);
    return size + 2;
}

size_t td_take_riders(td_receiver *r, uint8_t *riders, size_t room) {
    const td_answers *a = &r->answers;
    size_t size = 0;
    /* Receipts only free memory, so one in a while is enough even where they could ride. */
    bool is_ripe = receipt_alone_at(r) <= r->env->now ||
                   (a->receipt_since && td_since(r->env, a->receipt_since) >= td_receipt_delay(r->pairing) / 4);
    if (is_ripe && r->inbox->taken > a->taken && room >= TD_MAX_RIDER) {
        riders[0] = TD_SHORT_RECEIPT;
        td_store(riders + 1, 4, r->inbox->taken);
        size = 5;
        note_receipt_sent(r);
    }
    TD_EACH_INBOUND(s, r) {
        if (!s->ack.alone_at || size + 2 * TD_MAX_RIDER > room) continue;
        /* The sender moves its baseline only to a snapshot that is named itself. */
        uint64_t held = td_newest_baseline(&s->held);
        if (held > s->ack.acked_held && held < s->current) size += write_ack(riders + size, s->id, held, TD_MAX_ACK_DELAY);
        if (s->current) size += write_ack(riders + size, s->id, s->current, td_since(r->env, s->installed_at));
        s->ack = (td_pending_ack){0, 0, s->current, held};
    }
    return size;
}
