/* AVX2 loops over sorted lists. Each has its portable twin beside its caller, which also takes the remainder. */
#ifndef CID3_LIST_LOOPS_H
#define CID3_LIST_LOOPS_H

#include "platform.h"

#if CID3_X86_64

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
            flags += _mm_popcnt_u32(_mm256_movemask_ps(_mm256_castsi256_ps(entry)));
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
        end += _mm_popcnt_u32(kept); }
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
#define cid3_count_blocks(...) ((void)0)
#define cid3_split_list(...) ((void)0)
#endif
#endif
