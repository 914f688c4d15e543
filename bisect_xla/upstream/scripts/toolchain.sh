# The start of both builds. $BISECT_TOOLS is a folder that outlives them, at a path that never changes.
set -eu

# The image's tags are rebuilt over time, so it may lack the compiler of the era.
if [ -z "${CC:-}" ] && command -v "gcc-$GCC_VERSION" >/dev/null && command -v "g++-$GCC_VERSION" >/dev/null; then
  export CC="gcc-$GCC_VERSION" CXX="g++-$GCC_VERSION"
fi
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/lib"  # the image's MKL

export CCACHE_DIR="${CCACHE_DIR:-$BISECT_TOOLS/ccache}" CCACHE_MAXSIZE="${CCACHE_MAXSIZE:-25G}"
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi
