/* One set of kernels. kernels.h defines NGF_NAME, NGF_LABEL, NGF_TARGET and NGF_VECTOR (the floats in a
 * register), and includes this file. */

#define NGF_CHUNK 4 /* blocks per pass: separate passes keep several vectors in flight */

NGF_TARGET static void NGF_NAME(normals)(const uint32_t *key, uint64_t trial, uint32_t first,
                                         ptrdiff_t blocks, float *__restrict out) {
    const uint32_t k[5] = NGF_EXTEND(key);
    uint32_t words[NGF_CHUNK][4][NGF_LANES];
    while (blocks > 0) {
        const int count = blocks < NGF_CHUNK ? (int)blocks : NGF_CHUNK;
        for (int block = 0; block < count; block++) {
            for (uint32_t lane = 0; lane < NGF_LANES; lane++) {
                uint32_t x0 = (first + block) * NGF_LANES + lane, x1 = NGF_FOR_NOISE;
                uint32_t x2 = (uint32_t)trial, x3 = (uint32_t)(trial >> 32);
                NGF_THREEFRY();
                words[block][0][lane] = x0, words[block][1][lane] = x1;
                words[block][2][lane] = x2, words[block][3][lane] = x3;
            }
        }
        for (int block = 0; block < count; block++, out += NGF_BLOCK) {
            for (int lane = 0; lane < NGF_LANES; lane++) {
                ngf_box_muller(words[block][0][lane], words[block][1][lane], out + lane,
                               out + NGF_LANES + lane);
                ngf_box_muller(words[block][2][lane], words[block][3][lane], out + 2 * NGF_LANES + lane,
                               out + 3 * NGF_LANES + lane);
            }
        }
        blocks -= count, first += count;
    }
}

NGF_TARGET static void NGF_NAME(words)(const uint32_t *key, const uint32_t *__restrict counter,
                                       ptrdiff_t groups, uint32_t *__restrict out) {
    const uint32_t k[5] = NGF_EXTEND(key);
    for (uint32_t first = 0; first < groups; first += NGF_VECTOR, out += 4 * NGF_VECTOR) {
        NGF_KEEP_LOOP
        for (int lane = 0; lane < NGF_VECTOR; lane++) {
            uint32_t x0 = counter[0] + first + (uint32_t)lane, x1 = counter[1];
            uint32_t x2 = counter[2], x3 = counter[3];
            NGF_THREEFRY();
            out[4 * lane] = x0, out[4 * lane + 1] = x1, out[4 * lane + 2] = x2, out[4 * lane + 3] = x3;
        }
    }
}

/* The 53 leading bits of each pair of words, in two exact parts, because few processors convert 64 bits. */
NGF_TARGET static void NGF_NAME(units)(const uint32_t *__restrict words, ptrdiff_t count,
                                       double *__restrict out) {
    for (ptrdiff_t i = 0; i < count; i++) {
        uint64_t high = 0x4130000000000000u | words[2 * i];
        uint64_t low = 0x3FE0000000000000u | words[2 * i + 1] >> 11;
        double coarse, fine; /* 2^20 + 2^-32 high, and 2^-1 + 2^-53 low */
        memcpy(&coarse, &high, 8);
        memcpy(&fine, &low, 8);
        out[i] = (coarse - (0x1p20 + 0.5)) + fine;
    }
}

#define NGF_OF_LANE(group, purpose)                                                                     \
    const uint32_t key[4] = {streams[i], streams[pitch + i], streams[2 * pitch + i], streams[3 * pitch + i]}; \
    const uint32_t k[5] = NGF_EXTEND(key);                                                              \
    uint32_t x0 = group, x1 = purpose, x2 = streams[4 * pitch + i], x3 = streams[5 * pitch + i];        \
    NGF_THREEFRY()

NGF_TARGET static void NGF_NAME(lane_words)(const uint32_t *__restrict streams, const uint32_t *__restrict groups,
                                            ptrdiff_t pitch, ptrdiff_t count, uint32_t *__restrict planes) {
    for (ptrdiff_t i = 0; i < count; i++) {
        NGF_OF_LANE(groups[i], NGF_FOR_DRAWS);
        planes[i] = x0, planes[pitch + i] = x1, planes[2 * pitch + i] = x2, planes[3 * pitch + i] = x3;
    }
}

