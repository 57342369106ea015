/* The client's side of docs/spec/session-format.md: it proves who it is on each new channel, and notices a dead one. */
#ifndef TD_GREETER_H
#define TD_GREETER_H

#include "wire.h"

typedef struct td_greeter {
    td_env *env;
    uint8_t tag[8], token[16];
    bool welcomed; /* On the present channel. */
    bool has_met;  /* A packet of the protocol has come, on any channel. */
    bool alive_due;
    td_time started_at, greeted_at, heard_at, probed_at;
} td_greeter;

enum td_verdict { TD_PASS_ON, TD_TAKEN, TD_WELCOME, TD_DIAL_AGAIN, TD_REFUSED, TD_FULL, TD_OTHER_VERSION };

void td_greeter_start(td_greeter *g, uint64_t tag);
enum td_verdict td_greeter_handle(td_greeter *g, td_bytes packet);

/* Reports whether the channel has been silent for too long. */
bool td_greeter_gives_up(td_greeter *g);

/* Writes a packet of its own if one is due, and returns its size or zero. */
size_t td_greeter_next(td_greeter *g, uint8_t packet[TD_MIN_PACKET], td_lane *lane);

#endif
