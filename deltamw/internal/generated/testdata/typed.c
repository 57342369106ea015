#include "game.h"
#include "input.h"

#include <inttypes.h>

static void check(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "wrong: %s\n", what);
    exit(1);
}

static bool is(struct game_text text, const char *want) {
    return text.size == strlen(want) && memcmp(text.data, want, text.size) == 0;
}

static bool about(double got, double want) {
    return fabs(got - want) < 1e-3;
}

/* The player refers to its line's bytes, which therefore stay. */
static struct game_player read_player(void) {
    size_t size = 0;
    const uint8_t *state = read_hex_line(&size);
    struct game_snapshot snapshot;
    struct game_entity entity;
    memset(&entity, 0, sizeof entity);
    check(game_open(&snapshot, state, size) && game_next(&snapshot, &entity), "the snapshot");
    check(entity.type == GAME_TYPE_PLAYER && entity.id == UINT64_MAX - 1 && entity.generation == 7, "the key");
    return entity.as.player;
}

static void check_collections(struct game_player player) {
    struct game_player_bag stack;
    check(player.bag.count == 2 && game_next_player_bag_list(&player.bag, &stack) && is(stack.item, "ore"), "the first item");
    check(game_next_player_bag_list(&player.bag, &stack) && stack.weight == 4, "the second item");
    check(!game_next_player_bag_list(&player.bag, &stack), "the end of the list");
    struct game_text name;
    int32_t score;
    check(game_next_player_scores_list(&player.scores, &name, &score) && is(name, "\uff21") && score == -1, "the first entry");
    check(game_next_player_scores_list(&player.scores, &name, &score) && is(name, "🎲") && score == 6, "the second entry");
    check(player.visited.count == 1, "the set");
}

int main(void) {
    struct game_player first = read_player();
    struct game_player second = read_player();
    check(is(first.name, "\ufeffZoë 🎲") && first.position[0] == -10 && first.yaw == 337.5f && first.hit_points == -10, "plain values");
    check(first.aim.present && first.aim.value == 3 && !second.aim.present && is(first.held.value.item, "axe"), "nested values");
    check(first.joined.seconds == 981173106 && first.joined.nanoseconds == 7000000 && first.reload == 1500000000, "the times");
    check_collections(first);

    struct game_player half = game_interpolate_player(&first, &second, 0.5);
    check(half.position[0] == 0 && half.position[1] == 0.75f && half.held.value.weight == 3, "linear blends");
    check(half.yaw == 360 && half.heading == -10, "angles");
    check(about(half.rotation[2], 0.7071) && about(half.rotation[3], 0.7071) && about(half.exact[2], 0.3162), "rotations");
    check(half.hit_points == 1 && half.gold == UINT64_MAX - 5, "integers");
    check(half.frame == 1 && half.aim.value == 3 && is(half.held.value.item, "axe"), "what is kept");
    check(!game_interpolate_player(&second, &first, 0.5).aim.present, "a hidden value");
    check(game_interpolate_player(&first, &second, 2).hit_points == 11, "an integer past the end");
    check_collections(half);

    struct game_bytes schema = game_canonical_bytes();
    printf("%" PRIx64 " ", GAME_SCHEMA_HASH);
    for (size_t i = 0; i < schema.size; i++) printf("%02x", schema.data[i]);
    printf("\n");
    return 0;
}
