# Sourced by the scripts beside it, which then run in the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD=${BUILD:-build}
DEPS=${XDG_CACHE_HOME:-$HOME/.cache}/bayesgpu-deps
# CMake from PyPI, where the system's is too old.
PATH=$DEPS/cmake/bin:$PATH
# With these, a clone in another folder finds the same entries in ccache.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# Without this, ccache passes over files that use a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros

# One job a core, as far as there are 2 GiB for each.
job_count() {
  local by_memory
  by_memory=$(awk '/^MemAvailable/ { print int($2 / 2097152) }' /proc/meminfo)
  echo "${JOBS:-$((by_memory < 1 ? 1 : by_memory < $(nproc) ? by_memory : $(nproc)))}"
}

# Installs those of the Debian packages that are missing. Fails where that is not possible.
install_packages() {
  command -v apt-get >/dev/null || return 1
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    as_root=(sudo --non-interactive)
    "${as_root[@]}" true 2>/dev/null || return 1
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable repository fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# install_from_pypi NAME REQUIREMENT...: makes the virtual environment $DEPS/NAME.
# Its stamp is written last, so an interrupted install starts again.
install_from_pypi() (
  local venv=$DEPS/$1
  shift
  mkdir -p "$DEPS"
  exec 7>"$venv.lock"
  flock 7
  [[ -x $venv/bin/python && $(cat "$venv/installed" 2>/dev/null) == "$*" ]] && return
  echo "Installing $* into $venv" >&2
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv || true
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --disable-pip-version-check --no-compile "$@" >&2
  echo "$*" >"$venv/installed"
)

# need_python_3_12 WHO: puts conda-forge's first on the path, unless python3 is that recent.
need_python_3_12() {
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))' && return
  local prefix=$DEPS/python-3.12 conda
  if [[ ! -f $prefix/installed ]]; then
    conda=$(type -P micromamba || type -P mamba || type -P conda || true)
    if [[ -z $conda ]]; then
      echo "$1 needs Python 3.12: install it, or micromamba or conda, then try again." >&2
      exit 1
    fi
    rm -rf "$prefix"
    "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge python=3.12 >&2
    touch "$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}
