/* A quick upper bound on the gain of a short sorted list, in single precision, with AVX2.
 *
 * A state is four or eight integers: the weight of each class on one side of a cut, then the side's total,
 * in units of 2^-30 of the node's weight. Integers add without error, so the bound is off only by the
 * rounding of each weight and by the logarithm; see CID3_SCREEN_ERROR. */
#ifndef CID3_SCREEN_H
#define CID3_SCREEN_H

#include "vector.h"

#define CID3_SCREEN_ITEMS 1024
#define CID3_SCREEN_CLASSES 7
#define CID3_SCREEN_UNIT 1073741824.0
/* In bits. Each of the 24 terms of a gain is within 1024 half units, 5e-7, of its true weight, which moves
 * x log2 x by at most 1.1e-5. The logarithm's error of 3e-5 acts on weights that add up to at most 4. */
#define CID3_SCREEN_ERROR 5e-4

#if defined(__GNUC__) && defined(__x86_64__)

CID3_AVX2 inline __m256 cid3_rough_xlogx(__m256i units) {
    __m256 x = _mm256_cvtepi32_ps(units);
    __m256i bits = _mm256_castps_si256(x);
    /* The bits of a float, read as an integer, are its logarithm but for a curve in the mantissa. */
    __m256 line = _mm256_cvtepi32_ps(_mm256_sub_epi32(bits, _mm256_set1_epi32((127 + 30) << 23)));
    __m256 m = _mm256_cvtepi32_ps(_mm256_and_si256(bits, _mm256_set1_epi32(0x7fffff)));
    m = _mm256_mul_ps(m, _mm256_set1_ps(0x1p-23f));
    __m256 curve = _mm256_fmadd_ps(m, _mm256_set1_ps(0.04526690f), _mm256_set1_ps(-0.19351345f));
    curve = _mm256_fmadd_ps(m, curve, _mm256_set1_ps(0.41524326f));
    curve = _mm256_fmadd_ps(m, curve, _mm256_set1_ps(-0.70886455f));
    curve = _mm256_fmadd_ps(m, curve, _mm256_set1_ps(0.44187984f));
    return _mm256_mul_ps(x, _mm256_fmadd_ps(line, _mm256_set1_ps(0x1p-23f), _mm256_mul_ps(m, curve)));
}

/* The terms of the cost with `left` and `right` on the two sides; they add up to the cost. */
CID3_AVX2 inline __attribute__((always_inline)) __m256 cid3_rough_terms(__m256i left, __m256i right,
                                                                        const int width) {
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

CID3_AVX2 inline __attribute__((always_inline)) double cid3_screen(
        const uint32_t *entries, ptrdiff_t n, const int32_t *items, const int width, const int step) {
    __m256i lefts[CID3_SCREEN_ITEMS + 5], known = _mm256_setzero_si256();
    ptrdiff_t n_steps = 0, i = 0;
    lefts[0] = known;
#define CID3_ADD_ITEM(i) { \
        const int32_t *item = items + (entries[i] & 0x7fffffff) * (size_t)width; \
        known = _mm256_add_epi32(known, CID3_LOAD(item)); }
    for (; i + step <= n; i += step) {
#pragma GCC unroll 4
        for (int j = 0; j < step; j++) CID3_ADD_ITEM(i + j)
        lefts[++n_steps] = known;
    }
    if (i < n) n_steps++;
    for (; i < n; i++) CID3_ADD_ITEM(i)
    for (int j = 0; j < 5; j++) lefts[n_steps + j] = known;

    /* With a step above 1, the entries inside it are left out of both sides, which can only lower the cost. */
    __m128 lowest = _mm_set1_ps(1e30f);
    for (ptrdiff_t s = 0; s < n_steps; s += 4) {
#define CID3_TERMS(j) cid3_rough_terms(lefts[s + j], _mm256_sub_epi32(known, lefts[s + j + (step > 1)]), width)
        lowest = _mm_min_ps(lowest, cid3_four_sums(CID3_TERMS(0), CID3_TERMS(1), CID3_TERMS(2), CID3_TERMS(3)));
    }
    lowest = _mm_min_ps(lowest, _mm_movehl_ps(lowest, lowest));
    lowest = _mm_min_ps(lowest, _mm_movehdup_ps(lowest));
    __m256 before = cid3_rough_terms(known, _mm256_setzero_si256(), width);
    double gain = _mm_cvtss_f32(_mm_sub_ss(cid3_four_sums(before, before, before, before), lowest));
    return gain / CID3_SCREEN_UNIT + CID3_SCREEN_ERROR;
}

/* No cut of the list gains more than this. `items` has a state of `width` for each item, and 32 bytes of
 * slack. `coarse` is about twice as fast and less tight. */
CID3_AVX2 double cid3_highest_gain(const uint32_t *entries, ptrdiff_t n, const int32_t *items, int width,
                                   int coarse) {
    if (width == 4) return coarse ? cid3_screen(entries, n, items, 4, 4) : cid3_screen(entries, n, items, 4, 1);
    return coarse ? cid3_screen(entries, n, items, 8, 4) : cid3_screen(entries, n, items, 8, 1);
}

#else
#define cid3_highest_gain(...) 0.0
#endif
#endif
