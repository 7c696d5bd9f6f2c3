from libc.stdint cimport uint32_t, uint64_t

ctypedef Py_ssize_t size


cdef extern from "kernels.h" nogil:
    enum:
        NGF_BLOCK
        NGF_FOR_DRAWS

    ctypedef struct ngf_kernels:
        const char *name
        void (*normals)(const uint32_t *, uint64_t, uint32_t, size, float *) noexcept nogil
        void (*words)(const uint32_t *, const uint32_t *, size, uint32_t *) noexcept nogil
        void (*units)(const uint32_t *, size, double *) noexcept nogil
        void (*add)(float *, size, size, size, const double *, size) noexcept nogil
        void (*add_noise)(float *, size, size, size, const float *, float, float) noexcept nogil
        void (*set_noise)(float *, size, size, size, const float *, float, float,
                          const float *) noexcept nogil
        void (*copy)(float *, size, size, size, const float *, size) noexcept nogil

    void ngf_threefry(const uint32_t *key, const uint32_t *counter, uint32_t *out)
    int ngf_available(const ngf_kernels **sets)
