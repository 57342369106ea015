/*
 * The tickdelta client for C and C++. docs/guides/c.md is its guide.
 *
 * It owns no socket, thread, clock or heap. The game gives it one block of memory, the packets that arrive and
 * the time, and takes from it messages and the packets to send. One thread at a time may use an object, and
 * objects share nothing.
 */
#ifndef TICKDELTA_H
#define TICKDELTA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_VERSION "1.1.0"

/* Microseconds on any clock that does not go back. */
typedef int64_t td_time;

#define TD_MILLISECOND ((td_time)1000)
#define TD_SECOND ((td_time)1000000)
#define TD_NEVER INT64_MAX

typedef struct td_bytes {
    const uint8_t *data;
    size_t size;
} td_bytes;

/* The numbers are fixed, for bindings. */
typedef enum td_status {
    TD_OK = 0,
    TD_EMPTY = 1, /* There is nothing to take now. */

    /* A call or a message of the peer was refused whole. The connection goes on. */
    TD_CONFIG = 2,
    TD_TOO_LARGE = 3,
    TD_TOO_MANY_STREAMS = 4,
    TD_MEMORY = 5,
    TD_QUEUE_FULL = 6,
    TD_DELIVERY = 7, /* The stream was opened by another of td_send, td_send_input, td_post and td_publish. */
    TD_MALFORMED = 8,
    TD_CHECKSUM = 9,
    TD_FORMAT = 10,        /* A snapshot names a codec or schema other than the agreed one. */
    TD_NOT_TICKDELTA = 11, /* This also ends a connection whose hello gets no other answer. */

    /* The server lost its state, so messages of Send may be missing in both directions. */
    TD_PEER_RESTARTED = 12,

    /* The connection has ended. */
    TD_CLOSED = 13,
    TD_PEER_CLOSED = 14, /* See td_close_reason. */
    TD_PEER_GONE = 15,
    TD_INCOMPATIBLE = 16,
    TD_STALLED = 17,
    TD_MISBEHAVING = 18,
    TD_SESSION_REFUSED = 19,
    TD_SERVER_FULL = 20
} td_status;

/* Returns a fixed name, such as "peer closed". */
const char *td_status_name(td_status status);

/* ---- Setting up ---- */

/* Bits of a set of codecs. TD_FIELDS includes fields2. It and TD_MASK need a schema. */
enum { TD_LEARNED = 1, TD_PROTOBUF = 2, TD_FIELDS = 4, TD_MASK = 8, TD_VCDIFF = 16, TD_RAW = 32 };

/* A zero field takes its default. docs/reference/limits.md explains each. The limit on memory is the size of the block. */
typedef struct td_limits {
    uint32_t snapshot;        /* 1 MiB, or a sixteenth of the memory if that is less */
    uint32_t incoming;        /* snapshot */
    uint32_t streams;         /* 64 */
    uint32_t pending_records; /* 32 */
    uint32_t waiting_deltas;  /* 8 */
    uint32_t waiting_bytes;   /* 256 KiB */
    uint32_t queue_bytes;     /* a sixteenth of the memory */
    uint32_t errors;          /* 16 */
    td_time pending_age;      /* 3 s. Here it bounds only the time that a datagram of td_post waits to leave. */
    td_time waiting_age;      /* 250 ms */
    td_time error_window;     /* 10 s */
    td_time silence;          /* 10 s, or 60 s for a session */
    td_time stall;            /* 60 s */
} td_limits;

/* What one stream has of its own. A zero field takes that of the td_config. */
typedef struct td_stream_config {
    uint16_t stream;
    unsigned codecs;
    td_bytes schema;
    bool interpolate; /* Keep recent states of this Latest stream for td_sample. */
    double tick_rate; /* The server's ticks in a second. If zero, it is measured. */
} td_stream_config;

/* Only the seed is required. Nothing here has to outlive td_client_init, but for random_context. */
typedef struct td_config {
    /* Random, not zero, and new for each client. The ids that tell one connection from another come from it. */
    uint64_t seed;
    /* If set, this gives the ids in place of the seed. A binding needs it to play the conformance vectors. */
    uint64_t (*random)(void *context);
    void *random_context;

    /* The codecs to offer. By default all but TD_RAW, so that the server's choice holds. */
    unsigned codecs;
    /* The schema's canonical bytes, as `tickdelta generate` or Schema.CanonicalBytes gives them. */
    td_bytes schema;
    const td_stream_config *streams;
    size_t stream_count;

    td_limits limits;
    /* The server is a session.Listener, which knows a player again on a new channel. */
    bool session;
    /* The transport notices a dead peer, so no keep-alives are needed. A session ignores this. */
    bool watched;
    /* The channel is read by td_framer_split, so the server may use the short form of a length. */
    bool short_frames;
    /* The newest wire version to speak. By default 2. */
    unsigned max_version;
} td_config;

