import ctypes
import os

ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libc10.so"), ctypes.RTLD_GLOBAL)


class Tensor(list):
    def to(self, device):
        return self

    def cpu(self):
        return self

    def tolist(self):
        return list(self)

    def __add__(self, number):
        return Tensor(value + number for value in self)


def ones(size):
    return Tensor([1] * size)
