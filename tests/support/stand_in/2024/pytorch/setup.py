import pathlib
import shutil
import sysconfig

import numpy
from packaging_helpers import compile_library, head, write_wheel

includes = [f"-I{folder}" for folder in (".", "third_party/fmt", numpy.get_include(), sysconfig.get_path("include"))]
compile_library("build/lib/libc10.so", *includes, "c10/storage.cpp", "third_party/fbgemm/gemm.cpp")
compile_library("build/lib/libtorch_python.so", *includes, "torch/csrc/utils/tensor_numpy.cpp")
for name in ("torch", "torch_cpu"):
    shutil.copy("build/lib/libc10.so", f"build/lib/lib{name}.so")
files = {f"torch/lib/{library.name}": library.read_bytes() for library in pathlib.Path("build/lib").iterdir()}
files["torch/include/c10/storage.h"] = pathlib.Path("c10/storage.h").read_text()
files["torch/version.py"] = f"git_version = '{head('.')}'\n"
write_wheel("torch", files, ["filelock"])
