/* What all parts of a client share: memory, limits, the clock and the counters. */
#ifndef TD_ENV_H
#define TD_ENV_H

#include "buffer.h"
#include "crc.h"

/* A client's own clock starts here, so a time of zero lies long ago and can stand for none. */
#define TD_START (100000 * TD_SECOND)
#define TD_RESYNC_GAP (100 * TD_MILLISECOND)
#define TD_MAX_BACKOFF (500 * TD_MILLISECOND)

enum { TD_MESSAGE_COST = 128, TD_MIN_PACKET = 128, TD_MAX_PACKET = 16384 };

typedef struct td_env {
    td_heap *heap;
    td_limits limits;
    uint32_t memory;
    td_lanes lanes;
    td_time now, deadline;
    td_time resumed_at; /* When the game last came back from a pause in its calls. */
    td_time round_trip, variation, sampled_at;
    td_stats stats;
    const char *detail;
    td_crc crc;
} td_env;

static inline td_status td_because(td_env *env, td_status status, const char *detail) {
    env->detail = detail;
    return status;
}

static inline td_status td_no_memory(td_env *env) { return td_because(env, TD_MEMORY, "the client's block of memory is full"); }

static inline td_time td_since(const td_env *env, td_time then) { return env->now - then; }

/* Reports whether a time has come. If not, the deadline is no later than that. */
static inline bool td_due(td_env *env, td_time at) {
    if (at > env->now && at < env->deadline) env->deadline = at;
    return at <= env->now;
}

static inline td_lane td_fast_lane(const td_env *env) { return env->lanes.unreliable ? TD_UNRELIABLE : TD_RELIABLE; }

/* Without a reliable lane, what belongs there goes on the other. */
static inline td_lane td_sure_lane(const td_env *env) { return env->lanes.reliable ? TD_RELIABLE : TD_UNRELIABLE; }

static inline size_t td_packet_size(const td_env *env, td_lane lane) {
    return TD_MIN(lane == TD_RELIABLE ? env->lanes.reliable : env->lanes.unreliable, TD_MAX_PACKET);
}

/* An empty queue takes any message. */
static inline bool td_fits_queue(size_t queued, size_t size, size_t limit) {
    return queued == 0 || (uint64_t)queued + size + TD_MESSAGE_COST <= limit;
}

/* The time as a probe carries it: in milliseconds, counted from 1. */
static inline uint64_t td_stamp(const td_env *env) { return (uint64_t)((env->now - TD_START) / TD_MILLISECOND) + 1; }

/* Returns the time of an echoed stamp, or zero if this clock cannot have made it. */
static inline td_time td_stamped(const td_env *env, uint64_t stamp) {
    return stamp == 0 || stamp > td_stamp(env) ? 0 : TD_START + (td_time)(stamp - 1) * TD_MILLISECOND;
}

/* How long an answer may take. Before the first sample it assumes a path across an ocean. */
static inline td_time td_timeout(const td_env *env) {
    return env->round_trip ? env->round_trip + 4 * env->variation + 35 * TD_MILLISECOND : 300 * TD_MILLISECOND;
}

static inline void td_sample_round_trip(td_env *env, td_time sent_at) {
    td_time sample = TD_MAX(env->now - sent_at, 1);
    /* Once an outage is over, averaging it out would hold up retries for many seconds. */
    if (env->round_trip == 0 || td_timeout(env) > 8 * sample + TD_MAX_BACKOFF) {
        env->round_trip = sample;
        env->variation = sample / 4;
    }
    env->variation += ((td_time)td_abs(env->round_trip - sample) - env->variation) / 4;
    env->round_trip += (sample - env->round_trip) / 8;
    env->sampled_at = env->now;
}

#endif
