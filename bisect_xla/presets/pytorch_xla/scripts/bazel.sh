# $BISECT_BAZEL is set if this user may read bazel but not run it, as in upstream's image. A copy of it can be run.
# The copy gets links to what lies around the original, where a launcher may look for its other parts.
if [ -n "${BISECT_BAZEL:-}" ]; then
  folder=${BISECT_BAZEL%/*} copy=$BISECT_WORK/bazel/bin/${BISECT_BAZEL##*/}
  mkdir -p "$BISECT_WORK/bazel/bin" "$BISECT_WORK/bin"
  for path in "${folder%/*}"/*; do
    [ -e "$BISECT_WORK/bazel/${path##*/}" ] || ln -s "$path" "$BISECT_WORK/bazel/"
  done
  ln -s "$folder"/* "$BISECT_WORK/bazel/bin/"
  rm "$copy"
  install -m 755 "$BISECT_BAZEL" "$copy"
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$copy" >"$BISECT_WORK/bin/bazel"
  chmod +x "$BISECT_WORK/bin/bazel"
  export PATH="$BISECT_WORK/bin:$PATH"
fi

# xla's code generator reads files of pytorch that Bazel is not told about, so Bazel cannot tell when its output is out
# of date. Each build therefore has a new output base, and the disk cache holds only C++ actions, whose inputs Bazel
# checks. Those are nearly all of the work. Every version of Bazel reads the rc file in $HOME.
export HOME="$BISECT_WORK/home" BAZELISK_HOME="$BISECT_TOOLS/bazelisk"
mkdir "$HOME"
cat >"$HOME/.bazelrc" <<END
startup "--output_user_root=$BISECT_WORK/bazel-root"
startup "--output_base=$BISECT_WORK/bazel-output"
build "--disk_cache=$BISECT_TOOLS/bazel-disk"
build "--repository_cache=$BISECT_TOOLS/bazel-downloads"
build "--modify_execution_info=(?!Cpp).*=+no-cache"
END
