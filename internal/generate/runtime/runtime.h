#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Text in UTF-8, which is not checked and has no zero at its end. */
struct Prefix_text {
    const char *data;
    size_t size;
};

struct Prefix_bytes {
    const uint8_t *data;
    size_t size;
};

/* An instant, counted from the start of 1970 in UTC. */
struct Prefix_time {
    int64_t seconds;
    int32_t nanoseconds;
};

/* A body's lanes come from one position, and its blobs from another. After a failure, everything reads as zero. */
struct Prefix_cursor {
    const uint8_t *lane;
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* The entities that are yet to be taken, and the key of the last one. */
struct Prefix_snapshot {
    struct Prefix_cursor rest;
    int type;
    uint64_t id;
    uint32_t generation;
};

/* A walk over two snapshots side by side. */
struct Prefix_changes {
    struct Prefix_snapshot earlier, later;
};

static inline void Prefix_require(struct Prefix_cursor *cursor, bool holds) {
    if (holds) return;
    cursor->failed = true;
    cursor->left = 0;
}

/* Passes over bytes, and returns the first. */
static inline const uint8_t *Prefix_take(struct Prefix_cursor *cursor, uint64_t count) {
    const uint8_t *first = cursor->at;
    Prefix_require(cursor, count <= cursor->left);
    if (cursor->failed) return first;
    cursor->at += (size_t)count;
    cursor->left -= (size_t)count;
    return first;
}

static inline uint64_t Prefix_varint(struct Prefix_cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t *next = Prefix_take(cursor, 1);
        if (cursor->failed) return 0;
        Prefix_require(cursor, (shift == 0 || *next != 0) && (shift < 63 || *next == 1));
        value |= (uint64_t)(*next & 0x7f) << shift;
        if (*next < 0x80) break;
    }
    return value;
}

static inline struct Prefix_cursor Prefix_blob(struct Prefix_cursor *cursor) {
    uint64_t size = Prefix_varint(cursor);
    struct Prefix_cursor blob = {NULL, Prefix_take(cursor, size), 0, false};
    if (!cursor->failed) blob.left = (size_t)size;
    return blob;
}

/* Reads the key of the next entity, if there is one. */
static inline bool Prefix_key(struct Prefix_snapshot *snapshot, unsigned types) {
    struct Prefix_cursor *cursor = &snapshot->rest;
    if (cursor->left == 0) return false;
    uint64_t type = Prefix_varint(cursor);
    uint64_t id = Prefix_varint(cursor);
    uint64_t generation = Prefix_varint(cursor);
    Prefix_require(cursor, type < types && generation <= UINT32_MAX);
    if (cursor->failed) return false;
    Prefix_require(cursor, (int)type > snapshot->type || ((int)type == snapshot->type && id > snapshot->id));
    snapshot->type = (int)type;
    snapshot->id = id;
    snapshot->generation = (uint32_t)generation;
    return !cursor->failed;
}

/* Starts a body with that many bytes of lanes. */
static inline void Prefix_begin(struct Prefix_cursor *cursor, size_t lane_bytes) {
    cursor->lane = Prefix_take(cursor, lane_bytes);
}

