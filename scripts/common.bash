# shellcheck shell=bash
# What the scripts beside this file share: installing packages, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that install from conda-forge
tools=${XDG_CACHE_HOME:-$HOME/.cache}/collbench

build_packages=(g++ cmake ninja-build ccache libcli11-dev libfmt-dev nlohmann-json3-dev libasio-dev
  zlib1g-dev libopenmpi-dev openmpi-bin libgloo-dev git ca-certificates)
# shellcheck disable=SC2034 # for the scripts that build the tests
test_packages=("${build_packages[@]}" libgtest-dev libgmock-dev librapidcheck-dev python3-pytest
  python3-jsonschema zsh man-db)

say() { printf '%s\n' "$*" >&2; }

explain_missing() {
  cat >&2 <<END
These packages are missing, and installing them takes root: $*
Choose one:
  1. Have them installed:  sudo apt-get install $*
  2. Take everything from conda-forge, which needs no root:
       micromamba create -f $root/environment.yml && micromamba activate collbench
     and run this again.
  3. Build with the compiler and MPI that you have (say, from 'module load'); CMake
     fetches the small libraries itself:  COLLBENCH_INSTALL=no $0
END
}

# A compiler from conda comes with an environment that has the rest.
installs_packages() {
  [[ ${COLLBENCH_INSTALL:-yes} != no ]] && command -v apt-get >/dev/null &&
    ! [[ -n ${CONDA_PREFIX:-} && -x $CONDA_PREFIX/bin/c++ ]]
}

install_packages() {
  installs_packages || return 0
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! sudo -n true 2>/dev/null; then
      explain_missing "${missing[@]}"
      exit 5
    fi
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Prints nothing unless the command fails, so that standard output stays the program's.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    say "$(grep -v '^\[[0-9 /%]*\] ' <<<"$output")" # less the lines of a build's progress
    return 1
  }
}

# configure PRESET [CMAKE FLAGS]
configure() {
  if ! command -v cmake >/dev/null; then
    explain_missing cmake g++
    exit 5
  fi
  # A folder that is already configured keeps its generator.
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  quietly cmake -S "$root" --preset "$@"
}

# build FOLDER [TARGETS]
build() {
  local command=(cmake --build "$root/$1" --parallel "$(nproc)")
  (($# == 1)) || command+=(--target "${@:2}")
  if [[ -x $root/$1/collbench ]]; then
    quietly "${command[@]}"
  else
    say "Building in $1/; the first time takes a few minutes."
    if [[ -t 2 ]]; then "${command[@]}" >&2; else quietly "${command[@]}"; fi
  fi
}

# run_tests FOLDER [CTEST FLAGS]
run_tests() {
  ctest --test-dir "$root/$1" --parallel 2 --output-on-failure --no-tests=error "${@:2}"
  grep -h '^SKIPPED' "$root/$1/Testing/Temporary/LastTest.log" || true
}

# Prints the path of whichever conda program is installed.
conda_program() {
  type -P micromamba || type -P mamba || type -P conda || {
    say "This takes packages from conda-forge. Put micromamba, mamba or conda on the PATH."
    return 5
  }
}

# conda_environment FOLDER PACKAGES_OR_FLAGS: makes it from conda-forge, unless it is there.
conda_environment() {
  [[ -e $1/.complete ]] && return
  local program
  program=$(conda_program) || return
  rm -rf "$1"
  quietly "$program" create --yes --prefix "$1" --channel conda-forge "${@:2}"
  touch "$1/.complete"
}
