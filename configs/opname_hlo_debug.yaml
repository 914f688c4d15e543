# A segfault that needs a debug flag. `bisect-xla explain` finds which of these five it is, without a search.
bad: 2.6.0

reproducer:
  command: python reproducers/opname_hlo_debug.py
  env:
    XLA_IR_DEBUG: 1
    XLA_HLO_DEBUG: 1
    PT_XLA_DEBUG: 1
    TORCH_SHOW_CPP_STACKTRACES: 1
    TF_CPP_MIN_LOG_LEVEL: 0

prebuilt: pypi
search: {depth: release}
