// Checks for the test programs. A failure names its place and exits with status 1.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EQUAL(actual, expected)                                                              \
    do {                                                                                     \
        long long got_ = (long long)(actual), wanted_ = (long long)(expected);               \
        if (got_ != wanted_) {                                                               \
            fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual,    \
                    got_, wanted_);                                                          \
            exit(1);                                                                         \
        }                                                                                    \
    } while (0)

#define NEAR(actual, expected, tolerance)                                                    \
    do {                                                                                     \
        double got_ = (actual), wanted_ = (expected);                                        \
        if (!(fabs(got_ - wanted_) <= (tolerance) * (1 + fabs(wanted_)))) {                  \
            fprintf(stderr, "%s:%d: %s is %.17g, not %.17g\n", __FILE__, __LINE__, #actual,  \
                    got_, wanted_);                                                          \
            exit(1);                                                                         \
        }                                                                                    \
    } while (0)

#define OK(call) EQUAL(call, 0)
#define TRUE(condition) EQUAL(!!(condition), 1)
#define EACH(i, count) for (int i = 0; i < (int)(count); i++)

// The same numbers on every machine, below 2^24.
static inline uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 8;
}

// In [-1, 1).
static inline float random_float(uint32_t *state) { return next_random(state) / 8388608.0f - 1; }

#ifdef __CUDACC__
template <typename T> T *managed(size_t count) {
    T *memory;
    OK(cudaMallocManaged(&memory, count * sizeof(T)));
    memset((void *)memory, 0, count * sizeof(T));
    return memory;
}

#define FINISH()                     \
    do {                             \
        OK(cudaGetLastError());      \
        OK(cudaDeviceSynchronize()); \
    } while (0)
#endif
