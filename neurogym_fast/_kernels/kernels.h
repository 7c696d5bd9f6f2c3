/* Vector kernels: normal noise, and the row operations of the renderer.
 *
 * kernel_set.h holds them once, as plain loops. It is compiled here for each instruction set, and all
 * sets give the same bits: the build forbids fused multiply-adds, and nothing calls libm but sqrtf.
 */
#ifndef NGF_KERNELS_H
#define NGF_KERNELS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#define NGF_INLINE static __forceinline
#else
#define NGF_INLINE static inline __attribute__((always_inline))
#endif

#if defined(__GNUC__) /* a short loop that is unrolled first does not vectorise */
#define NGF_KEEP_LOOP _Pragma("GCC unroll 1")
#define NGF_UNROLL _Pragma("GCC unroll 16")
#else
#define NGF_KEEP_LOOP
#define NGF_UNROLL
#endif

#define NGF_LANES 16 /* counters in a block of noise; each gives four normals */
#define NGF_BLOCK (4 * NGF_LANES)
#define NGF_NARROW 8 /* the most channels that are rendered as planes */

NGF_INLINE uint32_t ngf_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    return bits;
}

NGF_INLINE float ngf_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

/* Threefry-4x32 with 13 rounds: Salmon, Moraes, Dror and Shaw (2011), "Parallel random numbers: as easy
 * as 1, 2, 3". It encrypts the counter x0..x3 in place under the extended key k[0..4]. */
#define NGF_MIX(a, b, r) a += b, b = (b << r | b >> (32 - r)) ^ a
#define NGF_EVEN(r, s) NGF_MIX(x0, x1, r), NGF_MIX(x2, x3, s)
#define NGF_ODD(r, s) NGF_MIX(x0, x3, r), NGF_MIX(x2, x1, s)
#define NGF_KEY(n) x0 += k[n % 5], x1 += k[(n + 1) % 5], x2 += k[(n + 2) % 5], x3 += k[(n + 3) % 5] + n
#define NGF_THREEFRY()                                                                \
    NGF_KEY(0), NGF_EVEN(10, 26), NGF_ODD(11, 21), NGF_EVEN(13, 27), NGF_ODD(23, 5),  \
    NGF_KEY(1), NGF_EVEN(6, 20), NGF_ODD(17, 11), NGF_EVEN(25, 10), NGF_ODD(18, 20),  \
    NGF_KEY(2), NGF_EVEN(10, 26), NGF_ODD(11, 21), NGF_EVEN(13, 27), NGF_ODD(23, 5),  \
    NGF_KEY(3), NGF_EVEN(6, 20)
#define NGF_EXTEND(key) {key[0], key[1], key[2], key[3], 0x1BD11BDAu ^ key[0] ^ key[1] ^ key[2] ^ key[3]}

/* Word 1 of a counter says what the bits are for. Words 2 and 3 are the trial number. */
#define NGF_FOR_DRAWS 0u
#define NGF_FOR_NOISE 1u

static inline void ngf_threefry(const uint32_t *key, const uint32_t *counter, uint32_t *out) {
    const uint32_t k[5] = NGF_EXTEND(key);
    uint32_t x0 = counter[0], x1 = counter[1], x2 = counter[2], x3 = counter[3];
    NGF_THREEFRY();
    out[0] = x0, out[1] = x1, out[2] = x2, out[3] = x3;
}

/* Box-Muller on two random words, with polynomials accurate to float32 rounding. */
NGF_INLINE void ngf_box_muller(uint32_t a, uint32_t b, float *first, float *second) {
    /* u lies in (0, 1]; its smallest value, 2^-32, gives a radius of 6.66. */
    float u = ((float)(int32_t)(a >> 1) + 0.5f) * 0x1p-31f;
    uint32_t bits = ngf_bits(u);
    int32_t exponent = (int32_t)(bits - 0x3f3504f3u) >> 23; /* so the mantissa is within sqrt(2) of 1 */
    float mantissa = ngf_float(bits - ((uint32_t)exponent << 23));
    /* log m = 2 atanh s */
    float s = (mantissa - 1.0f) / (mantissa + 1.0f), s2 = s * s;
    float series = ((s2 * (-4.0f / 7) - 4.0f / 5) * s2 - 4.0f / 3) * s2 - 4.0f;
    float radius = sqrtf((float)exponent * -1.38629436f + s * series);

    /* An angle within 45 degrees of zero. Two more bits then choose among the four quadrants. */
    float x = ((float)((int32_t)b >> 8) + 0.5f) * (0.785398163f * 0x1p-23f), x2 = x * x;
    float sine = (((x2 * -1.95152959e-4f + 8.33216087e-3f) * x2 - 1.66666546e-1f) * x2) * x + x;
    float cosine = ((x2 * -1.35978231e-3f + 4.16562946e-2f) * x2 - 4.99998948e-1f) * x2 + 1.0f;
    radius = ngf_float(ngf_bits(radius) ^ b << 31);
    *first = radius * (b & 2 ? sine : cosine);
    *second = radius * (b & 2 ? cosine : sine);
}

