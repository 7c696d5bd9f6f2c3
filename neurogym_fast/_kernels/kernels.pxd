from libc.stdint cimport int32_t, uint32_t, uint64_t

ctypedef Py_ssize_t size


cdef extern from "kernels.h" nogil:
    enum:
        NGF_BLOCK
        NGF_FOR_DRAWS
        NGF_LANES
        NGF_NARROW

    ctypedef struct ngf_kernels:
        const char *name
        void (*normals)(const uint32_t *, uint64_t, uint32_t, size, float *) noexcept nogil
        void (*words)(const uint32_t *, const uint32_t *, size, uint32_t *) noexcept nogil
        void (*units)(const uint32_t *, size, double *) noexcept nogil
        void (*lane_words)(const uint32_t *, const uint32_t *, size, size, uint32_t *) noexcept nogil
        void (*lane_normals)(const uint32_t *, const uint64_t *, uint64_t, size, size,
                             double *) noexcept nogil
        void (*add)(float *, size, size, size, const double *, size) noexcept nogil
        void (*add_noise)(float *, size, size, size, const float *, float, float) noexcept nogil
        void (*copy)(float *, size, size, size, const float *, size) noexcept nogil
        void (*plane_set)(uint32_t *, int32_t, int32_t, uint32_t) noexcept nogil
        void (*plane_change)(uint32_t *, int32_t, int32_t, double, double) noexcept nogil
        void (*plane_noise)(uint32_t **, size, int32_t, int32_t, const float *, float, float) noexcept nogil
        void (*plane_values)(uint32_t **, size, int32_t, int32_t, const double *, int) noexcept nogil
        void (*turn)(char *, size, const uint32_t *, size, size, size, int) noexcept nogil

    uint32_t ngf_bits(float value)
    void ngf_threefry(const uint32_t *key, const uint32_t *counter, uint32_t *out)
    int ngf_available(const ngf_kernels **sets)
