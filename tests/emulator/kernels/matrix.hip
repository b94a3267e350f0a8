// Matrix instructions that depend on each other, for their hazards. The values do not matter.
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

#if defined(__GFX9__)
#define FACTORS 4
#define SUMS 4
#define PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(__GFX12__)
#define FACTORS 8
#define SUMS 8
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#elif defined(__GFX11__)
#define FACTORS 16
#define SUMS 8
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#endif

#ifdef PRODUCT
KERNEL(chained_matrices) {
  // RDNA 3 wants the same factors in both halves of a wave.
  auto factor = ((const Vector<f16, FACTORS> *)t.in)[LANE % 16];
  Vector<float, SUMS> sums = {};
  for (int step = 0; step < 3; step++) {
    sums = PRODUCT(factor, factor, sums);
    t.put(sums[step] * 2);
  }
#ifndef __GFX11__
  sums = PRODUCT((bits<Vector<f16, FACTORS>>(sums)), factor, sums * 0);
  sums = PRODUCT((bits<Vector<f16, FACTORS>>(sums)), factor, (Vector<float, SUMS>{}));
#endif
  t.put(sums[1]);
}
#endif

#ifdef __GFX9__
KERNEL(wide_matrices) {
  Vector<float, 16> singles = {};
  Vector<double, 4> doubles = {};
  for (int step = 0; step < 2; step++) {
    singles = __builtin_amdgcn_mfma_f32_32x32x2f32(singles[3] + t.tame(step), t.tame(2), singles, 0, 0, 0);
    doubles = __builtin_amdgcn_mfma_f64_16x16x4f64(doubles[1] + singles[0], t.get<double>(0), doubles, 0, 0, 0);
    t.put(doubles[0]);
  }
}
#endif
