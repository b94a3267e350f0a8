// nvcc hello.cu && carmine run -- ./a.out
#include <cstdio>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
    int *on_gpu, values[8] = {};
    cudaMalloc(&on_gpu, sizeof values);
    square<<<1, 8>>>(on_gpu);
    cudaMemcpy(values, on_gpu, sizeof values, cudaMemcpyDeviceToHost);
    for (int value : values) printf("%d ", value);
    puts("");
}
