// The products that are no work for cuBLAS.
//
// Axes: m maps, n rows, j units, p probes.

template <typename T>
struct Tally {
  In<T, 3> relevance;  // [m, n, j]
  In<T, 3> probes;     // [p, n, j]
  Out<T, 3> out;       // [p, m, n]

  DEVICE void run() const {
    const int rows = relevance.size(1);
    FOR_EACH_WARP(item, relevance.size(0) * rows) {
      const int m = item / rows, n = item % rows;
      for (int p = 0; p < probes.size(0); ++p) {
        T sum = 0;
#pragma unroll 4
        for (int j = lane(); j < relevance.size(2); j += LANES) sum += relevance(m, n, j) * probes(p, n, j);
        sum = across_lanes<Sum>(sum);
        if (lane() == 0) out(p, m, n) = sum;
      }
    }
  }
};

// Atomics would add in another order each time. With the ids sorted, equal ones are neighbours: they are summed in
// stretches first, so that a frequent word does not keep one thread busy for long.
template <typename T>
struct AddRows {
  Out<T, 2> table;     // [_, j]
  In<Index, 1> ids;    // [n]
  In<Index, 1> order;  // [n]
  In<T, 2> rows;       // [n, j]
  Out<T, 2> parts;     // [n, j]
  Grid grid;

  static constexpr int STRETCH = 32;

  DEVICE bool first_of_its_id(int n) const { return n == 0 || ids(n - 1) != ids(n); }

  DEVICE void run() const {
    const int count = ids.size(0), width = rows.size(1), across = groups(width, LANES);
    FOR_EACH_WARP(item, count * across) {
      const int n = item / across, j = item % across * LANES + lane(), last = min(count, (n / STRETCH + 1) * STRETCH);
      if (j < width && (n % STRETCH == 0 || first_of_its_id(n))) {
        T sum = 0;
        for (int i = n; i < last && ids(i) == ids(n); ++i) sum += rows(order(i), j);
        parts(n, j) = sum;
      }
    }
    grid.sync();  // the stretches are summed
    FOR_EACH_WARP(item, count * across) {
      const int n = item / across, j = item % across * LANES + lane();
      if (j < width && first_of_its_id(n)) {
        T sum = 0;
        for (int i = n; i < count && ids(i) == ids(n); i = (i / STRETCH + 1) * STRETCH) sum += parts(i, j);
        table(ids(n), j) += sum;
      }
    }
  }
};
