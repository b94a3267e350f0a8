// The first program of every CUDA course.
#include "../check.h"

__global__ void add(const float *a, const float *b, float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

int main() {
    const int n = 5000;
    static float host[2 * n];
    float *device;
    EACH(i, 2 * n) host[i] = i;
    OK(cudaMalloc(&device, 3 * n * sizeof(float)));
    OK(cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice));
    add<<<(n + 255) / 256, 256>>>(device, device + n, device + 2 * n, n);
    OK(cudaMemcpy(host, device + 2 * n, n * sizeof(float), cudaMemcpyDeviceToHost));
    EACH(i, n) EQUAL(host[i], 2 * i + n);
    OK(cudaFree(device));
}
