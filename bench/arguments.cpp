#include "bench/arguments.h"

#include <getopt.h>

#include <charconv>
#include <functional>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

constexpr const char* kUsage = R"(usage: bayesgpu-bench COMMAND [OPTION]...

  fit PROBLEM...       time fits
    --seeds N            run seeds 1 to N (3)
    --seconds S          but start no further seed after this long
    --target-ess ESS     the ESS to sample until and to give the time to (4000)
    --variables          print each parameter's statistics too
    --empty-cache        start with no compiled kernels
    --chains, --draws, --warmup, --threads, --device, --engine, --sampler, --metric, --precision,
    --max-depth, --max-draws, --step-size, --target-accept: as in bayesgpu::Options
  approximate PROBLEM  time --method optimize, laplace, pathfinder, mean_field or full_rank
    --seeds, --seconds, --threads, --device, --engine: likewise
  density PROBLEM      the log density, with no Jacobian, at the {"KEY": value} on standard input
  gradient PROBLEM...  time compiling, and one chain's gradient on each engine
    --seconds S          for each engine (0.2)
    --chains, --threads, --device, --engine, --precision: likewise
  product              time square float64 matrix products (--rows, --threads, --device, --seconds)
  data PROBLEM         write a problem's data for peers, into the folder --output
  summarize KEY...     summarise float64 draws [chain, draw, key] on standard input (--chains)
  diagnostics          time R-hat and ESS of random draws (--chains, --draws, --entries, --device)
  summary              time the verdict and summary of autocorrelated draws (likewise)

PROBLEM is one of:
  mtcars, reedfrogs_pooled, reedfrogs_multilevel, eight_schools
    --from-source        the model's source file instead of its C++
  logistic_tiny, and NAME_small or NAME_large of logistic, horseshoe, crossed, volatility, gp, network
    --rows, --columns    another size
  another model of bench/models
    --folder DIR         with its data in DIR/MODEL/data.json)";

template <class Number>
Number positive(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || !(value > 0)) {
    throw std::invalid_argument("\"" + std::string(text) + "\" is not a positive number.");
  }
  return value;
}

struct Flag {
  const char* name;
  std::function<void()> apply;
  int has_value = required_argument;
};

}  // namespace

Arguments parse_arguments(int count, char** words) {
  Arguments parsed{.options = {.target_ess = 4000, .progress = false}};
  bayesgpu::Options& options = parsed.options;
  const std::vector<Flag> flags = {
      {"chains", [&] { options.chains = positive<int64_t>(optarg); }},
      {"draws", [&] { options.draws = positive<int64_t>(optarg); }},
      {"warmup", [&] { options.warmup = positive<int64_t>(optarg); }},
      {"threads", [&] { options.threads = positive<int64_t>(optarg); }},
      {"device", [&] { options.device = optarg; }},
      {"engine", [&] { options.engine = optarg; }},
      {"metric", [&] { options.metric = optarg; }},
      {"sampler", [&] { options.sampler = optarg; }},
      {"precision", [&] { options.precision = optarg; }},
      {"max-depth", [&] { options.max_depth = positive<int64_t>(optarg); }},
      {"max-draws", [&] { options.max_draws = positive<int64_t>(optarg); }},
      {"step-size", [&] { options.step_size = positive<double>(optarg); }},
      {"target-accept", [&] { options.target_accept = positive<double>(optarg); }},
      {"target-ess", [&] { options.target_ess = positive<double>(optarg); }},
      {"folder", [&] { parsed.folder = optarg; }},
      {"seeds", [&] { parsed.seeds = positive<int64_t>(optarg); }},
      {"entries", [&] { parsed.entries = positive<int64_t>(optarg); }},
      {"variables", [&] { parsed.variables = true; }, no_argument},
      {"method", [&] { parsed.method = optarg; }},
      {"output", [&] { parsed.output = optarg; }},
      {"rows", [&] { parsed.rows = positive<int64_t>(optarg); }},
      {"columns", [&] { parsed.columns = positive<int64_t>(optarg); }},
      {"seconds", [&] { parsed.seconds = positive<double>(optarg); }},
      {"from-source", [&] { parsed.from_source = true; }, no_argument},
      {"empty-cache", [&] { parsed.empty_cache = true; }, no_argument},
  };
  std::vector<option> table(flags.size() + 1);
  for (size_t i = 0; i < flags.size(); ++i) table[i] = {flags[i].name, flags[i].has_value};
  for (int index = 0, code = 0;
       (code = getopt_long(count, words, "", table.data(), &index)) != -1;) {
    if (code != 0) throw std::invalid_argument(kUsage);
    flags[index].apply();
  }

  if (optind == count) throw std::invalid_argument(kUsage);
  parsed.command = words[optind];
  parsed.names.assign(words + optind + 1, words + count);
  const bool takes_no_names =
      parsed.command == "diagnostics" || parsed.command == "summary" || parsed.command == "product";
  if (parsed.names.empty() != takes_no_names) throw std::invalid_argument(kUsage);
  return parsed;
}

}  // namespace bench
