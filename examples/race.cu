// Sums 256 numbers in shared memory. It has a bug: see docs/sanitizer.md.
#include <cstdio>

__global__ void sum(int* total) {
    __shared__ int part[256];
    int t = threadIdx.x;
    part[t] = t + 1;
    __syncthreads();
    for (int half = 128; half > 0; half /= 2) {
        if (t < half) part[t] += part[t + half];
    }
    if (t == 0) *total = part[0];
}

int main() {
    int* total;
    cudaMallocManaged(&total, sizeof(int));
    sum<<<1, 256>>>(total);
    cudaDeviceSynchronize();
    printf("%d\n", *total);
    cudaFree(total);
}
