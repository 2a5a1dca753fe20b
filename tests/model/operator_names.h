#pragma once
#include <ATen/core/dispatch/Dispatcher.h>

#include <set>
#include <string>
#include <vector>

#include "csrc/scope/call_observer.h"

namespace bayesgpu::test {

/// Collects the names of the operators that a run calls.
struct OperatorNames : CallObserver {
  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& /*stack*/,
               c10::function_ref<void()> run) override {
    seen.insert(op.schema().name());
    run();
  }
  std::set<std::string> seen;
};

}  // namespace bayesgpu::test
