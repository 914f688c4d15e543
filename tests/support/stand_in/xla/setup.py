import os
import pathlib
import subprocess
import sys

import torch  # noqa: F401  # as upstream's does, for its ABI
from packaging_helpers import head, write_wheel

assert os.path.isdir("../.git"), "xla has to be inside the pytorch checkout"
assert os.environ["BAZEL_REMOTE_CACHE"] == "0"
subprocess.run([sys.executable, "-m", "tools.bazel"], check=True)
files = {
    "torch_xla/lib/_XLAC.so": pathlib.Path("bazel-bin/_XLAC.so").read_bytes(),
    "torch_xla/version.py": f"__xla_gitrev__ = '{head('.')}'\n__torch_gitrev__ = '{head('..')}'\n",
}
write_wheel("torch_xla", files, ["absl-py", 'libtpu==0.0.1; extra == "tpu"'])
