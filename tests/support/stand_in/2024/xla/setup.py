import pathlib
import subprocess

import torch  # noqa: F401  # as upstream's does, for its ABI
from packaging_helpers import head, write_wheel

subprocess.run(["bazel", "build", "//:_XLAC.so"], check=True)
files = {
    "torch_xla/lib/_XLAC.so": pathlib.Path("bazel-bin/_XLAC.so").read_bytes(),
    "torch_xla/version.py": f"__xla_gitrev__ = '{head('.')}'\n__torch_gitrev__ = '{head('..')}'\n",
}
write_wheel("torch_xla", files, ["absl-py"])
