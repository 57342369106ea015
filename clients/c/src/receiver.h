/* The receiving half of one pairing. It rebuilds and verifies what arrives, stores baselines, and says what it has. */
#ifndef TD_RECEIVER_H
#define TD_RECEIVER_H

#include "baselines.h"
#include "inbox.h"
#include "pairing.h"
#include "playout.h"

enum { TD_REPLAY_SPAN = 1024 };

/* What one stream has installed and not yet acked. */
typedef struct td_pending_ack {
    td_time alone_at; /* When it goes in a packet of its own, or zero if nothing is owed. */
    uint32_t count;
    uint64_t acked, acked_held;
} td_pending_ack;

/* Only verified messages change a stream. */
typedef struct td_inbound {
    uint16_t id;
    td_delivery delivery;
    uint64_t epoch, current;
    uint64_t installed[TD_REPLAY_SPAN / 64];
    td_time installed_at, asked_at;
    uint32_t tick;
    int64_t mean_payload;
    td_time mean_interval;
    td_buffer held; /* Baselines of this epoch, in the order of their targets. */
    td_pending_ack ack;
    bool chained;   /* The sender names snapshots before they are acked. */
    td_queue gated; /* States that wait for Every messages. Each has their count in place of a time. */
    td_slot slot;
} td_inbound;

typedef struct td_block_reader {
    const td_format *format;
    td_buffer models, front;
    uint64_t next, order;
    unsigned restarts;
    td_time restarts_since;
    bool broken;
} td_block_reader;

typedef struct td_answers {
    td_time receipt_since, receipt_at, hurried_at, restarted_at, carrier_at, carrier_gap;
    bool receipt_urgent, loss_due;
    uint64_t arrived, taken, taken_cost; /* The inbox's counts as the last receipt had them. */
    uint64_t hurried_up_to;
} td_answers;

typedef struct td_loss_meter {
    bool started;
    uint16_t newest;
    int32_t sent, arrived, reported;
    int32_t loss; /* In 65,536ths. */
} td_loss_meter;

typedef struct td_receiver {
    td_env *env;
    td_pairing *pairing;
    td_inbox *inbox;
    td_buffer *playouts;

    td_buffer streams, closed, parked, partials;
    size_t parked_bytes;
    td_time asked_at; /* Paces the requests for a resync of streams that are not known. */
    uint32_t abandoned;
    td_time abandoned_at;
    td_loss_meter loss;
    td_block_reader blocks;
    td_answers answers;
    unsigned refused_parked; /* Counts errors for which the packet in hand is not at fault, until the client takes them. */
} td_receiver;

#define TD_EACH_INBOUND(s, r)                                                                                                    \
    for (td_inbound *s = TD_ITEMS((r)->streams, td_inbound);                                                                     \
         s && s < TD_ITEMS((r)->streams, td_inbound) + TD_COUNT((r)->streams, td_inbound); s++)

void td_receiver_init(td_receiver *r, td_pairing *pairing, td_inbox *inbox, td_buffer *playouts);
void td_receiver_free(td_receiver *r);
void td_receiver_run_timers(td_receiver *r);

/* These set *verified once the checksum has held. */
td_status td_receive_snapshot(td_receiver *r, const td_wire_message *message, bool *verified);
td_status td_receive_block(td_receiver *r, const td_wire_message *message, bool *verified);

/* These take the body of a verified message. They return TD_MALFORMED, with the reader failed, if that cannot be read. */
td_status td_receive_part(td_receiver *r, td_reader *body);
td_status td_receive_shard(td_receiver *r, td_reader *body);
td_status td_receive_inputs(td_receiver *r, td_reader *body);
td_status td_receive_piece(td_receiver *r, td_reader *body);
td_status td_receive_restart(td_receiver *r, td_reader *body);
td_status td_receive_close_stream(td_receiver *r, td_reader *body);
td_status td_receive_probe(td_receiver *r, td_reader *body);
td_status td_receive_receipt_probe(td_receiver *r, td_reader *body);
void td_receive_hurry(td_receiver *r);

/* Adds the answers that are messages in their own right to a packet of the fast lane. */
void td_pack_answers(td_receiver *r, td_packer *packer);
bool td_pack_receipt(td_receiver *r, td_packer *packer);

/* For a farewell: the first makes the acks of Latest streams due, and the second reports whether all have been packed. */
void td_owe_last_acks(td_receiver *r);
bool td_pack_last_acks(td_receiver *r, td_packer *packer);

/* Returns when riders need a packet of their own. */
td_time td_riders_alone_at(td_receiver *r);

/* Writes the acks and the receipt that are owed, counts them as sent, and returns their size. */
size_t td_take_riders(td_receiver *r, uint8_t *riders, size_t room);

/* Notes that a packet with the game's own traffic has left. */
void td_note_carrier(td_receiver *r);

#endif
