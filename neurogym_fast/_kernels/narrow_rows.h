/* The kernels for planes, in which one channel's steps lie side by side. kernel_set.h includes this file.
 *
 * A plane is a whole number of vectors. A write reads and writes each vector that it touches whole, and
 * keeps the lanes outside its steps, so there are no ragged ends and each load finds its store. */

/* Writes are too short to gain from vectors of more than eight. */
#if NGF_VECTOR < 8
#define NGF_SPAN NGF_VECTOR
#else
#define NGF_SPAN 8
#endif

#define NGF_EACH_VECTOR for (int32_t at = first & -NGF_SPAN; at < stop; at += NGF_SPAN)
#define NGF_EACH_LANE NGF_KEEP_LOOP for (int32_t lane = 0; lane < NGF_SPAN; lane++)
#define NGF_BLEND(cell, bits)                                                           \
    do {                                                                                \
        const uint32_t inside = -(uint32_t)((at + lane >= first) & (at + lane < stop)); \
        cell ^= (cell ^ (bits)) & inside;                                               \
    } while (0)

NGF_TARGET static void NGF_NAME(plane_set)(uint32_t *plane, int32_t first, int32_t stop, uint32_t bits) {
    NGF_EACH_VECTOR {
        uint32_t *out = plane + at;
        NGF_EACH_LANE NGF_BLEND(out[lane], bits);
    }
}

NGF_TARGET static void NGF_NAME(plane_change)(uint32_t *plane, int32_t first, int32_t stop, double factor,
                                              double amount) {
    NGF_EACH_VECTOR {
        uint32_t *out = plane + at;
        NGF_EACH_LANE NGF_BLEND(out[lane], ngf_bits((float)(ngf_float(out[lane]) * factor + amount)));
    }
}

#define NGF_PLANE_NOISE(w)                                                                              \
    NGF_EACH_VECTOR {                                                                                   \
        const float *rows = normals + (at - first) * w;                                                 \
        float apart[NGF_NARROW][NGF_SPAN];                                                              \
        NGF_EACH_LANE for (int i = 0; i < w; i++) apart[i][lane] = rows[lane * w + i];                  \
        for (int i = 0; i < w; i++) {                                                                   \
            uint32_t *out = planes[i] + at;                                                             \
            NGF_EACH_LANE                                                                               \
                NGF_BLEND(out[lane], ngf_bits(ngf_float(out[lane]) + (mean + apart[i][lane] * scale))); \
        }                                                                                               \
    }

NGF_TARGET static void NGF_NAME(plane_noise)(uint32_t *const *planes, ptrdiff_t width, int32_t first,
                                             int32_t stop, const float *normals, float mean, float scale) {
    switch (width) {
        case 1: NGF_PLANE_NOISE(1) break;
        case 2: NGF_PLANE_NOISE(2) break;
        case 3: NGF_PLANE_NOISE(3) break;
        case 4: NGF_PLANE_NOISE(4) break;
        default: NGF_PLANE_NOISE(width)
    }
}

#define NGF_PLANE_VALUES(w)                                                                             \
    for (ptrdiff_t i = 0; i < w; i++) {                                                                 \
        uint32_t *__restrict out = planes[i] + first;                                                   \
        if (adds)                                                                                       \
            for (ptrdiff_t row = 0; row < rows; row++)                                                  \
                out[row] = ngf_bits((float)(ngf_float(out[row]) + values[row * w + i]));                \
        else                                                                                            \
            for (ptrdiff_t row = 0; row < rows; row++) out[row] = ngf_bits((float)values[row * w + i]); \
    }

NGF_TARGET static void NGF_NAME(plane_values)(uint32_t *const *planes, ptrdiff_t width, int32_t first,
                                              int32_t stop, const double *__restrict values, int adds) {
    const ptrdiff_t rows = stop - first;
    switch (width) {
        case 1: NGF_PLANE_VALUES(1) break;
        case 2: NGF_PLANE_VALUES(2) break;
        default: NGF_PLANE_VALUES(width)
    }
}

/* Turn up to four steps of NGF_SPAN planes into rows. */
NGF_TARGET NGF_INLINE void NGF_NAME(turn_four)(char *__restrict out, ptrdiff_t stride, const uint32_t *planes,
                                               ptrdiff_t pitch, ptrdiff_t steps, int widens) {
#if NGF_SPAN == 8 /* compilers do not find these shuffles in a loop */
#define NGF_FOUR_STEPS(i) _mm_loadu_si128((const __m128i *)(planes + (i) * pitch))
#define NGF_TWO_PLANES(i) \
    _mm256_inserti128_si256(_mm256_castsi128_si256(NGF_FOUR_STEPS(i)), NGF_FOUR_STEPS(i + 4), 1)
    const __m256i a = NGF_TWO_PLANES(0), b = NGF_TWO_PLANES(1), c = NGF_TWO_PLANES(2), d = NGF_TWO_PLANES(3);
    const __m256i early_ab = _mm256_unpacklo_epi32(a, b), late_ab = _mm256_unpackhi_epi32(a, b);
    const __m256i early_cd = _mm256_unpacklo_epi32(c, d), late_cd = _mm256_unpackhi_epi32(c, d);
    const __m256i rows[4] = {
        _mm256_unpacklo_epi64(early_ab, early_cd), _mm256_unpackhi_epi64(early_ab, early_cd),
        _mm256_unpacklo_epi64(late_ab, late_cd), _mm256_unpackhi_epi64(late_ab, late_cd),
    };
    NGF_UNROLL for (int step = 0; step < 4; step++, out += stride) {
        if (step == steps) break;
        if (widens) {
            _mm256_storeu_si256((__m256i *)out, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(rows[step])));
            const __m128i upper = _mm256_extracti128_si256(rows[step], 1);
            _mm256_storeu_si256((__m256i *)out + 1, _mm256_cvtepi32_epi64(upper));
        } else {
            _mm256_storeu_si256((__m256i *)out, rows[step]);
        }
    }
#else
    NGF_UNROLL for (int step = 0; step < 4; step++, out += stride) {
        if (step == steps) break;
        NGF_UNROLL for (int i = 0; i < NGF_SPAN; i++) {
            if (widens) ((int64_t *)out)[i] = (int32_t)planes[i * pitch + step];
            else ((uint32_t *)out)[i] = planes[i * pitch + step];
        }
    }
#endif
}

#define NGF_TURN(steps, widens)                                                                     \
    for (ptrdiff_t next = 0; next < count; next += NGF_SPAN) {                                      \
        const ptrdiff_t left = next < count - NGF_SPAN ? next : count - NGF_SPAN; /* may overlap */ \
        NGF_NAME(turn_four)(out + left * (4 << widens), stride, planes + left * pitch, pitch,       \
                            steps, widens);                                                         \
    }

NGF_TARGET static void NGF_NAME(turn)(char *out, ptrdiff_t stride, const uint32_t *planes, ptrdiff_t pitch,
                                      ptrdiff_t count, ptrdiff_t steps, int widens) {
    for (; steps >= 4; steps -= 4, planes += 4, out += 4 * stride) {
        if (widens) NGF_TURN(4, 1) else NGF_TURN(4, 0)
    }
    if (steps > 0) NGF_TURN(steps, widens)
}

#undef NGF_SPAN
