#include "csrc/fit/verdict.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "csrc/diagnostics/statistics.h"
#include "csrc/fit/evidence.h"
#include "csrc/fit/wording.h"

namespace bayesgpu {
namespace {

using diagnostics::Column;
using diagnostics::kInfinity;
using wording::count_of;
using wording::fixed;
using wording::list_of;

/// Above this, further draws may not be the cure.
constexpr double kWideRhat = 1.2;
/// Nested R-hat passes chains that stay in their own modes if every superchain has the same mix of
/// them. So the plain R-hat of the raw draws must also stay under this, as it does for short chains
/// with autocorrelations up to 0.95, and does not for modes 4 sd apart.
constexpr double kSeparatedRhat = 2;
constexpr size_t kMaxNamedEntries = 4;
constexpr int64_t kMaxNamedChains = 8;

struct Entry {
  const Variable* variable;
  int64_t index;
  const double* statistics;

  double operator[](Column column) const { return statistics[column]; }
  std::string label() const { return variable->label(index); }
};

using Measure = std::function<double(const Entry&)>;

class Judge {
 public:
  Judge(const FitState& state, const Evidence& evidence)
      : state_(state), evidence_(evidence), draws_(state.values.size(1)) {
    const auto* row = evidence.table.const_data_ptr<double>();
    const auto add = [&](const Variable& variable) {
      for (int64_t i = 0, size = variable.size(); i < size; ++i, row += evidence.table.stride(0)) {
        entries_.push_back({&variable, i, row});
      }
    };
    for (const Variable& variable : state.variables) {
      if (variable.kind == Variable::Kind::kParameter) add(variable);
    }
    add(lp_);
    TORCH_INTERNAL_ASSERT(std::ssize(entries_) == evidence.table.size(0));
  }

  Assessment verdict() {
    Assessment result;
    measure(result);
    check_chains();
    if (draws_ < diagnostics::kMinDrawsForEss) {
      warn("With " + count_of(draws_, "draw") +
           " a chain, convergence cannot be judged. Keep at least 50 draws a chain.");
    } else if (std::all_of(entries_.begin(), entries_.end() - 1, is_constant)) {
      warn("No parameter ever moved. " + stuck_advice());
    } else {
      check_rhat();
      check_ess();
    }
    result.mixed = warnings_.empty();
    check_divergences();
    result.warnings = state_.info.warnings;
    result.warnings.insert(result.warnings.end(), warnings_.begin(), warnings_.end());
    result.converged = result.warnings.empty();
    return result;
  }

 private:
  std::string stuck_advice() const {
    if (is_gradient_free(state_.info)) {
      return "Try a longer warmup or other starting values (init), and check that the density is "
             "finite around them.";
    }
    return "Try a higher target_accept, a longer warmup or other starting values (init), and look "
           "for a point where the density is not smooth.";
  }

  /// Another sampler that may mix better, as a sentence to append.
  std::string sampler_advice() const {
    if (is_gradient_free(state_.info)) {
      return " If the density has a useful gradient, sampler=nuts mixes far faster.";
    }
    return state_.info.method == "hmc"
               ? " For heavy tails or a funnel, try sampler=nuts, which fits each trajectory."
               : "";
  }

  static bool is_constant(const Entry& entry) { return entry[diagnostics::kIsConstant] == 1; }
  static double or_else(double value, double instead) {
    return std::isnan(value) ? instead : value;
  }
  static double bulk_ess(const Entry& entry) { return or_else(entry[diagnostics::kEssBulk], 0); }
  /// A tail that ties make constant asks for nothing beyond the bulk.
  static double tail_ess(const Entry& entry) {
    return or_else(entry[diagnostics::kEssMovingTail], bulk_ess(entry));
  }
  bool is_nested() const { return state_.info.superchains > 0; }
  double rhat(const Entry& entry) const {
    return or_else(entry[is_nested() ? diagnostics::kNestedRhat : diagnostics::kRhat], kInfinity);
  }
  void warn(std::string text) { warnings_.push_back(std::move(text)); }

