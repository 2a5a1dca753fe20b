#pragma once
#include <bayesgpu/fit.h>

#include <array>
#include <map>
#include <string>
#include <vector>

namespace bayesgpu::test {

constexpr std::array kProbabilities = {0.025, 0.25, 0.5, 0.75, 0.975};

struct Reference {
  std::string key;
  double mean;
  double sd;
  double mcse_mean;
  std::array<double, kProbabilities.size()> quantiles;
};

/// The `[chain, draw]` draws of "sigma" or "beta[1]".
inline at::Tensor draws_of(const Fit& fit, const std::string& key) {
  const size_t bracket = key.find('[');
  const at::Tensor draws = fit.draws(key.substr(0, bracket));
  return bracket == std::string::npos ? draws : draws.select(2, std::stoi(key.substr(bracket + 1)));
}

/// From CmdStan 2.39: 10 chains of 20,000 draws at adapt_delta 0.95. Four tanks stand for the 48.
inline const std::map<std::string, std::vector<Reference>> kReferences = {
    {"mtcars",
     {
         {"intercept", 324.1, 28.869, 0.11, {267.17, 304.97, 324.11, 343.14, 381.06}},
         {"slope", -8.8299, 1.3775, 0.0052, {-11.55, -9.743, -8.8291, -7.9144, -6.1273}},
         {"sigma", 45.896, 6.2518, 0.023, {35.582, 41.455, 45.224, 49.571, 59.968}},
     }},
    {"reedfrogs_pooled",
     {
         {"alpha", 0.84683, 0.83568, 0.0035, {-0.79164, 0.28268, 0.84694, 1.4136, 2.4804}},
         {"beta[0]", 1.524, 0.66043, 0.0027, {0.22646, 1.0771, 1.5252, 1.9698, 2.8184}},
         {"beta[1]", -1.1426, 0.65788, 0.0027, {-2.4316, -1.5892, -1.1405, -0.69972, 0.14713}},
         {"gamma[0]", 0.51837, 0.65522, 0.0026, {-0.76444, 0.077238, 0.51809, 0.96079, 1.7964}},
         {"gamma[1]", -0.14522, 0.65498, 0.0026, {-1.4281, -0.58653, -0.14667, 0.29728, 1.1319}},
     }},
    {"reedfrogs_multilevel",
     {
         {"alpha_bar", 0.66994, 0.71178, 0.0019, {-0.72205, 0.1918, 0.66971, 1.1491, 2.071}},
         {"sigma", 0.77521, 0.14646, 0.0005, {0.51771, 0.67317, 0.76458, 0.86552, 1.0938}},
         {"z[0]", -0.0045283, 0.82595, 0.0014, {-1.579, -0.57069, -0.022378, 0.53933, 1.6683}},
         {"z[9]", 1.4604, 0.70808, 0.0013, {0.10189, 0.98149, 1.4487, 1.9228, 2.8941}},
         {"z[23]", -0.89488, 0.68739, 0.0013, {-2.2155, -1.3566, -0.90749, -0.44815, 0.49774}},
         {"z[47]", -0.38421, 0.48818, 0.0011, {-1.3539, -0.70513, -0.38045, -0.060494, 0.56925}},
         {"beta[0]", 1.6108, 0.6313, 0.0018, {0.37476, 1.1841, 1.6094, 2.0359, 2.8522}},
         {"beta[1]", -0.95042, 0.62861, 0.0018, {-2.1813, -1.3733, -0.95021, -0.52906, 0.28451}},
         {"gamma[0]", 0.57778, 0.62993, 0.0018, {-0.65852, 0.1525, 0.5796, 1.0005, 1.8125}},
         {"gamma[1]", 0.087733, 0.63046, 0.0018, {-1.1462, -0.33717, 0.08569, 0.51365, 1.324}},
     }},
};

}  // namespace bayesgpu::test
