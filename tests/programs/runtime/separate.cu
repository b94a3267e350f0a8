// Built with -rdc=true, together with separate_part.cu.
#include "../check.h"

extern __device__ int calls;
extern __device__ int triple(int value);
void launch_other(int *values);

__global__ void first(int *values) { values[threadIdx.x] = triple(threadIdx.x); }

int main() {
    int *values = managed<int>(50), count;
    first<<<1, 50>>>(values);
    launch_other(values);
    FINISH();
    EACH(i, 50) EQUAL(values[i], 9 * i);
    OK(cudaMemcpyFromSymbol(&count, calls, sizeof count));
    EQUAL(count, 1100);
}
