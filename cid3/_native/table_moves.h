/* Moves counts out of a dense table, which has a row for every code, into count tables, which have a row only for the
 * values that a node holds. That leaves the dense table zero again. Its rows are like a count table's, but those of
 * classes have no total. Each choice of the constant arguments becomes a loop of its own. */
#ifndef CID3_TABLE_MOVES_H
#define CID3_TABLE_MOVES_H

#include <string.h>

#include "tally_loops.h"

#if CID3_GNU_C /* Two doubles are handled as one, as any processor can. */
typedef double cid3_pair __attribute__((vector_size(16), aligned(8), may_alias));
#define CID3_PAIR_OF(wholes) ((cid3_pair){(wholes)[0], (wholes)[1]})
#define CID3_PAIR_SUM(pair) ((pair)[0] + (pair)[1])
#else
typedef double cid3_pair;
#define CID3_PAIR_OF(wholes) (wholes)[0]
#define CID3_PAIR_SUM(pair) (pair)
#endif
#define CID3_PAIR_SIZE (ptrdiff_t)(sizeof(cid3_pair) / 8)

/* Where the next row of a count table goes, and its code. One row past the table's last may be written. */
typedef struct {
    double *row;
    int32_t *code;
} cid3_cursor;

/* With a `parent` table, the counts are those of one child, and the other gets the `rest`, which may overwrite it. */
typedef struct {
    cid3_tally tally;
    cid3_addend addend;
    ptrdiff_t width, n_values; /* the feature's arity, or the number of the parent's values */
    int is_marked;
    const double *parent;
    const int32_t *parent_codes;
    cid3_cursor counted, rest;
} cid3_move;

CID3_ALWAYS_INLINE void cid3_advance(cid3_cursor *cursor, int32_t code, ptrdiff_t width, ptrdiff_t is_kept) {
    *cursor->code = code;
    cursor->code += is_kept, cursor->row += width & -is_kept;
}

/* Moves the row of one code, or of -1 for the gaps, which is kept even if it is empty. */
CID3_ALWAYS_INLINE void cid3_move_row(cid3_move *move, ptrdiff_t code, const ptrdiff_t width, const cid3_addend addend,
                                      const int subtracts) {
    int32_t *whole = move->tally.whole + (code + 1) * width;
    double *weighed = move->tally.weighed + (code + 1) * width, *own = move->counted.row, *rest = move->rest.row;
    const double before = subtracts ? move->parent[0] : 0, weight = addend == CID3_DEVIATION ? weighed[0] : 0;
    cid3_pair sums = {0};
    for (ptrdiff_t k = 0; k < width; k += CID3_PAIR_SIZE) {
        cid3_pair counts;
        if (addend == CID3_ONE) counts = CID3_PAIR_OF(whole + k), memset(whole + k, 0, 4 * CID3_PAIR_SIZE);
        else counts = *(cid3_pair *)(weighed + k), *(cid3_pair *)(weighed + k) = (cid3_pair){0};
        *(cid3_pair *)(own + k) = counts, sums += counts;
        if (subtracts) *(cid3_pair *)(rest + k) = *(const cid3_pair *)(move->parent + k) - counts;
    }
    const double total = addend == CID3_DEVIATION ? weight : CID3_PAIR_SUM(sums);
    if (addend != CID3_DEVIATION) own[0] = total;
    if (addend != CID3_DEVIATION && subtracts) rest[0] = before - total;
    cid3_advance(&move->counted, code, width, (total > 0) | (code < 0));
    if (subtracts) cid3_advance(&move->rest, code, width, (before > total) | (code < 0)), move->parent += width;
}

CID3_ALWAYS_INLINE void cid3_move_rows(cid3_move *shared, const ptrdiff_t width, const cid3_addend addend) {
    cid3_move move = *shared;
    uint64_t *marks = move.tally.marks;
    if (move.parent && addend != CID3_WEIGHT) {
        cid3_move_row(&move, -1, width, addend, 1);
        for (ptrdiff_t i = 0; i < move.n_values; i++)
            cid3_move_row(&move, (uint32_t)move.parent_codes[i], width, addend, 1);
    } else {
        cid3_move_row(&move, -1, width, addend, 0);
        for (ptrdiff_t code = 0; code < move.n_values && !move.is_marked; code++)
            cid3_move_row(&move, code, width, addend, 0);
        marks[0] &= ~(uint64_t)1;
        for (ptrdiff_t first = 0, n = (move.n_values >> 6) + 1; first < n && move.is_marked; first += 64) {
            uint64_t words = 0;
            for (ptrdiff_t i = 0; i < n - first && i < 64; i++) words |= (uint64_t)(marks[first + i] != 0) << i;
            for (; words; words &= words - 1) {
                const ptrdiff_t word = first + cid3_lowest_bit(words);
                for (uint64_t bits = marks[word]; bits; bits &= bits - 1)
                    cid3_move_row(&move, (uint32_t)(64 * word + cid3_lowest_bit(bits) - 1), width, addend, 0);
                marks[word] = 0;
            }
        }
    }
    shared->counted = move.counted, shared->rest = move.rest;
}

static inline void cid3_move_counts(cid3_move *move) {
    if (move->addend == CID3_DEVIATION) cid3_move_rows(move, 2, CID3_DEVIATION);
    else if (move->addend == CID3_WEIGHT && move->width == 4) cid3_move_rows(move, 4, CID3_WEIGHT);
    else if (move->addend == CID3_WEIGHT) cid3_move_rows(move, move->width, CID3_WEIGHT);
    else if (move->width == 4) cid3_move_rows(move, 4, CID3_ONE);
    else move->width == 8 ? cid3_move_rows(move, 8, CID3_ONE) : cid3_move_rows(move, move->width, CID3_ONE);
}

#endif
