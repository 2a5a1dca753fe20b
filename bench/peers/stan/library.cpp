// As much of BridgeStan's C interface as nutpie calls. No registry has BridgeStan's own C++.
// The models have no transformed parameters or generated quantities, so those flags are ignored.
#include <boost/algorithm/string/join.hpp>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <stan/io/json/json_data.hpp>

stan::model::model_base& new_model(stan::io::var_context& data, unsigned seed, std::ostream* log);

struct Fitted {
  std::unique_ptr<stan::model::model_base> model;
  int size = 0;
  std::string names;
  std::string unconstrained_names;
};

template <class Work>
static int status_of(char** error, const Work& work) try {
  work();
  return 0;
} catch (const std::exception& failure) {
  if (error != nullptr) *error = strdup(failure.what());
  return -1;
}

#pragma GCC visibility push(default)
extern "C" {

// The version that nutpie was built for.
int bs_major_version = 2, bs_minor_version = 7, bs_patch_version = 0;

Fitted* bs_model_construct(const char* json, unsigned seed, char** error) {
  auto fitted = std::make_unique<Fitted>();
  const int status = status_of(error, [&] {
    std::istringstream text(json);
    stan::json::json_data data(text);
    fitted->model.reset(&new_model(data, seed, nullptr));
    std::vector<std::string> names, unconstrained_names;
    fitted->model->constrained_param_names(names, true, true);
    fitted->model->unconstrained_param_names(unconstrained_names, false, false);
    fitted->size = names.size();
    fitted->names = boost::join(names, ",");
    fitted->unconstrained_names = boost::join(unconstrained_names, ",");
  });
  return status == 0 ? fitted.release() : nullptr;
}

void bs_model_destruct(Fitted* fitted) { delete fitted; }
void bs_free_error_msg(char* error) { std::free(error); }
stan::rng_t* bs_rng_construct(unsigned seed, char**) { return new stan::rng_t(seed); }
void bs_rng_destruct(stan::rng_t* random) { delete random; }

const char* bs_name(const Fitted*) { return "model"; }
const char* bs_model_info(const Fitted*) { return "STAN_THREADS=true"; }
const char* bs_param_names(const Fitted* fitted, bool, bool) { return fitted->names.c_str(); }
const char* bs_param_unc_names(const Fitted* fitted) { return fitted->unconstrained_names.c_str(); }
int bs_param_num(const Fitted* fitted, bool, bool) { return fitted->size; }
int bs_param_unc_num(const Fitted* fitted) { return fitted->model->num_params_r(); }

int bs_param_constrain(const Fitted* fitted, bool, bool, const double* position, double* values,
                       stan::rng_t* random, char** error) {
  return status_of(error, [&] {
    Eigen::VectorXd::Map(values, fitted->size) = fitted->model->constrain(position, *random);
  });
}

int bs_log_density_gradient(const Fitted* fitted, bool, bool, const double* position, double* value,
                            double* gradient, char** error) {
  return status_of(error, [&] { *value = fitted->model->differentiate(position, gradient); });
}

// nutpie looks these up, and never calls them.
void bs_log_density() { std::abort(); }
void bs_log_density_hessian() { std::abort(); }
void bs_log_density_hessian_vector_product() { std::abort(); }
void bs_param_initialize() { std::abort(); }
void bs_param_unconstrain() { std::abort(); }
void bs_param_unconstrain_json() { std::abort(); }
void bs_set_print_callback() { std::abort(); }
}
#pragma GCC visibility pop
