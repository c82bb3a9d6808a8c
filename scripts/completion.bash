# shellcheck shell=bash
# Bash completion for collbench. The program gives the words, from its tables of options.

_collbench() {
  local words=() word
  # Bash makes three words of --flag=value, and the program takes two. It also splits at a colon,
  # and then completes only what follows it.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $word in
      =) ;;
      :) unset 'words[-1]' ;;
      *) words+=("$word") ;;
    esac
  done
  words+=("${COMP_WORDS[COMP_CWORD]#=}")
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null | cut -f 1)
}

complete -o default -F _collbench collbench
