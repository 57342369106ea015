/* Prints the values of each snapshot, which it reads as a line of hex. */
#include "game.h"
#include "input.h"

#include <inttypes.h>

static void dump_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    printf("%" PRIu64 " ", bits);
}

static void dump_hex(const void *data, size_t size) {
    printf("x");
    for (size_t i = 0; i < size; i++) printf("%02x", ((const uint8_t *)data)[i]);
    printf(" ");
}

#define DUMP_bool(v) printf((v) ? "true " : "false ")
#define DUMP_int(v) printf("%" PRId64 " ", (int64_t)(v))
#define DUMP_uint(v) printf("%" PRIu64 " ", (uint64_t)(v))
#define DUMP_float32 dump_double
#define DUMP_float64 dump_double
#define DUMP_quantized dump_double
#define DUMP_angle dump_double
#define DUMP_quaternion(v) for (int part = 0; part < 4; part++) dump_double((v)[part])
#define DUMP_string(v) dump_hex((v).data, (v).size)
#define DUMP_bytes(v) for (size_t at = 0; at < (v).size; at++) DUMP_uint((v).data[at])
#define DUMP_time(v) printf("%" PRId64 "+%" PRId32 " ", (v).seconds, (v).nanoseconds)
#define DUMP_duration DUMP_int

#include "dump_types.h"

int main(void) {
    size_t size;
    for (uint8_t *state; (state = read_hex_line(&size)) != NULL; free(state)) {
        struct game_snapshot snapshot;
        struct game_entity entity;
        if (!game_open(&snapshot, state, size)) printf("malformed");
        while (game_next(&snapshot, &entity)) {
            printf("%d %" PRIu64 " %" PRIu32 " ", (int)entity.type, entity.id, entity.generation);
            dump(&entity);
        }
        printf("\n");
    }
    return 0;
}
