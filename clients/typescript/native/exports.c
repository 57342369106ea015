/*
 * What the module exports; src/native.ts is the other side. An instance holds one client or one netconn.
 *
 * Times cross as doubles of milliseconds, and results as doubles in one array. So JavaScript needs neither the
 * layout of a struct nor a BigInt for each call.
 */
#include "tickdelta.h"

#define EXPORT(name) __attribute__((export_name(#name))) wasm_##name
#define RESULTS(...) set_results((const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}))
#define BYTES(bytes) (uintptr_t)(bytes).data, (bytes).size

enum { MAX_RESULTS = 17, MAX_STREAM_CONFIGS = 256 };

__attribute__((import_name("random"))) uint64_t host_random(void);

static double results[MAX_RESULTS];
static td_stream_config streams[MAX_STREAM_CONFIGS];
static td_config config;
static const char *problem;
static td_client *client;
static td_netconn *netconn;

static void set_results(const double *values, size_t size) { __builtin_memcpy(results, values, size); }
static td_time from_ms(double ms) { return (td_time)(ms * TD_MILLISECOND); }
static double to_ms(td_time time) { return (double)time / TD_MILLISECOND; }

static uint64_t draw_id(void *context) {
    (void)context;
    return host_random();
}

double *EXPORT(results)(void) { return results; }
const char *EXPORT(detail)(void) { return client ? td_error_detail(client) : problem; }

bool EXPORT(addStream)(uint16_t stream, unsigned codecs, const uint8_t *schema, size_t size, bool interpolate, double tick_rate) {
    if (config.stream_count == MAX_STREAM_CONFIGS) return false;
    streams[config.stream_count++] = (td_stream_config){
        .stream = stream, .codecs = codecs, .schema = {schema, size}, .interpolate = interpolate, .tick_rate = tick_rate};
    return true;
}

void EXPORT(setLimits)(uint32_t snapshot, uint32_t incoming, uint32_t stream_count, uint32_t pending_records,
                       uint32_t waiting_deltas, uint32_t waiting_bytes, uint32_t queue_bytes, uint32_t errors,
                       double pending_age, double waiting_age, double error_window, double silence, double stall) {
    config.limits = (td_limits){
        .snapshot = snapshot,
        .incoming = incoming,
        .streams = stream_count,
        .pending_records = pending_records,
        .waiting_deltas = waiting_deltas,
        .waiting_bytes = waiting_bytes,
        .queue_bytes = queue_bytes,
        .errors = errors,
        .pending_age = from_ms(pending_age),
        .waiting_age = from_ms(waiting_age),
        .error_window = from_ms(error_window),
        .silence = from_ms(silence),
        .stall = from_ms(stall),
    };
}

td_status EXPORT(init)(void *memory, size_t size, unsigned codecs, const uint8_t *schema, size_t schema_size, bool session,
                       bool short_frames) {
    config.random = draw_id;
    config.codecs = codecs;
    config.schema = (td_bytes){schema, schema_size};
    config.streams = streams;
    config.session = session;
    config.short_frames = short_frames;
    return td_client_init(&client, memory, size, &config, &problem);
}

td_status EXPORT(attach)(size_t reliable, size_t unreliable, double now) {
    return td_attach(client, (td_lanes){reliable, unreliable}, from_ms(now));
}

void EXPORT(detach)(double now) { td_detach(client, from_ms(now)); }
void EXPORT(close)(const char *reason) { td_close(client, reason); }
td_state EXPORT(state)(void) { return td_get_state(client); }
td_status EXPORT(error)(void) { return td_error(client); }
td_status EXPORT(handle)(const void *packet, size_t size, double now) { return td_handle(client, packet, size, from_ms(now)); }
double EXPORT(roundTrip)(void) { return to_ms(td_round_trip(client)); }

void EXPORT(closeReason)(void) {
    td_bytes reason = td_close_reason(client);
    RESULTS(BYTES(reason));
}

bool EXPORT(nextPacket)(double now) {
    td_packet packet;
    if (!td_next_packet(client, from_ms(now), &packet)) return false;
    RESULTS(BYTES(packet.bytes), packet.lane);
    return true;
}

double EXPORT(deadline)(void) {
    td_time deadline = td_deadline(client);
    return deadline == TD_NEVER ? __builtin_inf() : to_ms(deadline);
}

static void set_message(const td_message *message) {
    RESULTS(BYTES(message->bytes), message->stream, message->delivery, message->tick, message->late);
}

td_status EXPORT(receive)(void) {
    td_message message;
    td_status status = td_receive(client, &message);
    if (status == TD_OK) set_message(&message);
    return status;
}

bool EXPORT(nextUndelivered)(void) {
    td_message message;
    if (!td_next_undelivered(client, &message)) return false;
    set_message(&message);
    return true;
}

td_status EXPORT(send)(uint16_t stream, uint32_t tick, const void *data, size_t size) {
    return td_send(client, stream, tick, data, size);
}

td_status EXPORT(publish)(uint16_t stream, uint32_t tick, const void *data, size_t size) {
    return td_publish(client, stream, tick, data, size);
}

td_status EXPORT(sendInput)(uint16_t stream, uint32_t tick, const void *data, size_t size) {
    return td_send_input(client, stream, tick, data, size);
}

td_status EXPORT(post)(uint16_t stream, uint32_t tick, const void *data, size_t size) {
    return td_post(client, stream, tick, data, size);
}

bool EXPORT(sample)(uint16_t stream, double now) {
    td_frame frame;
    if (!td_sample(client, stream, from_ms(now), &frame)) return false;
    RESULTS(BYTES(frame.earlier), BYTES(frame.later), frame.earlier_tick, frame.later_tick, frame.t, to_ms(frame.delay), frame.starved);
    return true;
}

double EXPORT(serverTick)(uint16_t stream, double now) {
    double tick;
    return td_server_tick(client, stream, from_ms(now), &tick) ? tick : -1;
}

void EXPORT(stats)(void) {
    td_stats s = td_get_stats(client);
    RESULTS(s.received_packets, s.received_bytes, s.sent_packets, s.sent_bytes, s.installed, s.installed_bytes, s.errors, s.dropped,
            s.resync_requests, s.retries, s.unsent, s.frames, s.starved, s.queued_bytes, s.peak_memory, s.wire_version, s.undrawn);
}

td_status EXPORT(netconnInit)(void *memory, size_t size) { return td_netconn_init(&netconn, memory, size, host_random()); }
td_status EXPORT(netconnWrite)(const void *data, size_t size) { return td_netconn_write(netconn, data, size); }
td_status EXPORT(netconnWritePacket)(const void *data, size_t size) { return td_netconn_write_packet(netconn, data, size); }
void EXPORT(netconnSent)(size_t size) { td_netconn_sent(netconn, size); }

void EXPORT(netconnOutput)(void) {
    td_bytes output = td_netconn_output(netconn);
    RESULTS(BYTES(output));
}

/* A null data says that the socket has ended. The last result is how many bytes are left. */
td_status EXPORT(netconnRead)(const uint8_t *data, size_t size) {
    td_bytes received = {data, size};
    td_netconn_item item = {0};
    td_status status = td_netconn_read(netconn, data ? &received : NULL, &item);
    RESULTS(BYTES(item.bytes), item.is_packet, received.size);
    return status;
}
