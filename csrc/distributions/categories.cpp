#include "csrc/distributions/categories.h"

#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include <bit>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constants.h"
#include "csrc/distributions/random.h"

namespace bayesgpu {
namespace {

// A gather whose backward pass is as large as the table, and not as the table broadcast.
at::Tensor look_up(const at::Tensor& table, const at::Tensor& categories) {
  at::Tensor places = categories.to(at::kLong);
  if (table.dim() > 1) {
    const at::Tensor starts = at::arange(0, table.numel(), table.size(-1), places.options());
    places = places + starts.view(batch_of(table.sizes(), 1));
  }
  return table.flatten().index_select(0, places.flatten()).view(places.sizes());
}

}  // namespace

int64_t vector_size(const char* family, const char* argument, const Operand& vector) {
  const at::Tensor& tensor = vector.tensor();
  if (tensor.dim() == 0 || tensor.size(-1) == 0) {
    throw std::invalid_argument(c10::str(family, ": ", argument, " has shape ", tensor.sizes(),
                                         ", but must be a vector on its last axis."));
  }
  return tensor.size(-1);
}

at::Tensor pick(const at::Tensor& table, const at::Tensor& categories) {
  const at::DimVector rows =
      at::infer_size_dimvector(batch_of(table.sizes(), 1), categories.sizes());
  if (c10::multiply_integers(rows) * table.size(-1) > table.numel())
    return look_up(table, categories);
  // Where each row has its own entries, a mask keeps the work in the loop that computes them.
  const at::Tensor all = at::arange(table.size(-1), categories.options());
  return at::where(categories.unsqueeze(-1) == all, table, 0.0).sum(-1);
}

at::Tensor log_sum_exp(const at::Tensor& x) {
  const at::Tensor largest = x.detach().amax(-1);
  const at::Tensor impossible = largest == -kInfinity;
  const at::Tensor sum = (x - at::where(impossible, 0.0, largest).unsqueeze(-1)).exp().sum(-1);
  return at::where(impossible, 1.0, sum).log() + largest;
}

at::Tensor log_sum_exp(const std::vector<at::Tensor>& terms) {
  // Moving the largest to the front, as in one pass of a bubble sort, saves its exp.
  at::Tensor largest = terms[0];
  std::vector<at::Tensor> others;
  for (size_t i = 1; i < terms.size(); ++i) {
    const at::Tensor larger = terms[i] > largest;
    others.push_back(at::where(larger, largest, terms[i]));
    largest = at::where(larger, terms[i], largest);
  }
  const at::Tensor shift = at::where(largest == -kInfinity, 0.0, largest);
  at::Tensor rest;
  for (const at::Tensor& other : others) {
    const at::Tensor ratio = (other - shift).exp();
    rest = rest.defined() ? rest + ratio : ratio;
  }
  return rest.defined() ? largest + rest.log1p() : largest;
}

at::Tensor draw_categories(const at::Tensor& weights, at::IntArrayRef shape,
                           const at::Generator& generator) {
  const at::Tensor sums = weights.cumsum(-1);
  const at::Tensor target = random::uniform(shape, generator) * sums.select(-1, -1);
  // A binary search for the number of sums below the target, of which the total is never one.
  const int64_t last = weights.size(-1) - 1;
  at::Tensor found = at::zeros(shape, target.options().dtype(at::kLong));
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(last)); step > 0; step /= 2) {
    found += (look_up(sums, (found + (step - 1)).clamp_max(last)) < target) * step;
  }
  return found;
}

}  // namespace bayesgpu
