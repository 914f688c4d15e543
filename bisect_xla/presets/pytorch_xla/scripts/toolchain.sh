# The start of both builds. $BISECT_WORK is emptied after each, and $BISECT_TOOLS outlives them. Neither path changes.
set -eu

# xla's .bazelrc asks for plain gcc and g++. The folder has the version in its name, which puts it in Bazel's keys.
case ${CC:-} in *gcc-[0-9]*)
  version=${CC##*gcc-}
  export CXX="${CXX:-g++-$version}"
  mkdir "$BISECT_WORK/gcc-$version"
  for alias in "gcc=$CC" "cc=$CC" "g++=$CXX" "c++=$CXX"; do
    # The compiler gets the PATH as it was, since it may be a wrapper that calls gcc in its turn.
    printf '#!/bin/sh\nPATH="%s" exec %s "$@"\n' "$PATH" "${alias#*=}" >"$BISECT_WORK/gcc-$version/${alias%%=*}"
  done
  chmod +x "$BISECT_WORK/gcc-$version"/*
  export PATH="$BISECT_WORK/gcc-$version:$PATH"
  ;;
esac
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/lib"  # the image's MKL

# Without this, CMake 4 rejects those of pytorch's submodules that ask for a CMake older than 3.5.
export CMAKE_POLICY_VERSION_MINIMUM="${CMAKE_POLICY_VERSION_MINIMUM:-3.5}"

export CCACHE_DIR="${CCACHE_DIR:-$BISECT_TOOLS/ccache}" CCACHE_MAXSIZE="${CCACHE_MAXSIZE:-25G}"
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi
