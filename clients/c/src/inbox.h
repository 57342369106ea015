/* Holds installed messages until the game takes them. It outlasts pairings. */
#ifndef TD_INBOX_H
#define TD_INBOX_H

#include "queue.h"

/* Where a Latest stream's newest state is: its place among all that the inbox ever had, from 1, and the Every messages before. */
typedef struct td_slot {
    uint64_t place, after;
} td_slot;

typedef struct td_inbox {
    td_env *env;
    td_queue queue; /* A message has no bytes where a state has moved further back. */
    uint64_t popped;
    size_t cost[TD_EVERY + 1];
    uint64_t arrived, taken, taken_cost; /* Of this pairing's Every messages. */
    uint64_t pairing_start;
    bool broken; /* Every messages may be missing there, and the game has yet to be told. */

    td_buffer last_states; /* For each Latest stream, what the game took last. The least recent comes first. */
    td_shared *lent[2];    /* What the game may still be reading. */
} td_inbox;

void td_inbox_init(td_inbox *inbox, td_env *env);
bool td_inbox_has_room(const td_inbox *inbox, const td_queued *message);

/* These report whether there was memory. The second replaces a state that the game has not taken. */
bool td_inbox_put(td_inbox *inbox, td_queued message);
bool td_inbox_put_latest(td_inbox *inbox, td_queued message, td_slot *slot, uint64_t after);

td_status td_inbox_take(td_inbox *inbox, td_message *message);

/* Gives the game a message from elsewhere, and takes over its bytes. */
void td_inbox_lend(td_inbox *inbox, td_queued queued, td_message *message);

/* Begins a new pairing behind the messages of the old one, and reports whether Every streams were in use. */
bool td_inbox_restart(td_inbox *inbox, bool sent_every);

#endif
