// Built with --default-stream per-thread: one thread's null stream does not wait for another's.
#include <thread>

#include "../check.h"

__global__ void wait_for(volatile int *flag) {
    while (!*flag) {}
}

__global__ void set(int *flag) { *flag = 1; }

int main() {
    int *flag, seen;
    OK(cudaMalloc(&flag, 4));
    OK(cudaMemset(flag, 0, 4));
    set<<<1, 1>>>(managed<int>(1));
    FINISH();
    wait_for<<<1, 1>>>(flag);
    std::thread([&] {
        OK(cudaMemcpy(&seen, flag, 4, cudaMemcpyDeviceToHost));
        set<<<1, 1>>>(flag);
    }).join();
    OK(cudaStreamSynchronize(0));
    EQUAL(seen, 0);
}
