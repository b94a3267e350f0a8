// Values that cross lanes. The CPU says which lane each one should come from.

KERNEL(shuffles) {
  u32 word = t.get<u32>(0);
  t.put(__shfl(word, t.get<u8>(5) % 32, 32));
  t.put(__shfl_xor(t.get<u64>(1), 5, 32));
  t.put(__shfl_up(word, 3, 32));
  t.put(__shfl_down(word, 7, 32));
}

KERNEL(warp_sum) {
  float sum = t.tame(0);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor(sum, step, 32);
  t.put(sum);
}

KERNEL(warp_scan) {
  u32 sum = t.get<u32>(0);
  for (u32 step = 1; step < 32; step *= 2) {
    u32 below = __shfl_up(sum, step, 32);
    if (LANE >= step) sum += below;
  }
  t.put(sum);
}

DEVICE u32 votes(bool vote) {
  u32 mask = 0;
  for (int lane = 0; lane < 32; lane++) mask |= __shfl((u32)vote, lane, 32) << lane;
  return mask;
}

KERNEL(ballots) {
  bool vote = t.get<u8>(0) & 1;
  t.put(ON_GPU((u32)(__ballot(vote) >> (__lane_id() & 32)), votes(vote)));
  t.put(ON_GPU(__lane_id() % 32, LANE));
}

// A lane of the same row of 16, or `otherwise` if the place is outside the row.
DEVICE u32 in_row(u32 word, int place, u32 otherwise) {
  u32 found = __shfl(word, (LANE & 16) + (place & 15), 32);
  return place >= 0 && place < 16 ? found : otherwise;
}

#define DPP(control, rows, banks, zero, expected) \
  t.put((u32)ON_GPU(__builtin_amdgcn_update_dpp(old, word, control, rows, banks, zero), expected))

KERNEL(dpp_patterns) {
  u32 word = t.get<u32>(0), old = t.get<u32>(1);
  int place = LANE % 16;
  DPP(0x1b, 15, 15, false, in_row(word, place ^ 3, 0));
  DPP(0x103, 15, 15, false, in_row(word, place + 3, old));
  DPP(0x115, 15, 15, true, in_row(word, place - 5, 0));
  DPP(0x126, 15, 15, false, in_row(word, (place - 6) & 15, 0));
  DPP(0x140, 15, 15, false, in_row(word, 15 - place, 0));
  DPP(0x141, 15, 15, false, in_row(word, place / 8 * 8 + 7 - place % 8, 0));
  DPP(0x159, 15, 15, false, in_row(word, 9, 0));
  DPP(0x111, 10, 6, false, in_row(word, LANE >= 20 && LANE < 28 ? place - 1 : -1, old));
}

KERNEL(dpp_arithmetic) {
  u32 word = t.get<u32>(0);
  t.put(word + ON_GPU(__builtin_amdgcn_update_dpp(0, word, 0x112, 15, 15, true), in_row(word, (int)LANE % 16 - 2, 0)));
  u32 real = bits<u32>(t.tame(1));
  t.put(t.tame(2) - bits<float>(ON_GPU(__builtin_amdgcn_mov_dpp(real, 0xb1, 15, 15, true), __shfl_xor(real, 1, 32))));
}

KERNEL(across_rows) {
  u32 word = t.get<u32>(0), old = t.get<u32>(1);
#if defined(__GFX9__)
  DPP(0x142, 10, 15, false, 0);
  t.put((u32)__builtin_amdgcn_ds_swizzle(word, 0x7c1f));
  t.put((u32)__builtin_amdgcn_ds_swizzle(word, 0x1c1f));
#elif defined(__HIP_DEVICE_COMPILE__)
  u32 last = __builtin_amdgcn_permlanex16(old, word, ~0u, ~0u, false, false);
  t.put(LANE < 16 ? old : last);
  t.put(__builtin_amdgcn_permlanex16(old, word, 0x89abcdef, 0x01234567, false, false));
  t.put(__builtin_amdgcn_mov_dpp8(word, 01234567));
#else
  u32 last = __shfl(word, 15, 32);
  t.put(LANE < 16 ? old : last);
  t.put(__shfl_xor(word, 31, 32));
  t.put(__shfl_xor(word, 7, 32));
#endif
}

#define SWIZZLE(pattern, lane) \
  t.put((u32)ON_GPU(__builtin_amdgcn_ds_swizzle(word, pattern), __shfl(word, lane, 32)))

KERNEL(swizzles) {
  u32 word = t.get<u32>(0);
  SWIZZLE(0x8039, (LANE & 28) + (LANE + 1) % 4);
  SWIZZLE(0x401f, LANE ^ 16);
  SWIZZLE(0x0078, (LANE & 24) + 3);
  SWIZZLE(0x2496, ((LANE & 22) | 4) ^ 9);
  SWIZZLE(0xc060, LANE + 3);
  t.put((u32)ON_GPU(__builtin_amdgcn_ds_permute((__lane_id() ^ 6) * 4, word), __shfl_xor(word, 6, 32)));
}

KERNEL(swapped_halves) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1);
#ifdef __GFX11__
  // v_swap_b16 v1.h, v2.l, which hiprtc cannot assemble.
  asm(".long 0x7f02cd02" : "+{v1}"(a), "+{v2}"(b));
  t.put(a, b);
#else
  t.put(a & 0xffff | b << 16, b & 0xffff0000 | a >> 16);
#endif
}
