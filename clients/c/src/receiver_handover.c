/* Gives verified messages to the inbox. A state waits at a gate for the Every messages that were sent before it. */
#include "receiver_internal.h"

enum { MAX_GATED = 16 };
/*
 * A stream gets a further place at its gate only while all states that wait fit this part of the memory. Shedding alone
 * would not do: a block that finds no room comes again a round trip later, when new states have filled the room again.
 */
enum { GATED_SHARE = 8 };

/* Sets the bytes of a message to a verified state, as this end's schema has it. */
td_status td_prepare_incoming(td_receiver *r, td_queued *message, td_shared *state, bool is_checked) {
    const td_format *format = td_formats_of(&r->pairing->terms, message->stream).in;
    td_bytes bytes = td_shared_bytes(state);
    message->cost = (uint32_t)bytes.size + TD_MESSAGE_COST;
    if (format->schema && !is_checked && !td_state_is_valid(format->schema, bytes)) {
        return td_because(r->env, TD_MALFORMED, "a state does not follow the schema");
    }
    if (!format->part) {
        message->bytes = td_retain(state);
        return TD_OK;
    }
    td_buffer widened = td_buffer_on(r->env->heap);
    td_state_convert(format->part, format->part->whole, bytes, &widened, r->env->limits.snapshot);
    if (widened.size > r->env->limits.snapshot) {
        td_buffer_free(&widened);
        return td_because(r->env, TD_TOO_LARGE, "in this end's schema a state exceeds limits.snapshot");
    }
    message->bytes = td_share(&widened);
    return message->bytes ? TD_OK : td_no_memory(r->env);
}

static bool put_latest(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    if (!td_inbox_put_latest(r->inbox, message, &s->slot, after)) return false;
    for (size_t i = 0; i < TD_COUNT(*r->playouts, td_playout); i++) {
        td_playout *playout = TD_ITEMS(*r->playouts, td_playout) + i;
        if (playout->stream == s->id) td_playout_add(playout, message.bytes, message.tick, r->env->now);
    }
    return true;
}

static bool gates_have_room(const td_receiver *r, const td_queued *message) {
    size_t size = td_shared_bytes(message->bytes).size;
    TD_EACH_INBOUND(s, r) {
        for (size_t i = 0; i < td_queue_length(&s->gated); i++) size += td_shared_bytes(td_queue_at(&s->gated, i)->bytes).size;
    }
    return size <= r->env->memory / GATED_SHARE;
}

bool td_shed_gated(td_receiver *r) {
    TD_EACH_INBOUND(s, r) {
        size_t count = td_queue_length(&s->gated);
        if (count < 2) continue;
        /* The oldest goes last, because it is the first that the game can get. */
        td_queue_drop(&s->gated, count - 2);
        r->env->stats.dropped++;
        return true;
    }
    return false;
}

/* Keeping only the newest of the states that wait would show nothing for as long as the messages lag behind. */
static bool put_or_gate(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    size_t count = td_queue_length(&s->gated);
    if (after <= r->inbox->arrived && count == 0) return put_latest(r, s, message, after);
    message.at = (td_time)after;
    td_queued *last = count ? td_queue_at(&s->gated, count - 1) : NULL;
    if (!last || (count < MAX_GATED && last->at < message.at && gates_have_room(r, &message)))
        return td_queue_push(&s->gated, message);
    td_release(last->bytes);
    td_retain(message.bytes);
    *last = message;
    r->env->stats.dropped++;
    return true;
}

static void open_gates(td_receiver *r) {
    TD_EACH_INBOUND(s, r) {
        while (td_queue_length(&s->gated) > 0) {
            td_queued first = *td_queue_at(&s->gated, 0);
            if ((uint64_t)first.at > r->inbox->arrived || !put_latest(r, s, first, (uint64_t)first.at)) break;
            td_release(td_queue_pop(&s->gated).bytes);
        }
    }
}

/* Queues a prepared message for the game, and releases it. Only a Latest one needs its stream. */
td_status td_put_incoming(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    td_stats *stats = &r->env->stats;
    td_status status = td_inbox_has_room(r->inbox, &message) ? TD_OK : TD_QUEUE_FULL;
    if (status == TD_OK) {
        bool stored = message.delivery == TD_LATEST ? put_or_gate(r, s, message, after) : td_inbox_put(r->inbox, message);
        if (!stored) status = td_no_memory(r->env);
    }
    stats->dropped += status == TD_QUEUE_FULL;
    stats->installed += status == TD_OK;
    stats->installed_bytes += status == TD_OK ? message.bytes->buffer.size : 0;
    td_release(message.bytes);
    if (message.delivery == TD_EVERY || message.delivery == TD_LATEST) open_gates(r);
    return status;
}

td_status td_hand_over(td_receiver *r, td_queued message, td_bytes bytes) {
    td_shared *state = td_share_copy(r->env->heap, bytes);
    while (!state && td_shed(r, NULL)) state = td_share_copy(r->env->heap, bytes);
    td_status status = state ? td_prepare_incoming(r, &message, state, false) : td_no_memory(r->env);
    td_release(state);
    return status == TD_OK ? td_put_incoming(r, NULL, message, 0) : status;
}
