int *Buffer();

namespace torch_xla {
int Read(int *buffer) { return *buffer; }
}  // namespace torch_xla

extern "C" int Sync() { return torch_xla::Read(Buffer()); }
