#include "examples/models.h"

namespace examples {
namespace {

namespace bg = bayesgpu;

// Horsepower against fuel economy. With mpg uncentred, intercept and slope correlate strongly.
void mtcars(bg::Context& m, const bg::Data& data) {
  auto intercept = m.sample("intercept", bg::Uniform(-1000, 1000));
  auto slope = m.sample("slope", bg::Uniform(-1000, 1000));
  auto sigma = m.sample("sigma", bg::Uniform(0, 2000));
  m.observe("hp", bg::Normal(intercept + slope * data["mpg"], sigma));
}

// Tadpoles that survive in each tank, by predators and body size.
void reedfrogs_pooled(bg::Context& m, const bg::Data& data) {
  auto alpha = m.sample("alpha", bg::Normal(0, 1.5));
  auto beta = m.sample("beta", bg::Normal(0, 1), {"pred"});
  auto gamma = m.sample("gamma", bg::Normal(0, 1), {"size"});
  auto logit = alpha + beta.index({data["pred"]}) + gamma.index({data["size"]});
  m.observe("surv", bg::BinomialLogit(data["density"], logit));
}

// The same with an intercept for each tank, non-centred.
void reedfrogs_multilevel(bg::Context& m, const bg::Data& data) {
  auto alpha_bar = m.sample("alpha_bar", bg::Normal(0, 1));
  auto sigma = m.sample("sigma", bg::Exponential(1));
  auto z = m.sample("z", bg::Normal(0, 1), {data["density"].size(0)});
  auto beta = m.sample("beta", bg::Normal(0, 1), {"pred"});
  auto gamma = m.sample("gamma", bg::Normal(0, 1), {"size"});
  auto logit = alpha_bar + sigma * z + beta.index({data["pred"]}) + gamma.index({data["size"]});
  m.observe("surv", bg::BinomialLogit(data["density"], logit));
}

}  // namespace

std::vector<Example> all() {
  const std::filesystem::path folder = EXAMPLE_DATA_FOLDER;
  const bg::Data cars = bg::read_data(folder / "mtcars.csv");
  // Levels are sorted unless listed, which would put "big" first.
  const bg::Data frogs =
      bg::read_data(folder / "reedfrogs.csv", {.categorical = {{"size", {"small", "big"}}}});
  return {{"mtcars", mtcars, cars},
          {"reedfrogs_pooled", reedfrogs_pooled, frogs},
          {"reedfrogs_multilevel", reedfrogs_multilevel, frogs}};
}

}  // namespace examples
