/* Hints to the compiler and the operating system. Each is a no-op where it is not offered. */
#ifndef CID3_PLATFORM_H
#define CID3_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define cid3_prefetch(address) __builtin_prefetch(address)
#else
#define cid3_prefetch(address) ((void)0)
#endif

#if defined(__linux__)
#include <sys/mman.h>
#endif

/* Touching fresh memory 4 kB at a time costs more than filling it. */
static inline void cid3_prefer_huge_pages(void *block, size_t size) {
#if defined(MADV_HUGEPAGE)
    size_t skipped = (4096 - (uintptr_t)block % 4096) % 4096;
    madvise((char *)block + skipped, size - skipped, MADV_HUGEPAGE);
#endif
}

/* Frees the whole huge pages inside a stretch of memory that will not be read again. */
static inline void cid3_give_back(const void *start, const void *end) {
#if defined(__linux__)
    const uintptr_t page = 2 << 20;
    uintptr_t first = ((uintptr_t)start + page - 1) / page * page, last = (uintptr_t)end / page * page;
    if (first < last) madvise((void *)first, last - first, MADV_DONTNEED);
#endif
}

#endif
