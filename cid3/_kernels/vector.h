/* AVX2 versions of the hottest loops. Each has a portable twin beside its caller, and is called only
 * when cid3_has_avx2() says that the processor runs it. */
#ifndef CID3_VECTOR_H
#define CID3_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>

#define CID3_AVX2 __attribute__((target("avx2,fma,popcnt"), unused)) static
#define CID3_LOAD(address) _mm256_loadu_si256((const __m256i *)(address))
#define CID3_STORE(address, vector) _mm256_storeu_si256((__m256i *)(address), vector)
#define CID3_SIGNS(vector) _mm256_movemask_ps(_mm256_castsi256_ps(vector))

static inline int cid3_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/* Widens 32 byte counters into counts, adding to what is there unless `fresh`. */
CID3_AVX2 inline void cid3_flush(__m256i bytes, int32_t *counts, int fresh) {
    uint8_t parts[32];
    CID3_STORE(parts, bytes);
#pragma GCC unroll 4
    for (int i = 0; i < 32; i += 8) {
        __m256i wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(parts + i)));
        CID3_STORE(counts + i, fresh ? wide : _mm256_add_epi32(wide, CID3_LOAD(counts + i)));
    }
}

/* Sliding a 16-byte window over this gives a table that maps one code to 1 and the next to 16. */
static const uint8_t cid3_pair_tables[32] __attribute__((unused)) = {[16] = 1, [17] = 16};

/* Counts two values with each shuffle, one in each half of a byte, for codes below 16. */
CID3_AVX2 inline __attribute__((always_inline)) void cid3_count_pairs(
        const uint8_t *record, ptrdiff_t stride, ptrdiff_t n, const int n_pairs, int32_t *counts) {
    const __m256i low_half = _mm256_set1_epi8(15);
    __m256i tables[7], bytes[14], halves[7];
#pragma GCC unroll 7
    for (int p = 0; p < n_pairs; p++)
        tables[p] = _mm256_broadcastsi128_si256(
            _mm_loadu_si128((const __m128i *)(cid3_pair_tables + 15 - 2 * p)));
    for (ptrdiff_t start = 0; start < n; start += 255) {
#pragma GCC unroll 14
        for (int v = 0; v < 2 * n_pairs; v++) bytes[v] = _mm256_setzero_si256();
        for (ptrdiff_t left = n - start < 255 ? n - start : 255; left > 0; left -= 15) {
#pragma GCC unroll 7
            for (int p = 0; p < n_pairs; p++) halves[p] = _mm256_setzero_si256();
            for (ptrdiff_t i = left < 15 ? left : 15; i > 0; i--, record += stride) {
                __m256i codes = CID3_LOAD(record);
#pragma GCC unroll 7
                for (int p = 0; p < n_pairs; p++)
                    halves[p] = _mm256_add_epi8(halves[p], _mm256_shuffle_epi8(tables[p], codes));
            }
#pragma GCC unroll 7
            for (int p = 0; p < n_pairs; p++) {
                __m256i high = _mm256_and_si256(_mm256_srli_epi16(halves[p], 4), low_half);
                bytes[2 * p] = _mm256_add_epi8(bytes[2 * p], _mm256_and_si256(halves[p], low_half));
                bytes[2 * p + 1] = _mm256_add_epi8(bytes[2 * p + 1], high);
            }
        }
        for (int v = 0; v < 2 * n_pairs; v++) cid3_flush(bytes[v], counts + 32 * v, start == 0);
    }
}

/* counts[v][lane] = how many of n > 0 records hold v + 1 in byte `lane`, for 32 lanes at once.
 * Rows may be written up to `arity` rounded up to a multiple of four. */
