// Optimizer steps, each one pass over flat arrays.

template <typename T>
struct SumOfSquares {
  In<T, 1> values;       // [n]
  Out<double, 1> parts;  // [_]

  DEVICE void run() const {
    FOR_EACH_BLOCK(part, parts.size(0)) {
      double sum = 0;
#pragma unroll 4
      for (Index i = Index(part) * THREADS + thread(); i < values.size(0); i += Index(parts.size(0)) * THREADS)
        sum += double(values(i)) * values(i);
      sum = across_block<Sum>(sum);
      if (thread() == 0) parts(part) = sum;
    }
  }
};

template <typename T>
struct Adagrad {
  Out<T, 1> weight;   // [n]
  In<T, 1> gradient;  // [n]
  Out<T, 1> squares;  // [n]
  double clip;
  double rate;

  DEVICE void run() const {
    FOR_EACH_THREAD(i, weight.size(0)) {
      const T g = T(clip) * gradient(i), sum = squares(i) + g * g;
      weight(i) -= T(rate) * g / sqrt(sum);
      squares(i) = sum;
    }
  }
};

template <typename T>
struct Adam {
  Out<T, 1> weight;   // [n]
  In<T, 1> gradient;  // [n]
  Out<T, 1> mean;     // [n]
  Out<T, 1> squares;  // [n]
  double clip;
  double rate;
  double pace1;
  double pace2;
  double epsilon;
  double shrink;

  DEVICE void run() const {
    FOR_EACH_THREAD(i, weight.size(0)) {
      const T g = T(clip) * gradient(i);
      const T first = mean(i) + T(pace1) * (g - mean(i)), second = squares(i) + T(pace2) * (g * g - squares(i));
      weight(i) = T(shrink) * weight(i) - T(rate) * first / (sqrt(second) + T(epsilon));
      mean(i) = first, squares(i) = second;
    }
  }
};
