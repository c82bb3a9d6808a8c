#!/bin/bash
# Drains this node when `collbench health` finds a fault, with the verdict as the reason. It serves
# as both of these in slurm.conf:
#
#   Prolog=/etc/slurm/collbench-health.sh
#   HealthCheckProgram=/etc/slurm/collbench-health.sh
#   HealthCheckInterval=600
#   HealthCheckNodeState=IDLE
#
# Slurm gives these scripts almost no environment. Put what your site needs in
# collbench-health.conf, beside this file, such as:
#
#   flags=(--expect-gpus 8 --expect-adapters 8)
#   PATH=/opt/collbench/bin:/opt/slurm/bin:$PATH
#   export LD_LIBRARY_PATH=/opt/nccl/lib

PATH=/usr/local/bin:/usr/bin:/bin
flags=()
lock=/run/collbench-health.lock
settings=${BASH_SOURCE[0]%.sh}.conf
# shellcheck source=/dev/null
[[ -r $settings ]] && source "$settings"

# A prolog can start while the periodic check runs, and must not take its load for a job's. The lock
# is a local file, as this script may be on a file system that all nodes share.
exec 9>>"$lock"
flock --timeout 30 9

verdict=$(collbench health --exit-style slurm --quiet "${flags[@]}" 9<&-)
code=$?
logger --tag collbench -- "${verdict:-health did not run (exit code $code)}" 2>/dev/null

# A program that is missing or crashes is no fault of the node.
[[ $code == 1 && $verdict == FAULT:* ]] || exit 0

node=${SLURMD_NODENAME:-$(hostname -s)}
# A node that is already drained keeps its reason, which may be an administrator's.
if ! scontrol show node "$node" | grep -q '^ *State=[^ ]*DRAIN'; then
  scontrol update NodeName="$node" State=DRAIN Reason="collbench $verdict"
fi
# In a prolog, this keeps the job off the node.
exit 1
