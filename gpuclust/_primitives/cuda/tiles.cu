// Finds the pairs within a radius, tile by tile, and reduces them at once.
#include "filter.cuh"
#include "tensor.cuh"
#include "union_find.cuh"

enum Operation { ADD, LEAST, UNITE };

// A set of one thread's pairs: pair (i, j) is bit i * ACROSS + j.
template <typename Loop>
struct Pairs {
  static constexpr int PER_WORD = 64 / Loop::ACROSS;
  static_assert(Loop::DOWN <= 2 * PER_WORD);
  u64 low = 0, high = 0;

  __device__ __forceinline__ void set(int i, int j, bool value) {
    (i < PER_WORD ? low : high) |= (u64)value << (i % PER_WORD * Loop::ACROSS + j);
  }
  __device__ __forceinline__ u32 of_row(int i) const {
    const u64 word = Loop::DOWN <= PER_WORD || i < PER_WORD ? low : high;
    return word >> i % PER_WORD * Loop::ACROSS & (1 << Loop::ACROSS) - 1;
  }
};

// Sorts a filter's totals. A pair may be within the radius if its estimate is at most the sum of the two rows'
// outer limits, and surely is if the same holds for their inner limits. `limits` has (outer, inner) for each row.
template <typename Loop>
struct Sieve {
  static constexpr float GAIN = Loop::DOT_PRODUCTS ? -2 : 1;
  const float *limits;
  float of_row[Loop::DOWN], of_column[Loop::ACROSS];

  template <typename F>
  __device__ __forceinline__ float limit(Rows<F> rows, int place, bool inner) const {
    const float value = __ldg(limits + 2 * (i64)rows.id(place) + inner);
    return place < rows.count ? value : -infinity_f();
  }

  // The limits load while the tile is computed.
  __device__ __forceinline__ void next(Loop &loop, Pairs<Loop> &maybe, Pairs<Loop> &sure) {
    const int first = loop.first_column;
    float totals[Loop::DOWN][Loop::ACROSS];
#pragma unroll
    for (int j = 0; j < Loop::ACROSS; j++) of_column[j] = limit(loop.columns, first + Loop::column(j), false);
    loop.next(totals);
    bool any = false;
#pragma unroll
    for (int i = 0; i < Loop::DOWN; i++) {
      float least = infinity_f();
#pragma unroll
      for (int j = 0; j < Loop::ACROSS; j++) least = fminf(least, fmaf(GAIN, totals[i][j], -of_column[j]));
      any |= least <= of_row[i];
    }
    if (!any) return;  // as for most threads in most tiles
    float inner_row[Loop::DOWN];
#pragma unroll
    for (int i = 0; i < Loop::DOWN; i++) inner_row[i] = limit(loop.rows, loop.first_row + Loop::row(i), true);
#pragma unroll
    for (int j = 0; j < Loop::ACROSS; j++) {
      const float inner_column = limit(loop.columns, first + Loop::column(j), true);
#pragma unroll
      for (int i = 0; i < Loop::DOWN; i++) {
        maybe.set(i, j, fmaf(GAIN, totals[i][j], -of_column[j]) <= of_row[i]);
        sure.set(i, j, fmaf(GAIN, totals[i][j], -inner_column) <= inner_row[i]);
      }
    }
  }
};

// Compares the listed rows with the listed columns, `span` columns a block. `filtered` is X rounded to F, with
// `limits`; or with FILTER false it is X, and the loop gives reference distances. For each pair within the radius:
//   ADD    results[row] += values[column] (1 without values), and the reverse too from column `mirror` on
//   LEAST  results[row] = min(results[row], values[column])
//   UNITE  joins their sets in `parents`, unless `values`, their roots at some earlier time, are equal
// All three commute, so the order of the atomics cannot show.
template <typename F, typename T, int KIND, int ROWS, bool FILTER>
__global__ void __launch_bounds__(sizeof(F) == 2 ? ROWS : 256)
    reduce_neighbors(const T *__restrict__ X, int d, double p, double radius, const F *filtered,
                     OPTIONAL const float *limits, const int *row_ids, int n, const int *column_ids, int m, int span,
                     int operation, int mirror, OPTIONAL const i64 *__restrict__ values, OPTIONAL i64 *results,
                     OPTIONAL int *parents) {
  using Loop = typename LoopFor<F, KIND, ROWS, FILTER>::Loop;
  const int first_row = blockIdx.x * ROWS, from = blockIdx.y * span, end = from + min(span, m - from);
  Loop loop({filtered, row_ids, n}, {filtered, column_ids, m}, first_row, from, end, d, p);
  Sieve<Loop> sieve{limits};
  if constexpr (FILTER) {
#pragma unroll
    for (int i = 0; i < Loop::DOWN; i++) sieve.of_row[i] = sieve.limit(loop.rows, first_row + Loop::row(i), false);
  }
  for (int first = from; first < end; first += Loop::COLUMNS) {
    Pairs<Loop> maybe, sure;
    if constexpr (FILTER) sieve.next(loop, maybe, sure);
    else {
      double totals[Loop::DOWN][Loop::ACROSS];
      loop.next(totals);
#pragma unroll
      for (int i = 0; i < Loop::DOWN; i++)
#pragma unroll
        for (int j = 0; j < Loop::ACROSS; j++) {
          const bool exists = first_row + Loop::row(i) < n && first + Loop::column(j) < m;
          maybe.set(i, j, exists && metric_finish<KIND>(totals[i][j], d) <= radius);
        }
    }
    if (!(maybe.low | maybe.high)) continue;

#pragma unroll 1
    for (int i = 0; i < Loop::DOWN; i++) {
      u32 left = maybe.of_row(i);
      if (!left) continue;
      const int row = row_ids[first_row + Loop::row(i)];
      const i64 own = values ? values[row] : 1, start = operation == LEAST ? NONE : operation == ADD ? 0 : own;
      i64 result = start;  // for UNITE, the root joined last
      for (; left; left &= left - 1) {
        const int j = __ffs(left) - 1, place = first + Loop::column(j), column = column_ids[place];
        const i64 other = values ? values[column] : 1;
        if (operation == UNITE && (other == own || other == result)) continue;
        if constexpr (FILTER) {
          const bool close_call = !(sure.of_row(i) >> j & 1);
          if (close_call && reference_distance<KIND>(X + (i64)row * d, X + (i64)column * d, d) > radius) continue;
        }
        if (operation == ADD) {
          result += other;
          if (place >= mirror) atomicAdd((u64 *)results + column, (u64)own);
        } else if (operation == LEAST) result = min(result, other);
        else unite(parents, own, other), result = other;
      }
      if (result == start) continue;
      if (operation == ADD) atomicAdd((u64 *)results + row, (u64)result);
      else if (operation == LEAST) atomicMin(results + row, result);
    }
  }
}

// No launch may unite meanwhile.
__global__ void __launch_bounds__(256) find_roots(int *parents, int n, i64 *__restrict__ roots) {
  const i64 node = thread_index();
  if (node < n) roots[node] = find_root(parents, node);
}
