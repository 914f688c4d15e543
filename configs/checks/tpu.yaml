# bisect-xla try configs/checks/tpu.yaml bad    runs a release on the TPU, with the libtpu that it pins
good: 2.8.0
bad: 2.9.0

reproducer:
  command: python add.py
  device: tpu

search: {depth: release}
