#include "entities.h"

#include <inttypes.h>
#include <stdio.h>

#include "every_kind.h"
#include "evolved.h"
#include "nested.h"

static void print_change(unsigned kind, unsigned type, uint64_t id, uint32_t generation, const void *differs, size_t size) {
    static const char *const kinds[] = {"created", "changed", "removed"};
    printf("%s %u %" PRIu64 " %" PRIu32, kinds[kind], type, id, generation);
    for (size_t field = 0; field < size; field++) {
        if (((const bool *)differs)[field]) printf(" %zu", field);
    }
    putchar('\n');
}

static void print_entity(const char *label, const struct nested_entity *entity) {
    printf("%s %" PRIu64, label, entity->id);
    if (entity->type == NESTED_TYPE_COIN) {
        printf(" coin %" PRId32 " %" PRId32 "\n", entity->as.coin.x, entity->as.coin.y);
        return;
    }
    const struct nested_hero *hero = &entity->as.hero;
    printf(" hero %.6f %" PRId32 " '%.*s' %zu\n", hero->depth, hero->health, (int)hero->name.size, hero->name.data,
           hero->bag.count);
}

static void print_values(const struct nested_change *change) {
    print_entity("old", &change->old);
    print_entity("now", &change->entity);
}

#define PRINT_CHANGES(game, after_each)                                                                                          \
    do {                                                                                                                         \
        struct game##_changes changes;                                                                                           \
        struct game##_change c;                                                                                                  \
        if (!game##_compare(&changes, earlier.data, earlier.size, later.data, later.size)) puts("error malformed");              \
        while (game##_next_change(&changes, &c)) {                                                                               \
            print_change(c.kind, c.entity.type, c.entity.id, c.entity.generation, &c.differs, sizeof c.differs);                 \
            after_each(&c);                                                                                                      \
        }                                                                                                                        \
    } while (0)

void print_changes(int game, td_bytes earlier, td_bytes later) {
    if (game == 0) PRINT_CHANGES(nested, print_values);
    if (game == 1) PRINT_CHANGES(every_kind, (void));
    if (game == 2) PRINT_CHANGES(evolved, (void));
}

void print_blends(const td_frame *frame) {
    struct nested_changes changes;
    struct nested_entity entity;
    nested_compare(&changes, frame->earlier.data, frame->earlier.size, frame->later.data, frame->later.size);
    while (nested_next_blend(&changes, frame->t, &entity)) print_entity("blend", &entity);
}
