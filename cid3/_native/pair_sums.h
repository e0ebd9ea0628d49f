/* Counts a node of few rows by comparing every pair of them, for four features at once and without a table. */
#ifndef CID3_PAIR_SUMS_H
#define CID3_PAIR_SUMS_H

#include "platform.h"

#if CID3_X86_64
CID3_INLINE void cid3_pair_sums_by(const int64_t *codes, const int64_t *packed, ptrdiff_t n, const int equal,
                                   int64_t *sums) {
    for (ptrdiff_t i = 0; i < n; i += 2) { /* Two rows share each load. */
        const __m256i first = CID3_LOAD(codes + 4 * i), second = CID3_LOAD(codes + 4 * i + 4);
        __m256i first_sum = _mm256_setzero_si256(), second_sum = first_sum;
        for (ptrdiff_t j = 0; j < n; j++) {
            const __m256i other = CID3_LOAD(codes + 4 * j), amount = _mm256_set1_epi64x(packed[j]);
            __m256i a = equal ? _mm256_cmpeq_epi64(other, first) : _mm256_cmpgt_epi64(other, first);
            __m256i b = equal ? _mm256_cmpeq_epi64(other, second) : _mm256_cmpgt_epi64(other, second);
            first_sum = _mm256_add_epi64(first_sum, _mm256_and_si256(a, amount));
            second_sum = _mm256_add_epi64(second_sum, _mm256_and_si256(b, amount));
        }
        CID3_STORE(sums + 4 * i, first_sum);
        CID3_STORE(sums + 4 * i + 4, second_sum);
    }
}

CID3_AVX2 void cid3_pair_sums_avx2(const int64_t *codes, const int64_t *packed, ptrdiff_t n, int equal, int64_t *sums) {
    if (equal) cid3_pair_sums_by(codes, packed, n, 1, sums);
    else cid3_pair_sums_by(codes, packed, n, 0, sums);
}
#endif

static inline void cid3_pair_sums_portable(const int64_t *codes, const int64_t *packed, ptrdiff_t n, int equal,
                                           int64_t *sums) {
    for (ptrdiff_t i = 0; i < n; i++) {
        int64_t own[4] = {0, 0, 0, 0};
        for (ptrdiff_t j = 0; j < n; j++)
            for (int lane = 0; lane < 4; lane++) {
                const int64_t step = codes[4 * i + lane] - codes[4 * j + lane];
                own[lane] += packed[j] & -(int64_t)(equal ? step == 0 : step < 0);
            }
        for (int lane = 0; lane < 4; lane++) sums[4 * i + lane] = own[lane];
    }
}

/* sums[i][lane] adds up `packed` over the rows whose codes[row][lane] is above row i's, or `equal` to it.
 * One row past n may be read and written. */
static inline void cid3_pair_sums(int vector, const int64_t *codes, const int64_t *packed, ptrdiff_t n, int equal,
                                  int64_t *sums) {
    CID3_EITHER(vector, cid3_pair_sums_avx2(codes, packed, n, equal, sums),
                cid3_pair_sums_portable(codes, packed, n, equal, sums));
}

#endif
