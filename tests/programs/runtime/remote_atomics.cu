// Atomics that PCIe does not carry, on each kind of memory. The emulator reports one that would be lost.
#include "../check.h"

enum { THREADS = 256 };

struct Results {
    int highest, lowest;
    unsigned bits, turns;
};

// The compiler cannot tell where the pointer leads.
__device__ void update(Results **pointer) {
    Results *to = *pointer;
    atomicMax(&to->highest, threadIdx.x);
    atomicMin_system(&to->lowest, -(int)threadIdx.x);
    atomicOr(&to->bits, 1 << threadIdx.x % 32);
    atomicInc_system(&to->turns, 99);
}

extern "C" __global__ void on_device(Results **pointer) { update(pointer); }
extern "C" __global__ void elsewhere(Results **pointer) { update(pointer); }
__global__ void on_both(Results **pointers) { update(pointers + threadIdx.x % 2); }

// The memory does not exist yet when this starts.
__global__ void later(volatile int *steps, Results **pointer) {
    steps[0] = 1;
    while (!steps[1]);
    __threadfence_system();
    update(pointer);
}

__managed__ Results variable;
Results **pointers;

void expect(Results *results, int highest, unsigned bits, int threads) {
    Results found;
    FINISH();
    OK(cudaMemcpy(&found, results, sizeof found, cudaMemcpyDefault));
    TRUE(found.highest == highest && found.lowest == -highest);
    TRUE(found.bits == bits && found.turns == threads % 100);
    OK(cudaMemset(results, 0, sizeof found));
}

void check(void (*kernel)(Results **), Results *results) {
    OK(cudaMemset(results, 0, sizeof *results));
    FINISH();
    *pointers = results;
    kernel<<<1, THREADS>>>(pointers);
    expect(results, THREADS - 1, ~0u, THREADS);
}

int main() {
    Results *device, *pinned, *other;
    static Results own;
    OK(cudaMallocHost(&pointers, 2 * sizeof *pointers));
    OK(cudaMallocHost(&pinned, sizeof own));
    OK(cudaMalloc(&device, sizeof own));
    check(on_device, device);
    check(elsewhere, pinned);
    check(elsewhere, managed<Results>(1));
    check(elsewhere, &variable);
    OK(cudaHostRegister(&own, sizeof own, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&other, &own, 0));
    check(elsewhere, other);

    OK(cudaSetDevice(1));
    OK(cudaMalloc(&other, sizeof own));
    OK(cudaSetDevice(0));
    OK(cudaDeviceEnablePeerAccess(1, 0));
    check(elsewhere, other);

    pointers[0] = device, pointers[1] = pinned;
    on_both<<<1, THREADS>>>(pointers);
    expect(device, THREADS - 2, 0x55555555, THREADS / 2);
    expect(pinned, THREADS - 1, 0xaaaaaaaa, THREADS / 2);

    volatile int *steps = managed<int>(2);
    later<<<1, THREADS>>>(steps, pointers);
    while (!steps[0]);
    OK(cudaMallocHost(pointers, sizeof own));
    **pointers = Results();
    steps[1] = 1;
    expect(*pointers, THREADS - 1, ~0u, THREADS);

    // Addresses that were the host's may become the device's.
    OK(cudaFreeHost(pinned));
    OK(cudaMalloc(&device, sizeof own));
    OK(cudaFreeHost(*pointers));
    check(on_device, device);
}
