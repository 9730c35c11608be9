// What every kernel shares: views of arrays, reductions, a barrier across the grid and a thin matrix product.
//
// A kernel is a struct whose fields are its arguments and whose `run` is its body. launcher.py reads the fields, and
// the axes in their comments, from the source. Every kernel strides over its work, so any number of blocks is right.
// No sum uses atomics, and the order of each is fixed by its own row, so a run repeats bit for bit.

#define DEVICE __device__ __forceinline__
#ifndef ON_HOST  // the tests run this source on the CPU, where these two do something
#define CHECK_INDEX(index, size)
#define LET_OTHERS_RUN()
#endif

// BLOCKS_EACH blocks fit a multiprocessor at once, which a kernel with a Grid relies on.
#define ENTRY(name, Kernel, bytes)                                                               \
  static_assert(sizeof(Kernel) == bytes, "the launcher packs other fields than the kernel has"); \
  extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_EACH)                             \
      name(const __grid_constant__ Kernel kernel) { kernel.run(); }

using Index = long long;
[[maybe_unused]] constexpr int LANES = 32, WARPS = THREADS / LANES;
[[maybe_unused]] constexpr unsigned ALL_LANES = 0xffffffffu;

// The last axis is contiguous. The others may have any stride, counted in elements.
template <typename T, int AXES>
struct View {
  T* data;
  Index sizes[AXES], strides[AXES];

  DEVICE int size(int axis) const { return int(sizes[axis]); }

  template <typename... Indices>
  DEVICE T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == AXES, "one index an axis");
    const Index at[] = {Index(indices)...};
    Index offset = 0;
#pragma unroll
    for (int axis = 0; axis < AXES; ++axis) {
      CHECK_INDEX(at[axis], sizes[axis]);
      offset += axis == AXES - 1 ? at[axis] : at[axis] * strides[axis];
    }
    return data[offset];
  }
};
template <typename T, int AXES> using In = View<const T, AXES>;
template <typename T, int AXES> using Out = View<T, AXES>;

DEVICE int thread() { return threadIdx.x; }
DEVICE int lane() { return threadIdx.x % LANES; }
DEVICE int warp() { return threadIdx.x / LANES; }
DEVICE int groups(int count, int size) { return (count + size - 1) / size; }

#define FOR_EACH_BLOCK(item, count) for (int item = blockIdx.x; item < (count); item += gridDim.x)
#define FOR_EACH_WARP(item, count) \
  for (int item = blockIdx.x * WARPS + warp(); item < (count); item += gridDim.x * WARPS)
#define FOR_EACH_THREAD(item, count) \
  for (Index item = Index(blockIdx.x) * THREADS + thread(); item < (count); item += Index(gridDim.x) * THREADS)

DEVICE float infinity() { return __int_as_float(0x7f800000); }
template <typename T> DEVICE T sigmoid(T x) { return T(0.5) + T(0.5) * tanh(T(0.5) * x); }

struct Sum { template <typename T> DEVICE T operator()(T a, T b) const { return a + b; } };
struct Least { template <typename T> DEVICE T operator()(T a, T b) const { return a < b ? a : b; } };
struct Most { template <typename T> DEVICE T operator()(T a, T b) const { return fmax(a, b); } };  // passes over NaN

