// Exits with 7, while kernels that never end run on each kind of stream.
#include <unistd.h>

#include "../check.h"

__global__ void count(volatile long *turns) {
    for (;;) __nanosleep(1000), ++*turns;
}

int main() {
    cudaStream_t streams[3] = {};
    long *turns = managed<long>(3);
    alarm(100);
    OK(cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking));
    OK(cudaStreamCreate(&streams[2]));
    EACH(i, 3) count<<<1, 1, 0, streams[i]>>>(turns + i);
    printf("left in the buffer");
    return 7;
}