/* Run STATEMENT with a constant `w` for the widths that tasks use most, so that its loops unroll. */
#define NGF_FOR_WIDTH(width, STATEMENT)                          \
    switch (width) {                                             \
        case 1: { const ptrdiff_t w = 1; STATEMENT; } break;     \
        case 2: { const ptrdiff_t w = 2; STATEMENT; } break;     \
        case 3: { const ptrdiff_t w = 3; STATEMENT; } break;     \
        case 4: { const ptrdiff_t w = 4; STATEMENT; } break;     \
        case 8: { const ptrdiff_t w = 8; STATEMENT; } break;     \
        case 16: { const ptrdiff_t w = 16; STATEMENT; } break;   \
        case 32: { const ptrdiff_t w = 32; STATEMENT; } break;   \
        default: { const ptrdiff_t w = width; STATEMENT; }       \
    }
#define NGF_EACH_CELL(STATEMENT)                              \
    for (ptrdiff_t row = 0; row < rows; row++, out += stride) \
        for (ptrdiff_t i = 0; i < w; i++) STATEMENT

typedef struct {
    const char *name;
    /* Write `blocks` blocks of a trial's noise, starting with block number `first`. */
    void (*normals)(const uint32_t *key, uint64_t trial, uint32_t first, ptrdiff_t blocks, float *out);
    /* Write the four words of each counter from this one on, up to a whole block beyond `groups` of them. */
    void (*words)(const uint32_t *key, const uint32_t *counter, ptrdiff_t groups, uint32_t *out);
    /* Turn pairs of words into `count` uniform draws from [0, 1). */
    void (*units)(const uint32_t *words, ptrdiff_t count, double *out);
    /* These work on `count` envs. `streams` has six planes, `pitch` apart: the key, and the trial's number. */
    void (*lane_words)(const uint32_t *streams, const uint32_t *groups, ptrdiff_t pitch, ptrdiff_t count,
                       uint32_t *planes);
    void (*lane_normals)(const uint32_t *streams, const uint64_t *places, uint64_t offset, ptrdiff_t pitch,
                         ptrdiff_t count, double *out);
    /* These work on `rows` rows of `width` values, `stride` values apart in `out`. */
    void (*add)(float *out, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t width, const double *values,
                ptrdiff_t advance);
    void (*add_noise)(float *out, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t width, const float *normals,
                      float mean, float scale);
    void (*copy)(float *out, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t width, const float *source,
                 ptrdiff_t source_stride);
    /* These work on steps [first, stop) of planes, which are a multiple of NGF_LANES long. */
    void (*plane_set)(uint32_t *plane, int32_t first, int32_t stop, uint32_t bits);
    void (*plane_change)(uint32_t *plane, int32_t first, int32_t stop, double factor, double amount);
    /* `normals` and `values` are rows of `width`. NGF_LANES rows of normals are read beyond either end. */
    void (*plane_noise)(uint32_t *const *planes, ptrdiff_t width, int32_t first, int32_t stop,
                        const float *normals, float mean, float scale);
    void (*plane_values)(uint32_t *const *planes, ptrdiff_t width, int32_t first, int32_t stop,
                         const double *values, int adds);
    /* Write at least eight planes, `pitch` apart, as rows `stride` bytes apart. `widens` to int64. */
    void (*turn)(char *out, ptrdiff_t stride, const uint32_t *planes, ptrdiff_t pitch, ptrdiff_t count,
                 ptrdiff_t steps, int widens);
} ngf_kernels;

#define NGF_NAME(name) ngf_##name##_portable
#define NGF_LABEL "portable"
#define NGF_VECTOR 4
#define NGF_TARGET
#include "kernel_set.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define NGF_X86
#define NGF_NAME(name) ngf_##name##_avx2
#define NGF_LABEL "avx2"
#define NGF_VECTOR 8
#define NGF_TARGET __attribute__((target("avx2")))
#include "kernel_set.h"

#define NGF_NAME(name) ngf_##name##_avx512
#define NGF_LABEL "avx512"
#define NGF_VECTOR 16
#if defined(__clang__)
#define NGF_TARGET __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw"), min_vector_width(512)))
#else
#define NGF_TARGET __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,prefer-vector-width=512")))
#endif
#include "kernel_set.h"
#endif

/* List the sets that this processor can run, fastest last, and return their number (at most 3). */
static inline int ngf_available(const ngf_kernels **sets) {
    int count = 0;
    sets[count++] = &ngf_set_portable;
#ifdef NGF_X86
    if (__builtin_cpu_supports("avx2")) sets[count++] = &ngf_set_avx2;
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        sets[count++] = &ngf_set_avx512;
#endif
    return count;
}

#endif
