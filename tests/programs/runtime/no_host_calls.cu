// On a machine with no PCIe atomics, kernels that contain printf, assert and malloc still run.
#include <cassert>

#include "../check.h"

__global__ void careful(long *results, int limit) {
    assert(threadIdx.x < limit);
    results[0] = printf("never seen %d\n", limit) < 0;
    void *block = malloc(limit);
    results[1] = (long)block;
    free(block);
}

int main() {
    long *results = managed<long>(2);
    results[1] = 1;
    careful<<<1, 32>>>(results, 32);
    FINISH();
    TRUE(results[0] == 1 && results[1] == 0);
    careful<<<1, 32>>>(results, 31);
    EQUAL(cudaDeviceSynchronize(), cudaErrorAssert);
}
