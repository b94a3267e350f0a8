// Enough of HIP to run the same kernels on the CPU. Each thread of a block is a coroutine that
// gives way at a barrier, so anything that crosses lanes must be reached by the whole block.
#include <cmath>
#include <cstring>
#include <ucontext.h>

#define __device__
#define __global__
#define __constant__
#define __shared__ static
#define __launch_bounds__(threads)
#define ON_GPU(gpu, cpu) (cpu)

static struct { unsigned x; } threadIdx, blockIdx;
static ucontext_t scheduler, threads[BLOCK];
static int running;

static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

typedef void Kernel(const void *, void *);
static void run_thread(Kernel *kernel, const void *in, void *out) {
  kernel(in, out);
  running--;
  threads[threadIdx.x].uc_link = nullptr;
}

extern "C" void launch(Kernel *kernel, const void *in, void *out) {
  static char stacks[BLOCK][1 << 16];
  for (blockIdx.x = 0; blockIdx.x < BLOCKS; blockIdx.x++) {
    for (int thread = 0; thread < BLOCK; thread++) {
      getcontext(&threads[thread]);
      threads[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
      threads[thread].uc_link = &scheduler;
      makecontext(&threads[thread], (void (*)())run_thread, 3, kernel, in, out);
    }
    for (running = BLOCK; running > 0;)
      for (threadIdx.x = 0; threadIdx.x < BLOCK; threadIdx.x++)
        if (threads[threadIdx.x].uc_link) swapcontext(&scheduler, &threads[threadIdx.x]);
  }
}

// The value that another lane of the same 32 has.
template <class T> static T __shfl(T value, int lane, int) {
  static T values[BLOCK];
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[(threadIdx.x & ~31) + (lane & 31)];
  __syncthreads();
  return value;
}
template <class T> static T __shfl_xor(T value, int mask, int) {
  return __shfl(value, threadIdx.x ^ mask, 32);
}
template <class T> static T __shfl_up(T value, unsigned by, int) {
  return __shfl(value, threadIdx.x - (threadIdx.x % 32 >= by ? by : 0), 32);
}
template <class T> static T __shfl_down(T value, unsigned by, int) {
  return __shfl(value, threadIdx.x + (threadIdx.x % 32 + by < 32 ? by : 0), 32);
}

#define ATOMIC(name, updated)                  \
  template <class T> static T name(T *at, T b) { \
    T a = *at;                                 \
    *at = updated;                             \
    return a;                                  \
  }
ATOMIC(atomicAdd, a + b)
ATOMIC(atomicSub, a - b)
ATOMIC(atomicMin, a < b ? a : b)
ATOMIC(atomicMax, a > b ? a : b)
ATOMIC(atomicAnd, a & b)
ATOMIC(atomicOr, a | b)
ATOMIC(atomicXor, a ^ b)
ATOMIC(atomicExch, b)
ATOMIC(atomicInc, a >= b ? 0 : a + 1)
ATOMIC(atomicDec, a == 0 || a > b ? b : a - 1)
ATOMIC(unsafeAtomicAdd, a + b)
template <class T> static T atomicCAS(T *at, T expected, T value) {
  return *at == expected ? atomicExch(at, value) : *at;
}
