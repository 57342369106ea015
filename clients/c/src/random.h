#ifndef TD_RANDOM_H
#define TD_RANDOM_H

#include "base.h"

/* Ids need to differ, and need not be secret. So they are a seed's multiples, well stirred. */
typedef struct td_random {
    uint64_t state;
    uint64_t (*source)(void *context);
    void *context;
} td_random;

static inline uint64_t td_random_next(td_random *random) {
    if (random->source) return random->source(random->context);
    random->state += 0x9e3779b97f4a7c15u;
    uint64_t x = random->state;
    for (int round = 0; round < 3; round++) x = (x ^ x >> 32) * 0xd6e8feb86659fd93u;
    return x ^ x >> 32;
}

#endif
