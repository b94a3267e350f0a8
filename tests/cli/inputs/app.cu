// A program with one kernel. With -DARRAYS or -DTEXTURES it also calls a function that Carmine refuses.
#include <cuda.h>

__global__ void fill(int* values) { values[threadIdx.x] = 1; }

int main() {
#ifdef ARRAYS
    cuArrayDestroy(nullptr);
#endif
#ifdef TEXTURES
    cudaDestroyTextureObject(0);
#endif
    fill<<<1, 1>>>(nullptr);
}
