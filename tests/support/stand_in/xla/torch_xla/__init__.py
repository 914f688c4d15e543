import ctypes
import os

import torch  # noqa: F401  # which loads libc10

_XLAC = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/_XLAC.so"))


def sync():
    return _XLAC.Sync()