CID3_AVX2 void cid3_count_lanes(const uint8_t *records, ptrdiff_t stride, ptrdiff_t n, int arity,
                                int32_t *counts) {
    switch ((arity + 1) / 2) { /* A constant number of pairs stays in registers. */
    case 1: cid3_count_pairs(records, stride, n, 1, counts); return;
    case 2: cid3_count_pairs(records, stride, n, 2, counts); return;
    case 3: cid3_count_pairs(records, stride, n, 3, counts); return;
    case 4: cid3_count_pairs(records, stride, n, 4, counts); return;
    case 5: cid3_count_pairs(records, stride, n, 5, counts); return;
    case 6: cid3_count_pairs(records, stride, n, 6, counts); return;
    case 7: cid3_count_pairs(records, stride, n, 7, counts); return;
    }
    const __m256i one = _mm256_set1_epi8(1);
    for (ptrdiff_t start = 0; start < n; start += 255) { /* A byte counter holds 255. */
        ptrdiff_t rows = n - start < 255 ? n - start : 255;
        __m256i v3 = _mm256_setzero_si256();
        for (int v = 0; v < arity; v += 4) {
            __m256i v0 = _mm256_add_epi8(v3, one), v1 = _mm256_add_epi8(v0, one);
            __m256i v2 = _mm256_add_epi8(v1, one);
            __m256i c0 = _mm256_setzero_si256(), c1 = c0, c2 = c0, c3 = c0;
            const uint8_t *record = records + start * stride;
            v3 = _mm256_add_epi8(v2, one);
            for (ptrdiff_t i = 0; i < rows; i++, record += stride) {
                __m256i codes = CID3_LOAD(record);
                c0 = _mm256_sub_epi8(c0, _mm256_cmpeq_epi8(codes, v0));
                c1 = _mm256_sub_epi8(c1, _mm256_cmpeq_epi8(codes, v1));
                c2 = _mm256_sub_epi8(c2, _mm256_cmpeq_epi8(codes, v2));
                c3 = _mm256_sub_epi8(c3, _mm256_cmpeq_epi8(codes, v3));
            }
            cid3_flush(c0, counts + 32 * v, start == 0);
            cid3_flush(c1, counts + 32 * (v + 1), start == 0);
            cid3_flush(c2, counts + 32 * (v + 2), start == 0);
            cid3_flush(c3, counts + 32 * (v + 3), start == 0);
        }
    }
}

/* out[i] = x[i] * log2(x[i]), with 0 for 0. Reads and writes up to n rounded up to a multiple of four. */
CID3_AVX2 void cid3_xlogx_many(const double *x, double *out, ptrdiff_t n) {
    const __m256d one = _mm256_set1_pd(1.0);
    for (ptrdiff_t i = 0; i < n; i += 4) {
        __m256d value = _mm256_loadu_pd(x + i);
        /* value = m * 2^e with m between sqrt(1/2) and sqrt(2), where the series converges fastest. */
        __m256i bits = _mm256_castpd_si256(value);
        __m256i biased = _mm256_srli_epi64(_mm256_add_epi64(bits, _mm256_set1_epi64x(0x95f619980c433)), 52);
        __m256i scale = _mm256_slli_epi64(_mm256_sub_epi64(biased, _mm256_set1_epi64x(1023)), 52);
        __m256d m = _mm256_castsi256_pd(_mm256_sub_epi64(bits, scale));
        __m256d e = _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(biased), _mm256_set1_pd(0x1p52)),
                                  _mm256_set1_pd(0x1p52 + 1023));
        /* ln m = 2 (s + s^3/3 + s^5/5 + ...) */
        __m256d s = _mm256_div_pd(_mm256_sub_pd(m, one), _mm256_add_pd(m, one));
        __m256d square = _mm256_mul_pd(s, s), series = _mm256_set1_pd(1.0 / 19);
#pragma GCC unroll 9
        for (int odd = 17; odd > 0; odd -= 2)
            series = _mm256_fmadd_pd(series, square, _mm256_set1_pd(1.0 / odd));
        __m256d twice_log2e = _mm256_set1_pd(2.8853900817779268);
        __m256d logarithm = _mm256_fmadd_pd(_mm256_mul_pd(s, twice_log2e), series, e);
        _mm256_storeu_pd(out + i, _mm256_mul_pd(value, logarithm));
    }
}

/* Running totals over whole blocks of a sorted list, for two to four classes of unit weight. Row b + 1
 * of `totals` gets the class counts, then the flag count, of the first b + 1 blocks. Items are numbered
 * class by class, so comparing with class_end tells an item's class. */
