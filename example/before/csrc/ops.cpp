#include <ATen/ATen.h>
#include <torch/library.h>

at::Tensor crop(const at::Tensor& image, int64_t size) {
  return image.narrow(-2, 0, size).narrow(-1, 0, size).clone();
}

TORCH_LIBRARY(imageops, m) {
  m.def("crop(Tensor image, int size) -> Tensor");
  m.impl("crop", c10::kCPU, crop);
}
