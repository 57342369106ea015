/* What the client shares with one instance of the server, and the watch on it. The specifications call a pairing a session. */
#ifndef TD_PAIRING_H
#define TD_PAIRING_H

#include "terms.h"

typedef struct td_pairing {
    td_env *env;
    td_terms terms;
    td_seal out, in;
    td_buffer control; /* Sealed messages for the fast lane. */

    td_time confirmed_at; /* When the server first showed that it has the pairing too. */
    bool live;            /* It has been heard on the present channel. */
    td_time heard_at, asked_at, grace_until;
    td_time silences; /* How long it has counted as silent in all, up to heard_at. */
    td_time sent_at, pinged_at;
    bool ping_due;
} td_pairing;

void td_pairing_free(td_pairing *p);
void td_pairing_heard(td_pairing *p);

/* Notes that something was sent which the server must answer at once. */
void td_pairing_asked(td_pairing *p);

/* Notes that the channel has ended or been replaced. */
void td_pairing_lost_channel(td_pairing *p);

/* Returns the time from which the server counts as silent, unless it is heard before. */
td_time td_pairing_doubt_at(const td_pairing *p);
bool td_pairing_is_silent(const td_pairing *p);

/* A clock that stands still while the server is silent. */
td_time td_heard_time(const td_pairing *p);

/* How long either end may hold back an ack, and a receipt. */
td_time td_ack_delay(const td_pairing *p);
td_time td_receipt_delay(const td_pairing *p);

/* Watches the server and reassures it. With watched, something else notices a dead one. */
td_status td_pairing_run_timers(td_pairing *p, bool watched);

/* Each control message is repeated by a timer of one end or the other, so a full queue only delays. */
void td_queue_control(td_pairing *p, unsigned kind, const uint64_t *numbers, size_t count);
void td_pack_control(td_pairing *p, td_packer *packer);

/* Adds a ping to a packet that leaves anyway, if the round trip was last measured a while ago. */
void td_pack_ping_if_due(td_pairing *p, td_packer *packer);

#endif
