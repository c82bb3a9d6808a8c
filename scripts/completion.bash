# shellcheck shell=bash
# Bash completion for collbench. Flags come from the program's own help, so they are never stale.

_collbench() {
  local current=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} choices
  # Bash makes three words of --flag=value.
  if [[ $current == = ]]; then
    current=''
  elif [[ $flag == = ]]; then
    flag=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  case $flag in
    nccl-tests)
      choices=$(echo {all_reduce,all_gather,broadcast,reduce,reduce_scatter,gather,scatter}_perf \
        {alltoall,alltoallv,sendrecv}_perf)
      ;;
    --backend) choices='auto nccl mpi gloo' ;;
    --check) choices='ends every off' ;;
    --collectives)
      choices='core all training all_reduce broadcast all_gather all_gather_varlen all_gather_object
        barrier reduce reduce_scatter gather scatter all_to_all all_to_all_varlen send_recv
        grad_sync param_sync buffer_sync metric_sync'
      ;;
    --data) choices='exact random edge' ;;
    --depth) choices='full quick' ;;
    --dtype | --dtypes | --grad-dtype)
      choices='all float32 float16 bfloat16 float64 int8 uint8 int32 uint32 int64 uint64
        float8_e4m3 float8_e5m2'
      ;;
    --exit-style) choices='slurm nagios node-problem-detector' ;;
    --fail-on) choices='warning skipped inconclusive' ;;
    --format)
      choices='console json'
      [[ ${COMP_WORDS[1]} == info ]] || choices+=' markdown html csv junit prometheus'
      ;;
    --groups) choices='world node rail halves tp cp ep dp pp' ;;
    --model) choices='resnet50 gpt2' ;;
    --ops) choices='all sum mean min max product' ;;
    --placement) choices='out in both' ;;
    --preset) choices='smoke bringup dashboard soak' ;;
    --sharding) choices='ddp zero1 zero2 fsdp' ;;
    --skew) choices='all ramp even zipf single' ;;
    --strategies) choices='all padded native per_tensor flat bucketed scalar per_key' ;;
    --timing) choices='pipelined isolated' ;;
    *)
      if ((COMP_CWORD == 1)); then
        choices='run health diagnose postmortem compare report replay tune info nccl-tests --help --version'
      elif [[ $current == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
          sed -En 's/^ {1,10}(-., *)?(--[a-z_-]*).*/\2/p')
      fi
      ;;
  esac
  # In a list, only the item after the last comma is completed.
  local last=${current##*,}
  mapfile -t COMPREPLY < <(compgen -P "${current%"$last"}" -W "$choices" -- "$last")
}

complete -o default -F _collbench collbench
