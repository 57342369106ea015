#include "pairing.h"

#define DOUBT_MARGIN (500 * TD_MILLISECOND)
#define PAUSE_GRACE (2 * TD_SECOND)
/* A game draws by the round trip, so it is measured more often than retries would need. */
#define REMEASURE_AFTER (5 * TD_SECOND)

void td_pairing_free(td_pairing *p) {
    if (!p) return;
    td_terms_free(&p->terms);
    td_buffer_free(&p->control);
    td_free(p->env->heap, p);
}

static td_time keep_alive(const td_pairing *p) { return p->terms.version == 1 ? TD_SECOND : 1250 * TD_MILLISECOND; }

/* A server that sends no keep-alives is silent only if it leaves a question unanswered. */
td_time td_pairing_doubt_at(const td_pairing *p) {
    td_time since = p->terms.gets_keep_alives ? p->heard_at : p->asked_at;
    return since ? since + keep_alive(p) + DOUBT_MARGIN : TD_NEVER;
}

static td_time silence(const td_pairing *p) { return TD_MAX(td_since(p->env, td_pairing_doubt_at(p)), 0); }

bool td_pairing_is_silent(const td_pairing *p) { return silence(p) > 0; }

td_time td_heard_time(const td_pairing *p) { return p->env->now - p->silences - silence(p); }

static void end_silence(td_pairing *p) {
    p->silences += silence(p);
    p->heard_at = p->env->now;
    p->asked_at = 0;
    p->grace_until = 0;
}

void td_pairing_heard(td_pairing *p) {
    end_silence(p);
    p->live = true;
    if (!p->confirmed_at) p->confirmed_at = p->env->now;
}

void td_pairing_asked(td_pairing *p) {
    if (!p->asked_at) p->asked_at = p->env->now;
}

void td_pairing_lost_channel(td_pairing *p) {
    end_silence(p);
    p->live = false;
    p->ping_due = true;
    td_clear(&p->control);
}

td_time td_ack_delay(const td_pairing *p) {
    return p->terms.version == 1 ? 0 : (td_fast_lane(p->env) == TD_RELIABLE ? 500 : 100) * TD_MILLISECOND;
}

td_time td_receipt_delay(const td_pairing *p) {
    return p->terms.version == 1 ? 0 : p->terms.sends_keep_alives || p->terms.gets_keep_alives ? keep_alive(p) : 5 * TD_SECOND;
}

void td_queue_control(td_pairing *p, unsigned kind, const uint64_t *numbers, size_t count) {
    uint8_t bytes[TD_MIN_PACKET];
    td_packer packer = {bytes, 0, sizeof bytes, 0, 0, false};
    td_pack_sealed(&packer, &p->out, kind, numbers, count, td_span(NULL, 0));
    bool fits = p->control.size + packer.size <= 4096 + 128 * p->env->limits.streams && td_reserve(&p->control, packer.size);
    if (fits) td_append(&p->control, td_span(bytes, packer.size));
    p->env->stats.dropped += !fits;
}

void td_pack_control(td_pairing *p, td_packer *packer) {
    size_t packed = 0;
    while (packed < p->control.size) {
        /* The kind, a length of one byte, the body and the checksum. */
        size_t size = 6u + p->control.data[packed + 1];
        if (!td_pack(packer, td_span(p->control.data + packed, size), size - 4, td_span(NULL, 0))) break;
        packed += size;
    }
    td_erase(&p->control, 0, packed);
}

static void ping(td_pairing *p) {
    p->ping_due = false;
    p->pinged_at = p->env->now;
    td_pairing_asked(p);
    td_queue_control(p, TD_PING, TD_NUMBERS(td_stamp(p->env)));
}

static bool should_remeasure(const td_pairing *p) {
    td_time gap = p->env->round_trip ? REMEASURE_AFTER : TD_MAX_BACKOFF;
    return td_since(p->env, TD_MAX(p->env->sampled_at, p->pinged_at)) >= gap;
}

void td_pack_ping_if_due(td_pairing *p, td_packer *packer) {
    if (should_remeasure(p) && TD_PACK_CONTROL(packer, &p->out, TD_PING, td_stamp(p->env))) p->pinged_at = p->env->now;
}

static bool is_gone(td_pairing *p) {
    td_env *env = p->env;
    td_time at = p->heard_at + env->limits.silence;
    /* After a pause in the game's calls, what the server sent meanwhile gets a while to be handled. */
    if (!p->grace_until && env->resumed_at > p->heard_at && env->resumed_at + PAUSE_GRACE > at)
        p->grace_until = env->resumed_at + PAUSE_GRACE;
    return td_due(env, TD_MAX(at, p->grace_until));
}

td_status td_pairing_run_timers(td_pairing *p, bool watched) {
    td_env *env = p->env;
    bool watching = !watched || !p->live;
    if (watching && is_gone(p)) return td_because(env, TD_PEER_GONE, "nothing was heard for limits.silence");
    if (p->ping_due) ping(p);
    if (watching && !p->terms.gets_keep_alives && td_due(env, TD_MAX(p->heard_at, p->pinged_at) + keep_alive(p))) ping(p);
    if (!p->terms.sends_keep_alives || !td_due(env, TD_MAX(p->sent_at, p->pinged_at) + keep_alive(p))) return TD_OK;
    p->sent_at = env->now;
    if (p->terms.version == 1 || should_remeasure(p)) {
        ping(p);
    } else {
        td_queue_control(p, TD_NOTHING, NULL, 0);
    }
    return TD_OK;
}
