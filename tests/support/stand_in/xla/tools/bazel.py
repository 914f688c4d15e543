"""Reads what upstream's Bazel targets read of the folder above, and notes each build in the disk cache."""

import glob
import os
import pathlib
import re
import zipfile

from packaging_helpers import compile_library

for library in ("c10", "torch", "torch_cpu", "torch_python"):
    assert os.path.isfile(f"../build/lib/lib{library}.so")
assert os.path.isfile("../aten/src/ATen/native/native_functions.yaml")
[wheel] = glob.glob("../dist/torch-*-cp3*.whl")
assert "torch/__init__.py" in zipfile.ZipFile(wheel).namelist()

compile_library("bazel-bin/_XLAC.so", "-I../torch/include", *sorted(glob.glob("torch_xla/csrc/*.cpp")))

disk_cache = pathlib.Path(re.search(r'--disk_cache=(.*)"', (pathlib.Path.home() / ".bazelrc").read_text())[1])
disk_cache.mkdir(exist_ok=True)
with open(disk_cache / "builds", "a") as builds:
    print(os.getcwd(), os.environ["PATH"], os.environ.get("CXX_ABI"), file=builds)
