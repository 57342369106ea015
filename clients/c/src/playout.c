/*
 * The playhead must not pass a state before the next has come. Each arrival shows how late the playhead had to be for
 * that, whether jitter, loss or the rate of sending was the cause. The playhead aims at nearly the worst of the recent
 * ones, and gets there by running a little faster or slower, never by going back. Go's package playout does the same,
 * and a test compares the two frame by frame.
 */
#include "playout.h"

/* Times are in seconds. */
#define MAX_DELAY 0.5
#define MARGIN 0.002
/* An arrival this far off the line is a new timeline: the server has paused, restarted or skipped ticks. */
#define OFF_THE_LINE 1.0
/* The playhead makes up for an error within about this time, but its speed changes by a tenth at most. */
#define CORRECTION_TIME 0.25
#define MOST_CORRECTION 0.1

/* The worst one in this many arrivals is left out, so that one hiccup does not add delay for long. */
enum { OUTLIER_SHARE = 200, SETTLED = 16 };

static void drop_oldest(td_playout *p) {
    td_release(p->states[0].bytes);
    p->state_count--;
    td_move(p->states, p->states + 1, p->state_count * sizeof p->states[0]);
}

bool td_playout_shed(td_playout *p) {
    if (p->state_count <= 2) return false;
    drop_oldest(p);
    p->undrawn++;
    return true;
}

/* Fits a line through the arrivals by least squares. */
static void fit_line(td_playout *p) {
    double count = (double)p->arrival_count;
    double mean_at = 0;
    double mean_tick = 0;
    for (size_t i = 0; i < p->arrival_count; i++) {
        mean_at += p->arrivals[i].at / count;
        mean_tick += p->arrivals[i].tick / count;
    }
    double covariance = 0;
    double variance = 0;
    for (size_t i = 0; i < p->arrival_count; i++) {
        double tick = p->arrivals[i].tick - mean_tick;
        covariance += tick * (p->arrivals[i].at - mean_at);
        variance += tick * tick;
    }
    /* States that came in one burst say nothing of their rate. */
    p->period = p->fixed_period > 0 ? p->fixed_period : covariance > 1e-9 * variance && variance > 0 ? covariance / variance : 0;
    p->mean = mean_at - mean_tick * p->period;
}

static void choose_delay(td_playout *p) {
    enum { KEPT = TD_PLAYOUT_ARRIVALS / OUTLIER_SHARE + 1 };
    double worst[KEPT] = {0};
    for (size_t i = 0; i < p->arrival_count; i++) {
        double needed = p->arrivals[i].at - p->arrivals[i].reached * p->period - p->mean;
        /* A longer gap is an outage, or a world at rest. No delay would hide it. */
        if (needed > MAX_DELAY) continue;
        for (size_t rank = 0; rank < KEPT; rank++) {
            double lesser = TD_MIN(worst[rank], needed);
            worst[rank] = TD_MAX(worst[rank], needed);
            needed = lesser;
        }
    }
    /* Few arrivals have not shown the worst yet, so the delay starts out longer. */
    double caution = 1 + (double)SETTLED / (double)(SETTLED + p->arrival_count);
    p->safe = p->mean + TD_MIN(worst[p->arrival_count / OUTLIER_SHARE] * caution + MARGIN, MAX_DELAY);
}

static void note_arrival(td_playout *p, double at, double tick, double reached) {
    double off = at - p->mean - tick * p->period;
    bool knows_line = p->arrival_count >= SETTLED || p->fixed_period > 0;
    if (knows_line && (off > OFF_THE_LINE || off < -OFF_THE_LINE)) {
        p->arrival_count = 0;
        p->next_arrival = 0;
    }
    p->arrivals[p->next_arrival] = (struct td_arrival){at, tick, p->arrival_count ? reached : tick};
    p->next_arrival = (p->next_arrival + 1) % TD_PLAYOUT_ARRIVALS;
    p->arrival_count += p->arrival_count < TD_PLAYOUT_ARRIVALS;
    fit_line(p);
    choose_delay(p);
}

static double seconds(const td_playout *p, td_time time) { return (double)(time - p->first_at) / TD_SECOND; }

static int64_t newest_tick(const td_playout *p) { return p->state_count ? p->states[p->state_count - 1].tick : 0; }

