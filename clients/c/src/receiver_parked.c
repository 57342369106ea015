/* Deltas that have overtaken their baseline, and wait a little for it. */
#include "receiver_internal.h"

/* A delta whose baseline may yet come. It has its numbers as the wire had them. */
typedef struct parked_delta {
    td_snapshot delta;
    td_shared *payload;
    td_time until;
} parked_delta;

static parked_delta unpark(td_receiver *r, size_t index) {
    parked_delta parked = TD_ITEMS(r->parked, parked_delta)[index];
    td_erase(&r->parked, index * sizeof parked, sizeof parked);
    r->parked_bytes -= parked.delta.payload.size;
    return parked;
}

static void give_up(td_receiver *r, const td_snapshot *delta) {
    r->env->stats.dropped++;
    td_ask_for_resync(r, delta->stream, delta->base);
}

void td_give_up_oldest_parked(td_receiver *r) {
    parked_delta oldest = unpark(r, 0);
    give_up(r, &oldest.delta);
    td_release(oldest.payload);
}

void td_park(td_receiver *r, const td_snapshot *delta) {
    const td_limits *limits = &r->env->limits;
    /* The lane of an Every stream keeps order, so its baseline is not on its way. */
    if (delta->delivery == TD_EVERY || delta->payload.size > limits->waiting_bytes) {
        give_up(r, delta);
        return;
    }
    while (TD_COUNT(r->parked, parked_delta) >= limits->waiting_deltas ||
           r->parked_bytes + delta->payload.size > limits->waiting_bytes) {
        td_give_up_oldest_parked(r);
    }
    td_shared *payload = td_reserve(&r->parked, sizeof(parked_delta)) ? td_share_copy(r->env->heap, delta->payload) : NULL;
    if (!payload) {
        give_up(r, delta);
        return;
    }
    parked_delta parked = {*delta, payload, r->env->now + limits->waiting_age};
    parked.delta.payload = td_shared_bytes(payload);
    r->parked_bytes += delta->payload.size;
    td_append(&r->parked, td_span(&parked, sizeof parked));
}

/* Deals with the parked delta of the lowest target that an install has made usable or useless, if there is one. */
static bool settle_one_parked(td_receiver *r, uint16_t id) {
    size_t best = SIZE_MAX;
    td_incoming next;
    td_zero(&next, sizeof next);
    for (size_t i = 0; i < TD_COUNT(r->parked, parked_delta); i++) {
        const td_snapshot *delta = &TD_ITEMS(r->parked, parked_delta)[i].delta;
        if (delta->stream != id) continue;
        td_incoming in = td_place(r, delta);
        if ((in.use == TD_WANTED && td_lacks_base(&in)) || (best != SIZE_MAX && in.snapshot.target >= next.snapshot.target))
            continue;
        best = i;
        next = in;
    }
    if (best == SIZE_MAX) return false;
    td_shared *payload = unpark(r, best).payload;
    bool verified;
    if (next.use != TD_WANTED) td_turn_away(r, id, next.use);
    td_status status = next.use == TD_WANTED ? td_verify_and_install(r, &next, &verified) : TD_OK;
    r->refused_parked += status != TD_OK && status != TD_MEMORY;
    td_release(payload);
    return true;
}

void td_settle_parked(td_receiver *r, uint16_t id) {
    for (bool more = true; more;) more = settle_one_parked(r, id);
}

void td_drop_parked(td_receiver *r, uint16_t id) {
    for (size_t i = TD_COUNT(r->parked, parked_delta); i > 0; i--) {
        if (TD_ITEMS(r->parked, parked_delta)[i - 1].delta.stream == id) td_release(unpark(r, i - 1).payload);
    }
}

void td_parked_free(td_receiver *r) {
    while (r->parked.size > 0) td_release(unpark(r, 0).payload);
    td_buffer_free(&r->parked);
}

void td_run_parked_timers(td_receiver *r) {
    while (r->parked.size > 0 && td_due(r->env, TD_ITEMS(r->parked, parked_delta)->until)) td_give_up_oldest_parked(r);
}
