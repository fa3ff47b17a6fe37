// What a filter knows of its rounded rows, and the bound that it draws. docs/exactness.md derives it.
#pragma once
#include "common.cuh"

constexpr float FAR = 0x1p125f;    // the square and the slack of a row that the format cannot hold
constexpr float FLOOR = 0x1p-50f;  // in every slack; its square covers all underflow

template <typename F>
struct Format;
template <>
struct Format<f16> {
  static constexpr float RANGE = 0x1p15f, SMALLEST = 0x1p-14f, UNIT = 0x1.01p-11f;
};
template <>
struct Format<float> {
  static constexpr float RANGE = 0x1p40f, SMALLEST = 0x1p-126f, UNIT = 0x1.01p-24f;
};

struct Size {
  float square;  // at least the rounded row's squared norm
  float slack;   // at least its distance from the row itself
};

__device__ __forceinline__ Size size_of(const float *sizes, int row) {
  const float2 pair = __ldg((const float2 *)sizes + row);
  return {pair.x, pair.y};
}

// The highest score that the nearest centre of row x can have, given that centre b scored at most `score`; or
// FAR if there is no telling. A score estimates the squared distance between rounded rows, less x.square for
// float16. It is off by at most `error` times that distance, or for float16 times the sum of the two squares.
// `largest` bounds every centre in range. All rounding is upward.
template <typename F>
__device__ __forceinline__ float score_limit(float score, Size x, Size b, Size largest, int d, float error) {
  constexpr bool HALF = sizeof(F) == 2;
  const auto add = [](float a, float b) { return __fadd_ru(a, b); };
  const auto fma = [](float a, float b, float c) { return __fmaf_ru(a, b, c); };
  const float tiny = FLOOR * FLOOR, margin = 1 + 0x1p-22f;  // the margin covers the reference's own rounding
  const float rounded = HALF ? fma(error, add(x.square, b.square), add(score, x.square)) : fma(2 * error, score, score);
  const float distance = fma(add(__fsqrt_ru(add(fmaxf(rounded, 0), tiny)), add(x.slack, b.slack)), margin, FLOOR);
  // The winner lies within `distance` of x, which bounds its size even if other centres are far larger.
  const float reach = add(add(__fsqrt_ru(x.square), x.slack), distance);
  if (!(reach < Format<F>::RANGE && error < 0.125f)) return FAR;
  const float slack = fminf(largest.slack, fma(Format<F>::UNIT, reach, __fsqrt_ru(d) * (2 * Format<F>::SMALLEST)));
  const float norm = add(reach, slack), square = fminf(largest.square, fma(norm, norm, 0));
  const float apart = add(distance, add(x.slack, slack)), limit = fma(apart, apart, 2 * tiny);
  return HALF ? add(fma(error, add(x.square, square), limit), -x.square) : fma(error, limit, limit);
}
