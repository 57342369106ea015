/*
 * Plays a session on UDP to a port of this machine, loses a tenth of the datagrams each way, and changes its socket once.
 * It prints the sum of each message, and answers each state with an input and a message that have its tick.
 * It ends with its standard input. Usage: udp_player PORT [FILE OF CANONICAL BYTES]
 */
#define _DEFAULT_SOURCE

#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../examples/game.h"

enum { LARGEST = 1200, ECHO_STREAM = 3, STATES_BEFORE_MOVE = 20 };

static bool is_lost(void) { return rand() % 10 == 0; }

static int dial(td_client *client, const char *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(port))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0) quit("there is no socket");
    td_attach(client, (td_lanes){.unreliable = LARGEST}, now());
    return fd;
}

static uint32_t fnv(td_bytes bytes) {
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < bytes.size; i++) sum = (sum ^ bytes.data[i]) * 16777619u;
    return sum;
}

/* Returns how many states there were. */
static int answer_messages(td_client *client) {
    int states = 0;
    for (td_message m; td_receive(client, &m) == TD_OK;) {
        char text[32];
        size_t size = (size_t)snprintf(text, sizeof text, "tick %" PRIu32, m.tick);
        printf("%u %" PRIu32 " %" PRIu32 "\n", m.stream, m.tick, fnv(m.bytes));
        if (m.delivery != TD_LATEST) continue;
        td_send_input(client, INPUT_STREAM, m.tick, text, size);
        td_send(client, ECHO_STREAM, m.tick, text, size);
        states++;
    }
    return states;
}

int main(int argc, char **argv) {
    static uint8_t schema[1 << 16];
    td_stream_config world = {.stream = 1, .schema = {schema, 0}};
    FILE *file = argc > 2 ? fopen(argv[2], "rb") : NULL;
    if (file) world.schema.size = fread(schema, 1, sizeof schema, file);
    if (file) fclose(file);

    td_client *client = new_client((td_config){.session = true, .streams = &world, .stream_count = 1});
    int fd = -1;
    bool has_moved = false;
    for (int states = 0; td_get_state(client) != TD_STATE_ENDED; states += answer_messages(client)) {
        for (td_packet packet; td_next_packet(client, now(), &packet);) {
            if (!is_lost()) send(fd, packet.bytes.data, packet.bytes.size, 0);
        }
        bool moves = !has_moved && states >= STATES_BEFORE_MOVE;
        if (moves || td_next_dial(client, now())) {
            int old = fd;
            fd = dial(client, argv[1]);
            if (old >= 0) close(old);
            has_moved |= moves;
        }
        uint8_t datagram[2048];
        td_time wait = (td_deadline(client) - now()) / TD_MILLISECOND + 1;
        struct pollfd readable[2] = {{.fd = fd, .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
        if (poll(readable, 2, wait < 0 ? 0 : wait > 1000 ? 1000 : (int)wait) <= 0) continue;
        if (readable[1].revents) return EXIT_SUCCESS;
        ssize_t size = recv(fd, datagram, sizeof datagram, 0);
        if (size > 0 && !is_lost()) td_handle(client, datagram, (size_t)size, now());
    }
    return report_end(client);
}
