#!/usr/bin/env bash
# Counts how often `compare` fails a run on a machine where nothing has changed. Each of 20 runs is
# compared with the five before it. Fails on more than one false alarm.
#
#   benchmarks/false_alarms.sh [FLAGS OF RUN]
#
# COLLBENCH names the program (build/collbench). KEEP names a folder in which to leave the reports.
set -euo pipefail

readonly baselines=5 trials=20
program=${COLLBENCH:-$(dirname "$0")/../build/collbench}
if [[ -n ${KEEP:-} ]]; then
  folder=$KEEP
else
  folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
fi
(($# > 0)) || set -- --ranks 2 --collectives all_reduce,all_gather,broadcast,barrier --sizes 8:16M

reports=()
for ((i = 0; i < baselines + trials; i++)); do
  reports+=("$folder/run$i.json")
  "$program" run "$@" --quiet --output "${reports[i]}"
done

alarms=0
for ((i = baselines; i < baselines + trials; i++)); do
  code=0
  text=$("$program" compare "${reports[i]}" --baseline "${reports[@]:i-baselines:baselines}") || code=$?
  ((code == 0 || code == 3)) || exit "$code"
  ((code == 0)) || alarms=$((alarms + 1))
  echo "run $i: exit $code. $(grep -o 'The smallest detectable.*' <<<"$text")"
done
echo "$alarms false alarms in $trials unchanged runs"
((alarms <= 1))
