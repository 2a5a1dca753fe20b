#pragma once
#include <ATen/TensorIndexing.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <bayesgpu/data.h>
#include <bayesgpu/distributions.h>
#include <bayesgpu/variable.h>

#include <concepts>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace bayesgpu {

/// The shape of a parameter, such as `{2, 3}`, `x.sizes()` or `{"clade", 3}`. The name of a
/// category column stands for an axis with one labelled entry for each of its levels, and the name
/// of a `Context::dimension` for that axis.
struct Shape {
  using Axis = std::variant<int64_t, std::string>;

  /// Exists so that a braced list takes any integer type, and never reads as an iterator pair.
  struct Entry {
    template <std::integral Size>
    Entry(Size size) : axis(static_cast<int64_t>(size)) {}
    Entry(const char* column) : axis(std::string(column)) {}
    Entry(const std::string& column) : axis(column) {}
    Axis axis;
  };

  Shape(std::initializer_list<Entry> entries);
  Shape(at::IntArrayRef sizes) : axes(sizes.begin(), sizes.end()) {}
  Shape(const std::vector<int64_t>& sizes) : axes(sizes.begin(), sizes.end()) {}

  std::vector<Axis> axes;
};

/// Where a model declares its sites. Every run must declare the same ones, in the same order.
class Context {
 public:
  virtual ~Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// A parameter with the prior `distribution`, whose support picks the transform.
  at::Tensor sample(const std::string& name, const Distribution& distribution);
  /// The same for an array of `shape`, event axes included, to which the distribution broadcasts.
  at::Tensor sample(const std::string& name, const Distribution& distribution, const Shape& shape);

  /// A likelihood term for the data column `name`. NaN entries are left out, with a notice.
  void observe(const std::string& name, const Distribution& distribution);
  /// The same for a `value` computed from the data.
  void observe(const std::string& name, const Distribution& distribution, const Operand& value);

  /// The data column `name` with a parameter in each NaN entry. `distribution` applies to all
  /// entries.
  at::Tensor impute(const std::string& name, const Distribution& distribution);
  /// The same for a `value` computed from the data.
  at::Tensor impute(const std::string& name, const Distribution& distribution,
                    const Operand& value);

  /// A statistic of the fitted data, such as a centre or scale. It is kept with the fit, and
  /// prediction returns that in place of `value`.
  at::Tensor constant(const std::string& name, const at::Tensor& value);
  at::Tensor constant(const std::string& name, double value);

  /// A derived quantity, computed from the draws when asked for. Returns `value`.
  at::Tensor deterministic(const std::string& name, const at::Tensor& value);
  /// The same with named axes. `shape` must be the value's.
  at::Tensor deterministic(const std::string& name, const at::Tensor& value, const Shape& shape);

  /// Adds all entries of `log_weight` to the log density.
  void factor(const std::string& name, const Operand& log_weight);

  /// Names an axis that is not a category column, for use in later shapes.
  void dimension(const std::string& name, std::vector<std::string> labels);
  void dimension(const std::string& name, int64_t length);

 protected:
  explicit Context(const Data& data) : data_(data) {}

  /// A parameter with the lengths, names and labels of the shape's axes.
  Variable variable_of(const std::string& name, const Shape& shape) const;

 private:
  virtual at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                               at::IntArrayRef sizes, const Shape& shape) = 0;
  virtual void on_observe(const std::string& name, const Distribution& distribution,
                          const at::Tensor& value) = 0;
  virtual at::Tensor on_impute(const std::string& name, const Distribution& distribution,
                               const at::Tensor& value) = 0;
  virtual at::Tensor on_constant(const std::string& name, const at::Tensor& value) = 0;
  virtual void on_deterministic(const std::string& name, const at::Tensor& value,
                                const Shape& shape) = 0;
  virtual void on_factor(const std::string& name, const at::Tensor& log_weight) = 0;

  struct Dimension {
    int64_t length = 0;
    std::vector<std::string> labels;
  };
  void declare_dimension(const std::string& name, Dimension dimension);
  at::DimVector sizes_of(const std::string& site, const Shape& shape) const;

  const Data& data_;
  std::map<std::string, Dimension> dimensions_;
};

/// A model of one chain, as a function that declares its sites on the context.
using Model = std::function<void(Context&, const Data&)>;

/// A bare log density of an unconstrained vector, whose draws are named "q".
struct Density {
  /// Maps a `[dim]` tensor to a scalar.
  std::function<at::Tensor(const at::Tensor&)> log_prob;
  int64_t dim = 0;
};

/// The model whose one parameter is the density's vector.
Model as_model(Density density);

}  // namespace bayesgpu
