def buffer():
    return "c10_storage()"
