// A pipeline over streams, with pinned and stream-ordered memory.
#include "../check.h"

__global__ void square(int *values) { values[threadIdx.x] *= values[threadIdx.x]; }

int main() {
    const int parts = 3, width = 128, bytes = width * sizeof(int);
    int *host;
    cudaStream_t last;
    OK(cudaMallocHost(&host, parts * bytes));
    OK(cudaStreamCreateWithFlags(&last, cudaStreamNonBlocking));
    EACH(i, parts * width) host[i] = i;
    EACH(part, parts) {
        cudaStream_t stream;
        cudaEvent_t done;
        int *device;
        OK(cudaStreamCreate(&stream));
        OK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
        OK(cudaMallocAsync(&device, bytes, stream));
        OK(cudaMemcpyAsync(device, host + part * width, bytes, cudaMemcpyHostToDevice, stream));
        square<<<1, width, 0, stream>>>(device);
        OK(cudaMemcpyAsync(host + part * width, device, bytes, cudaMemcpyDeviceToHost, stream));
        OK(cudaFreeAsync(device, stream));
        OK(cudaEventRecord(done, stream));
        OK(cudaStreamWaitEvent(last, done));
        OK(cudaEventDestroy(done) | cudaStreamDestroy(stream));
    }
    OK(cudaLaunchHostFunc(last, [](void *all) { EACH(i, parts * width) ((int *)all)[i]++; }, host));
    OK(cudaStreamSynchronize(last));
    EACH(i, parts * width) EQUAL(host[i], i * i + 1);
}
