// What the kernels may use on both sides. On the CPU, cpu.h stands in for HIP.
typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef _Float16 f16;

#define DEVICE __device__ static inline
#define CALLED __device__ static __attribute__((noinline))

template <class To, class From> DEVICE To bits(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// A thread's inputs and its outputs. Inputs are random bits with special values among them.
struct Thread {
  const u32 *in;
  u64 *out;
  u64 *shared_out;
  int id;
  template <class T> __device__ T get(int index) const { return ((const T *)in)[id * 8 + index]; }
  // A float from -scale to scale.
  __device__ float tame(int index, float scale = 4) const {
    return (i32)(get<u32>(index) * 2654435761u + id) * 0x1p-31f * scale;
  }
  template <class T> __device__ void put(T value) { *out++ = (u64)value; }
  // NaNs may differ in sign and payload.
  __device__ void put(float value) { put(value != value ? ~0u : bits<u32>(value)); }
  __device__ void put(double value) { put(value != value ? ~0ull : bits<u64>(value)); }
  __device__ void put(f16 value) { put((u16)(value != value ? 0xffff : bits<u16>(value))); }
  template <class T, class... More> __device__ void put(T first, More... more) {
    put(first);
    put(more...);
  }
};

// Runs as BLOCKS blocks of BLOCK threads. Each may put RESULTS values, and all share a further
// BLOCK words after those.
#define KERNEL(name)                                                                      \
  DEVICE void name##_body(Thread &t);                                                     \
  extern "C" __global__ void __launch_bounds__(BLOCK) name(const u32 *in, u64 *out) {     \
    int id = blockIdx.x * BLOCK + threadIdx.x;                                            \
    Thread t{in, out + id * RESULTS, out + BLOCKS * BLOCK * RESULTS, id};                 \
    name##_body(t);                                                                       \
  }                                                                                       \
  DEVICE void name##_body(Thread &t)

#define LANE (threadIdx.x % 32)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
