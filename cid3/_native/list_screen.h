/* Finds, in single precision and with AVX2, the stretch of a sorted list where the best cut can lie.
 *
 * A state is four or eight integers: the weight of each class on one side of a cut, then the side's total,
 * in units of 2^-30 of the node's weight. Integers add without error, so a gain is off only by the
 * rounding of each weight and by the logarithm; see cid3_screen_error. */
#ifndef CID3_LIST_SCREEN_H
#define CID3_LIST_SCREEN_H

#include <math.h>

#include "logarithms.h"

#define CID3_SCREEN_UNIT 1073741824.0

/* What all the lists of a node share. The scratch arrays have room for n_items + 64 positions. */
typedef struct {
    const int32_t *items; /* a state for each item */
    int width, step;      /* the integers in a state; the entries in a block, a multiple of four */
    double error;
    int32_t *lefts, *starts;
    float *bounds, *costs;
} cid3_screen;

/* Positions in a list, which count the entries that go left, and bounds on the best gain among them. */
typedef struct {
    ptrdiff_t first, last;
    double at_least, at_most;
} cid3_window;

/* In bits. The logarithm's error of 3e-5 acts on weights that add up to at most 4. Rounding moves the
 * weights by d = n_items / 2^31 in all, and each of a gain's four sums of x log2 x by under 35 d. */
static inline double cid3_screen_error(ptrdiff_t n_items) { return 1.5e-4 + 6.6e-8 * n_items; }

#if CID3_X86_64

/* Of a weight in units, as a share of the node's. */
CID3_INLINE __m256 cid3_log2_share(__m256 x) { return cid3_rough_log2(x, _mm256_set1_epi32((127 + 30) << 23)); }

CID3_INLINE __m256 cid3_rough_xlogx(__m256i units) {
    __m256 x = _mm256_cvtepi32_ps(units);
    return _mm256_mul_ps(x, cid3_log2_share(x));
}

/* The terms of the cost with `left` and `right` on the two sides; they add up to the cost. */
CID3_INLINE __m256 cid3_rough_terms(__m256i left, __m256i right, const int width) {
    if (width == 4) /* Both sides fit in one vector. */
        return _mm256_mul_ps(cid3_rough_xlogx(_mm256_inserti128_si256(left, _mm256_castsi256_si128(right), 1)),
                             _mm256_setr_ps(-1, -1, -1, 1, -1, -1, -1, 1));
    return _mm256_mul_ps(_mm256_add_ps(cid3_rough_xlogx(left), cid3_rough_xlogx(right)),
                         _mm256_setr_ps(-1, -1, -1, -1, -1, -1, -1, 1));
}

CID3_AVX2 inline __m128 cid3_four_sums(__m256 a, __m256 b, __m256 c, __m256 d) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
}

CID3_AVX2 inline float cid3_lowest(__m128 four) {
    four = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ps(four, _mm_movehdup_ps(four)));
}

/* Shifting the entry drops its flag. */
CID3_INLINE __m256i cid3_add_item(__m256i state, const int32_t *items, uint32_t entry, const int width) {
    if (width == 8) return _mm256_add_epi32(state, CID3_LOAD((const char *)items + (entry << 5)));
    __m128i item = _mm_loadu_si128((const __m128i *)((const char *)items + (entry << 4)));
    return _mm256_castsi128_si256(_mm_add_epi32(_mm256_castsi256_si128(state), item));
}

/* Notes the state at the start of each block, and returns that of the whole list. */
CID3_INLINE __m256i cid3_add_blocks(const cid3_screen *screen, const uint32_t *entries, ptrdiff_t n,
                                    const int width) {
    const int32_t *items = screen->items;
    const ptrdiff_t step = screen->step;
    int32_t *left = screen->lefts;
    __m256i state = _mm256_setzero_si256();
    ptrdiff_t i = 0;
    for (; i + step <= n; left += 8) {
        CID3_STORE(left, state);
        for (ptrdiff_t end = i + step; i < end; i += 4)
#pragma GCC unroll 4
            for (int j = 0; j < 4; j++) state = cid3_add_item(state, items, entries[i + j], width);
    }
    CID3_STORE(left, state);
    for (; i < n; i++) state = cid3_add_item(state, items, entries[i], width);
#pragma GCC unroll 4
    for (int j = 1; j <= 4; j++) CID3_STORE(left + 8 * j, state);
    return state;
}