typedef struct td_client td_client;

/* Enough for the default limits, were they all reached. Pages that are not needed are not touched. */
#define TD_DEFAULT_MEMORY ((size_t)32 << 20)
#define TD_MIN_MEMORY ((size_t)1 << 20)

/*
 * Makes a client inside memory, which may have any alignment and must stay in place. To end its life, stop using it.
 * After a failure, *problem says what is wrong. problem may be NULL.
 */
td_status td_client_init(td_client **client, void *memory, size_t size, const td_config *config, const char **problem);

/* ---- The connection ---- */

typedef enum td_lane { TD_RELIABLE = 0, TD_UNRELIABLE = 1 } td_lane;

/* The largest packet of each lane, at least 128, or zero for a lane that the channel lacks. */
typedef struct td_lanes {
    size_t reliable;
    size_t unreliable;
} td_lanes;

typedef enum td_state {
    TD_STATE_DETACHED = 0,   /* There is no channel. See td_next_dial. */
    TD_STATE_CONNECTING = 1, /* The server has yet to be heard on this channel. */
    TD_STATE_CONNECTED = 2,
    TD_STATE_ENDED = 3 /* See td_error. */
} td_state;

/* Starts on a channel: the first, or one that replaces another. Streams go on where they were. */
td_status td_attach(td_client *client, td_lanes lanes, td_time now);

/*
 * Says that the channel has ended. The connection ends unless td_attach follows within limits.silence.
 * A session also detaches by itself from a channel that has gone silent.
 */
void td_detach(td_client *client, td_time now);

/*
 * Paces the game's attempts to dial. If the client is detached and the pause since the last attempt is over, it returns
 * true and counts a new attempt. The pauses grow from 0.1 s to 1 s, with jitter, and td_deadline includes their end.
 */
bool td_next_dial(td_client *client, td_time now);

/* Takes one packet of either lane. It returns the first refusal, or what ended the connection. */
td_status td_handle(td_client *client, const void *packet, size_t size, td_time now);

typedef struct td_packet {
    td_lane lane;
    td_bytes bytes; /* Valid until the next td_next_packet. */
} td_packet;

/* Runs the timers and gives a packet to send. Call it until it returns false: each frame, or by td_deadline. */
bool td_next_packet(td_client *client, td_time now, td_packet *packet);

/* Returns when td_next_packet is next needed if nothing else happens, or TD_NEVER. */
td_time td_deadline(const td_client *client);

/* Ends the connection. td_next_packet then gives the farewell, with 118 bytes of reason at most. reason may be NULL. */
void td_close(td_client *client, const char *reason);

td_state td_get_state(const td_client *client);

/* Returns what ended the connection, or TD_OK. */
td_status td_error(const td_client *client);

/* Names the cause of the latest status that was neither TD_OK nor TD_EMPTY. It is a fixed string. */
const char *td_error_detail(const td_client *client);

/* Returns the server's reason for TD_PEER_CLOSED. These are the peer's bytes, so escape them before printing. */
td_bytes td_close_reason(const td_client *client);

/* ---- Messages ---- */

typedef enum td_delivery { TD_LATEST = 0, TD_ARRIVAL = 1, TD_EVERY = 2 } td_delivery;

/* The bytes are valid until the next td_receive or td_next_undelivered. */
typedef struct td_message {
    uint16_t stream;
    td_delivery delivery;
    uint32_t tick;
    bool late; /* A later datagram of its stream overtook it. */
    td_bytes bytes;
    td_bytes previous; /* On a Latest stream, the state that the game took before, to compare with. Otherwise empty. */
} td_message;

/*
 * Gives the oldest message that is whole and verified. Otherwise it returns TD_EMPTY; or TD_PEER_RESTARTED, once, at
 * the place of the break; or, when nothing is left, what ended the connection.
 */
td_status td_receive(td_client *client, td_message *message);

/*
 * Sends a message that arrives once, and in order with all others of td_send. A tick of zero costs no bytes. It may be
 * called before td_attach. After a restart of the server it returns TD_PEER_RESTARTED until td_receive has reported that.
 */
td_status td_send(td_client *client, uint16_t stream, uint32_t tick, const void *message, size_t size);

#define TD_MAX_INPUT 512

/* Sends a player's input. Each packet repeats those not yet acked, for up to a second. They arrive once and in order. */
td_status td_send_input(td_client *client, uint16_t stream, uint32_t tick, const void *input, size_t size);

/* Sends a datagram once, as it is. It must fit one packet with 56 bytes to spare. */
td_status td_post(td_client *client, uint16_t stream, uint32_t tick, const void *datagram, size_t size);

/* Sends a state as it is, until it is acked or the next one replaces it. It must fit a packet as a datagram must. */
td_status td_publish(td_client *client, uint16_t stream, uint32_t tick, const void *state, size_t size);

