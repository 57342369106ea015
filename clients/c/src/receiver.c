/* What concerns all parts of the receiver: its life, its timers, and what it gives up when memory is short. */
#include "receiver_internal.h"

void td_receiver_init(td_receiver *r, td_pairing *pairing, td_inbox *inbox, td_buffer *playouts) {
    td_zero(r, sizeof *r);
    r->env = pairing->env;
    r->pairing = pairing;
    r->inbox = inbox;
    r->playouts = playouts;
    td_buffer *buffers[] = {&r->streams, &r->closed, &r->parked, &r->partials, &r->blocks.models, &r->blocks.front};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) *buffers[i] = td_buffer_on(r->env->heap);
    r->blocks.format = pairing->terms.usual.in;
}

void td_receiver_free(td_receiver *r) {
    TD_EACH_INBOUND(s, r) td_free_inbound(s);
    td_parked_free(r);
    while (r->partials.size > 0) td_abandon_oldest_partial(r);
    td_blocks_free(&r->blocks);
    td_buffer *buffers[] = {&r->streams, &r->closed, &r->partials};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) td_buffer_free(buffers[i]);
}

bool td_shed(td_receiver *r, const td_shared *needed) {
    if (r->parked.size > 0) {
        td_give_up_oldest_parked(r);
        return true;
    }
    if (td_shed_gated(r)) return true;
    td_inbound *fullest = NULL;
    size_t most = 0;
    TD_EACH_INBOUND(s, r) {
        size_t count = td_baseline_count(&s->held);
        size_t spare = count - (count > 0 && td_baseline_at(&s->held, count - 1)->state == needed);
        if (spare > most) fullest = s;
        most = TD_MAX(most, spare);
    }
    if (most <= 1 && td_abandon_oldest_partial(r)) return true;
    for (size_t i = 0; i < TD_COUNT(*r->playouts, td_playout) && most <= 1; i++) {
        if (td_playout_shed(TD_ITEMS(*r->playouts, td_playout) + i)) return true;
    }
    size_t oldest = fullest && td_baseline_at(&fullest->held, 0)->state == needed;
    if (!fullest || oldest == td_baseline_count(&fullest->held)) return false;
    td_forget_baselines(&fullest->held, oldest, 1);
    r->env->stats.dropped++;
    return true;
}

void td_receiver_run_timers(td_receiver *r) {
    TD_EACH_INBOUND(s, r) {
        while (td_baseline_count(&s->held) > 0) {
            td_time until = td_baseline_at(&s->held, 0)->until;
            if (!until || !td_due(r->env, until)) break;
            td_forget_baselines(&s->held, 0, 1);
        }
    }
    td_run_parked_timers(r);
    td_run_partial_timers(r);
}
