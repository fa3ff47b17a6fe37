// Distances that are reported, not only compared: tables, sums by group, and row against chosen row.
#include "tile.cuh"

// Each block fills `span` columns of ROWS rows of the n x m table.
template <typename A, typename B, typename Out, int KIND, int ROWS>
__global__ void __launch_bounds__(256)
    pairwise(const A *X, int n, const B *Y, int m, int d, double p, int span, Out *__restrict__ table) {
  using Loop = TileLoop<double, A, B, KIND, ROWS>;
  const int first_row = blockIdx.x * ROWS, from = blockIdx.y * span, end = from + min(span, m - from);
  Loop loop({X, nullptr, n}, {Y, nullptr, m}, first_row, from, end, d, p);
  for (int first = from; first < end; first += Loop::COLUMNS) {
    double totals[Loop::DOWN][Loop::ACROSS];
    loop.next(totals);
#pragma unroll
    for (int i = 0; i < Loop::DOWN; i++)
#pragma unroll
      for (int j = 0; j < Loop::ACROSS; j++) {
        const i64 row = first_row + Loop::row(i), column = first + Loop::column(j);
        if (row >= n || column >= m) continue;
        const double distance = metric_finish<KIND>(totals[i][j], d);
        if constexpr (sizeof(Out) == 4) table[row * m + column] = narrow(distance);
        else table[row * m + column] = distance;
      }
  }
}

template <int KIND>
__device__ __forceinline__ double finish(double total, int d) {
  return metric_finish<KIND>(total, d);
}

template <int KIND>
__device__ __forceinline__ float finish(float total, int) {
  static_assert(KIND == EUCLIDEAN);
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(total));  // within 2^-23, in one step
  return total;
}

// Y is sorted by group: `groups` has each row's, and group g ends at `ends[g]`. A block sums over `span` columns,
// and writes its part of group g to column g + blockIdx.y of `parts`, which no other block shares.
template <typename Real, typename T, int KIND, int ROWS, bool COMPENSATED>
__global__ void __launch_bounds__(256, 2)
    sum_distances(const T *X, int n, const T *Y, int m, int d, double p, const int *__restrict__ groups,
                  const int *__restrict__ ends, int span, double *__restrict__ parts, int n_parts) {
  using Loop = TileLoop<Real, T, T, KIND, ROWS, COMPENSATED>;
  static_assert(Loop::ACROSS == 4);
  const int first_row = blockIdx.x * ROWS, from = blockIdx.y * span, end = from + min(span, m - from);
  Loop loop({X, nullptr, n}, {Y, nullptr, m}, first_row, from, end, d, p);
  __shared__ double running[Loop::DOWN][Loop::THREADS];  // each thread's own: in registers they would spill
#pragma unroll
  for (int i = 0; i < Loop::DOWN; i++) running[i][threadIdx.x] = 0;
  int group = groups[from], group_start = from, group_end = min(ends[group], end);
  for (int first = from; first < end; first += Loop::COLUMNS) {
    Real values[Loop::DOWN][Loop::ACROSS];
    loop.next(values);
#pragma unroll
    for (int i = 0; i < Loop::DOWN; i++)
#pragma unroll
      for (int j = 0; j < Loop::ACROSS; j++) values[i][j] = finish<KIND>(values[i][j], d);

    while (group_start < min(end, first + Loop::COLUMNS)) {  // each group that has columns in this tile
      bool member[Loop::ACROSS];
#pragma unroll
      for (int j = 0; j < Loop::ACROSS; j++)
        member[j] = first + Loop::column(j) >= group_start && first + Loop::column(j) < group_end;
#pragma unroll
      for (int i = 0; i < Loop::DOWN; i++) {
        const auto term = [&](int j) { return member[j] ? values[i][j] : Real(0); };
        running[i][threadIdx.x] += (term(0) + term(1)) + (term(2) + term(3));
      }
      if (group_end > first + Loop::COLUMNS) break;
#pragma unroll 2
      for (int i = 0; i < Loop::DOWN; i++) {
        double sum = running[i][threadIdx.x];
#pragma unroll
        for (int step = Loop::LANES / 2; step; step /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, step);
        const i64 row = first_row + Loop::row(i);
        if (threadIdx.x % Loop::LANES == 0 && row < n) parts[row * n_parts + group + blockIdx.y] = sum;
        running[i][threadIdx.x] = 0;
      }
      group_start = group_end;
      if (group_start < end) group_end = min(ends[++group], end);
    }
  }
}

// Adds up each group's parts, in order, and multiplies by `unit`.
__global__ void __launch_bounds__(256)
    join_parts(const double *__restrict__ parts, int n_parts, const int *__restrict__ ends, int n_groups, int span,
               double unit, i64 size, double *__restrict__ sums) {
  const i64 at = thread_index();
  if (at >= size) return;
  const int group = at % n_groups, start = group ? ends[group - 1] : 0;
  const double *mine = parts + at / n_groups * n_parts + group;
  double sum = 0;
  for (int part = start / span; part <= (ends[group] - 1) / span; part++) sum += mine[part];
  sums[at] = sum * unit;
}

constexpr int PAIRED_ROWS = 128, PAIRED_DEPTH = 16;

// The squared reference distance from row i of X to row index[i] of Y. `lanes` (a power of two, up to
// PAIRED_DEPTH) square a row's gaps together, so that loads coalesce; then one thread adds them in order.
template <typename T>
__global__ void __launch_bounds__(PAIRED_ROWS)
    paired(const T *__restrict__ X, i64 n, int d, const double *__restrict__ Y, const int *__restrict__ index,
           int lanes, double *__restrict__ result) {
  __shared__ double squares[PAIRED_ROWS][PAIRED_DEPTH + 1];
  const i64 first_row = (i64)blockIdx.x * PAIRED_ROWS;
  const int rows = min((i64)PAIRED_ROWS, n - first_row), lane = threadIdx.x % lanes;
  double total = 0;
  for (int feature = 0; feature < d; feature += lanes) {
    if (feature + lane < d) {
#pragma unroll 4
      for (int r = threadIdx.x / lanes; r < rows; r += PAIRED_ROWS / lanes) {
        const i64 row = first_row + r;
        const double gap = __dsub_rn(widen(X[row * d + feature + lane]), Y[(i64)index[row] * d + feature + lane]);
        squares[r][lane] = __dmul_rn(gap, gap);
      }
    }
    __syncthreads();
    if (threadIdx.x < rows)
      for (int f = 0; f < min(lanes, d - feature); f++) total = __dadd_rn(total, squares[threadIdx.x][f]);
    __syncthreads();
  }
  if (threadIdx.x < rows) result[first_row + threadIdx.x] = total;
}
