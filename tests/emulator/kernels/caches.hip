// One workgroup or wave hands a value to another. Each word has a cache line of its own.
#define KERNEL extern "C" __global__ void
#define DATA (words + 0)
#define READY (words + 64)
#define FLAG (words + 128)
#define SEEN (words + 192)
#define FORGET asm volatile("" : : : "memory")

// A vector load with no coherence bits, which the compiler cannot make a scalar one.
__device__ int plain(int *word) {
  int zero = 0;
  asm volatile("" : "+v"(zero) : : "memory");
  return word[zero];
}

__device__ int scalar(int *word) {
  FORGET;
  auto constant = (__attribute__((address_space(4))) int *)word;
  asm volatile("" : "+s"(constant) : : "memory");
  return *constant;
}

__device__ int coherent(int *word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// The reader has had the old value in its caches before the writer starts.
#define HANDOVER(name, release, acquire, poll, read) \
  KERNEL name(int *words) { \
    if (blockIdx.x == 0) { \
      atomicAdd(READY, 1 + read(DATA) + poll(FLAG)); \
      while (!poll(FLAG)) {} \
      __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, acquire); \
      *SEEN = read(DATA); \
    } else { \
      while (!coherent(READY)) {} \
      *DATA = 42; \
      __builtin_amdgcn_fence(__ATOMIC_RELEASE, release); \
      atomicAdd(FLAG, 1); \
    } \
  }

HANDOVER(fenced, "agent", "agent", coherent, plain)
HANDOVER(no_release, "wavefront", "agent", coherent, plain)
HANDOVER(no_acquire, "agent", "wavefront", coherent, plain)
HANDOVER(narrow_release, "workgroup", "agent", coherent, plain)
HANDOVER(narrow_acquire, "agent", "workgroup", coherent, plain)
HANDOVER(coherent_read, "agent", "wavefront", coherent, coherent)
HANDOVER(scalar_read, "agent", "agent", coherent, scalar)
HANDOVER(plain_poll, "agent", "agent", plain, plain)

#define BETWEEN_WAVES(name, acquire) \
  KERNEL name(int *words) { \
    int old = plain(DATA); \
    __builtin_amdgcn_s_barrier(); \
    if (threadIdx.x == warpSize) *DATA = old + 42; \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
    __builtin_amdgcn_s_barrier(); \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, acquire); \
    if (threadIdx.x == 0) *SEEN = plain(DATA); \
  }

BETWEEN_WAVES(waves_fenced, "workgroup")
BETWEEN_WAVES(waves_no_acquire, "wavefront")

// No fence at all: a relaxed atomic store must still arrive.
KERNEL relaxed_flag(int *words) {
  if (blockIdx.x == 1) __hip_atomic_store(FLAG, 42, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  else while (!(*SEEN = coherent(FLAG))) {}
}
