#include <bayesgpu/model.h>

#include <stdexcept>
#include <utility>

namespace bayesgpu {

Shape::Shape(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) axes.push_back(entry.axis);
}

at::Tensor Context::sample(const std::string& name, const Distribution& distribution) {
  return sample(name, distribution, distribution.shape());
}

at::Tensor Context::sample(const std::string& name, const Distribution& distribution,
                           const Shape& shape) {
  at::DimVector sizes;
  for (const Shape::Axis& axis : shape.axes) {
    const auto* column = std::get_if<std::string>(&axis);
    sizes.push_back(column != nullptr ? data_.levels(*column) : std::get<int64_t>(axis));
  }
  return on_sample(name, distribution, sizes, shape);
}

void Context::observe(const std::string& name, const Distribution& distribution) {
  observe(name, distribution, data_[name]);
}

void Context::observe(const std::string& name, const Distribution& distribution,
                      const Operand& value) {
  on_observe(name, distribution, value.tensor());
}

at::Tensor Context::deterministic(const std::string& name, const at::Tensor& value) {
  on_deterministic(name, Operand(value).tensor());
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