static inline int Prefix_width(int bits) {
    return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

static inline uint64_t Prefix_lane(struct Prefix_cursor *cursor, int width, int bits) {
    uint64_t value = 0;
    if (cursor->failed) return 0;
    for (int i = 0; i < width; i++) value |= (uint64_t)cursor->lane[i] << 8 * i;
    cursor->lane += width;
    Prefix_require(cursor, value <= UINT64_MAX >> (64 - bits));
    return cursor->failed ? 0 : value;
}

static inline uint64_t Prefix_get_unsigned(struct Prefix_cursor *cursor, int bits) {
    return Prefix_lane(cursor, Prefix_width(bits), bits);
}

static inline int64_t Prefix_get_signed(struct Prefix_cursor *cursor, int bits) {
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (int64_t)((Prefix_get_unsigned(cursor, bits) ^ sign) - sign);
}

/* Reads a status, and passes over the field if it is null or hidden. */
static inline bool Prefix_has(struct Prefix_cursor *cursor, bool optional, bool restricted, int lane_bytes, int blobs) {
    uint64_t status = Prefix_get_unsigned(cursor, 2);
    if (status == (optional ? 1u : 0u)) return true;
    Prefix_require(cursor, status == 0 || (status == 2 && restricted));
    for (int i = 0; i < lane_bytes; i++) Prefix_require(cursor, Prefix_get_unsigned(cursor, 8) == 0);
    for (int i = 0; i < blobs; i++) Prefix_require(cursor, Prefix_varint(cursor) == 0);
    return false;
}

static inline float Prefix_get_float32(struct Prefix_cursor *cursor) {
    uint32_t bits = (uint32_t)Prefix_get_unsigned(cursor, 32);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double Prefix_get_float64(struct Prefix_cursor *cursor) {
    uint64_t bits = Prefix_get_unsigned(cursor, 64);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double Prefix_get_quantized(struct Prefix_cursor *cursor, int bits, int64_t low, int64_t high, double step, double least, double most) {
    int64_t steps = Prefix_get_signed(cursor, bits) + (low > 0 ? low : high < 0 ? high : 0);
    double value = (double)steps * step;
    Prefix_require(cursor, steps >= low && steps <= high);
    return value < least ? least : value > most ? most : value;
}

static inline double Prefix_get_angle(struct Prefix_cursor *cursor, int bits, double turn) {
    return (double)Prefix_get_unsigned(cursor, bits) / (double)(UINT64_C(1) << bits) * turn;
}

static inline void Prefix_get_quaternion_double(struct Prefix_cursor *cursor, int bits, double out[4]) {
    uint64_t largest = (Prefix_lane(cursor, Prefix_width(bits), 2) + 3) % 4;
    double scale = (double)((UINT64_C(1) << (bits - 1)) - 1) * sqrt(2.0);
    double rest = 1;
    for (uint64_t i = 1; i < 4; i++) {
        double part = (double)Prefix_get_signed(cursor, bits) / scale;
        out[(largest + i) % 4] = part;
        rest -= part * part;
    }
    out[largest] = rest > 0 ? sqrt(rest) : 0;
}

static inline void Prefix_get_quaternion_float(struct Prefix_cursor *cursor, int bits, float out[4]) {
    double parts[4];
    Prefix_get_quaternion_double(cursor, bits, parts);
    for (int i = 0; i < 4; i++) out[i] = (float)parts[i];
}

static inline struct Prefix_time Prefix_get_time(struct Prefix_cursor *cursor, uint32_t unit) {
    const uint64_t seconds_before_1970 = UINT64_C(62135596800);
    uint64_t fraction = Prefix_get_unsigned(cursor, 64);
    uint64_t seconds = Prefix_get_unsigned(cursor, 64);
    struct Prefix_time instant = {(int64_t)(seconds - seconds_before_1970), (int32_t)(fraction * unit)};
    Prefix_require(cursor, fraction < 1000000000 / unit);
    return instant;
}

static inline int64_t Prefix_get_duration(struct Prefix_cursor *cursor, int bits, int64_t unit) {
    int64_t count = Prefix_get_signed(cursor, bits);
    Prefix_require(cursor, count >= INT64_MIN / unit && count <= INT64_MAX / unit);
    return cursor->failed ? 0 : count * unit;
}

static inline struct Prefix_bytes Prefix_get_bytes(struct Prefix_cursor *cursor) {
    struct Prefix_cursor blob = Prefix_blob(cursor);
    struct Prefix_bytes bytes = {blob.at, blob.left};
    return bytes;
}

static inline struct Prefix_text Prefix_get_string(struct Prefix_cursor *cursor) {
    struct Prefix_cursor blob = Prefix_blob(cursor);
    struct Prefix_text text = {(const char *)blob.at, blob.left};
    return text;
}

/* Compares the keys of two valid rows of a map. A key is a string if it has no bits. */
static inline bool Prefix_keys_ascend(struct Prefix_cursor first, struct Prefix_cursor second, size_t lane_bytes, int bits, bool is_signed) {
    Prefix_begin(&first, lane_bytes);
    Prefix_begin(&second, lane_bytes);
    if (is_signed) return Prefix_get_signed(&first, bits) < Prefix_get_signed(&second, bits);
    if (bits > 0) return Prefix_get_unsigned(&first, bits) < Prefix_get_unsigned(&second, bits);
    struct Prefix_bytes a = Prefix_get_bytes(&first);
    struct Prefix_bytes b = Prefix_get_bytes(&second);
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order < 0 || (order == 0 && a.size < b.size);
}

/* Reads a key from each snapshot, and says which of the two hold the entity that comes first. An old generation comes before a new one. */
static inline void Prefix_pair_keys(struct Prefix_changes *keys, unsigned types, bool *in_earlier, bool *in_later) {
    const struct Prefix_snapshot *earlier = &keys->earlier;
    const struct Prefix_snapshot *later = &keys->later;
    *in_earlier = Prefix_key(&keys->earlier, types);
    *in_later = Prefix_key(&keys->later, types);
    if (!*in_earlier || !*in_later) return;
    *in_earlier = earlier->type != later->type ? earlier->type < later->type : earlier->id <= later->id;
    *in_later = !*in_earlier || (earlier->type == later->type && earlier->id == later->id && earlier->generation == later->generation);
}

static inline bool Prefix_same(const uint8_t *first, const uint8_t *first_end, const uint8_t *second, const uint8_t *second_end) {
    return first_end - first == second_end - second && memcmp(first, second, (size_t)(first_end - first)) == 0;
}

/* Passes over one field of two valid bodies, and compares its bytes. */
static inline bool Prefix_differs(struct Prefix_changes *bodies, size_t lane_bytes, int blobs) {
    struct Prefix_cursor *earlier = &bodies->earlier.rest;
    struct Prefix_cursor *later = &bodies->later.rest;
    const uint8_t *earlier_blobs = earlier->at;
    const uint8_t *later_blobs = later->at;
    bool lanes_differ = memcmp(earlier->lane, later->lane, lane_bytes) != 0;
    earlier->lane += lane_bytes;
    later->lane += lane_bytes;
    for (int i = 0; i < blobs; i++) {
        Prefix_blob(earlier);
        Prefix_blob(later);
    }
    return lanes_differ || !Prefix_same(earlier_blobs, earlier->at, later_blobs, later->at);
}

/* These blend two values, from the first at t = 0 to the second at 1. */
static inline double Prefix_blend_linear(double from, double to, double t) {
    return from == to ? from : from + (to - from) * t;
}

/* Takes the shorter way round, so the result may lie outside the first turn. */
static inline double Prefix_blend_angle(double from, double to, double t, double turn) {
    return from + (to - from - turn * floor((to - from) / turn + 0.5)) * t;
}

/* Rounds, and never goes past either end. */
static inline uint64_t Prefix_blend_unsigned(uint64_t from, uint64_t to, double t) {
    if (t >= 1) return to;
    if (!(t > 0)) return from;
    uint64_t distance = from < to ? to - from : from - to;
    uint64_t part = (uint64_t)((double)distance * t + 0.5);
    if (part > distance) part = distance;
    return from < to ? from + part : from - part;
}

static inline int64_t Prefix_blend_signed(int64_t from, int64_t to, double t) {
    const uint64_t sign = UINT64_C(1) << 63;
    return (int64_t)(Prefix_blend_unsigned((uint64_t)from ^ sign, (uint64_t)to ^ sign, t) ^ sign);
}

/* Takes the shorter way, and normalizes the result. */
static inline void Prefix_blend_quaternion_double(const double from[4], const double to[4], double t, double out[4]) {
    double dot = 0;
    double squares = 0;
    for (int i = 0; i < 4; i++) dot += from[i] * to[i];
    for (int i = 0; i < 4; i++) {
        out[i] = Prefix_blend_linear(from[i], dot < 0 ? -to[i] : to[i], t);
        squares += out[i] * out[i];
    }
    for (int i = 0; i < 4 && squares > 0; i++) out[i] /= sqrt(squares);
}

static inline void Prefix_blend_quaternion_float(const float from[4], const float to[4], double t, float out[4]) {
    const double wide_from[4] = {from[0], from[1], from[2], from[3]};
    const double wide_to[4] = {to[0], to[1], to[2], to[3]};
    double parts[4];
    Prefix_blend_quaternion_double(wide_from, wide_to, t, parts);
    for (int i = 0; i < 4; i++) out[i] = (float)parts[i];
}
