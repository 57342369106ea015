/* What the files of the receiver need of each other. */
#ifndef TD_RECEIVER_INTERNAL_H
#define TD_RECEIVER_INTERNAL_H

#include "receiver.h"

/* ---- receiver.c ---- */

/* Frees something that can be recovered, other than one baseline, and reports whether there was any. */
bool td_shed(td_receiver *r, const td_shared *needed);

/* ---- receiver_streams.c ---- */

enum td_use { TD_WANTED, TD_DUPLICATE, TD_USELESS };

td_inbound *td_find_inbound(const td_receiver *r, uint16_t id);
td_status td_check_inbound(td_receiver *r, uint16_t id, td_delivery delivery);

/* Finds a stream or opens it. Without memory it returns NULL. */
td_inbound *td_enter_inbound(td_receiver *r, uint16_t id, td_delivery delivery);
void td_free_inbound(td_inbound *s);

/* Returns the target below which a stream is closed, or zero. */
uint64_t td_closed_bound(const td_receiver *r, uint16_t id);
void td_note_installed(td_receiver *r, td_inbound *s, uint64_t target);
enum td_use td_use_of(const td_receiver *r, uint16_t id, uint64_t target);
void td_turn_away(td_receiver *r, uint16_t id, enum td_use use);

/* ---- receiver_install.c ---- */

/* A snapshot, placed against what the receiver holds. */
typedef struct td_incoming {
    td_snapshot snapshot;
    td_baseline base;
    enum td_use use;
} td_incoming;

static inline bool td_lacks_base(const td_incoming *in) { return in->snapshot.base_bits && !in->base.state; }

td_incoming td_place(const td_receiver *r, const td_snapshot *parsed);
td_status td_verify_and_install(td_receiver *r, td_incoming *in, bool *verified);
td_status td_explain_decoding(td_env *env, td_status status);

/* ---- receiver_parked.c ---- */

void td_park(td_receiver *r, const td_snapshot *delta);

/* Installs or drops each delta of a stream that an install has made usable or useless. */
void td_settle_parked(td_receiver *r, uint16_t id);

/* There must be one. It asks for a resync, which the two that follow do not. */
void td_give_up_oldest_parked(td_receiver *r);
void td_drop_parked(td_receiver *r, uint16_t id);
void td_parked_free(td_receiver *r);
void td_run_parked_timers(td_receiver *r);

/* ---- receiver_handover.c ---- */

td_status td_prepare_incoming(td_receiver *r, td_queued *message, td_shared *state, bool is_checked);
td_status td_put_incoming(td_receiver *r, td_inbound *s, td_queued message, uint64_t after);

/* Does both for a message of a block or an input. It returns TD_QUEUE_FULL, which is no error, if there is no room. */
td_status td_hand_over(td_receiver *r, td_queued message, td_bytes bytes);

/* Drops a waiting state that is not its stream's newest, and reports whether there was any. */
bool td_shed_gated(td_receiver *r);

/* ---- receiver_answers.c ---- */

void td_owe_ack(td_inbound *s, td_time alone_at);
void td_plan_ack(td_receiver *r, td_inbound *s, const td_snapshot *snapshot);
void td_owe_receipt(td_receiver *r);
void td_ask_for_resync(td_receiver *r, uint16_t id, uint64_t base);

/* ---- receiver_blocks.c ---- */

void td_blocks_free(td_block_reader *blocks);

/* ---- receiver_parts.c ---- */

void td_pack_part_acks(td_receiver *r, td_packer *packer);
void td_drop_useless_partials(td_receiver *r, uint16_t id);
bool td_abandon_oldest_partial(td_receiver *r);
void td_run_partial_timers(td_receiver *r);

static inline uint64_t td_measured_loss(const td_loss_meter *meter) { return (uint64_t)TD_MIN((meter->loss + 128) / 256, 255); }

#endif
