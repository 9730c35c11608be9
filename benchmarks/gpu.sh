#!/usr/bin/env bash
# Tests and benchmarks on a real GPU, from a checkout that is not installed and without a network.
# Usage: benchmarks/gpu.sh [DIR [PART...]]    The parts are main, tests and kernels; by default all, in that order.
# LIMIT is the seconds that each part may take, 480 by default. PYTHON names the interpreter.
set -u
out=$(realpath -m "${1:-$(dirname "$0")/results/gpu}")
cd "$(dirname "$0")/.." && mkdir -p "$out" || exit
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
python=${PYTHON:-python3} limit=${LIMIT:-480} parts=${*:2}
for part in ${parts:=main tests kernels}; do
  [[ $part =~ ^(main|tests|kernels)$ ]] || { echo "$part is not a part; choose from main, tests, kernels" >&2 && exit 2; }
done
[ -e minilrp/kernels ] || ln -s ../kernels minilrp/kernels  # some ways of copying a checkout drop links
: >"$out/status.txt"

# stage NAME SECONDS ARGUMENTS...: runs Python, and keeps its output and how it ended.
stage() {
  local name=$1 limit=$2 began=$SECONDS verdict=passed
  timeout --kill-after=5 "$limit" "$python" "${@:3}" >"$out/$name.log" 2>&1
  case $? in
    0) ;;
    124 | 137) verdict="FAILED (out of time, or killed)" ;;
    *) verdict=FAILED ;;
  esac
  echo "$name: $verdict, $((SECONDS - began)) s; $(tail -n 1 "$out/$name.log")" | tee -a "$out/status.txt"
  [ "$verdict" = passed ]
}

tests() { stage "$1" "$limit" -m pytest --device cuda -m numerical -v --tb=short -p no:cacheprovider "${@:2}"; }

timeout 5 nvidia-smi >"$out/nvidia-smi.txt" 2>&1
stage device 90 -c '
from minilrp.engine.backend import choose_backend
ops = choose_backend("cuda")
print(ops.open_device(), "with CuPy", ops.xp.__version__)' || exit

for part in $parts; do
  if [ "$part" = tests ]; then # they spend their time compiling, so they run side by side
    tests parity tests/kernels/cuda/test_cuda_parity.py &
    tests end-to-end tests/kernels/cuda/test_cuda_end_to_end.py &
    tests numerical tests --ignore tests/kernels/cuda &
    wait
  else # a table has the card to itself, and each of its rows is saved as soon as it is measured
    stage "$part" "$limit" -m benchmarks --device cuda --tables "$part" --out "$out/$part"
  fi
done
! grep -q FAILED "$out/status.txt"
