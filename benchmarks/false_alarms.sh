#!/usr/bin/env bash
# Measures `run --baseline` as a gate on this machine, with MPI. After 10 baselines, it counts how
# many of 30 unchanged runs fail, and how many of 10 runs fail whose 1 MiB all_reduce is three times
# as slow. Fails on more than one mistake of either kind.
#
#   benchmarks/false_alarms.sh [FLAGS OF RUN]
#
# BUILD names the build folder (build). KEEP names a folder in which to leave the reports; a second
# call with it goes on where the first one stopped.
set -euo pipefail

readonly baselines=10 unchanged=30 slowed=10
build=$(realpath "${BUILD:-$(dirname "$0")/../build}")
if [[ -n ${KEEP:-} ]]; then
  folder=$KEEP
else
  folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
fi
(($# > 0)) || set -- --collectives all_reduce,broadcast,barrier --sizes 16:4M:x4
run=("$build/collbench" run --backend mpi --ranks 2 "$@" --quiet)

# measure KIND COUNT COMMAND...
measure() {
  local i report
  for ((i = 0; i < $2; i++)); do
    report=$folder/$1/$i.json
    grep -qsE '^  "status": "(passed|slow)"' "$report" || "${@:3}" --output "$report" || (($? == 3))
  done
}

measure history $baselines "${run[@]}"
measure unchanged $unchanged "${run[@]}" --baseline "$folder/history"
measure slowed $slowed env "LD_PRELOAD=$build/benchmarks/libslow_all_reduce.so" "${run[@]}" \
  --baseline "$folder/history"

count() { cat "$folder/$1"/*.json | grep -c "$2" || true; }
alarms=$(count unchanged '^  "status": "slow"')
caught=$(count slowed '"all_reduce/sum/float32/1048576/out/world", "verdict": "regressed"')
echo "$alarms of $unchanged unchanged runs failed; the slow case was caught in $caught of $slowed"
((alarms <= 1 && caught >= slowed - 1))
