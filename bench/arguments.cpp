#include "bench/arguments.h"

#include <getopt.h>

#include <charconv>
#include <functional>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

constexpr const char* kUsage = R"(usage: bayesgpu-bench COMMAND [OPTION]...

  fit PROBLEM...     time fits of mtcars, reedfrogs_pooled, reedfrogs_multilevel, eight_schools,
                     logistic_small or logistic_large
    --folder DIR       also the models of bench/models, with data in DIR/MODEL/data.json
    --seeds N          run seeds 1 to N (3)
    --target-ess ESS   the ESS to sample until and to give the time to (4000)
    --variables        print each parameter's statistics too
    --no-whole-fit     leave out the fits with an empty and a warm kernel cache
    --chains, --draws, --warmup, --threads, --device, --engine, --metric: as in bayesgpu::Options
  data PROBLEM       print a problem's data, for peers
  summarize KEY...   summarise float64 draws [chain, draw, key] on standard input (--chains, --device)
  diagnostics        time R-hat and ESS of random draws (--chains, --draws, --entries, --device)
  summary            time the verdict and summary of autocorrelated draws (likewise))";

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
      {"target-ess", [&] { options.target_ess = positive<double>(optarg); }},
      {"folder", [&] { parsed.folder = optarg; }},
      {"seeds", [&] { parsed.seeds = positive<int64_t>(optarg); }},
      {"entries", [&] { parsed.entries = positive<int64_t>(optarg); }},
      {"variables", [&] { parsed.variables = true; }, no_argument},
      {"no-whole-fit", [&] { parsed.whole_fit = false; }, no_argument},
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
  const bool takes_no_names = parsed.command == "diagnostics" || parsed.command == "summary";
  if (parsed.names.empty() != takes_no_names) throw std::invalid_argument(kUsage);
  return parsed;
}

}  // namespace bench
