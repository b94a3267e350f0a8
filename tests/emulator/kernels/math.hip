// The ROCm math library, and correctly rounded division and square root.

#define UNARY(name)                                                                          \
  extern "C" __global__ void name##_float32(float *x, float *) { x[ID] = name##f(x[ID]); }   \
  extern "C" __global__ void name##_float64(double *x, double *) { x[ID] = name(x[ID]); }
#define BINARY(name)                                                                                  \
  extern "C" __global__ void name##_float32(float *x, float *y) { x[ID] = name##f(x[ID], y[ID]); }    \
  extern "C" __global__ void name##_float64(double *x, double *y) { x[ID] = name(x[ID], y[ID]); }
#define ID (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())
#define divide(x, y) (x / y)
#define dividef divide

UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(cbrt) UNARY(rsqrt) UNARY(erf) UNARY(sqrt)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(divide)
