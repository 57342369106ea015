#include "inbox.h"

void td_inbox_init(td_inbox *inbox, td_env *env) {
    td_zero(inbox, sizeof *inbox);
    inbox->env = env;
    inbox->queue = td_queue_on(env->heap);
    inbox->last_states = td_buffer_on(env->heap);
}

bool td_inbox_has_room(const td_inbox *inbox, const td_queued *message) {
    if (message->delivery == TD_LATEST) return true;
    return td_fits_queue(inbox->cost[message->delivery], message->cost - TD_MESSAGE_COST, inbox->env->limits.queue_bytes);
}

bool td_inbox_put(td_inbox *inbox, td_queued message) {
    if (!td_queue_push(&inbox->queue, message)) return false;
    if (message.delivery != TD_LATEST) inbox->cost[message.delivery] += message.cost;
    inbox->arrived += message.delivery == TD_EVERY;
    return true;
}

bool td_inbox_put_latest(td_inbox *inbox, td_queued message, td_slot *slot, uint64_t after) {
    td_slot old = *slot;
    bool replaces = old.place > inbox->popped;
    bool in_place = replaces && old.after >= after;
    if (!in_place) {
        if (!td_inbox_put(inbox, message)) return false;
        *slot = (td_slot){inbox->popped + td_queue_length(&inbox->queue), inbox->arrived};
    }
    if (!replaces) return true;
    td_queued *replaced = td_queue_at(&inbox->queue, (size_t)(old.place - 1 - inbox->popped));
    td_release(replaced->bytes);
    *replaced = message;
    replaced->bytes = in_place ? td_retain(message.bytes) : NULL;
    inbox->env->stats.dropped++;
    return true;
}

/* Notes the state that the game takes, and returns the one before. The list has room for one more. */
static td_shared *exchange_last_state(td_inbox *inbox, td_queued state) {
    td_buffer *list = &inbox->last_states;
    size_t count = TD_COUNT(*list, td_queued);
    size_t index = 0;
    while (index < count && TD_ITEMS(*list, td_queued)[index].stream != state.stream) index++;
    bool found = index < count;
    /* Streams may close and others open for ever, so those unheard of for longest are forgotten. */
    bool forgets = !found && count >= 2 * (size_t)inbox->env->limits.streams;
    if (forgets) index = 0;
    td_shared *old = found || forgets ? TD_ITEMS(*list, td_queued)[index].bytes : NULL;
    if (old) td_erase(list, index * sizeof state, sizeof state);
    if (forgets) td_release(old);
    td_retain(state.bytes);
    td_append(list, td_span(&state, sizeof state));
    return found ? old : NULL;
}

static void end_loan(td_inbox *inbox) {
    for (size_t i = 0; i < 2; i++) {
        td_release(inbox->lent[i]);
        inbox->lent[i] = NULL;
    }
}

void td_inbox_lend(td_inbox *inbox, td_queued queued, td_message *message) {
    end_loan(inbox);
    inbox->lent[0] = queued.bytes;
    *message = (td_message){queued.stream, (td_delivery)queued.delivery,  queued.tick,
                            queued.late,   td_shared_bytes(queued.bytes), td_span(NULL, 0)};
}

td_status td_inbox_take(td_inbox *inbox, td_message *message) {
    end_loan(inbox);
    for (; td_queue_length(&inbox->queue) > 0 && !td_queue_at(&inbox->queue, 0)->bytes; inbox->popped++)
        td_queue_pop(&inbox->queue);
    if (inbox->broken && inbox->popped >= inbox->pairing_start) {
        inbox->broken = false;
        return td_because(inbox->env, TD_PEER_RESTARTED, "the server lost its state, so messages may be missing");
    }
    if (td_queue_length(&inbox->queue) == 0) return TD_EMPTY;
    if (!td_reserve(&inbox->last_states, sizeof(td_queued))) return td_no_memory(inbox->env);
    td_queued taken = td_queue_pop(&inbox->queue);
    td_inbox_lend(inbox, taken, message);
    if (taken.delivery == TD_LATEST) {
        inbox->lent[1] = exchange_last_state(inbox, taken);
        message->previous = td_shared_bytes(inbox->lent[1]);
    } else {
        inbox->cost[taken.delivery] -= taken.cost;
    }
    if (taken.delivery == TD_EVERY && inbox->popped >= inbox->pairing_start) {
        inbox->taken++;
        inbox->taken_cost += taken.cost;
    }
    inbox->popped++;
    return TD_OK;
}

bool td_inbox_restart(td_inbox *inbox, bool sent_every) {
    bool broken = sent_every || inbox->arrived > 0;
    inbox->broken |= broken;
    inbox->arrived = 0;
    inbox->taken = 0;
    inbox->taken_cost = 0;
    inbox->pairing_start = inbox->popped + td_queue_length(&inbox->queue);
    return broken;
}
