# Passes on every working pair, and says on which device.
import torch
import torch_xla.core.xla_model as xm

device = xm.xla_device()
assert (torch.ones(2).to(device) + 1).cpu().tolist() == [2, 2]
print(xm.xla_device_hw(device))
