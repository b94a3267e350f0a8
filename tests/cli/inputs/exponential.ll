; values[thread] = exp(values[thread]), with typed pointers as NVVM has them.
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare float @__nv_expf(float)

define void @exponential(float* %values) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr float, float* %values, i32 %thread
  %old = load float, float* %place
  %new = call float @__nv_expf(float %old)
  store float %new, float* %place
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (float*)* @exponential, !"kernel", i32 1}
