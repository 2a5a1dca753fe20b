#pragma once
#include <ATen/core/Generator.h>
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
  /// Empty if this was given as a tensor.
  std::optional<double> number() const { return number_; }

 private:
  at::Tensor tensor_;
  std::optional<double> number_;
};

/// How the entries of a vector or matrix, on the last axes of a value, restrict each other.
enum class Structure {
  kNone,
  kOrdered,
  kSimplex,
  kSumToZero,
  kCovariance,
  kCorrelation,
  kCovarianceCholesky,
  kCorrelationCholesky,
};

/// 0, 1 for a vector or 2 for a matrix.
int64_t axes_of(Structure structure);

/// The values that a distribution can take. Bounds are inclusive and may depend on parameters.
struct Support {
  /// Of each entry. Of the structures, only `kOrdered` may have them.
  std::optional<Operand> lower;
  std::optional<Operand> upper;
  bool integer = false;
  Structure structure = Structure::kNone;
  /// What whole numbers sum to along the last axis, which has length 1 here.
  std::optional<Operand> total;
  /// Set if some values of a continuous distribution have mass, so that it cannot be a prior.
  bool mixed = false;
  /// Set for angles: the bounds give a parameter its interval, but any value is possible.
  bool periodic = false;

  /// Marks what lies outside, in a mask that broadcasts to `value`. Undefined if nothing can.
  at::Tensor excludes(const at::Tensor& value) const;
};

/// The values that an argument of a distribution may take.
enum class Domain {
  kReal,
  kPositive,
  kNonNegative,
  kProbability,
  kCount,
  kSimplex,
  kOrdered,
  kPositiveDefinite,
  kCholeskyFactor,
};

/// Marks what lies outside, in a mask that broadcasts to `value`. Undefined if nothing can.
at::Tensor excludes(Domain domain, const at::Tensor& value);

/// A point of a support. All but `value` are undefined unless they are known.
struct Variate {
  at::Tensor value;
  /// log(value - lower) and log(upper - value), which a parameter's transform knows even where
  /// `value` has rounded to the bound. A simplex has the first, with a lower bound of 0.
  at::Tensor log_above_lower;
  at::Tensor log_below_upper;
  /// The lower Cholesky factor that a matrix parameter has or is, and the log of its diagonal.
  at::Tensor factor;
  at::Tensor log_diagonal;
  /// For a family that `marginalises`: the entries to leave out. `value` holds NaN there.
  at::Tensor missing;
};

class Distribution;

/// A kind of distribution, described once for all values of its arguments.
///
/// An *event* is one draw: a number, or a vector or matrix on the last axes of a value. The axes
/// before those are the *batch*, whose events are independent.
struct Family {
  /// One operand for each of `arguments`, and the distributions that a combinator is made of.
  struct Arguments : std::vector<Operand> {
    using vector::vector;
    std::vector<Distribution> inner;
  };

  struct Argument {
    std::string name;
    Domain domain = Domain::kReal;
    /// Set if `log_prob` is never finite outside the domain, which saves a test at run time.
    bool guarded_by_formula = false;
    /// How many of its last axes belong to one event: 1 for a vector and 2 for a matrix.
    int64_t event_axes = 0;
  };

  /// In an event's shape, an axis whose length the arguments leave to the value.
  static constexpr int64_t kAnyLength = -1;

