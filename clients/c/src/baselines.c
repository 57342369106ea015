#include "baselines.h"

void td_forget_baselines(td_buffer *baselines, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++) {
        td_release(TD_ITEMS(*baselines, td_baseline)[i].state);
        td_memo_release(baselines->heap, TD_ITEMS(*baselines, td_baseline)[i].memo);
    }
    td_erase(baselines, first * sizeof(td_baseline), count * sizeof(td_baseline));
}

void td_baselines_free(td_buffer *baselines) {
    td_forget_baselines(baselines, 0, td_baseline_count(baselines));
    td_buffer_free(baselines);
}

size_t td_baselines_before(const td_buffer *baselines, uint64_t target) {
    size_t count = 0;
    while (count < td_baseline_count(baselines) && td_baseline_at(baselines, count)->target < target) count++;
    return count;
}

uint64_t td_newest_baseline(const td_buffer *baselines) {
    size_t count = td_baseline_count(baselines);
    return count ? td_baseline_at(baselines, count - 1)->target : 0;
}

bool td_has_baseline(const td_buffer *baselines, uint64_t target) {
    return td_baselines_before(baselines, target) < td_baselines_before(baselines, target + 1);
}
