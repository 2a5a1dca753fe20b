#pragma once
#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <string>

namespace bayesgpu::test {

/// Base of suites whose one body runs on every device. A missing GPU is reported as a skip.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static at::Device device() { return at::Device(GetParam()); }
};

}  // namespace bayesgpu::test

#define BG_TEST_ON_DEVICES(Suite)                                          \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& info) { return info.param; })
