/* One set of kernels. kernels.h defines NGF_NAME, NGF_LABEL and NGF_TARGET, and includes this file. */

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

/* NumPy adds a float64 to a float32 in double precision, and so do we. */
NGF_TARGET static void NGF_NAME(add)(float *__restrict out, ptrdiff_t stride, ptrdiff_t rows,
                                     ptrdiff_t width, const double *__restrict values) {
    NGF_FOR_WIDTH(width, NGF_EACH_CELL(out[i] = (float)(out[i] + values[i])))
}

NGF_TARGET static void NGF_NAME(add_noise)(float *__restrict out, ptrdiff_t stride, ptrdiff_t rows,
                                           ptrdiff_t width, const float *__restrict normals, float mean,
                                           float scale) {
    NGF_FOR_WIDTH(width, NGF_EACH_CELL(out[i] += mean + normals[row * w + i] * scale))
}

/* Rows are too short for memcpy's call to pay, so they move in pieces, of which the last may overlap. */
#define NGF_COPY_ROWS(piece)                                                             \
    for (ptrdiff_t row = 0; row < rows; row++, out += stride, source += source_stride) { \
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
#else
#define NGF_MOVE(to, from, piece) memcpy(to, from, 4 * piece)
#endif

NGF_TARGET static void NGF_NAME(copy)(float *out, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t width,
                                      const float *source, ptrdiff_t source_stride) {
    if (width >= 16) {
        NGF_COPY_ROWS(16)
    } else if (width >= 8) {
        NGF_COPY_ROWS(8)
    } else if (width >= 4) {
        NGF_COPY_ROWS(4)
    } else if (width >= 2) {
        NGF_COPY_ROWS(2)
    } else if (width == 1) {
        for (ptrdiff_t row = 0; row < rows; row++) out[row * stride] = source[row * source_stride];
    }
}

static const ngf_kernels NGF_NAME(set) = {
    NGF_LABEL, NGF_NAME(normals), NGF_NAME(add), NGF_NAME(add_noise), NGF_NAME(copy),
};

#undef NGF_NAME
#undef NGF_LABEL
#undef NGF_TARGET