/* The one value that `normals` writes at each place. */
NGF_TARGET static void NGF_NAME(lane_normals)(const uint32_t *__restrict streams,
                                              const uint64_t *__restrict places, uint64_t offset,
                                              ptrdiff_t pitch, ptrdiff_t count, double *__restrict out) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint32_t block = (uint32_t)((places[i] + offset) / NGF_BLOCK), rest = (uint32_t)(places[i] + offset);
        float first, second;
        NGF_OF_LANE(block * NGF_LANES + rest % NGF_LANES, NGF_FOR_NOISE);
        ngf_box_muller(rest & 2 * NGF_LANES ? x2 : x0, rest & 2 * NGF_LANES ? x3 : x1, &first, &second);
        out[i] = rest & NGF_LANES ? second : first;
    }
}

/* NumPy adds a float64 to a float32 in double precision, and so do we. */
NGF_TARGET static void NGF_NAME(add)(float *__restrict out, ptrdiff_t stride, ptrdiff_t rows,
                                     ptrdiff_t width, const double *__restrict values, ptrdiff_t advance) {
    NGF_FOR_WIDTH(width, NGF_EACH_CELL(out[i] = (float)(out[i] + values[row * advance + i])))
}

NGF_TARGET static void NGF_NAME(add_noise)(float *__restrict out, ptrdiff_t stride, ptrdiff_t rows,
                                           ptrdiff_t width, const float *__restrict normals, float mean,
                                           float scale) {
    NGF_FOR_WIDTH(width, NGF_EACH_CELL(out[i] += mean + normals[row * w + i] * scale))
}

/* Rows are too short for memcpy's call to pay, so they move in pieces, of which the last may overlap. */
#define NGF_COPY_ROWS(piece, BEFORE)                                                     \
    for (ptrdiff_t row = 0; row < rows; row++, out += stride, source += source_stride) { \
        BEFORE;                                                                          \
        for (ptrdiff_t i = 0; i < width - piece; i += piece)                             \
            NGF_MOVE(out + i, source + i, piece);                                        \
        NGF_MOVE(out + width - piece, source + width - piece, piece);                    \
    }
#if defined(__GNUC__) /* a vector type, because compilers split or merge a plain memcpy */
#define NGF_MOVE(to, from, piece)                                                                \
    do {                                                                                         \
        typedef float part __attribute__((vector_size(4 * piece), aligned(4), may_alias));       \
        part moved = *(const part *)(from);                                                      \
        __asm__("" ::: "memory");                                                                \
        *(part *)(to) = moved;                                                                   \
    } while (0)
#define NGF_FETCH(place) __builtin_prefetch(place, 0, 2)
#else
#define NGF_FETCH(place)
#define NGF_MOVE(to, from, piece) memcpy(to, from, 4 * piece)
#endif
/* A batch whose rows lie this far apart exceeds the cache, so the next column is fetched ahead of its turn. */
#define NGF_FAR 2048

NGF_TARGET static void NGF_NAME(copy)(float *out, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t width,
                                      const float *source, ptrdiff_t source_stride) {
    if (source_stride == 0 && 0 < width && width <= 4) { /* one row, which stays in registers */
        const float a = source[0], b = source[width > 1], c = source[2 * (width > 2)], d = source[width - 1];
        if (width == 1) for (; rows > 0; rows--, out += stride) out[0] = a;
        if (width == 2) for (; rows > 0; rows--, out += stride) out[0] = a, out[1] = b;
        if (width == 3) for (; rows > 0; rows--, out += stride) out[0] = a, out[1] = b, out[2] = c;
        if (width == 4) for (; rows > 0; rows--, out += stride) out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    } else if (width >= 16 && stride >= NGF_FAR) {
        NGF_COPY_ROWS(NGF_VECTOR, for (ptrdiff_t i = 15; i < width + 15; i += 16) NGF_FETCH(out + width + i))
    } else if (width >= NGF_VECTOR) {
        NGF_COPY_ROWS(NGF_VECTOR, )
    } else if (width >= 8) {
        NGF_COPY_ROWS(8, )
    } else if (width >= 4) {
        NGF_COPY_ROWS(4, )
    } else if (width >= 2) {
        NGF_COPY_ROWS(2, )
    } else if (width == 1) {
        for (ptrdiff_t row = 0; row < rows; row++) out[row * stride] = source[row * source_stride];
    }
}

#include "narrow_rows.h"

static const ngf_kernels NGF_NAME(set) = {
    NGF_LABEL, NGF_NAME(normals), NGF_NAME(words), NGF_NAME(units), NGF_NAME(lane_words), NGF_NAME(lane_normals),
    NGF_NAME(add), NGF_NAME(add_noise), NGF_NAME(copy),
    NGF_NAME(plane_set), NGF_NAME(plane_change), NGF_NAME(plane_noise), NGF_NAME(plane_values),
    NGF_NAME(turn),
};

#undef NGF_NAME
#undef NGF_LABEL
#undef NGF_TARGET
#undef NGF_VECTOR
