// Loops over the vocabulary: the softmax, and choosing the next words of a beam search. A block takes a row.
//
// Axes: n rows, b articles, k beams, c candidates, w words, s source positions, t time.

// Turns the row's first scores into probabilities that add up to `mass`. Returns their log sum exp.
template <typename T>
DEVICE T softmax(const Out<T, 2>& scores, int n, int words, T mass) {
  T top = -infinity(), total = 0;
#pragma unroll 8
  for (int w = thread(); w < words; w += THREADS) top = fmax(top, scores(n, w));
  top = across_block<Most>(top);
#pragma unroll 8
  for (int w = thread(); w < words; w += THREADS) total += exp(scores(n, w) - top);
  total = across_block<Sum>(total);
  const T factor = mass / total;
#pragma unroll 8
  for (int w = thread(); w < words; w += THREADS) scores(n, w) = exp(scores(n, w) - top) * factor;
  return top + log(total);
}

template <typename T>
struct SoftmaxRows {
  Out<T, 2> scores;      // [n, w]
  Out<T, 1> normaliser;  // [n]

  DEVICE void run() const {
    FOR_EACH_BLOCK(n, scores.size(0)) {
      const T log_total = softmax(scores, n, scores.size(1), T(1));
      if (thread() == 0) normaliser(n) = log_total;
    }
  }
};

template <typename T>
struct BestWords {
  Out<T, 2> p;         // [n, w]
  Index vocabulary;
  In<T, 1> generate;   // [n]
  In<T, 2> attention;  // [n, s or 0]
  In<int, 2> source;   // [b, s]
  In<int, 1> banned;   // [_]
  In<int, 2> history;  // [n, t]
  Index no_repeat;
  Out<int, 2> words;   // [n, c]
  Out<T, 2> log_p;     // [n, c]

  // Only one thread ever touches a word's p, so its changes need no barrier and keep their order.
  DEVICE bool mine(int word) const { return word % THREADS == thread() && word >= 0 && word < p.size(1); }

  DEVICE void run() const {
    FOR_EACH_BLOCK(n, p.size(0)) {
      const int b = n / (p.size(0) / source.size(0)), steps = history.size(1);
      softmax(p, n, vocabulary, generate(n));
      for (int w = vocabulary / THREADS * THREADS + thread(); w < p.size(1); w += THREADS)
        if (w >= vocabulary) p(n, w) = -1;  // the extra words of other articles
      for (int s = 0; s < attention.size(1); ++s) {
        const int word = source(b, s);
        if (mine(word)) p(n, word) = (p(n, word) < 0 ? T(0) : p(n, word)) + (1 - generate(n)) * attention(n, s);
      }
      for (int i = 0; i < banned.size(0); ++i)
        if (mine(banned(i))) p(n, banned(i)) = -1;
      for (int t = no_repeat ? no_repeat - 1 : steps; t < steps; ++t) {
        if (!mine(history(n, t))) continue;
        int same = 1;
        while (same < no_repeat && history(n, t - same) == history(n, steps - same)) ++same;
        if (same == no_repeat) p(n, history(n, t)) = -1;
      }
      take_largest(n);
    }
  }

  DEVICE void take_largest(int n) const {
    T best = -1;
    int best_word = 0;
    bool stale = true;  // only the thread whose word was taken has to look again
    for (int c = 0; c < words.size(1); ++c) {
      if (stale) {
        best = -1, best_word = 0;
#pragma unroll 8
        for (int w = thread(); w < p.size(1); w += THREADS) {
          const T value = p(n, w);
          if (value > best) best = value, best_word = w;
        }
      }
      const T top = across_block<Most>(best);
      const int word = across_block<Least>(best == top ? best_word : p.size(1));
      stale = mine(word);
      if (stale) {
        p(n, word) = -1;
        words(n, c) = word;
        log_p(n, c) = top >= 0 ? log(fmax(top, T(1e-30))) : T(-infinity());
      }
    }
  }
};

template <typename T>
struct AdvanceBeams {
  In<int, 3> words;          // [b, k, c]
  In<T, 3> log_p;            // [b, k, c]
  Out<T, 2> scores;          // [b, k]
  Out<int, 2> parents;       // [b, k]
  Out<int, 1> finished;      // [b]
  Out<T, 1> best_score;      // [b]
  Out<int, 2> best_words;    // [b, t]
  Out<int, 1> best_length;   // [b]
  In<int, 3> history;        // [b, k, t]
  Out<int, 3> history_next;  // [b, k, t]
  Index step;
  Index end;
  double divisor;

  struct Choice {
    int live, best_parent;  // -1 where no better summary was finished
  };

  // One thread chooses, and all copy the chosen beams' words.
  DEVICE void run() const {
    __shared__ Choice choice;
    const int width = scores.size(1);
    FOR_EACH_BLOCK(b, scores.size(0)) {
      if (thread() == 0) choice = choose(b);
      __syncthreads();  // the choice is made
      for (int t = thread(); t < step; t += THREADS) {
        for (int k = 0; k < choice.live; ++k) history_next(b, k, t) = history(b, parents(b, k) - b * width, t);
        if (choice.best_parent >= 0) best_words(b, t) = history(b, choice.best_parent, t);
      }
      __syncthreads();  // the choice is carried out
    }
  }

  DEVICE Choice choose(int b) const {
    __shared__ T before[THREADS];
    __shared__ int taken[THREADS];
    const int width = scores.size(1);
    Choice choice = {0, -1};
    for (int k = 0; k < width; ++k) before[k] = scores(b, k), taken[k] = 0, scores(b, k) = -infinity();
    while (choice.live < width && finished(b) < width) {
      int parent = -1;
      T total = -infinity();
      for (int k = 0; k < width; ++k)
        if (taken[k] < words.size(2) && log_p(b, k, taken[k]) + before[k] > total)
          parent = k, total = log_p(b, k, taken[k]) + before[k];
      if (parent < 0) break;
      const int word = words(b, parent, taken[parent]++);
      if (word == end || step + 1 == history.size(2)) {
        const T rank = total / T(divisor);
        ++finished(b);
        if (rank > best_score(b)) {
          best_score(b) = rank, best_length(b) = step + (word != end);
          best_words(b, step) = word, choice.best_parent = parent;
        }
      } else {
        scores(b, choice.live) = total, parents(b, choice.live) = b * width + parent;
        history_next(b, choice.live++, step) = word;
      }
    }
    return choice;
  }
};
