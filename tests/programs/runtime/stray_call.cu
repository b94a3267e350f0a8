// A call through a pointer that leads to no function ends as on CUDA.
#include "../check.h"

typedef int (*Function)(int);
__device__ int negate(int n) { return -n; }
__device__ Function known = negate;

__global__ void apply(Function function, int *value) { *value = function(*value) + known(1); }

int main() {
    apply<<<1, 1>>>((Function)0x12340, managed<int>(1));
    EQUAL(cudaDeviceSynchronize(), cudaErrorInvalidPc);
}