CID3_AVX2 void cid3_count_blocks(const uint32_t *entries, ptrdiff_t n_blocks, int block,
                                 const int32_t *class_end, int n_classes, double *totals) {
    const __m256i item_mask = _mm256_set1_epi32(0x7fffffff);
    const __m256i end0 = _mm256_set1_epi32(class_end[0]), end1 = _mm256_set1_epi32(class_end[1]);
    const __m256i end2 = _mm256_set1_epi32(class_end[n_classes > 2 ? 2 : 1]);
    __m256i below0 = _mm256_setzero_si256(), below1 = below0, below2 = below0;
    ptrdiff_t flags = 0;
    for (ptrdiff_t b = 1; b <= n_blocks; b++) {
        for (int i = 0; i < block; i += 8, entries += 8) {
            __m256i entry = CID3_LOAD(entries), item = _mm256_and_si256(entry, item_mask);
            flags += __builtin_popcount(CID3_SIGNS(entry));
            below0 = _mm256_sub_epi32(below0, _mm256_cmpgt_epi32(end0, item));
            below1 = _mm256_sub_epi32(below1, _mm256_cmpgt_epi32(end1, item));
            below2 = _mm256_sub_epi32(below2, _mm256_cmpgt_epi32(end2, item));
        }
        __m256i sums = _mm256_hadd_epi32(_mm256_hadd_epi32(below0, below1),
                                         _mm256_hadd_epi32(below2, below2));
        __m128i below = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
        below = _mm_insert_epi32(below, (int)(b * block), 3);
        double *row = totals + b * (n_classes + 1);
        _mm256_storeu_pd(row, _mm256_cvtepi32_pd(_mm_sub_epi32(below, _mm_slli_si128(below, 4))));
        row[n_classes] = (double)flags;
    }
}

/* Renumbers `n_groups` x 8 list entries through `sides`, whose top bit says "right", and appends each to
 * its side. packing[m] lists the set bits of m. A side whose step is 0 stays where it is. */
CID3_AVX2 void cid3_split_list(const uint32_t *entries, ptrdiff_t n_groups, const uint32_t *sides,
                               const uint8_t *packing, uint32_t **left_end, int left_step,
                               uint32_t **right_end, int right_step) {
    const __m256i flag = _mm256_set1_epi32((int)0x80000000u);
    uint32_t *left = *left_end, *right = *right_end;
    for (; n_groups > 0; n_groups--, entries += 8) {
        __m256i items = _mm256_andnot_si256(flag, CID3_LOAD(entries));
        __m256i moved = _mm256_i32gather_epi32((const int *)sides, items, 4);
        int to_right = CID3_SIGNS(moved), n_right = __builtin_popcount(to_right);
        __m128i left_order = _mm_loadl_epi64((const __m128i *)(packing + 8 * (to_right ^ 255)));
        __m128i right_order = _mm_loadl_epi64((const __m128i *)(packing + 8 * to_right));
        moved = _mm256_or_si256(moved, flag);
        CID3_STORE(left, _mm256_permutevar8x32_epi32(moved, _mm256_cvtepu8_epi32(left_order)));
        CID3_STORE(right, _mm256_permutevar8x32_epi32(moved, _mm256_cvtepu8_epi32(right_order)));
        left += (8 - n_right) & -left_step;
        right += n_right & -right_step;
    }
    *left_end = left;
    *right_end = right;
}

/* Moves eight rows at a time through a jump table until every state is negative; see jumps.pyx. */
CID3_AVX2 void cid3_jump_all(int32_t *states, ptrdiff_t n, const int32_t *jumps, int feature_bits,
                             const int8_t *tile, int block) {
    const __m256i feature_mask = _mm256_set1_epi32((1 << feature_bits) - 1);
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), minus_one = _mm256_set1_epi32(-1);
    const __m256i bits = _mm256_set1_epi32(feature_bits), block_bits = _mm256_set1_epi32(__builtin_ctz(block));
    for (int any_moved = 1; any_moved;) {
        any_moved = 0;
        for (ptrdiff_t i = 0; i < n; i += 8) {
            __m256i state = CID3_LOAD(states + i);
            if (CID3_SIGNS(state) == 255) continue;
            __m256i moving = _mm256_cmpgt_epi32(state, minus_one);
            __m256i cell = _mm256_sllv_epi32(_mm256_and_si256(state, feature_mask), block_bits);
            __m256i code = _mm256_mask_i32gather_epi32(state, (const int *)(tile + i),
                                                       _mm256_add_epi32(cell, lanes), moving, 1);
            code = _mm256_srai_epi32(_mm256_slli_epi32(code, 24), 24);
            __m256i entry = _mm256_add_epi32(_mm256_srav_epi32(state, bits), code);
            CID3_STORE(states + i, _mm256_mask_i32gather_epi32(state, jumps, entry, moving, 4));
            any_moved = 1;
        }
    }
}

#else

static inline int cid3_has_avx2(void) { return 0; }
#define cid3_count_lanes(...) ((void)0)
#define cid3_xlogx_many(...) ((void)0)
#define cid3_count_blocks(...) ((void)0)
#define cid3_split_list(...) ((void)0)
#define cid3_jump_all(...) ((void)0)

#endif
#endif
