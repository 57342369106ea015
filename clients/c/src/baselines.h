/* Lists of states that a delta may name, each with what its codec has learned. A list is a buffer of td_baseline. */
#ifndef TD_BASELINES_H
#define TD_BASELINES_H

#include "codec.h"

typedef struct td_baseline {
    uint64_t target; /* In a list of entries, its stream. */
    uint32_t tick;
    td_time until; /* When it goes, once the sender has moved past it. */
    td_shared *state;
    td_memo *memo;
} td_baseline;

static inline size_t td_baseline_count(const td_buffer *baselines) { return TD_COUNT(*baselines, td_baseline); }

static inline td_baseline *td_baseline_at(const td_buffer *baselines, size_t index) {
    return TD_ITEMS(*baselines, td_baseline) + index;
}

void td_forget_baselines(td_buffer *baselines, size_t first, size_t count);
void td_baselines_free(td_buffer *baselines);

/* These three take a list that is in the order of its targets. Without a baseline, the newest target is zero. */
size_t td_baselines_before(const td_buffer *baselines, uint64_t target);
uint64_t td_newest_baseline(const td_buffer *baselines);
bool td_has_baseline(const td_buffer *baselines, uint64_t target);

#endif
