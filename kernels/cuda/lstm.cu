// The LSTM's recurrence over any stretch of time, in one launch. Each step's product is shared out over the whole
// grid, and the thread that finishes a sum does the arithmetic that follows it, so a step needs one barrier.
//
// Axes: m maps, b batch, t time, h hidden units, r state, k units that take relevance, p terms of the rule.

template <typename T>
struct LstmForward {
  Out<T, 3> z;       // [b, t, 4h]
  Out<T, 3> state;   // [b, t + 1, r]
  Out<T, 3> cell;    // [b, t + 1, h]
  In<T, 2> weight;   // [r, 4h]
  In<bool, 2> mask;  // [b, t]
  Index start;
  Index stop;
  Grid grid;

  // A warp holds one row's four gates of UNITS units, gate by gate.
  static constexpr int UNITS = LANES / 4;

  DEVICE void run() const {
    const int batch = z.size(0), h = cell.size(2), columns = groups(h, UNITS) * LANES, gate = lane() / UNITS;
    for (int t = start; t < stop; ++t) {
      if (t > start) grid.sync();  // the last step's state is whole
      FOR_EACH_BLOCK(number, Tile<LANES>::count(batch, columns)) {
        const Tile<LANES> tile(number, batch, columns);
        const int b = tile.row, j = tile.column / LANES * UNITS + lane() % UNITS, column = gate * h + j;
        const bool exists = b < batch && j < h, real = exists && mask(b, t);
        const T before = exists ? cell(b, t, j) : T(0);
        T sum = exists ? z(b, t, column) : T(0);
        sum += tile.product([&](int row, int k) { return state(row, t, k); }, state.size(2), weight, column);
        if (exists) z(b, t, column) = sum;

        const T own = gate == 2 ? tanh(sum) : sigmoid(sum);
        auto of_gate = [&](int other) { return __shfl_sync(ALL_LANES, own, other * UNITS + lane() % UNITS); };
        const T i = own, f = of_gate(1), g = of_gate(2), o = of_gate(3);
        if (exists && gate == 0) {
          const T after = f * before + i * g;
          cell(b, t + 1, j) = real ? after : before;
          state(b, t + 1, j) = real ? o * tanh(after) : state(b, t, j);
        }
      }
    }
  }
};

template <typename T>
struct LstmBackward {
  In<T, 3> z;         // [b, t, 4h]
  In<T, 3> cell;      // [b, t + 1, h]
  In<T, 2> weight;    // [4h, r]
  In<bool, 2> mask;   // [b, t]
  Index start;
  Index stop;
  Out<T, 3> d_z;      // [b, t, 4h]
  Out<T, 3> d_state;  // [b, t + 1, r]
  Out<T, 2> d_cell;   // [b, h]
  Grid grid;

  DEVICE void run() const {
    const int batch = z.size(0), h = cell.size(2), r = d_state.size(2);
    FOR_EACH_THREAD(item, Index(batch) * h) {
      const int b = item / h, j = item % h;
      cross_gates(b, stop - 1, j, d_state(b, stop, j));
    }
    for (int t = stop - 1; t >= start; --t) {
      grid.sync();  // d_z of this step is whole
      FOR_EACH_BLOCK(number, NarrowTile::count(batch, r)) {
        const NarrowTile tile(number, batch, r);
        const int b = tile.row, j = tile.column;
        T sum = tile.owned ? d_state(b, t, j) : T(0);
        if (tile.owned && j < h && !mask(b, t)) sum += d_state(b, t + 1, j);
        sum += tile.product([&](int row, int k) { return d_z(row, t, k); }, 4 * h, weight, j);
        if (tile.owned) {
          d_state(b, t, j) = sum;
          if (j < h && t > start) cross_gates(b, t - 1, j, sum);
        }
      }
    }
  }

  DEVICE void cross_gates(int b, int t, int j, T d_output) const {
    const int h = cell.size(2);
    const bool real = mask(b, t);
    const T i = sigmoid(z(b, t, j)), f = sigmoid(z(b, t, h + j)), g = tanh(z(b, t, 2 * h + j));
    const T o = sigmoid(z(b, t, 3 * h + j)), before = cell(b, t, j), shown = tanh(cell(b, t + 1, j));
    const T d_c = d_cell(b, j) + d_output * o * (1 - shown * shown);
    d_z(b, t, j) = real ? d_c * g * i * (1 - i) : T(0);
    d_z(b, t, h + j) = real ? d_c * before * f * (1 - f) : T(0);
    d_z(b, t, 2 * h + j) = real ? d_c * i * (1 - g * g) : T(0);
    d_z(b, t, 3 * h + j) = real ? d_output * shown * o * (1 - o) : T(0);
    if (real) d_cell(b, j) = d_c * f;
  }
};

template <typename T>
struct LstmRelevance {
  In<T, 4> arriving;  // [m, b, t, _]
  In<T, 3> through;   // [b, t, h]
  In<T, 3> keep;      // [b, t, h]
  In<T, 4> factors;   // [p, b, t, k]
  In<T, 4> inputs;    // [p, b, t, r]
  In<T, 2> weight;    // [_, r]
  In<bool, 2> mask;   // [b, t]
  Index start;
  Index stop;
  Out<T, 3> r_state;  // [m, b, r]
  Out<T, 3> r_cell;   // [m, b, h]
  Out<T, 4> r_units;  // [m, b, t, k]
  Grid grid;

  // The rows of a tile are maps of one article.
  DEVICE void run() const {
    const int maps = r_state.size(0), batch = r_state.size(1), r = r_state.size(2), h = r_cell.size(2);
    const int units = r_units.size(3), tiles = NarrowTile::count(maps, r);
    FOR_EACH_THREAD(item, Index(maps) * batch * h) {
      const int m = item / h / batch, b = item / h % batch, j = item % h;
      cross_cell(m, b, stop - 1, j, r_state(m, b, j));
    }
    for (int t = stop - 1; t >= start; --t) {
      grid.sync();  // r_units of this step is whole
      FOR_EACH_BLOCK(number, batch * tiles) {
        const NarrowTile tile(number % tiles, maps, r);
        const int b = number / tiles, m = tile.row, j = tile.column;
        T sum = 0;
        if (mask(b, t)) {
          for (int p = 0; p < factors.size(0); ++p) {
            const T input = tile.owned ? inputs(p, b, t, j) : T(0);
            auto scaled = [&](int map, int k) { return r_units(map, b, t, k) * factors(p, b, t, k); };
            sum += input * tile.product(scaled, units, weight, j, p * units);
          }
        } else if (tile.owned && j < h) {
          sum = r_state(m, b, j) + arriving(m, b, t, j);
        }
        if (tile.owned) {
          r_state(m, b, j) = sum;
          if (j < h && t > start) cross_cell(m, b, t - 1, j, sum);
        }
      }
    }
  }

  DEVICE void cross_cell(int m, int b, int t, int j, T handed_back) const {
    const int h = r_cell.size(2);
    const bool real = mask(b, t);
    const T r_h = handed_back + arriving(m, b, t, j), r_c = r_cell(m, b, j) + through(b, t, j) * r_h;
    if (real) r_cell(m, b, j) = keep(b, t, j) * r_c;
    for (int k = j; k < r_units.size(3); k += h) r_units(m, b, t, k) = !real ? T(0) : k < 3 * h ? r_c : r_h;
  }
};
