// Runs a kernel with a fiber for each CUDA thread, on the most lopsided schedule that CUDA allows: a warp runs as far
// as it can before the next starts, and so does a block. A missing barrier then reads what is not written yet.
#define SCHEDULER
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "cuda_on_host.h"

Position threadIdx, blockIdx, gridDim;

namespace {
constexpr int LANES = 32, MOST_FIBERS = 4096, STACK = 1 << 16;
enum State { READY, AT_SHUFFLE, AT_BARRIER, SPINNING, DONE };

struct Fiber {
  void* place[5];
  char* stack;
  bool started;
  State state;
  int shuffles;
  double offered[2];  // by turns, so that a lane that runs ahead does not overwrite what others have yet to read
};

Fiber fibers[MOST_FIBERS], *current;
void* scheduler[5];
void (*body)(const void*);
const void* arguments;
const char* failure;
long atomics;
bool backwards;

// swapcontext would make a system call each time.
__attribute__((noinline)) void jump(void** place) { __builtin_longjmp(place, 1); }

__attribute__((noinline)) void wait(State state) {
  current->state = state;
  if (!__builtin_setjmp(current->place)) jump(scheduler);
}

void serve() {
  for (;;) body(arguments), wait(DONE);
}

__attribute__((noinline)) void start(Fiber& fiber) {
  static ucontext_t context;
  if (!fiber.stack) fiber.stack = (char*)mmap(0, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  getcontext(&context);
  // Stacks that all end on the same offset would evict each other from the cache.
  context.uc_stack = {fiber.stack, 0, size_t(STACK - (&fiber - fibers) % 64 * 320)};
  makecontext(&context, serve, 0);
  fiber.started = true;
  setcontext(&context);
}

__attribute__((noinline)) void resume(Fiber& fiber) {
  current = &fiber;
  if (!__builtin_setjmp(scheduler)) current->started ? jump(current->place) : start(*current);
}

int in_turn(int n, int count) { return backwards ? count - 1 - n : n; }

int count(const Fiber* group, int size, State state) {
  int found = 0;
  for (int n = 0; n < size; ++n) found += group[n].state == state;
  return found;
}

void release(Fiber* group, int size, State state) {
  for (int n = 0; n < size; ++n)
    if (group[n].state == state) group[n].state = READY;
}

void run_warp(Fiber* block, int first) {
  while (!failure) {
    for (int n = 0; n < LANES && !failure; ++n) {
      threadIdx.x = first + in_turn(n, LANES);
      if (block[threadIdx.x].state == READY) resume(block[threadIdx.x]);
    }
    const int shuffling = count(block + first, LANES, AT_SHUFFLE);
    if (!shuffling || failure) return;
    if (shuffling < LANES) failure = "only some lanes of a warp reach a shuffle";
    release(block + first, LANES, AT_SHUFFLE);
  }
}

// Whether the block has ended, rather than waits for others.
bool run_block(Fiber* block, int threads) {
  release(block, threads, SPINNING);
  while (!failure) {
    for (int n = 0; n < threads / LANES; ++n) {
      const int first = in_turn(n, threads / LANES) * LANES;
      run_warp(block, first);
      if (failure || count(block + first, LANES, SPINNING)) return false;
    }
    if (count(block, threads, DONE) == threads) return true;
    if (count(block, threads, AT_BARRIER) < threads) failure = "only some threads of a block reach a barrier";
    release(block, threads, AT_BARRIER);
  }
  return false;
}
}  // namespace

void __syncthreads() { wait(AT_BARRIER); }
void let_others_run() { wait(SPINNING); }

unsigned atomicAdd(unsigned* address, unsigned value) {
  const unsigned before = *address;
  *address += value, ++atomics;
  let_others_run();  // other blocks may act on it at once
  return before;
}

double exchange(double value, int lane) {
  const int turn = current->shuffles++ % 2;
  current->offered[turn] = value;
  wait(AT_SHUFFLE);
  return (current - threadIdx.x % LANES + lane % LANES)->offered[turn];
}

void out_of_bounds() {
  failure = "an index is out of bounds";
  jump(scheduler);
  __builtin_unreachable();
}

// Returns what went wrong, or null. Only the blocks of a cooperative launch are alive together.
extern "C" __global__ const char* launch(void (*kernel)(const void*), void (*spoil_shared_memory)(), const void* packed,
                                         int blocks, int threads, bool cooperative, bool reverse) {
  const int together = cooperative ? blocks : 1;
  if (together * threads > MOST_FIBERS) return "too many threads";
  body = kernel, arguments = packed, backwards = reverse, failure = nullptr, gridDim.x = blocks;
  for (int first = 0; first < blocks && !failure; first += together) {
    for (int n = 0; n < together * threads; ++n) fibers[n].state = READY, fibers[n].shuffles = 0;
    for (int ended = 0; ended < together && !failure;) {
      const long before = atomics;
      ended = 0;
      for (int n = 0; n < together; ++n) {
        blockIdx.x = in_turn(first + n, blocks);
        spoil_shared_memory();
        ended += run_block(fibers + n * threads, threads);
      }
      if (ended < together && atomics == before && !failure) failure = "blocks wait for each other for ever";
    }
  }
  if (failure)
    for (Fiber& fiber : fibers) fiber.started = false;
  return failure;
}