/* The two states at a block's edge, and their logarithms. With a width of 4, `left` holds both. */
typedef struct {
    __m256 left, right, log_left, log_right;
} cid3_edge;

CID3_INLINE cid3_edge cid3_edge_at(const int32_t *state, __m256i known, const int width) {
    __m256i left = CID3_LOAD(state), right = _mm256_sub_epi32(known, left);
    if (width == 4) left = _mm256_inserti128_si256(left, _mm256_castsi256_si128(right), 1);
    __m256 x = _mm256_cvtepi32_ps(left), y = _mm256_cvtepi32_ps(right);
    return (cid3_edge){x, y, cid3_log2_share(x), cid3_log2_share(y)};
}

/* Terms whose sum no cut between two edges undercuts. The entries outside the block cost what they do alone.
 * On either side, each unit of a class inside adds at least log2(the side's weight without the block / that
 * class's weight with it), because the cost is concave and other classes only make adding one dearer. */
CID3_INLINE __m256 cid3_bound_terms(cid3_edge start, cid3_edge end, const int width) {
    const __m256 zero = _mm256_setzero_ps();
    __m256 inside = _mm256_max_ps(_mm256_sub_ps(end.left, start.left), zero), outside, price;
    if (width == 4) {
        __m256 logs = _mm256_blend_ps(start.log_left, end.log_left, 0xf0), totals = _mm256_permute_ps(logs, 0xff);
        outside = _mm256_mul_ps(_mm256_blend_ps(start.left, end.left, 0xf0), _mm256_sub_ps(totals, logs));
        price = _mm256_sub_ps(totals, _mm256_blend_ps(end.log_left, start.log_left, 0xf0));
        price = _mm256_min_ps(price, _mm256_permute2f128_ps(price, price, 1));
    } else {
        __m256 left_total = _mm256_permutevar8x32_ps(start.log_left, _mm256_set1_epi32(7));
        __m256 right_total = _mm256_permutevar8x32_ps(end.log_right, _mm256_set1_epi32(7));
        outside = _mm256_fmadd_ps(start.left, _mm256_sub_ps(left_total, start.log_left),
                                  _mm256_mul_ps(end.right, _mm256_sub_ps(right_total, end.log_right)));
        price = _mm256_min_ps(_mm256_sub_ps(left_total, end.log_left), _mm256_sub_ps(right_total, start.log_right));
    }
    return _mm256_fmadd_ps(inside, _mm256_max_ps(price, zero), outside);
}

/* Fills `bounds`, four blocks at a time, and returns the lowest. */
CID3_INLINE float cid3_bound_blocks(const cid3_screen *screen, ptrdiff_t n_blocks, __m256i known, const int width) {
    cid3_edge start = cid3_edge_at(screen->lefts, known, width);
    __m128 lowest = _mm_set1_ps(INFINITY);
    for (ptrdiff_t b = 0; b < n_blocks; b += 4) {
        __m256 terms[4];
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            cid3_edge end = cid3_edge_at(screen->lefts + 8 * (b + j + 1), known, width);
            terms[j] = cid3_bound_terms(start, end, width);
            start = end;
        }
        __m128 bounds = cid3_four_sums(terms[0], terms[1], terms[2], terms[3]);
        _mm_storeu_ps(screen->bounds + b, bounds);
        lowest = _mm_min_ps(lowest, bounds);
    }
    return cid3_lowest(lowest);
}

