#include "greeter.h"

#define GREETING_GAP (250 * TD_MILLISECOND)
#define GREETING_TIME (5 * TD_SECOND)
#define PROBE_AFTER (1650 * TD_MILLISECOND)
#define PROBE_GAP (230 * TD_MILLISECOND)
#define DEAD_AFTER (2750 * TD_MILLISECOND)

enum { WELCOME, REFUSED, FULL, OTHER_VERSION, PROBE, ALIVE };
enum { TAG = 8, TOKEN = 16, ANSWER = TAG + 1 + TOKEN + 4 };

void td_greeter_start(td_greeter *g, uint64_t tag) {
    td_store(g->tag, TAG, tag);
    g->welcomed = false;
    g->alive_due = false;
    g->started_at = g->env->now;
    g->greeted_at = 0;
}

static enum td_verdict take_answer(td_greeter *g, td_bytes packet) {
    static const uint8_t no_token[TOKEN];
    if (packet.size < ANSWER) return TD_TAKEN;
    if (td_crc_update(&g->env->crc, 0, td_span(packet.data, packet.size - 4)) != td_load(packet.data + packet.size - 4, 4))
        return TD_TAKEN;
    switch (packet.data[TAG]) {
    case WELCOME:
        td_copy(g->token, packet.data + TAG + 1, TOKEN);
        g->welcomed = true;
        return TD_WELCOME;
    case REFUSED:
        if (g->has_met || td_equal(td_span(g->token, TOKEN), td_span(no_token, TOKEN))) return TD_REFUSED;
        /* The first channel broke before the server had made a session. */
        td_zero(g->token, TOKEN);
        return TD_DIAL_AGAIN;
    case FULL: return g->has_met ? TD_DIAL_AGAIN : TD_FULL;
    default: return TD_OTHER_VERSION;
    }
}

enum td_verdict td_greeter_handle(td_greeter *g, td_bytes packet) {
    bool is_tagged = packet.size > TAG && td_equal(td_span(packet.data, TAG), td_span(g->tag, TAG));
    g->heard_at = g->env->now;
    if (!g->welcomed) return is_tagged ? take_answer(g, packet) : TD_TAKEN;
    g->has_met |= !is_tagged;
    g->alive_due |= is_tagged && packet.data[TAG] == PROBE;
    return is_tagged ? TD_TAKEN : TD_PASS_ON;
}

bool td_greeter_gives_up(td_greeter *g) {
    /* After a pause in the game's calls, the channel gets the time for a few probes. */
    td_time dead_at = TD_MAX(g->heard_at + DEAD_AFTER, g->env->resumed_at + DEAD_AFTER - PROBE_AFTER);
    return td_due(g->env, g->welcomed ? dead_at : g->started_at + GREETING_TIME);
}

size_t td_greeter_next(td_greeter *g, uint8_t packet[TD_MIN_PACKET], td_lane *lane) {
    td_env *env = g->env;
    if (!g->welcomed) {
        *lane = td_sure_lane(env);
        if (g->greeted_at && (*lane == TD_RELIABLE || !td_due(env, g->greeted_at + GREETING_GAP))) return 0;
        g->greeted_at = env->now;
        td_copy(packet, "\xf7\x9ctdses\x01", 8);
        td_copy(packet + 8, g->tag, TAG);
        td_copy(packet + 8 + TAG, g->token, TOKEN);
        td_store(packet + 32, 4, td_crc_update(&env->crc, 0, td_span(packet, 32)));
        return 36;
    }
    if (!g->alive_due && !td_due(env, TD_MAX(g->heard_at + PROBE_AFTER, g->probed_at + PROBE_GAP))) return 0;
    *lane = td_fast_lane(env);
    td_copy(packet, g->tag, TAG);
    packet[TAG] = g->alive_due ? ALIVE : PROBE;
    if (!g->alive_due) g->probed_at = env->now;
    g->alive_due = false;
    return TAG + 1;
}
