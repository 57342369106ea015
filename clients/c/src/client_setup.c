/* Checks a config, and makes a client from it. */
#include "client.h"

#define HOUR (3600 * TD_SECOND)

static bool fill_count(uint32_t *field, uint32_t fallback, uint32_t most) {
    if (*field == 0) *field = fallback;
    return *field <= most;
}

static bool fill_time(td_time *field, td_time fallback, td_time least, td_time most) {
    if (*field == 0) *field = fallback;
    return *field >= least && *field <= most;
}

/* Returns what is wrong with the limits, or NULL. */
static const char *fill_limits(td_limits *l, uint32_t memory, bool has_session) {
    if (!fill_count(&l->snapshot, TD_MIN(1 << 20, memory / 16), memory / 4))
        return "limits.snapshot is more than a quarter of the memory";
    if (!fill_count(&l->incoming, l->snapshot, l->snapshot)) return "limits.incoming is more than limits.snapshot";
    if (!fill_count(&l->streams, 64, 1024)) return "limits.streams is more than 1,024";
    if (!fill_count(&l->pending_records, 32, 1024)) return "limits.pending_records is more than 1,024";
    if (!fill_count(&l->waiting_deltas, 8, 1024)) return "limits.waiting_deltas is more than 1,024";
    if (!fill_count(&l->waiting_bytes, 256 << 10, INT32_MAX)) return "limits.waiting_bytes is 2 GiB or more";
    if (!fill_count(&l->queue_bytes, memory / 16, memory / 4)) return "limits.queue_bytes is more than a quarter of the memory";
    if (!fill_count(&l->errors, 16, INT32_MAX)) return "limits.errors is 2^31 or more";
    if (!fill_time(&l->pending_age, 3 * TD_SECOND, TD_MILLISECOND, HOUR)) return "limits.pending_age is not from 1 ms to an hour";
    if (!fill_time(&l->waiting_age, 250 * TD_MILLISECOND, TD_MILLISECOND, HOUR))
        return "limits.waiting_age is not from 1 ms to an hour";
    if (!fill_time(&l->error_window, 10 * TD_SECOND, TD_MILLISECOND, HOUR))
        return "limits.error_window is not from 1 ms to an hour";
    if (!fill_time(&l->silence, (has_session ? 60 : 10) * TD_SECOND, 2 * TD_SECOND, 24 * HOUR))
        return "limits.silence is not from 2 s to a day";
    if (!fill_time(&l->stall, 60 * TD_SECOND, TD_SECOND, 24 * HOUR)) return "limits.stall is not from 1 s to a day";
    return NULL;
}

static td_status add_playouts(td_client *c, const td_config *config) {
    c->playouts = td_buffer_on(c->env.heap);
    for (size_t i = 0; i < config->stream_count; i++) {
        const td_stream_config *stream = &config->streams[i];
        bool is_rate = stream->tick_rate == 0 || (stream->tick_rate >= 1e-3 && stream->tick_rate <= 1e9);
        if (!is_rate) return td_because(&c->env, TD_CONFIG, "tick_rate is not from 0.001 to a billion");
        if (!stream->interpolate) continue;
        td_playout *playout = (td_playout *)td_push_zeros(&c->playouts, sizeof *playout);
        if (!playout) return td_no_memory(&c->env);
        playout->stream = stream->stream;
        playout->most_bytes = c->env.memory / 4;
        playout->fixed_period = stream->tick_rate > 0 ? 1 / stream->tick_rate : 0;
    }
    return TD_OK;
}

static td_status set_up(td_client *c, const td_config *config) {
    td_env *env = &c->env;
    env->limits = config->limits;
    env->now = TD_START;
    env->deadline = TD_NEVER;
    env->detail = fill_limits(&env->limits, env->memory, config->session);
    if (env->detail) return TD_CONFIG;
    if (config->seed == 0 && !config->random)
        return td_because(env, TD_CONFIG, "seed is zero; it must be random, and new for each client");
    if (config->stream_count > 0 && !config->streams)
        return td_because(env, TD_CONFIG, "streams is null, but stream_count is not zero");
    td_crc_init(&env->crc);
    td_status status = td_catalog_init(&c->catalog, env, config);
    if (status == TD_OK) status = add_playouts(c, config);
    if (status != TD_OK) return status;
    c->random = (td_random){config->seed, config->random, config->random_context};
    c->has_session = config->session;
    c->greeter.env = env;
    td_handshake_init(&c->handshake, env, &c->catalog, &c->random);
    td_sender_init(&c->sender, env);
    td_inbox_init(&c->inbox, env);
    return td_because(env, TD_OK, "");
}

td_status td_client_init(td_client **client, void *memory, size_t size, const td_config *config, const char **problem) {
    *client = NULL;
    if (!memory || size < TD_MIN_MEMORY) {
        if (problem) *problem = "the memory is null, or smaller than TD_MIN_MEMORY";
        return TD_CONFIG;
    }
    size = TD_MIN(size, (size_t)1 << 30);
    td_heap *heap = td_heap_init(memory, size);
    td_client *c = (td_client *)td_alloc_zeroed(heap, sizeof *c);
    c->env.heap = heap;
    c->env.memory = (uint32_t)size;
    td_status status = set_up(c, config);
    if (problem) *problem = c->env.detail;
    if (status == TD_OK) *client = c;
    return status;
}
