/* What both examples do with a connection: print each message, and send an input for each state. */
#ifndef GAME_H
#define GAME_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "tickdelta.h"

enum { INPUT_STREAM = 2, FRAME_MILLISECONDS = 16 };

static inline td_time now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * TD_SECOND + t.tv_nsec / 1000;
}

static inline void quit(const char *problem) {
    fprintf(stderr, "%s\n", problem);
    exit(EXIT_FAILURE);
}

static inline td_client *new_client(td_config config) {
    static char memory[TD_DEFAULT_MEMORY];
    td_client *client;
    const char *problem;
    if (getentropy(&config.seed, sizeof config.seed) != 0) quit("there is no randomness for a seed");
    if (td_client_init(&client, memory, sizeof memory, &config, &problem) != TD_OK) quit(problem);
    return client;
}

static inline void play_frame(td_client *client) {
    td_message message;
    while (td_receive(client, &message) == TD_OK) {
        printf("stream %u, tick %" PRIu32 ": %zu bytes\n", message.stream, message.tick, message.bytes.size);
        if (message.delivery == TD_LATEST) td_send_input(client, INPUT_STREAM, message.tick, "north", 5);
    }
}

/* Says why the game has ended, and returns the exit status. */
static inline int report_end(const td_client *client) {
    td_bytes reason = td_close_reason(client);
    printf("%s: ", td_error(client) == TD_OK ? "the connection broke" : td_error_detail(client));
    for (size_t i = 0; i < reason.size; i++) putchar(reason.data[i] >= ' ' && reason.data[i] <= '~' ? reason.data[i] : '?');
    putchar('\n');
    return td_error(client) == TD_PEER_CLOSED ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
