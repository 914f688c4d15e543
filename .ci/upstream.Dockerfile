# A small stand-in for upstream's development image, with the same traps: a bazel that only root may run, NumPy 2, and
# GCC 11 beside a default of 12. .ci/docker-engine fills the context.
ARG BASE
FROM $BASE
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends g++-11 libpython3.11-dev && apt-get clean
COPY numpy /usr/local/lib/python3.11/dist-packages
# This is not installed. The tests put it on their own package index.
COPY wheels /wheels

# conda-forge's Bazel works only at the path where it was installed, and with the tools that it unpacked there.
# Bazel takes those for damaged unless their dates are far in the future.
ARG PREFIX
COPY bazel $PREFIX
RUN printf '#!/bin/sh\nJAVA_HOME=%s exec %s --install_base=%s "$@"\n' \
      "$PREFIX/lib/jvm" "$PREFIX/bin/bazel-real" "$PREFIX"/share/bazel/install/* >/usr/local/bin/bazel \
    && chmod 0764 /usr/local/bin/bazel \
    && find "$PREFIX/share/bazel/install" -type f -exec touch -d 2099-01-01 {} +
