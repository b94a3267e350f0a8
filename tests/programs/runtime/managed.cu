// Managed memory and managed variables.
#include "../check.h"

__managed__ int total = 5;
__managed__ float weights[3] = {1, 2, 3};

__global__ void weigh(const int *values) { atomicAdd(&total, values[threadIdx.x] * weights[threadIdx.x % 3]); }

int main() {
    int *values = managed<int>(96), expected = total, copy;
    weights[1] = 10;
    EACH(i, 96) expected += (values[i] = i) * weights[i % 3];
#if CUDART_VERSION >= 13000
    OK(cudaMemPrefetchAsync(values, 384, {cudaMemLocationTypeDevice, 0}, 0));
#else
    OK(cudaMemPrefetchAsync(values, 384, 0));
#endif
    weigh<<<1, 96>>>(values);
    FINISH();
    EQUAL(total, expected);
    OK(cudaMemcpyFromSymbol(&copy, total, sizeof copy));
    EQUAL(copy, expected);
    cudaPointerAttributes attributes;
    memset(&attributes, 1, sizeof attributes);
    OK(cudaPointerGetAttributes(&attributes, values + 1));
#if CUDART_VERSION >= 13000
    for (long word : attributes.reserved) EQUAL(word, 0);
#endif
    TRUE(attributes.type == cudaMemoryTypeManaged && attributes.hostPointer == values + 1);
    OK(cudaPointerGetAttributes(&attributes, &copy));
    EQUAL(attributes.type, cudaMemoryTypeUnregistered);
}
