/*
 * Decodes a file of payloads several times. It prints the fewest nanoseconds of CPU, and the size of all that was rebuilt.
 * The file has these, each behind its length: a schema, the codec's number and the lag, and the payloads. A lag of 0 is a stream.
 */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../src/receiver.h"

enum { PASSES = 3, LIMIT = 1 << 20, MOST_LAG = 8 };

static char memory[64 << 20];
static uint8_t file[64 << 20];

static int64_t thread_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static size_t decode_states(td_heap *heap, const td_format *format, size_t lag, td_reader payloads) {
    td_baseline held[MOST_LAG] = {{0}};
    size_t total = 0;
    for (size_t i = 0; payloads.left > 0; i++) {
        td_baseline *base = &held[i % lag];
        td_delta delta = {format->schema, td_shared_bytes(base->state), base->memo, td_read_blob(&payloads), LIMIT};
        td_buffer state = td_buffer_on(heap);
        td_memo *memo = NULL;
        if (td_decoder_of(format)(&delta, &state, &memo) != TD_OK) abort();
        total += state.size;
        td_release(base->state);
        td_memo_release(heap, base->memo);
        base->state = td_share(&state);
        base->memo = memo;
    }
    return total;
}

static size_t decode_blocks(td_heap *heap, td_reader payloads) {
    td_sequence *sequence = td_sequence_new(heap);
    td_block block = td_block_on(heap);
    size_t total = 0;
    while (payloads.left > 0) {
        if (td_sequence_decode(sequence, &block, td_read_blob(&payloads), LIMIT) != TD_OK) abort();
        total += block.bytes.size;
    }
    return total;
}

int main(int argc, char **argv) {
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!input) return EXIT_FAILURE;
    td_reader payloads = td_reader_on(td_span(file, fread(file, 1, sizeof file, input)));
    fclose(input);
    td_bytes canonical = td_read_blob(&payloads);
    td_bytes settings = td_read_blob(&payloads);
    int64_t best = INT64_MAX;
    size_t total = 0;
    for (int pass = 0; pass < PASSES; pass++) {
        td_heap *heap = td_heap_init(memory, sizeof memory);
        td_schema *schema = NULL;
        td_schema_parse(heap, canonical, &schema);
        td_format format = {.codec = (enum td_codec)settings.data[0], .schema = schema};
        int64_t started = thread_time();
        total = settings.data[1] ? decode_states(heap, &format, settings.data[1], payloads) : decode_blocks(heap, payloads);
        int64_t taken = thread_time() - started;
        best = TD_MIN(best, taken);
    }
    printf("%" PRId64 " %zu\n", best, total);
    return EXIT_SUCCESS;
}
