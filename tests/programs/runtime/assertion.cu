// A failed assert is reported, and spoils the context.
#include <assert.h>

#include "../check.h"

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

int main() {
    insist<<<1, 40>>>(40);
    FINISH();
    insist<<<1, 40>>>(39);
    EQUAL(cudaDeviceSynchronize(), cudaErrorAssert);
}
