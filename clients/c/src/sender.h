/* The sending half of a client. It outlasts pairings, and takes messages before the first. */
#ifndef TD_SENDER_H
#define TD_SENDER_H

#include "pairing.h"
#include "queue.h"

/* How a stream sends: by one of the three deliveries, or as redundant inputs. */
enum td_way { TD_WAY_PUBLISH = TD_LATEST, TD_WAY_POST = TD_ARRIVAL, TD_WAY_SEND = TD_EVERY, TD_WAY_INPUT };

typedef struct td_outbound {
    uint16_t id;
    enum td_way way;
    uint64_t next; /* The number of its next snapshot, or that of the first input in its queue. */
    /* Datagrams that have not left, inputs that are not acked, or the one state that was published last. */
    td_queue queue;
    size_t unsent; /* How many at the end of the queue have not left yet. */
    td_time sent_at;
    uint64_t first_try; /* The number with which the state first left, or zero once it is acked. */
} td_outbound;

/* The Every messages that the server's game has not taken. After a loss they are coded again from the first missing one. */
typedef struct td_outbox {
    td_queue queue;
    size_t cost, flying_cost;
    /* Numbers of messages, in order: the oldest in the queue, the first that has not arrived, and the next to send. */
    uint64_t taken, arrived, sent, ever_sent;
    uint64_t hurried_at;
    size_t credit; /* The cost of the messages that may be sent again before the next arrives. */
    bool paused, probe_due, rewind_due, hurry_due;
    td_time progress_at, owed_since, probed_at, rewound_at, rewind_gap;

    /* The next block, or in version 1 the next snapshot, while it has not left whole. */
    struct {
        td_buffer payload;
        size_t count, packed, parts;
        uint32_t sum;
        uint64_t target;
        bool named;
    } current;
    const td_format *format;
    td_sequence_encoder *encoders[2]; /* For learned and for protobuf, whose default route is learned. */
    uint64_t next_block, first_block, reached;
    bool restart_due;
    unsigned vain_restarts;
    td_time raw_until;
} td_outbox;

typedef struct td_sender {
    td_env *env;
    td_pairing *pairing; /* Null before the first. */
    td_buffer streams;
    size_t datagram_cost;
    td_outbox outbox;
    td_queue undelivered;
} td_sender;

void td_sender_init(td_sender *s, td_env *env);

/* Starts on a pairing, and reports whether Every messages were sent in the one before. */
bool td_sender_open(td_sender *s, td_pairing *pairing);
void td_sender_reattach(td_sender *s);
td_status td_sender_submit(td_sender *s, enum td_way way, uint16_t id, uint32_t tick, td_bytes bytes);

/* These two return an error that ends the connection. */
td_status td_outbox_run_timers(td_sender *s);
td_status td_pack_outbox(td_sender *s, td_packer *packer);
void td_pack_datagrams(td_sender *s, td_packer *packer);

/* An ack has all 64 bits of its target, or fewer. */
td_status td_sender_ack(td_sender *s, uint16_t id, uint64_t target, int bits, td_time delay);
td_status td_outbox_receipt(td_sender *s, td_reader *body);
td_status td_outbox_short_receipt(td_sender *s, uint64_t low);

/* Makes all messages that were not taken undelivered. */
void td_outbox_abandon(td_sender *s);

/* ---- Between the sender's own files ---- */

td_outbound *td_find_outbound(const td_sender *s, uint16_t id);

/* Checks a message against the terms, and sets *narrowed to it as the server gets it. The caller releases that. */
td_status td_prepare_outgoing(td_sender *s, const td_queued *message, td_shared **narrowed);

/* Describes a message as the next raw snapshot of its stream. */
td_snapshot td_raw_snapshot(const td_sender *s, const td_outbound *stream, uint32_t tick, td_bytes state);

/* When a model finds no memory at either end, messages go raw for this long. */
#define TD_RAW_TIME (10 * TD_SECOND)

static inline td_queued *td_outbox_at(const td_outbox *o, uint64_t number) {
    return td_queue_at(&o->queue, (size_t)(number - o->taken));
}

void td_outbox_reattach(td_sender *s);
void td_outbox_drop_current(td_outbox *o);
void td_outbox_restart_models(td_sender *s);

/* Makes the message of this number the next to send. */
void td_outbox_move_to(td_outbox *o, uint64_t number);
void td_outbox_note_progress(td_sender *s);

#endif
