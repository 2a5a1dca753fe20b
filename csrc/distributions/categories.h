#pragma once
#include <ATen/core/Generator.h>
#include <bayesgpu/distribution.h>

// Tables with one entry for each category on their last axis.

namespace bayesgpu {

/// The length of a vector argument. Throws std::invalid_argument if it is not one.
int64_t vector_size(const char* family, const char* argument, const Operand& vector);

/// `table[..., category]`, where the table's other axes broadcast against the categories.
at::Tensor pick(const at::Tensor& table, const at::Tensor& categories);

/// log(sum(exp(x))) over the last axis. Its backward pass takes no further exp, and gives 0 and not
/// NaN where all terms are -inf.
at::Tensor log_sum_exp(const at::Tensor& x);

/// The same over a list of terms, which broadcast.
at::Tensor log_sum_exp(const std::vector<at::Tensor>& terms);

/// Int64 categories of `shape`, with probabilities in proportion to the weights.
at::Tensor draw_categories(const at::Tensor& weights, at::IntArrayRef shape,
                           const at::Generator& generator);

}  // namespace bayesgpu
