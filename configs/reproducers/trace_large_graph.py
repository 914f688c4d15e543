"""Traces the same large graph again and again. After the first step it is cached, so only tracing takes time."""

import time

import torch
import torch_xla.core.xla_model as xm

device = xm.xla_device()
weights = [torch.ones(4, 4).to(device) for _ in range(300)]
start = torch.ones(4, 4).to(device)

for _ in range(10):
    began = time.perf_counter()
    hidden = start
    for weight in weights:
        hidden = torch.tanh(hidden @ weight + weight)
    xm.mark_step()
    print(f"trace time: {1000 * (time.perf_counter() - began):.2f} ms")
    xm.wait_device_ops()