/* Writes the costs of a block's cuts, four at a time, and returns the lowest of those in `sure`. */
CID3_INLINE float cid3_cost_block(const cid3_screen *screen, const uint32_t *entries, ptrdiff_t n, ptrdiff_t block,
                                  __m256i known, const cid3_window *sure, ptrdiff_t *n_fours, const int width) {
    const __m128 none = _mm_set1_ps(INFINITY);
    const __m128i first = _mm_set1_epi32((int)sure->first), last = _mm_set1_epi32((int)sure->last);
    ptrdiff_t i = block * screen->step, end = i + screen->step < n ? i + screen->step : n;
    __m256i left = CID3_LOAD(screen->lefts + 8 * block);
    __m128 lowest = none;
    for (; i < end; i += 4) {
        __m256 terms[4];
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            terms[j] = cid3_rough_terms(left, _mm256_sub_epi32(known, left), width);
            left = cid3_add_item(left, screen->items, entries[i + j < n ? i + j : n - 1], width);
        }
        __m128i positions = _mm_add_epi32(_mm_set1_epi32((int)i), _mm_setr_epi32(0, 1, 2, 3));
        __m128i is_cut = _mm_and_si128(_mm_loadu_si128((const __m128i *)(entries + i)),
                                       _mm_cmpgt_epi32(_mm_set1_epi32((int)n), positions));
        __m128i unsure = _mm_or_si128(_mm_cmpgt_epi32(first, positions), _mm_cmpgt_epi32(positions, last));
        __m128 costs = cid3_four_sums(terms[0], terms[1], terms[2], terms[3]);
        costs = _mm_blendv_ps(none, costs, _mm_castsi128_ps(is_cut));
        lowest = _mm_min_ps(lowest, _mm_blendv_ps(costs, none, _mm_castsi128_ps(unsure)));
        _mm_storeu_ps(screen->costs + 4 * *n_fours, costs);
        screen->starts[(*n_fours)++] = (int32_t)i;
    }
    return cid3_lowest(lowest);
}

CID3_INLINE void cid3_narrow_by_width(const cid3_screen *screen, const uint32_t *entries, ptrdiff_t n,
                                      cid3_window *window, const int width) {
    const __m256i known = cid3_add_blocks(screen, entries, n, width);
    const __m256 all = cid3_rough_terms(known, _mm256_setzero_si256(), width);
    const double before = _mm_cvtss_f32(cid3_four_sums(all, all, all, all));
    const float margin = 2 * screen->error * CID3_SCREEN_UNIT;
    float limit = before - (window->at_least - screen->error) * CID3_SCREEN_UNIT, sure = INFINITY;

    ptrdiff_t n_blocks = ((uint32_t)n + screen->step - 1) / (uint32_t)screen->step, n_fours = 0;
    if (cid3_bound_blocks(screen, n_blocks, known, width) > limit) n_blocks = 0;
    for (ptrdiff_t b = 0; b < n_blocks; b += 4) {
        int open = _mm_movemask_ps(_mm_cmple_ps(_mm_loadu_ps(screen->bounds + b), _mm_set1_ps(limit)));
        for (; open; open &= open - 1) {
            float cost = cid3_cost_block(screen, entries, n, b + cid3_lowest_bit(open), known, window, &n_fours, width);
            sure = cost < sure ? cost : sure;
        }
        limit = sure + margin < limit ? sure + margin : limit;
    }

    window->first = n, window->last = -1;
    __m128 lowest = _mm_set1_ps(INFINITY);
    for (ptrdiff_t four = 0; four < n_fours; four++) {
        __m128 costs = _mm_loadu_ps(screen->costs + 4 * four);
        int close = _mm_movemask_ps(_mm_cmple_ps(costs, _mm_set1_ps(limit)));
        if (!close) continue;
        if (window->last < 0) window->first = screen->starts[four] + cid3_lowest_bit(close);
        window->last = screen->starts[four] + cid3_highest_bit(close);
        lowest = _mm_min_ps(lowest, costs);
    }
    window->at_most = (before - cid3_lowest(lowest)) / CID3_SCREEN_UNIT + screen->error;
    double reached = (before - sure) / CID3_SCREEN_UNIT - screen->error;
    if (reached > window->at_least) window->at_least = reached;
}

/* `window` comes with positions whose cuts are sure to be admissible, and the least gain of interest. It
 * leaves with every position that may gain that much, and more if one of those cuts is sure to. */
CID3_AVX2 void cid3_narrow(const cid3_screen *screen, const uint32_t *entries, ptrdiff_t n, cid3_window *window) {
    if (screen->width == 4) cid3_narrow_by_width(screen, entries, n, window, 4);
    else cid3_narrow_by_width(screen, entries, n, window, 8);
}

#else
#define cid3_narrow(...) ((void)0)
#endif
#endif
