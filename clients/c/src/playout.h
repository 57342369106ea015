/* Keeps the recent states of one stream, and says which two to draw. */
#ifndef TD_PLAYOUT_H
#define TD_PLAYOUT_H

#include "buffer.h"

enum { TD_PLAYOUT_STATES = 128, TD_PLAYOUT_ARRIVALS = 512 };

/* Ticks and seconds count from the first state of a timeline, so they neither wrap nor lose precision. */
typedef struct td_playout {
    uint16_t stream;
    double fixed_period; /* The time between ticks as the game gave it, or zero. */
    size_t most_bytes;
    uint64_t undrawn;

    struct td_kept_state {
        td_shared *bytes;
        int64_t tick;
    } states[TD_PLAYOUT_STATES + 1];
    size_t state_count;
    uint32_t first_tick;
    td_time first_at;

    struct td_arrival {
        double at, tick;
        double reached; /* The newest tick before it came. */
    } arrivals[TD_PLAYOUT_ARRIVALS];
    size_t arrival_count, next_arrival;

    /* Tick k arrives at mean + k * period on average, and can be drawn at safe + k * period. */
    double period, mean, safe;
    double playhead, sampled_at;
    bool playing;
} td_playout;

void td_playout_add(td_playout *playout, td_shared *state, uint32_t tick, td_time now);
bool td_playout_sample(td_playout *playout, td_time now, td_frame *frame);

/* Estimates the tick of a state that would arrive at a time. */
bool td_playout_arriving_tick(const td_playout *playout, td_time at, double *tick);

/* Gives up the oldest state, unless only two are left, and reports whether it did. */
bool td_playout_shed(td_playout *playout);

#endif
