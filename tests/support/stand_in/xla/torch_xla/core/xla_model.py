import os


def xla_device():
    """libtpu opens the chip, as the real one does."""
    if os.environ["PJRT_DEVICE"] == "TPU":
        import libtpu

        libtpu.open_chip()
    return "xla:0"
