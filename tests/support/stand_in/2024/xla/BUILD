# Nothing here says that the generator imports torchgen. Upstream's rule is also tagged `local`, which keeps it out of the
# disk cache. This one is not, so that both of Bazel's caches can go stale.
genrule(
    name = "generate",
    srcs = ["codegen/generator.py"],
    outs = ["buffer.cpp"],
    cmd = "python $< >$@",
)

cc_library(
    name = "openxla",
    srcs = ["openxla/compiler.cpp"],
)

cc_binary(
    name = "_XLAC.so",
    srcs = ["buffer.cpp"] + glob(["torch_xla/csrc/*"]),
    linkshared = True,
    deps = [":openxla", "@torch//:headers"],
)
