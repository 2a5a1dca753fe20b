#include <bayesgpu/model.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

namespace bayesgpu {

Shape::Shape(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) axes.push_back(entry.axis);
}

void Context::declare_dimension(const std::string& name, Dimension dimension) {
  const auto refuse = [&](const char* reason) {
    throw std::invalid_argument(c10::str("dimension(\"", name, "\"): ", reason));
  };
  if (name.empty() || name == "chain" || name == "draw") {
    refuse(R"(an axis needs a name, and "chain" and "draw" are the fit's. Choose another.)");
  }
  if (data_.contains(name) && !data_.labels(name).empty()) {
    refuse("a category column has this name, and is an axis already. Choose another.");
  }
  if (dimension.length < 0) refuse("the length is negative. Give the number of entries.");
  const std::vector<std::string>& labels = dimension.labels;
  if (std::set<std::string_view>(labels.begin(), labels.end()).size() != labels.size()) {
    refuse("two labels are the same. Give each entry its own.");
  }
  if (!dimensions_.emplace(name, std::move(dimension)).second) {
    refuse("an earlier dimension has this name. Declare each once.");
  }
}

void Context::dimension(const std::string& name, std::vector<std::string> labels) {
  const int64_t length = std::ssize(labels);
  declare_dimension(name, {length, std::move(labels)});
}

void Context::dimension(const std::string& name, int64_t length) {
  declare_dimension(name, {length});
}

at::DimVector Context::sizes_of(const std::string& site, const Shape& shape) const {
  at::DimVector sizes;
  for (const Shape::Axis& axis : shape.axes) {
    const auto* name = std::get_if<std::string>(&axis);
    if (name == nullptr) {
      sizes.push_back(std::get<int64_t>(axis));
    } else if (const auto declared = dimensions_.find(*name); declared != dimensions_.end()) {
      sizes.push_back(declared->second.length);
    } else if (data_.contains(*name)) {
      sizes.push_back(data_.levels(*name));
    } else {
      throw std::invalid_argument(
          c10::str("The shape of \"", site, "\" names \"", *name,
                   "\", which is no column of the data. Name a category column, or declare the "
                   "axis first with dimension()."));
    }
  }
  return sizes;
}

Variable Context::variable_of(const std::string& name, const Shape& shape) const {
  const at::DimVector sizes = sizes_of(name, shape);
  Variable variable{name, {sizes.begin(), sizes.end()}};
  for (const Shape::Axis& axis : shape.axes) {
    std::string dim;
    std::vector<std::string> labels;
    if (const auto* given = std::get_if<std::string>(&axis)) {
      const auto declared = dimensions_.find(*given);
      labels = declared != dimensions_.end() ? declared->second.labels : data_.labels(*given);
      // Array libraries cannot tell two axes of one name apart, as a covariance matrix would have.
      dim = *given;
      const auto taken = [&] {
        return std::ranges::count(variable.dims, dim) > 0 ||
               (dim != *given && (dimensions_.contains(dim) || data_.contains(dim)));
      };
      for (int use = 2; taken(); ++use) dim = c10::str(*given, "_", use);
    }
    variable.dims.push_back(std::move(dim));
    variable.labels.push_back(std::move(labels));
  }
  return variable;
}

at::Tensor Context::sample(const std::string& name, const Distribution& distribution) {
  if (std::ranges::count(distribution.event_shape(), Family::kAnyLength) > 0) {
    throw std::invalid_argument(c10::str("sample(\"", name, "\"): the arguments of ",
                                         distribution.family().name,
                                         " do not tell its size. Give the site a shape."));
  }
  return sample(name, distribution, distribution.shape());
}

at::Tensor Context::sample(const std::string& name, const Distribution& distribution,
                           const Shape& shape) {
  return on_sample(name, distribution, sizes_of(name, shape), shape);
}

void Context::observe(const std::string& name, const Distribution& distribution) {
  observe(name, distribution, data_[name]);
}

void Context::observe(const std::string& name, const Distribution& distribution,
                      const Operand& value) {
  on_observe(name, distribution, value.tensor());
}

at::Tensor Context::impute(const std::string& name, const Distribution& distribution) {
  return impute(name, distribution, data_[name]);
}

at::Tensor Context::impute(const std::string& name, const Distribution& distribution,
                           const Operand& value) {
  return on_impute(name, distribution, value.tensor());
}

at::Tensor Context::constant(const std::string& name, const at::Tensor& value) {
  // Integers stay as they are, to serve as indices and sizes.
  const bool whole = value.defined() && !value.is_floating_point();
  return on_constant(name, whole ? value : Operand(value).tensor());
}

at::Tensor Context::constant(const std::string& name, double value) {
  return on_constant(name, Operand(value).tensor());
}

at::Tensor Context::deterministic(const std::string& name, const at::Tensor& value) {
  const Operand widened(value);
  on_deterministic(name, widened.tensor(), value.sizes());
  return value;
}

at::Tensor Context::deterministic(const std::string& name, const at::Tensor& value,
                                  const Shape& shape) {
  const Operand widened(value);
  if (const at::DimVector sizes = sizes_of(name, shape); !value.sizes().equals(sizes)) {
    throw std::invalid_argument(c10::str("deterministic(\"", name, "\"): the value has shape ",
                                         value.sizes(), " but its axes were given as ",
                                         at::IntArrayRef(sizes), ". Name each axis that it has."));
  }
  on_deterministic(name, widened.tensor(), shape);
  return value;
}

void Context::factor(const std::string& name, const Operand& log_weight) {
  on_factor(name, log_weight.tensor());
}

Model as_model(Density density) {
  if (!density.log_prob)
    throw std::invalid_argument("Density: log_prob is empty. Give a function.");
  if (density.dim < 1) {
    throw std::invalid_argument(c10::str("Density: dim is ", density.dim,
                                         ". Set it to the length of log_prob's argument."));
  }
  return [density = std::move(density)](Context& m, const Data& /*data*/) {
    const Operand log_prob = density.log_prob(m.sample("q", Flat(), {density.dim}));
    if (log_prob.tensor().numel() != 1) {
      throw std::invalid_argument(c10::str("Density: log_prob returned shape ",
                                           log_prob.tensor().sizes(),
                                           " but must return one number. Sum its terms."));
    }
    m.factor("log_prob", log_prob);
  };
}

}  // namespace bayesgpu
