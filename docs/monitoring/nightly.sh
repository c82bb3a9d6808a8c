#!/bin/sh
# A nightly run for cron: nightly.sh FOLDER [FLAGS OF RUN]
#
# It keeps every report in FOLDER/nights, draws FOLDER/site/index.html, and writes the metrics to
# FOLDER/textfile. LAUNCHER holds the launcher command, such as "srun -N 8".
set -u
mkdir -p "$1/nights" && cd "$1" || exit 2
shift

# With fewer than five runs that passed, one lucky run could fail every later one.
if [ "$(grep -rl '^  "status": "passed"' nights | wc -l)" -ge 5 ]; then
  set -- --baseline nights "$@"
fi
code=0
# shellcheck disable=SC2086 # the launcher is several words
${LAUNCHER:-} collbench run --preset dashboard --quiet "$@" \
  --output "nights/$(date -u +%Y%m%dT%H%M%S).json" --output textfile/collbench.prom || code=$?
collbench report nights --quiet --output site/index.html --output site/cases.csv
exit "$code"
