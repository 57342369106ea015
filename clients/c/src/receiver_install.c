/* Snapshots: finds the baseline, rebuilds and verifies the state, and only then changes the stream. */
#include "receiver_internal.h"

/* Completes the numbers of a delta, and returns its baseline. That has no state if it is not held. */
static td_baseline rebase(const td_inbound *s, td_snapshot *delta) {
    td_baseline base = {td_expand(delta->base, delta->base_bits, s->current), 0, 0, NULL, NULL};
    for (size_t i = td_baseline_count(&s->held); i > 0 && !base.state; i--) {
        const td_baseline *held = td_baseline_at(&s->held, i - 1);
        if (held->target == base.target || (delta->base_bits == 16 && (held->target & 0xffff) == delta->base)) base = *held;
    }
    delta->base = base.target;
    delta->epoch = s->epoch;
    delta->target += base.target;
    delta->tick += base.tick;
    return base;
}

/* It changes nothing, since nothing in the snapshot is verified yet. */
td_incoming td_place(const td_receiver *r, const td_snapshot *parsed) {
    td_incoming in = {*parsed, {0, 0, 0, NULL, NULL}, TD_WANTED};
    td_snapshot *snapshot = &in.snapshot;
    const td_inbound *s = td_find_inbound(r, snapshot->stream);
    if (s && snapshot->base_bits) in.base = rebase(s, snapshot);
    if (s && snapshot->base_bits && r->pairing->terms.version > 1) snapshot->delivery = s->delivery;
    if (s || !snapshot->base_bits) in.use = td_use_of(r, snapshot->stream, snapshot->target);
    if (s && snapshot->epoch < s->epoch) in.use = TD_USELESS;
    if (snapshot->delivery != TD_EVERY) return in;
    snapshot->order = td_expand(snapshot->order, 16, r->inbox->arrived);
    if (snapshot->order != r->inbox->arrived) in.use = snapshot->order < r->inbox->arrived ? TD_DUPLICATE : TD_USELESS;
    return in;
}

td_status td_explain_decoding(td_env *env, td_status status) {
    if (status == TD_MEMORY) return td_no_memory(env);
    return td_because(env, status, status == TD_TOO_LARGE ? "a message exceeds limits.incoming" : "the codec refuses a payload");
}

/* Rebuilds and verifies a snapshot in spare memory. */
static td_status rebuild(td_receiver *r, td_incoming *in, td_baseline *made) {
    td_env *env = r->env;
    td_snapshot *snapshot = &in->snapshot;
    const td_format *format = td_formats_of(&r->pairing->terms, snapshot->stream).in;
    if (!snapshot->base_bits && snapshot->format != (format->id & 0xffff)) {
        return td_because(env, TD_FORMAT, "a snapshot names another codec or schema than the agreed one");
    }
    snapshot->format = format->id;
    td_decoder *decode = snapshot->raw ? td_decode_raw : td_decoder_of(format);
    td_delta delta = {format->schema, td_shared_bytes(in->base.state), in->base.memo, snapshot->payload, env->limits.incoming};
    td_buffer state = td_buffer_on(env->heap);
    td_status status;
    do {
        td_buffer_free(&state);
        status = decode(&delta, &state, &made->memo);
    } while (status == TD_MEMORY && td_shed(r, in->base.state));
    if (status != TD_OK) {
        status = td_explain_decoding(env, status);
    } else if (td_snapshot_checksum(&r->pairing->in, snapshot, td_contents(&state)) != snapshot->checksum) {
        status = td_because(env, TD_CHECKSUM, "a snapshot is damaged, or belongs to another connection");
    } else {
        made->state = td_share(&state);
        if (!made->state) status = td_no_memory(env);
    }
    td_buffer_free(&state);
    return status;
}

