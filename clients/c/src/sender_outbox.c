/* Keeps Every messages until a receipt covers them, and goes back to the first missing one after a loss. */
#include "sender.h"

/* For this long after going back, the server holds back no receipt. */
#define PROMPT_TIME (5 * TD_SECOND)
#define MAX_REWIND_GAP (2 * TD_SECOND)

enum { FIRST_CREDIT = 8 << 10, MAX_VAIN_RESTARTS = 2 };

typedef struct receipt {
    uint64_t taken, arrived, stamp, next;
    bool broken;
} receipt;

void td_outbox_drop_current(td_outbox *o) {
    td_buffer payload = td_buffer_on(o->current.payload.heap);
    td_buffer_free(&o->current.payload);
    td_zero(&o->current, sizeof o->current);
    o->current.payload = payload;
}

/* The models cannot go on at any message but the next, so they start afresh. */
void td_outbox_restart_models(td_sender *s) {
    td_outbox *o = &s->outbox;
    td_outbox_drop_current(o);
    for (size_t i = 0; i < 2; i++) {
        td_free(s->env->heap, o->encoders[i]);
        o->encoders[i] = NULL;
    }
    o->format = s->pairing ? s->pairing->terms.usual.out : NULL;
    o->restart_due = true;
}

void td_outbox_abandon(td_sender *s) {
    td_outbox *o = &s->outbox;
    td_outbox_restart_models(s);
    /* What the game has not asked for since an earlier break makes way, so that this stays within a queue's limit. */
    if (td_queue_length(&o->queue) > 0) {
        s->env->stats.unsent += td_queue_length(&s->undelivered);
        td_queue_free(&s->undelivered);
        s->undelivered = o->queue;
    } else {
        td_queue_free(&o->queue);
    }
    td_zero(o, sizeof *o);
    o->queue = td_queue_on(s->env->heap);
    o->current.payload = td_buffer_on(s->env->heap);
}

void td_outbox_move_to(td_outbox *o, uint64_t number) {
    for (; o->sent < number; o->sent++) o->flying_cost += td_outbox_at(o, o->sent)->cost;
    for (; o->sent > number; o->sent--) o->flying_cost -= td_outbox_at(o, o->sent - 1)->cost;
    o->ever_sent = TD_MAX(o->ever_sent, o->sent);
}

void td_outbox_note_progress(td_sender *s) {
    s->outbox.progress_at = s->env->now;
    s->outbox.owed_since = td_heard_time(s->pairing);
}

static void rewind_to_arrived(td_sender *s, size_t credit) {
    td_outbox *o = &s->outbox;
    td_outbox_restart_models(s);
    td_outbox_move_to(o, o->arrived);
    o->credit = credit;
    o->rewind_due = false;
}

/* Goes back after a loss or a refusal. */
static void repeat(td_sender *s) {
    td_outbox *o = &s->outbox;
    rewind_to_arrived(s, FIRST_CREDIT);
    o->rewound_at = s->env->now;
    o->rewind_gap = TD_MIN(TD_MAX(2 * o->rewind_gap, td_timeout(s->env)), MAX_REWIND_GAP);
    o->vain_restarts++;
    if (o->vain_restarts > MAX_VAIN_RESTARTS) o->raw_until = s->env->now + TD_RAW_TIME;
    s->env->stats.retries++;
}

void td_outbox_reattach(td_sender *s) {
    td_outbox *o = &s->outbox;
    if (!s->pairing) return;
    rewind_to_arrived(s, s->env->limits.queue_bytes);
    o->paused = o->arrived < o->ever_sent;
    o->probe_due = o->taken < o->ever_sent;
    o->progress_at = s->env->now;
}

static void note_arrived(td_sender *s, uint64_t arrived) {
    td_outbox *o = &s->outbox;
    /* A message that arrives earns twice its cost, so a server that keeps refusing one does not get the whole queue again. */
    for (; o->arrived < arrived; o->arrived++)
        o->credit = TD_MIN(o->credit + 2 * (size_t)td_outbox_at(o, o->arrived)->cost, s->env->limits.queue_bytes);
    o->vain_restarts = 0;
    o->rewind_gap = 0;
    o->paused &= o->arrived < o->ever_sent;
    td_outbox_note_progress(s);
    if (o->sent >= o->arrived) return;
    td_outbox_restart_models(s);
    td_outbox_move_to(o, o->arrived);
}

static td_status take_receipt(td_sender *s, receipt m) {
    td_outbox *o = &s->outbox;
    if (m.arrived > o->ever_sent) return td_because(s->env, TD_MALFORMED, "a receipt counts more messages than were sent");
    /* A break before the last restart has been dealt with. */
    bool is_broken = m.broken && m.next >= o->first_block && !o->restart_due;
    if (!m.broken && m.next > o->reached && m.next <= o->next_block) {
        o->reached = m.next;
        if (o->vain_restarts == 0) td_outbox_note_progress(s);
    }
    if (m.arrived > o->arrived) note_arrived(s, m.arrived);
    for (; o->taken < m.taken; o->taken++) {
        td_queued taken = td_queue_pop(&o->queue);
        o->cost -= taken.cost;
        o->flying_cost -= taken.cost;
        td_release(taken.bytes);
    }
    td_time asked_at = td_stamped(s->env, m.stamp);
    if (asked_at && asked_at <= o->probed_at) {
        o->paused = false;
        /* The probe followed the messages on their own lane, so one that it overtook is lost or refused. */
        if (o->arrived < o->sent && td_outbox_at(o, o->arrived)->at < asked_at) repeat(s);
    }
    o->rewind_due |= is_broken && o->sent > o->arrived;
    return TD_OK;
}

td_status td_outbox_receipt(td_sender *s, td_reader *body) {
    receipt m = {td_read_counter(body), 0, 0, 0, false};
    m.arrived = m.taken + td_read_counter(body);
    m.stamp = td_read_counter(body);
    if (s->pairing->terms.version > 1) {
        m.next = td_read_counter(body);
        m.broken = td_read_number(body, 1);
    }
    return body->failed ? TD_MALFORMED : take_receipt(s, m);
}

td_status td_outbox_short_receipt(td_sender *s, uint64_t low) {
    uint64_t taken = td_expand(low, 32, s->outbox.taken);
    return take_receipt(s, (receipt){taken, taken, 0, 0, false});
}

td_status td_outbox_run_timers(td_sender *s) {
    td_outbox *o = &s->outbox;
    td_env *env = s->env;
    if (o->rewind_due && td_due(env, o->rewound_at + o->rewind_gap)) repeat(s);
    if (o->taken == o->ever_sent) return TD_OK;
    bool is_prompt = o->vain_restarts > 0 || o->paused || td_since(env, o->rewound_at) < PROMPT_TIME || o->hurried_at > o->taken;
    td_time held = is_prompt ? 0 : td_receipt_delay(s->pairing);
    td_time at = o->probed_at > o->progress_at ? o->probed_at + TD_MIN(td_timeout(env), TD_MAX_BACKOFF)
                                               : o->progress_at + td_timeout(env) + held;
    if (!o->probe_due && td_due(env, at)) {
        o->probe_due = true;
        td_pairing_asked(s->pairing);
    }
    if (o->arrived == o->ever_sent || td_pairing_is_silent(s->pairing)) return TD_OK;
    if (!td_due(env, o->owed_since + s->pairing->silences + held + env->limits.stall)) return TD_OK;
    return td_because(env, TD_STALLED, "the server took no message for limits.stall");
}
