// A program with one kernel. With -DARRAYS it also calls a driver function that Carmine refuses.
#include <cuda.h>

__global__ void fill(int* values) { values[threadIdx.x] = 1; }

int main() {
#ifdef ARRAYS
    cuArrayDestroy(nullptr);
#endif
    fill<<<1, 1>>>(nullptr);
}