/* Lets go of what the sender has moved past. */
static void advance(td_receiver *r, td_inbound *s, const td_snapshot *snapshot) {
    if (snapshot->epoch > s->epoch) td_forget_baselines(&s->held, 0, td_baseline_count(&s->held));
    s->epoch = TD_MAX(s->epoch, snapshot->epoch);
    s->tick = snapshot->tick;
    td_note_installed(r, s, snapshot->target);
    size_t passed = td_baselines_before(&s->held, snapshot->base);
    if (s->delivery != TD_ARRIVAL) td_forget_baselines(&s->held, 0, passed);
    /* A late datagram may still name one of them. */
    for (size_t i = 0; i < passed && s->delivery == TD_ARRIVAL; i++) {
        td_baseline *held = td_baseline_at(&s->held, i);
        if (!held->until) held->until = r->env->now + r->env->limits.waiting_age;
    }
}

/* If it keeps the snapshot as a baseline, it takes the state and the memo out of made. */
static td_status install(td_receiver *r, const td_snapshot *snapshot, td_baseline *made) {
    td_status status = td_check_inbound(r, snapshot->stream, snapshot->delivery);
    if (status != TD_OK) return status;
    td_queued message = {NULL, 0, snapshot->tick, 0, snapshot->stream, (uint8_t)snapshot->delivery, false};
    /* A codec with a schema checks what it changes, and the baseline was checked before. */
    status = td_prepare_incoming(r, &message, made->state, !snapshot->raw);
    if (status != TD_OK) return status;
    td_inbound *s = td_enter_inbound(r, snapshot->stream, snapshot->delivery);
    if (!s || !td_reserve(&s->held, sizeof *made)) {
        td_release(message.bytes);
        return td_no_memory(r->env);
    }
    message.late = snapshot->target < s->current;
    status = td_put_incoming(r, s, message, snapshot->order);
    if (status != TD_OK) return status == TD_QUEUE_FULL ? TD_OK : status;

    td_plan_ack(r, s, snapshot);
    advance(r, s, snapshot);
    td_drop_useless_partials(r, s->id);
    if (!snapshot->keep) return TD_OK;
    *(td_baseline *)td_insert(&s->held, td_baselines_before(&s->held, snapshot->target) * sizeof *made, sizeof *made) = *made;
    td_zero(made, sizeof *made);
    /* A sender has its baseline and its pending records in play. The rest is for late datagrams. */
    if (td_baseline_count(&s->held) > 2 * ((size_t)r->env->limits.pending_records + 1)) td_forget_baselines(&s->held, 0, 1);
    return TD_OK;
}

td_status td_verify_and_install(td_receiver *r, td_incoming *in, bool *verified) {
    td_baseline made = {in->snapshot.target, in->snapshot.tick, 0, NULL, NULL};
    td_status status = rebuild(r, in, &made);
    *verified = status == TD_OK;
    if (*verified) {
        td_pairing_heard(r->pairing);
        status = install(r, &in->snapshot, &made);
    } else if (in->snapshot.base_bits) {
        /* The fault may be the baseline's. If it was the message's, an ack overtakes the request. */
        td_ask_for_resync(r, in->snapshot.stream, in->snapshot.base);
    }
    td_release(made.state);
    td_memo_release(r->env->heap, made.memo);
    return status;
}

td_status td_receive_snapshot(td_receiver *r, const td_wire_message *message, bool *verified) {
    td_snapshot parsed;
    if (!td_parse_snapshot(message, &parsed)) return td_because(r->env, TD_MALFORMED, "the head of a snapshot cannot be read");
    td_incoming in = td_place(r, &parsed);
    if (in.use != TD_WANTED || (td_lacks_base(&in) && !r->pairing->confirmed_at)) {
        td_turn_away(r, parsed.stream, in.use);
        return TD_OK;
    }
    if (td_lacks_base(&in)) {
        td_park(r, &parsed);
        return TD_OK;
    }
    td_status status = td_verify_and_install(r, &in, verified);
    if (status == TD_OK) td_settle_parked(r, parsed.stream);
    return status;
}
