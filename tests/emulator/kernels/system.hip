// Kernels for the emulator's checks, its scheduling and the services that HIP gives device code.
#define KERNEL extern "C" __global__ void
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL fill(int *out) { out[ID] = ID; }

KERNEL overrun_lds(int *out) {
  extern __shared__ int words[];
  words[threadIdx.x] = 1;
}

KERNEL overrun_scratch(int *out) {
  volatile int words[8];
  words[threadIdx.x == 5 ? out[0] + 1000 : 0] = 1;
}

KERNEL misaligned(int *out) { atomicAdd((int *)((char *)out + 2), 1); }
KERNEL unknown(int *out) { asm volatile("s_sethalt 1"); }
KERNEL trap(int *out) { __builtin_trap(); }

KERNEL wait_for_ever(volatile int *flag) {
  while (__syncthreads_count(*flag) == 0) {}
}

KERNEL count_slowly(int *count) {
  while (atomicAdd(count, 1) < 1 << 24) {}
}

KERNEL read_fresh(unsigned *out, const unsigned *fresh) {
  extern __shared__ unsigned lds[];
  volatile unsigned scratch[4];
  asm volatile("v_mov_b32 %0, v20" : "=v"(out[0]) : : "v20");
  asm volatile("s_mov_b32 %0, s40" : "=s"(out[1]) : : "s40");
  out[2] = lds[3];
  out[3] = scratch[threadIdx.x];
  out[4] = fresh[0];
  out[5] = fresh[3 << 20];
}

// Each block waits for the one after it, so all must be running before any can end.
KERNEL relay(int *turn, int sleeps) {
  int own = gridDim.x - 1 - blockIdx.x;
  while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != own)
    if (sleeps) __builtin_amdgcn_s_sleep(1);
  atomicAdd(turn, 1);
}

// The loop changes a register, so it never looks stuck.
KERNEL counted_relay(int *turn, int *polls) {
  int own = gridDim.x - 1 - blockIdx.x, count = 0;
  while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != own) count++;
  polls[own] = count;
  atomicAdd(turn, 1);
}

KERNEL take_tickets(int *next, int *tickets) {
  if (threadIdx.x % 64 == 0) tickets[ID / 64] = atomicAdd(next, 1);
}

KERNEL reciprocals(float *single, double *wide) {
  single[ID] = __builtin_amdgcn_rcpf(single[ID]);
  wide[ID] = __builtin_amdgcn_rcp(wide[ID]);
}

KERNEL greet() { printf("block %d says %s %.2f\n", blockIdx.x, "hello", 1.5); }

KERNEL use_heap(int *out) {
  volatile int *words = (int *)malloc(40);
  for (int at = 0; at < 10; at++) words[at] = ID + at;
  out[ID] = words[9];
  free((int *)words);
}

extern "C" __device__ void __ockl_grid_sync();
KERNEL rotate_grid(int *values) {
  for (int round = 0; round < 3; round++) {
    int value = values[(ID + 100) % (gridDim.x * blockDim.x)];
    __ockl_grid_sync();
    values[ID] = value;
    __ockl_grid_sync();
  }
}

KERNEL coordinates(int *out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] += block * 1000 + thread;
}