  void measure(Assessment& result) const {
    const bool any_moves = !std::ranges::all_of(entries_, is_constant);
    result.min_ess_bulk = result.min_ess_tail = any_moves ? kInfinity : 0;
    result.max_rhat = any_moves ? 0 : kInfinity;
    for (const Entry& entry : entries_) {
      if (is_constant(entry)) continue;
      result.min_ess_bulk = std::min(result.min_ess_bulk, bulk_ess(entry));
      result.min_ess_tail = std::min(result.min_ess_tail, tail_ess(entry));
      result.max_rhat = std::max(result.max_rhat, rhat(entry));
    }
  }

  /// The entries whose `badness` is positive, worst first. Leaves out the constant ones, and those
  /// with a NaN, which have a warning of their own.
  std::vector<Entry> offenders(const Measure& badness) const {
    std::vector<Entry> found;
    for (const Entry& entry : entries_) {
      if (is_constant(entry) || std::isnan(entry[diagnostics::kMean])) continue;
      if (badness(entry) > 0) found.push_back(entry);
    }
    std::ranges::stable_sort(found, std::greater{}, badness);
    return found;
  }

  /// Names the first entry of each of a few variables, so that a long one does not hide the rest.
  static std::string name(const std::vector<Entry>& entries,
                          const std::function<std::string(const Entry&)>& detail) {
    std::vector<const Variable*> named;
    std::vector<std::string> names;
    for (const Entry& entry : entries) {
      if (entries.size() > kMaxNamedEntries && std::ranges::count(named, entry.variable) > 0) {
        continue;
      }
      named.push_back(entry.variable);
      names.push_back(entry.label() + detail(entry));
      if (names.size() == kMaxNamedEntries) break;
    }
    return list_of(names, std::ssize(entries));
  }

  /// Warns "Chain 3 `singular` beta[0]. `advice`" if any chain has this fault. A chain is reported
  /// for its first fault only, which explains the later ones.
  void report(diagnostics::Fault fault, const char* singular, const char* plural,
              const std::string& advice) {
    const auto has = [&](int bits) { return evidence_.faults.bitwise_and(bits).ne(0); };
    const at::Tensor flagged = has(fault).logical_and(has(fault - 1).any(0).logical_not());
    const at::Tensor chains = flagged.any(0).nonzero().flatten().cpu();
    const int64_t count = chains.numel();
    if (count == 0) return;
    std::vector<std::string> numbers;
    numbers.reserve(kMaxNamedChains);
    for (int64_t i = 0; i < std::min(count, kMaxNamedChains); ++i) {
      numbers.push_back(std::to_string(chains.accessor<int64_t, 1>()[i]));
    }
    const at::Tensor rows = flagged.any(1).nonzero().flatten().cpu();
    std::vector<Entry> entries;
    entries.reserve(rows.numel());
    for (int64_t i = 0; i < rows.numel(); ++i) {
      entries.push_back(entries_[rows.accessor<int64_t, 1>()[i]]);
    }
    warn((count == 1 ? "Chain " : "Chains ") + list_of(numbers, count) +
         (count == 1 ? singular : plural) +
         name(entries, [](const Entry&) { return std::string(); }) + ". " + advice);
  }

  void check_chains() {
    const auto is_faulty = [](const Entry& entry) { return entry[diagnostics::kFaultyChains] > 0; };
    if (std::ranges::none_of(entries_, is_faulty)) return;
    report(diagnostics::kNotFinite, " has NaN or infinite draws of ",
           " have NaN or infinite draws of ",
           "Check that every parameter has a proper prior and that the model cannot overflow.");
    report(diagnostics::kStuck, " is stuck: it never moved in ", " are stuck: they never moved in ",
           stuck_advice());
    report(diagnostics::kApart, " is far from the other chains in ",
           " are far from the other chains in ",
           "The posterior may have several modes: compare lp between chains. If only one mode "
           "matters, start there (init), tighten the priors or lengthen the warmup.");
  }

  void check_rhat() {
    constexpr const char* kModesAdvice =
        "If more draws do not help, check that each has a proper prior and is determined by the "
        "data, and that the posterior has one mode.";
    const auto failing =
        offenders([&](const Entry& e) { return rhat(e) >= kRhatLimit ? rhat(e) : 0; });
    if (!failing.empty()) {
      const bool is_wide = rhat(failing.front()) > kWideRhat;
      warn(std::string("The chains disagree: ") + (is_nested() ? "nested R-hat" : "R-hat") +
           " should be below 1.01, but is not for " +
           name(failing, [&](const Entry& e) { return " (" + fixed(rhat(e), 3) + ")"; }) + ". " +
           (is_wide ? kModesAdvice : "Keep more draws of each chain, or lengthen the warmup."));
    } else if (is_nested()) {
      const auto separated =
          offenders([](const Entry& e) { return e[diagnostics::kRawRhat] - kSeparatedRhat; });
      if (separated.empty()) return;
      const auto detail = [](const Entry& e) {
        return " (plain R-hat " + fixed(e[diagnostics::kRawRhat], 1) + ")";
      };
      warn("Each chain covers only a small part of the range of " + name(separated, detail) + ". " +
           kModesAdvice);
    }
  }