// All threads of the warp, or of the block, must call these, and all get the result.
template <typename Join, typename T>
DEVICE T across_lanes(T value) {
#pragma unroll
  for (int distance = LANES / 2; distance; distance /= 2)
    value = Join()(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
}

template <typename Join, typename T>
DEVICE T across_warps(T value) {
  __shared__ T values[WARPS][LANES];
  values[warp()][lane()] = value;
  __syncthreads();  // all values are written
  value = values[0][lane()];
#pragma unroll
  for (int other = 1; other < WARPS; ++other) value = Join()(value, values[other][lane()]);
  __syncthreads();  // all values are read
  return value;
}

template <typename Join, typename T>
DEVICE T across_block(T value) { return across_warps<Join>(across_lanes<Join>(value)); }

// A kernel with this field is launched cooperatively, so that all its blocks run at once and may wait for each other.
// Nothing in shared memory may be kept across `sync`: on the host, all blocks use the same.
struct Grid {
  unsigned* arrivals;

  // The blocks' increments add up to 2^31: the last to arrive flips the top bit, and the counter needs no reset.
  DEVICE void sync() const {
    constexpr unsigned TOP = 0x80000000u;
    __syncthreads();  // this block's results are written
    if (thread() == 0) {
      __threadfence();
      const unsigned before = atomicAdd(arrivals, blockIdx.x == 0 ? TOP - (gridDim.x - 1) : 1u);
      while (((before ^ *static_cast<volatile unsigned*>(arrivals)) & TOP) == 0) { LET_OTHERS_RUN(); }
      __threadfence();
    }
    __syncthreads();  // every block has arrived
  }
};

// One block's part of a product that has few rows: ROWS rows by COLUMNS columns, with the depth shared out over the
// threads. Such a product waits on memory, so each thread starts all the loads of a stretch before it uses one.
template <int COLUMNS>
struct Tile {
  static constexpr int ROWS = 8, SLICES = THREADS / COLUMNS;
  int top, row, column;  // the tile's first row, and the element that `product` gives this thread
  int rows;
  bool owned;  // whether that element exists

  static DEVICE int count(int rows, int columns) { return groups(rows, ROWS) * groups(columns, COLUMNS); }

  DEVICE Tile(int number, int rows, int columns) : rows(rows) {
    const int across = groups(columns, COLUMNS);
    top = number / across * ROWS;
    row = top + thread() / COLUMNS;
    column = number % across * COLUMNS + thread() % COLUMNS;
    owned = thread() < ROWS * COLUMNS && row < rows && column < columns;
  }

  // The sum over k of left(row, k) * weight(offset + k, weight_column). The whole block must call it.
  template <typename T, typename Left>
  DEVICE T product(Left left, int depth, const In<T, 2>& weight, int weight_column, int offset = 0) const {
    __shared__ union alignas(16) { T left[THREADS][ROWS], sums[ROWS][THREADS]; } shared;
    const int slice = thread() / COLUMNS;
    T sums[ROWS] = {};
    for (int near = 0; near < depth; near += THREADS) {
      T right[COLUMNS], staged[ROWS];
#pragma unroll
      for (int r = 0; r < ROWS; ++r)
        staged[r] = top + r < rows && near + thread() < depth ? left(top + r, near + thread()) : T(0);
#pragma unroll
      for (int i = 0; i < COLUMNS; ++i) {
        const int k = near + i * SLICES + slice;
        right[i] = k < depth && weight_column < weight.size(1) ? weight(offset + k, weight_column) : T(0);
      }
#pragma unroll
      for (int r = 0; r < ROWS; ++r) shared.left[thread()][r] = staged[r];
      __syncthreads();  // the stretch is staged
#pragma unroll
      for (int i = 0; i < COLUMNS; ++i)
#pragma unroll
        for (int r = 0; r < ROWS; ++r) sums[r] += shared.left[i * SLICES + slice][r] * right[i];
      __syncthreads();  // the stretch is used up
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) shared.sums[r][thread()] = sums[r];
    __syncthreads();  // every slice's sums are written
    T total = 0;
    if (slice < ROWS)
#pragma unroll
      for (int other = 0; other < SLICES; ++other) total += shared.sums[slice][other * COLUMNS + thread() % COLUMNS];
    __syncthreads();  // the sums are read
    return total;
  }
};
using NarrowTile = Tile<16>;  // where the product is deep and has few columns, more blocks then share it

// out += left @ weight, by the whole grid.
template <typename T, typename Left>
DEVICE void add_product(const Left& left, const In<T, 2>& weight, const Out<T, 2>& out) {
  FOR_EACH_BLOCK(number, NarrowTile::count(out.size(0), out.size(1))) {
    const NarrowTile tile(number, out.size(0), out.size(1));
    const T sum = tile.product([&](int n, int k) { return left(n, k); }, weight.size(0), weight, tile.column);
    if (tile.owned) out(tile.row, tile.column) += sum;
  }
}
