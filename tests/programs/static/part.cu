// A library with a runtime of its own inside. Each build gives it another NAME and FACTOR.
#include "../check.h"

static __device__ int factor = FACTOR;
static __global__ void multiply(int *value) { *value *= factor; }

extern "C" int NAME(int value) {
    int *place, version;
    cudaDeviceProp properties;
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(version / 1000, CUDART_VERSION / 1000);
    // Its layout differs between the versions.
    OK(cudaGetDeviceProperties(&properties, 0));
    EQUAL(properties.major * 10 + properties.minor, 86);
    OK(cudaMalloc(&place, sizeof value));
    OK(cudaMemcpy(place, &value, sizeof value, cudaMemcpyHostToDevice));
    multiply<<<1, 1>>>(place);
    OK(cudaMemcpy(&value, place, sizeof value, cudaMemcpyDeviceToHost));
    OK(cudaFree(place));
    return value;
}
