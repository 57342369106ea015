/* A client is its parts, and the wiring between them. */
#ifndef TD_CLIENT_H
#define TD_CLIENT_H

#include "greeter.h"
#include "handshake.h"
#include "receiver.h"
#include "sender.h"

/* Counts the server's bad messages and restarts against limits.errors. */
typedef struct td_budget {
    uint32_t spent;
    td_time since;
    bool successor;           /* Either end has had a pairing before the present one. */
    uint64_t received_before; /* The bytes received when the present one opened. */
} td_budget;

struct td_client {
    td_env env;
    bool has_clock;
    td_time origin; /* The game's time at which the client's own clock was TD_START. */
    td_random random;
    td_catalog catalog;
    td_handshake handshake;
    td_pairing *pairing; /* The receiver is in use while this is set. */
    td_receiver receiver;
    td_sender sender;
    td_inbox inbox;
    td_buffer playouts;
    td_budget budget;

    bool has_session;
    td_greeter greeter;
    bool attached;
    td_time attached_at, dial_at, dial_pause;
    td_time waiting_since; /* When the wait for a first pairing began. */
    bool heard_junk;
    bool packets_due; /* Something has happened since td_next_packet last returned false. */

    td_status error;
    bool farewell_due, last_receipt_due;
    uint8_t reason[TD_MAX_REASON]; /* That of whichever end closed. */
    size_t reason_size;
    uint8_t packet[TD_MAX_PACKET];
};

void td_set_clock(td_client *c, td_time now);

/* Ends the connection, unless status is TD_OK or it has ended. The server is told the reason, if there is one. */
void td_end(td_client *c, td_status status, const char *reason);

/* Starts the protocol on the present channel, or goes on with it there. */
void td_start_protocol(td_client *c);
void td_lose_channel(td_client *c);

#endif
