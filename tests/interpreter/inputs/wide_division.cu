// With -G, nvcc's division reads the flag of `sub.cc` with `addc`.
using Wide = unsigned __int128;
using Half = unsigned long long;

extern "C" __global__ void divide(Half high, Half low, Half divisor, Wide* out) {
    Wide dividend = Wide(high) << 64 | low;
    out[0] = dividend / divisor;
    out[1] = dividend % divisor;
}
