/* AVX2 versions of the hottest loops. Each has a portable twin beside its caller, and is called only
 * when cid3_has_avx2() says that the processor runs it. */
#ifndef CID3_VECTOR_H
#define CID3_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>

#define CID3_AVX2 __attribute__((target("avx2,fma,popcnt"), unused)) static
#define CID3_INLINE CID3_AVX2 inline __attribute__((always_inline))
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
CID3_INLINE void cid3_count_pairs(const uint8_t *record, ptrdiff_t stride, ptrdiff_t n, const int n_pairs,
                                  int32_t *counts) {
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

/* sums[v][lane] += weight * counts[v][lane], in rows of 32 lanes. */
CID3_AVX2 void cid3_add_scaled(const int32_t *counts, double weight, int arity, int n_lanes, double *sums) {
    const __m256d scale = _mm256_set1_pd(weight);
    for (int v = 0; v < arity; v++, counts += 32, sums += 32)
        for (int lane = 0; lane < n_lanes; lane += 4) {
            __m256d count = _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)(counts + lane)));
            _mm256_storeu_pd(sums + lane, _mm256_fmadd_pd(count, scale, _mm256_loadu_pd(sums + lane)));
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

/* Appends each of n list entries (a multiple of 8) to the sides that its pair of new numbers marks with a
 * top bit. packing[m] lists the set bits of m. Gather instructions are several times slower than single
 * loads on processors whose microcode guards against data sampling. */
CID3_AVX2 void cid3_split_list(const uint32_t *entries, ptrdiff_t n, const void *sides, const uint8_t *packing,
                               uint32_t **ends) {
    uint32_t *left = ends[0], *right = ends[1];
    /* Every entry has its top bit set; moving the base saves clearing it. */
    const uintptr_t base = (uintptr_t)sides - 8 * (uintptr_t)0x80000000u;
#define CID3_PAIR(i) ((const __m128i *)(base + 8 * (uintptr_t)entries[i]))
#define CID3_TWO(i) _mm_loadh_pi(_mm_castsi128_ps(_mm_loadl_epi64(CID3_PAIR(i))), (const __m64 *)CID3_PAIR(i + 1))
#define CID3_KEEP(end, numbers) { \
        int kept = _mm256_movemask_ps(numbers); \
        __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(packing + 8 * kept))); \
        _mm256_storeu_ps((float *)end, _mm256_permutevar8x32_ps(numbers, order)); \
        end += __builtin_popcount(kept); }
    for (; n > 0; n -= 8, entries += 8) {
        __m256 a = _mm256_insertf128_ps(_mm256_castps128_ps256(CID3_TWO(0)), CID3_TWO(4), 1);
        __m256 b = _mm256_insertf128_ps(_mm256_castps128_ps256(CID3_TWO(2)), CID3_TWO(6), 1);
        __m256 lefts = _mm256_shuffle_ps(a, b, 0x88), rights = _mm256_shuffle_ps(a, b, 0xdd);
        CID3_KEEP(left, lefts)
        CID3_KEEP(right, rights)
    }
    ends[0] = left;
    ends[1] = right;
}

#else

static inline int cid3_has_avx2(void) { return 0; }
#define cid3_count_lanes(...) ((void)0)
#define cid3_add_scaled(...) ((void)0)
#define cid3_xlogx_many(...) ((void)0)
#define cid3_count_blocks(...) ((void)0)
#define cid3_split_list(...) ((void)0)

#endif
#endif