  std::string name;
  std::vector<Argument> arguments;
  std::function<Support(const Arguments&)> support;
  /// The log density or mass of each event, in tensor operations, for a variate in the support.
  /// The result need only broadcast to the variate's batch.
  std::function<at::Tensor(const Variate&, const Arguments&)> log_prob;
  /// Independent draws that fill `shape`, event axes included, on the generator's device. The
  /// arguments broadcast to it. Empty if the family is improper.
  std::function<at::Tensor(const Arguments&, at::IntArrayRef shape, const at::Generator&)> draw;
  /// log P(X <= x) and log P(X > x), for an x in the support. Empty if the family has none.
  std::function<at::Tensor(const at::Tensor& x, const Arguments&)> log_cdf;
  std::function<at::Tensor(const at::Tensor& x, const Arguments&)> log_sf;
  /// Throws std::invalid_argument if the arguments' event axes disagree. If empty, an event is a
  /// number, or that of the first inner distribution.
  std::function<at::DimVector(const Arguments&)> event_shape;
  /// How many of the inner distributions' last batch axes belong to one event of this family.
  int64_t inner_axes = 0;
  /// Whether `log_prob` can leave out a part of an event, given by `Variate::missing`.
  bool marginalises = false;
};

/// A family with its arguments, whose batch axes broadcast against each other. Cheap to copy.
class Distribution {
 public:
  /// An argument of a distribution or of one inside it. Valid while the distribution is.
  struct Input {
    const Family& family;
    const Family::Argument& argument;
    const Operand& operand;
    /// How many last axes belong to one event of the outermost distribution. Any that the operand
    /// lacks count as having length 1.
    int64_t event_axes;
    /// Whether the outermost `log_prob` is never finite outside the argument's domain.
    bool guarded;
  };

  /// Throws std::invalid_argument if the arguments' number or shapes do not fit.
  Distribution(std::shared_ptr<const Family> family, Family::Arguments arguments);
  /// A combinator, whose formulas find `inner` in their arguments.
  Distribution(std::shared_ptr<const Family> family, const Family::Arguments& arguments,
               std::vector<Distribution> inner);

  const Family& family() const { return *family_; }
  const Family::Arguments& arguments() const { return arguments_; }
  /// Its own arguments, and then those of the distributions inside it.
  std::vector<Input> inputs() const;
  Support support() const { return family_->support(arguments_); }

  /// The batch's axes and then the event's, of which one that may have any length has 1.
  at::IntArrayRef shape() const { return shape_; }
  at::IntArrayRef batch_shape() const { return shape().slice(0, shape_.size() - event_.size()); }
  /// May hold `Family::kAnyLength`.
  at::IntArrayRef event_shape() const { return event_; }
  int64_t event_axes() const { return std::ssize(event_); }
  /// Whether an array of this shape holds whole events, to whose batch the arguments broadcast.
  bool fits(at::IntArrayRef shape) const;

  /// The log density or mass of each event: -inf outside the support, and not finite where an
  /// argument is outside its domain.
  at::Tensor log_prob(const Operand& value) const;
  /// The family's formula alone, which checks neither the variate nor the arguments.
  at::Tensor unchecked_log_prob(const Variate& x) const { return family_->log_prob(x, arguments_); }

  bool has_cdf() const;
  /// log P(X <= value) and log P(X > value), for any real value. Throw std::invalid_argument
  /// unless the distribution `has_cdf()`.
  at::Tensor log_cdf(const Operand& value) const;
  at::Tensor log_sf(const Operand& value) const;

  /// False if it is improper, or has a part that is.
  bool can_draw() const;
  /// Independent float64 draws that fill `shape`, event axes included, on the generator's device.
  /// Throws std::invalid_argument unless it `can_draw()`, `fits(shape)` and has valid arguments.
  at::Tensor draw(at::IntArrayRef shape, const at::Generator& generator) const;

  /// The same distribution with each tensor replaced, also those of inner distributions. The
  /// function gets a tensor with at least `event_axes` axes, and may change those before them.
  /// Arguments given as numbers stay as they are.
  Distribution map(
      const std::function<at::Tensor(const at::Tensor&, int64_t event_axes)>& function) const;
  /// The distribution of some events of a batch, given by their row-major `indices`.
  Distribution take(at::IntArrayRef batch, const at::Tensor& indices) const;

 private:
  std::shared_ptr<const Family> family_;
  Family::Arguments arguments_;
  at::DimVector shape_;
  at::DimVector event_;
};

}  // namespace bayesgpu