  void check_ess() {
    const double target = state_.info.target_ess;
    const auto ess = [](const Entry& e) { return std::min(bulk_ess(e), tail_ess(e)); };
    const auto failing = offenders([&](const Entry& e) { return target - ess(e); });
    if (failing.empty()) return;
    const auto detail = [&](const Entry& e) {
      return " (" + fixed(std::floor(ess(e)), 0) +
             (tail_ess(e) < bulk_ess(e) ? " in a tail)" : ")");
    };
    // A fifth more than proportion, because the ESS is itself an estimate.
    const double enough =
        1.2 * static_cast<double>(draws_) * target / std::max(ess(failing.front()), 1.0);
    const double unit = std::pow(10.0, std::floor(std::log10(enough)) - 1);
    warn("Too few effective draws: the ESS should be at least " + fixed(target, 0) +
         ", but is not for " + name(failing, detail) +
         ". Try draws=" + fixed(std::ceil(enough / unit) * unit, 0) +
         " or more chains, or reparameterise." + sampler_advice());
  }

  void check_divergences() {
    const int64_t count = evidence_.divergences;
    if (count == 0) return;
    // The largest of n standard normals is about sqrt(2 log 2n): so far may chance move a mean
    // score.
    constexpr double kSmallestShift = 0.5;
    const double chance = std::sqrt(2 * std::log(2.0 * static_cast<double>(entries_.size())) /
                                    static_cast<double>(count));
    const auto shift = [&](const Entry& e) {
      return e.variable == &lp_ ? 0 : or_else(std::fabs(e[diagnostics::kMarkedScore]), 0);
    };
    // Parameters that merely follow the culprit shift far less than it does.
    const double largest = shift(std::ranges::max(entries_, {}, shift));
    const double limit = std::max({kSmallestShift, chance, largest / 2});
    const auto clusters = offenders([&](const Entry& e) { return shift(e) - limit; });
    const auto detail = [](const Entry& e) {
      return std::string(e[diagnostics::kMarkedScore] < 0 ? " is low" : " is high");
    };
    const double accept = state_.info.target_accept;
    warn(wording::grouped(count) + " of " + count_of(state_.values.size(0) * draws_, "draw") +
         " diverged, so the results may be biased. " +
         (clusters.empty() ? "The divergences do not cluster in any one parameter. "
                           : "The divergences cluster where " + name(clusters, detail) + ". ") +
         "Reparameterise (write a hierarchy as mean + scale * z, with z standard normal)" +
         (accept < 0.95   ? ", tighten the priors or try target_accept=0.95."
          : accept < 0.99 ? ", tighten the priors or try target_accept=0.99."
                          : " or tighten the priors."));
  }

  const Variable lp_{.name = "lp"};
  const FitState& state_;
  const Evidence& evidence_;
  int64_t draws_;
  std::vector<Entry> entries_;
  std::vector<std::string> warnings_;
};

}  // namespace

Assessment assess(const FitState& state) {
  const auto divergences = state.stats.diverging.count_nonzero().item<int64_t>();
  diagnostics::Request request = summary_request(state.info.superchains);
  request.faults = true;
  const auto statistics =
      diagnostics::compute_statistics({state.values, state.stats.lp.unsqueeze(2)}, request,
                                      divergences > 0 ? state.stats.diverging : at::Tensor());
  return judge(state, std::make_shared<const Evidence>(
                          Evidence{statistics.table.cpu(), statistics.faults, divergences}));
}

Assessment judge(const FitState& state, std::shared_ptr<const Evidence> evidence) {
  Assessment result = Judge(state, *evidence).verdict();
  result.evidence = std::move(evidence);
  return result;
}

}  // namespace bayesgpu
