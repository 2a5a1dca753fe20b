#pragma once
#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

/// A tensor or a number, held as a float64 tensor.
class Operand {
 public:
  Operand(double number);
  /// Throws std::invalid_argument if the tensor is undefined.
  Operand(const at::Tensor& tensor);

  const at::Tensor& tensor() const { return tensor_; }
  /// Whether this was given as that very number. Reads no tensor.
  bool is(double number) const { return number_ == number; }

 private:
  at::Tensor tensor_;
  std::optional<double> number_;
};

/// The values that a distribution can take. Bounds are inclusive and may depend on parameters.
struct Support {
  std::optional<Operand> lower;
  std::optional<Operand> upper;
  bool integer = false;

  /// Marks the entries of `value` that lie outside. Undefined if none can.
  at::Tensor excludes(const at::Tensor& value) const;
};

/// The values that an argument of a distribution may take.
enum class Domain { kReal, kPositive, kNonNegative, kProbability, kCount };

/// Marks the entries of `value` that lie outside the domain. Undefined if none can.
at::Tensor excludes(Domain domain, const at::Tensor& value);

/// A point of a support.
struct Variate {
  at::Tensor value;
  /// log(value - lower) and log(upper - value). Defined only for a parameter, whose transform
  /// knows them even where `value` has rounded to the bound.
  at::Tensor log_above_lower;
  at::Tensor log_below_upper;
};

/// A kind of distribution, described once for all values of its arguments.
struct Family {
  using Arguments = std::vector<Operand>;

  struct Argument {
    std::string name;
    Domain domain = Domain::kReal;
    /// Set if `log_prob` is never finite outside the domain, which saves a test at run time.
    bool guarded_by_formula = false;
  };

  std::string name;
  std::vector<Argument> arguments;
  std::function<Support(const Arguments&)> support;
  /// The log density or mass of each entry, in tensor operations, for a variate in the support.
  /// The result need only broadcast to the variate's shape.
  std::function<at::Tensor(const Variate&, const Arguments&)> log_prob;
  /// Independent draws of `shape`, to which the arguments broadcast, on the generator's device.
  /// Empty if the family is improper.
  std::function<at::Tensor(const Arguments&, at::IntArrayRef shape, const at::Generator&)> draw;
  /// log P(X <= x) and log P(X > x), for an x in the support. Empty if the family has none.
  std::function<at::Tensor(const at::Tensor& x, const Arguments&)> log_cdf;
  std::function<at::Tensor(const at::Tensor& x, const Arguments&)> log_sf;
};

/// A family with its arguments, which broadcast against each other. Cheap to copy.
class Distribution {
 public:
  /// Throws std::invalid_argument if the arguments' number or shapes do not fit.
  Distribution(std::shared_ptr<const Family> family, Family::Arguments arguments);

  const Family& family() const { return *family_; }
  const Family::Arguments& arguments() const { return arguments_; }
  at::IntArrayRef shape() const { return shape_; }
  Support support() const { return family_->support(arguments_); }

  /// The log density or mass of each entry: -inf outside the support, and not finite where an
  /// argument is outside its domain.
  at::Tensor log_prob(const Operand& value) const;

  /// The distribution of some entries of an array of `shape`, given by their row-major `indices`.
  Distribution take(at::IntArrayRef shape, const at::Tensor& indices) const;

 private:
  std::shared_ptr<const Family> family_;
  Family::Arguments arguments_;
  at::DimVector shape_;
};

}  // namespace bayesgpu
