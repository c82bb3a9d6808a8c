#compdef collbench
# Zsh completion for collbench. The program gives the words, from its tables of options.

_collbench() {
  local -a typed=("${(@Q)words[2,CURRENT-1]}") offered
  # The program takes --flag=value as two words.
  compset -P 1 '--*=' && typed+=("${IPREFIX%=}")
  offered=(${(f)"$(${~words[1]} __complete "${typed[@]}" "$PREFIX" 2>/dev/null)"})
  # For _describe, a colon starts the description.
  offered=("${(@)offered//:/\\:}")
  offered=("${(@)offered/$'\t'/:}")
  _describe collbench offered || _files
}

# This file may be loaded from fpath, or sourced.
if [[ $funcstack[1] == _collbench ]]; then
  _collbench "$@"
else
  compdef _collbench collbench
fi
