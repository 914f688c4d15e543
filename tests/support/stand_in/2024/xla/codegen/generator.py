import torchgen

print(f"#include <c10/storage.h>\nint *Buffer() {{ return {torchgen.buffer()}; }}")
