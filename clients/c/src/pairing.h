/* Pairs the client with one instance of the server, and keeps them paired. A pairing is the docs' session of the protocol. */
#ifndef TD_PAIRING_H
#define TD_PAIRING_H

#include "assembly.h"
#include "random.h"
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

/* An id serves one pairing, which opens only on a hello that echoes the unused id. So no late hello can replace a live one. */
typedef struct td_handshake {
    td_env *env;
    const td_catalog *catalog;
    td_random *random;
    uint64_t unused;
    struct {
        uint64_t from, echo;
        size_t index, count;
    } sending;
    td_time sent_at;
    unsigned repeats;
    uint64_t peer; /* The instance whose offer is being collected. */
    td_assembly pieces;
} td_handshake;

void td_handshake_init(td_handshake *h, td_env *env, const td_catalog *catalog, td_random *random);

/* Gives up the hello that is on its way out, and starts the repeats over. */
void td_handshake_restart(td_handshake *h);

/* Repeats the hello while there is no pairing, or one that is in doubt. p may be NULL. */
void td_handshake_run_timers(td_handshake *h, const td_pairing *p);

/* Adds as many pieces of the hello as fit, and reports whether none is left. */
bool td_handshake_pack(td_handshake *h, td_packer *packer);

/* Takes a hello, and sets *opened if that opens a pairing. After TD_INCOMPATIBLE that serves only to tell the server. */
td_status td_handshake_handle(td_handshake *h, const td_wire_message *message, td_pairing *current, td_pairing **opened);

#endif