static int32_t step_to(const td_playout *p, uint32_t tick) { return (int32_t)(tick - p->first_tick - (uint32_t)newest_tick(p)); }

static void restart(td_playout *p, uint32_t tick, td_time now) {
    while (p->state_count > 0) drop_oldest(p);
    p->first_tick = tick;
    p->arrival_count = 0;
    p->next_arrival = 0;
    p->first_at = now;
    p->sampled_at = 0;
    p->playing = false;
}

/* This also holds when a game has not drawn for a while, and there is more than any delay can need. */
static bool is_overfull(const td_playout *p) {
    if (p->state_count <= 2) return false;
    size_t size = 0;
    for (size_t i = 0; i < p->state_count; i++) size += td_shared_bytes(p->states[i].bytes).size;
    return p->state_count > TD_PLAYOUT_STATES || size > p->most_bytes ||
           (double)(newest_tick(p) - p->states[1].tick) * p->period > 2 * MAX_DELAY;
}

void td_playout_add(td_playout *p, td_shared *state, uint32_t tick, td_time now) {
    if (p->state_count == 0 || step_to(p, tick) < 0) restart(p, tick, now);
    int64_t reached = newest_tick(p);
    int32_t step = step_to(p, tick);
    if (step == 0 && p->state_count > 0) {
        p->state_count--;
        td_release(p->states[p->state_count].bytes);
    } else {
        note_arrival(p, seconds(p, now), (double)(reached + step), (double)reached);
    }
    p->states[p->state_count] = (struct td_kept_state){td_retain(state), reached + step};
    p->state_count++;
    while (is_overfull(p)) td_playout_shed(p);
}

static void advance(td_playout *p, double at) {
    double elapsed = TD_MAX(at - p->sampled_at, 0);
    double aim = (at - p->safe) / p->period;
    double error = (aim - p->playhead) * p->period - elapsed;
    double correction = TD_MAX(TD_MIN(error / CORRECTION_TIME, MOST_CORRECTION), -MOST_CORRECTION);
    /* Far ahead, as after a rise in the round trip, a tenth would starve for seconds. */
    if (error < -CORRECTION_TIME / 4) correction = -0.5;
    bool jumps = !p->playing || error > CORRECTION_TIME;
    p->playhead = jumps ? aim : p->playhead + elapsed * (1 + correction) / p->period;
    p->playing = true;
}

bool td_playout_sample(td_playout *p, td_time now, td_frame *frame) {
    if (p->state_count == 0) return false;
    double at = seconds(p, now);
    double newest = (double)newest_tick(p);
    if (p->period > 0) advance(p, at);
    /* A lone state after a pause shows no rate, and the next may never come. */
    if (!p->playing || (p->period == 0 && at - p->mean > MAX_DELAY)) p->playhead = newest;
    p->sampled_at = TD_MAX(p->sampled_at, at);
    frame->starved = p->playhead > newest;
    p->playhead = TD_MAX(TD_MIN(p->playhead, newest), (double)p->states[0].tick);
    while (p->state_count > 1 && (double)p->states[1].tick <= p->playhead) drop_oldest(p);

    const struct td_kept_state *earlier = &p->states[0];
    const struct td_kept_state *later = &p->states[p->state_count > 1];
    frame->earlier = td_shared_bytes(earlier->bytes);
    frame->later = td_shared_bytes(later->bytes);
    frame->earlier_tick = p->first_tick + (uint32_t)earlier->tick;
    frame->later_tick = p->first_tick + (uint32_t)later->tick;
    frame->t = later == earlier ? 0 : (p->playhead - (double)earlier->tick) / (double)(later->tick - earlier->tick);
    double delay = p->period > 0 ? at - p->mean - p->playhead * p->period : 0;
    frame->delay = (td_time)(TD_MAX(TD_MIN(delay, 1e9), 0) * TD_SECOND);
    return true;
}

bool td_playout_arriving_tick(const td_playout *p, td_time at, double *tick) {
    const double turn = 4294967296.0;
    if (p->state_count == 0 || !(p->period > 0)) return false;
    double ticks = p->first_tick + TD_MAX(TD_MIN((seconds(p, at) - p->mean) / p->period, 1e18), 0);
    *tick = ticks - turn * (double)(int64_t)(ticks / turn);
    return true;
}