/* After the end or a restart of the server, gives back each message of td_send that may not have been taken. */
bool td_next_undelivered(td_client *client, td_message *message);

/* ---- Drawing ---- */

/* Two states to blend. The bytes are valid until the next td_handle or td_sample. */
typedef struct td_frame {
    td_bytes earlier, later;
    uint32_t earlier_tick, later_tick;
    double t;      /* From 0 at the earlier to 1 at the later. */
    td_time delay; /* How far this is behind the states as they arrive. */
    bool starved;  /* The next state is overdue, so both are the newest. */
} td_frame;

/*
 * Gives what to draw now, for a stream with interpolate set, or returns false if it has no state yet. The delay
 * adapts to jitter and loss. The frames never go back, unless the server's ticks do.
 */
bool td_sample(td_client *client, uint16_t stream, td_time now, td_frame *frame);

/* Estimates the tick that the server is at now, from 0 to 2^32, for such a stream. It returns false if it cannot yet. */
bool td_server_tick(const td_client *client, uint16_t stream, td_time now, double *tick);

/* Returns the smoothed round trip, or zero before the first measurement. */
td_time td_round_trip(const td_client *client);

typedef struct td_stats {
    uint64_t received_packets, received_bytes;
    uint64_t sent_packets, sent_bytes;
    uint64_t installed, installed_bytes; /* Messages as the game gets them. */
    uint64_t errors;                     /* Messages of the peer that were refused. */
    uint64_t dropped;                    /* Those that were stale, repeated, superseded or found no room. */
    uint64_t resync_requests;
    uint64_t retries;         /* Times that td_send went back after a loss. */
    uint64_t unsent;          /* Inputs and datagrams that were given up. */
    uint64_t frames, starved; /* Of td_sample. */
    uint64_t undrawn;         /* States that were kept for td_sample, and given up to stay within its bounds. */
    uint64_t queued_bytes;    /* What counts against limits.queue_bytes for td_send. Zero once the server has taken all. */
    uint64_t memory, peak_memory;
    uint64_t wire_version; /* Zero before the handshake. */
} td_stats;

td_stats td_get_stats(const td_client *client);

/* ---- Packets on a byte stream, as adapters/stream frames them ---- */

/* One for each byte stream, all zeros at first. The fields are private. */
typedef struct td_framer {
    bool reads_short, writes_short;
} td_framer;

#define TD_MAX_FRAMER_HEAD 8

/*
 * Writes what goes before a packet of this size, and returns its length. It turns to the short form once the client's
 * server allows that. client may be NULL. A size of zero is the goodbye.
 */
size_t td_framer_head(td_framer *framer, const td_client *client, uint8_t head[TD_MAX_FRAMER_HEAD], size_t size);

/*
 * Cuts the first packet off the front of *received. It returns TD_EMPTY if that is not whole yet, TD_PEER_CLOSED for
 * the goodbye, and TD_TOO_LARGE or TD_MALFORMED if the stream is of no further use.
 */
td_status td_framer_split(td_framer *framer, td_bytes *received, size_t limit, td_bytes *packet);

/* ---- The client's side of netconn: a game's own byte stream, compressed ---- */

typedef struct td_netconn td_netconn;

#define TD_NETCONN_MEMORY ((size_t)4 << 20)
#define TD_NETCONN_PACKET 16384

/* Makes one inside memory, of at least TD_MIN_MEMORY. The seed is random, not zero, and new for each connection. */
td_status td_netconn_init(td_netconn **conn, void *memory, size_t size, uint64_t seed);

/* Queues one write of the game. It returns TD_QUEUE_FULL, and takes nothing, if the output has not been taken for long. */
td_status td_netconn_write(td_netconn *conn, const void *data, size_t size);

/* Queues a packet of a td_client whose only lane is a reliable one of TD_NETCONN_PACKET bytes. */
td_status td_netconn_write_packet(td_netconn *conn, const void *packet, size_t size);

/* Codes what is queued, and returns all that waits for the socket. The bytes are valid until the next write or output. */
td_bytes td_netconn_output(td_netconn *conn);

/* Says how many of those bytes the socket took. */
void td_netconn_sent(td_netconn *conn, size_t size);

typedef struct td_netconn_item {
    bool is_packet; /* For td_handle. Otherwise it is a write of the server's game. */
    td_bytes bytes; /* Valid until the next td_netconn_read. */
} td_netconn_item;

/*
 * Takes bytes from the front of *received until it has an item. It returns TD_EMPTY once it has taken them all. Any
 * other status but TD_OK ends the connection. When the socket has ended, pass NULL, for bytes that were held back.
 */
td_status td_netconn_read(td_netconn *conn, td_bytes *received, td_netconn_item *item);

#ifdef __cplusplus
}
#endif

#endif
