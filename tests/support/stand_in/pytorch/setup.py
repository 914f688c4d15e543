import os
import pathlib
import shutil

from packaging_helpers import compile_library, head, write_wheel

assert os.environ["USE_CUDA"] == "0"
compile_library("build/lib/libc10.so", "-I.", "-Ithird_party/fmt", "c10/storage.cpp")
for name in ("torch", "torch_cpu", "torch_python"):
    shutil.copy("build/lib/libc10.so", f"build/lib/lib{name}.so")
files = {f"torch/lib/{library.name}": library.read_bytes() for library in pathlib.Path("build/lib").iterdir()}
files["torch/include/c10/storage.h"] = pathlib.Path("c10/storage.h").read_text()
files["torch/version.py"] = f"git_version = '{head('.')}'\n"
write_wheel("torch", files, ["filelock"])
