// Precedes the C++ that stanc writes. It stands in for Stan's base classes of a model, which would
// compile sixteen forms of the log density where nutpie needs one.
#define STAN_MODEL_MODEL_BASE_HPP
#define STAN_MODEL_MODEL_BASE_CRTP_HPP
#include <stan/io/var_context.hpp>
#include <stan/model/model_header.hpp>

namespace stan::model {

struct model_base : prob_grad {
  using prob_grad::prob_grad;
  using Names = std::vector<std::string>;

  virtual std::string model_name() const = 0;
  virtual void constrained_param_names(Names&, bool, bool) const = 0;
  virtual void unconstrained_param_names(Names&, bool, bool) const = 0;
  virtual void transform_inits(const io::var_context&, Eigen::VectorXd&, std::ostream*) const = 0;

  virtual double differentiate(const double* position, double* gradient) const = 0;
  virtual Eigen::VectorXd constrain(const double* position, rng_t& random) const = 0;
};

template <class Model>
struct model_base_crtp : model_base {
  using model_base::model_base;

  double differentiate(const double* position, double* gradient) const final {
    thread_local const math::ChainableStack tape;
    const math::nested_rev_autodiff scope;
    Eigen::Matrix<math::var, -1, 1> point = Eigen::VectorXd::Map(position, num_params_r());
    const math::var value = static_cast<const Model&>(*this).template log_prob<true, true>(point);
    math::grad(value.vi_);
    Eigen::VectorXd::Map(gradient, point.size()) = point.adj();
    return value.val();
  }

  Eigen::VectorXd constrain(const double* position, rng_t& random) const final {
    Eigen::VectorXd point = Eigen::VectorXd::Map(position, num_params_r());
    Eigen::VectorXd values;
    static_cast<const Model&>(*this).write_array(random, point, values);
    return values;
  }
};

}  // namespace stan::model
