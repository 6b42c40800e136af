#include <ATen/ATen.h>
#include <torch/library.h>

at::Tensor crop(const at::Tensor& image, int64_t size, int64_t offset) {
  return image.narrow(-2, offset, size).narrow(-1, offset, size).clone();
}

TORCH_LIBRARY(imageops, m) {
  m.def("crop(Tensor image, int size, int offset) -> Tensor");
  m.impl("crop", c10::kCPU, crop);
}
