# Codes a column of Arrow strings straight from its buffers, if it has few enough values for byte codes. It hashes
# with the GOLDEN of _encode.pyx.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

ctypedef fused offset_t:
    int32_t
    int64_t

cdef enum:
    MOST_VALUES = 127
    SLOT_BITS = 10

# FIRST_BYTES[n] keeps a word's first n bytes.
cdef uint64_t FIRST_BYTES[9]
cdef int n_kept
for n_kept in range(9):
    memset(&FIRST_BYTES[n_kept], 255, n_kept)


cdef struct Slot:
    uint64_t head, tail  # the first and last eight bytes, which are all of most values
    const char* letters  # NULL in an empty slot
    int32_t length
    int8_t code


cdef class TextCoder:
    """Numbers a column's values in order of first sight, chunk after chunk."""

    cdef Slot slots[1 << SLOT_BITS]
    cdef readonly list values  # as UTF-8

    def __cinit__(self):
        self.values = []

    def add(self, const offset_t[::1] offsets not None, const uint8_t[::1] data not None,
            const uint8_t[::1] validity not None, Py_ssize_t first_bit, int8_t[::1] codes not None):
        """Fill `codes`, with -1 for a null. False if the values are too many or too long."""
        cdef Py_ssize_t n = codes.shape[0], size = data.shape[0], row, start, length
        cdef const uint8_t* bits = &validity[0] if validity.shape[0] else NULL
        if offsets.shape[0] <= n or (bits != NULL and 8 * validity.shape[0] < first_bit + n):
            raise ValueError("its buffers are too short")
        cdef char padded[8]
        cdef const char* text = <const char*>&data[0] if size else &padded[0]
        cdef const char* letters
        cdef uint64_t head, tail, mask, position
        cdef Slot* slot
        cdef bytes value
        for row in range(n):
            if bits != NULL and not bits[first_bit + row >> 3] >> (first_bit + row & 7) & 1:
                codes[row] = -1
                continue
            start = offsets[row]
            if not 0 <= start <= offsets[row + 1] <= size:
                raise ValueError("an offset points outside its text")
            length, letters = offsets[row + 1] - start, text + start
            if start > size - 8:  # A whole word would reach past the buffer.
                memset(padded, 0, 8)
                letters = <const char*>memcpy(padded, letters, length)
            mask = FIRST_BYTES[min(length, 8)]
            memcpy(&head, letters, 8)
            memcpy(&tail, letters + max(length - 8, 0), 8)
            head, tail = head & mask, tail & mask
            position = (head * GOLDEN + tail + length) * GOLDEN >> 64 - SLOT_BITS
            while True:
                slot = &self.slots[position]
                if slot.letters == NULL:
                    if len(self.values) == MOST_VALUES or length >= 1 << 30:
                        return False
                    value = letters[:length]
                    slot[0] = Slot(head, tail, value, length, len(self.values))
                    self.values.append(value)
                    break
                if (slot.head == head and slot.tail == tail and slot.length == length
                        and (length <= 16 or memcmp(slot.letters, letters, length) == 0)):
                    break
                position = (position + 1) % (1 << SLOT_BITS)
            codes[row] = slot.code
        return True
