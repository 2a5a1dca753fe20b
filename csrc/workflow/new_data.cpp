#include "csrc/workflow/new_data.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

#include "csrc/io/limits.h"
#include "csrc/io/numbers.h"
#include "csrc/io/text.h"
#include "csrc/model/describe.h"
#include "csrc/workflow/simulation.h"

namespace bayesgpu::workflow {
namespace {

using Labels = std::vector<std::string>;

/// The fitted levels of a column, and any that are added.
class Levels {
 public:
  Levels(const std::string& column, const Labels& fitted, bool is_open)
      : column_(column), is_open_(is_open) {
    for (const std::string& label : fitted) add(label);
  }

  const Labels& labels() const { return labels_; }
  bool are_words() const { return by_number_.empty(); }

  /// A level that is a number matches however it is spelled.
  int64_t code_of(const std::string& label, at::IntArrayRef shape, int64_t entry) {
    if (const auto found = by_text_.find(label); found != by_text_.end()) return found->second;
    if (const auto number = number_of(label); number && by_number_.contains(*number)) {
      return by_number_.at(*number);
    }
    if (is_open_) return add(label);
    io::fail("Column ", io::in_quotes(column_), " has the level ", io::in_quotes(label),
             describe_place(shape, entry), ", but the fit knows only ", io::listed(labels_),
             ". Correct it, or name the column in `new_levels` to draw new groups from their "
             "population.");
  }

 private:
  static std::optional<double> number_of(const std::string& label) {
    const auto number = io::parse_number(label, '.');
    return number && !std::isnan(*number) ? number : std::nullopt;
  }

  int64_t add(const std::string& label) {
    const int64_t code = std::ssize(labels_);
    labels_.push_back(label);
    by_text_.emplace(label, code);
    if (const auto number = number_of(label)) by_number_.emplace(*number, code);
    return code;
  }

  const std::string& column_;
  bool is_open_;
  Labels labels_;
  std::unordered_map<std::string, int64_t> by_text_;
  std::map<double, int64_t> by_number_;
};

void recode(Data& data, const std::string& column, Levels levels) {
  const at::Tensor given = data[column].cpu();
  const Labels& labels = data.labels(column);
  // A program may give the codes themselves. Numbers from a file are never int64.
  if (labels.empty() && given.scalar_type() == at::kLong && levels.are_words()) {
    data.set(column, given, levels.labels());
    return;
  }
  const at::Tensor codes = at::empty(given.sizes(), at::kDouble).copy_(given);
  std::unordered_map<double, int64_t> known;
  const std::span entries(codes.data_ptr<double>(), codes.numel());
  for (double& entry : entries) {
    if (std::isnan(entry)) continue;
    const auto [found, is_new] = known.try_emplace(entry);
    if (is_new) {
      found->second = levels.code_of(
          labels.empty() ? io::shortest_text(entry) : labels[static_cast<size_t>(entry)],
          codes.sizes(), &entry - entries.data());
    }
    entry = static_cast<double>(found->second);
  }
  data.set(column, codes, levels.labels());
}

/// Whether a column is a single number that could be the count of those rows, as "N" often is.
bool counts(const Data& data, const std::string& column, int64_t rows) {
  return data[column].dim() == 0 && data.labels(column).empty() &&
         data[column].item<double>() == static_cast<double>(rows);
}

bool has_rows(const at::Tensor& column, int64_t rows) {
  return column.dim() > 0 && column.size(0) == rows;
}

/// How many rows the new data have where the fitted data have `rows`.
int64_t new_row_count(const Data& fitted, const Data& data, int64_t rows) {
  std::optional<int64_t> counted;
  std::optional<int64_t> unrelated;
  for (const std::string& name : data.names()) {
    const at::Tensor column = data[name];
    if (!fitted.contains(name)) {
      if (column.dim() > 0) unrelated = column.size(0);
    } else if (column.dim() > 0) {
      if (has_rows(fitted[name], rows)) return column.size(0);
    } else if (counts(fitted, name, rows)) {
      const auto count = column.item<double>();
      if (count >= 0 && count <= io::kMaxValues) counted = static_cast<int64_t>(count);
    }
  }
  return counted.value_or(unrelated.value_or(rows));
}

/// Other values that are about as plausible.
at::Tensor disturbed(const at::Tensor& values) {
  if (values.scalar_type() == at::kBool) return values.logical_not();
  if (values.numel() == 0) return values;
  const auto [least, most] = values.aminmax();
  if (!least.equal(most)) return at::where(values == most, least, most);
  // By uneven steps, so that the spread changes too.
  const at::Tensor steps =
      at::arange(1, values.numel() + 1, at::kLong).remainder(2).view(values.sizes());
  return most.item<double>() >= 1 ? values - steps : values + 2 - steps;
}

/// What a model may need, beyond a copy of the last row, to accept one more.
enum class Growth {
  kCopy,
  /// Numbers such as "N" go up.
  kCounts,
  /// Square matrices, such as distances, get a column too.
  kSquares,
  /// Columns without ties, such as times and names, stay so.
  kDistinct
};

at::Tensor next_row(const at::Tensor& column, bool is_distinct) {
  at::Tensor last = column.slice(0, -1);
  if (!is_distinct || column.dim() == 0 || column.size(0) < 2 ||
      column.scalar_type() == at::kBool) {
    return last;
  }
  const at::Tensor sorted = std::get<0>(column.sort(0));
  const at::Tensor gap = sorted.diff(1, 0).amin(0);
  const at::Tensor most = sorted.slice(0, -1);
  // A fraction may have a bound that is near.
  const bool is_whole = !column.is_floating_point() || column.equal(column.round());
  return at::where(gap > 0, is_whole ? most + gap : most + gap / 1000, last);
}

Data with_one_more_row(Data data, int64_t rows, Growth growth) {
  for (const std::string& name : data.names()) {
    at::Tensor column = data[name];
    if (has_rows(column, rows)) {
      if (growth == Growth::kSquares && column.dim() == 2 && column.size(1) == rows) {
        column = at::cat({column, column.slice(1, -1)}, 1);
      }
      const bool is_distinct = growth == Growth::kDistinct && data.labels(name).empty();
      data.set(name, at::cat({column, next_row(column, is_distinct)}), data.labels(name));
    } else if (growth == Growth::kCounts && counts(data, name, rows)) {
      data.set(name, column + 1);
    }
  }
  return data;
}

// A product of longer matrices may round differently.
bool nearly_equal(const at::Tensor& before, const at::Tensor& after) {
  return before.numel() == 0 ||
         before.allclose(after, 0, 1e-9 * before.nan_to_num(0, 0, 0).abs().max().item<double>(),
                         /*equal_nan=*/true);
}

/// Whether an input's entries are as they were before a row was added. One that has not grown
/// counts only if it `serves_rows`, since it may otherwise be a total.
bool keeps_entries(at::Tensor before, const at::Tensor& after, bool serves_rows) {
  if (before.dim() != after.dim()) return true;
  std::vector<int64_t> grown;
  for (int64_t axis = 0; axis < before.dim(); ++axis) {
    if (after.size(axis) == before.size(axis)) continue;
    if (after.size(axis) != before.size(axis) + 1) return true;
    grown.push_back(axis);
  }
  if (grown.empty() && !serves_rows) return true;
  // In a precision matrix, the last rows get a neighbour.
  for (const int64_t axis : grown) {
    if (grown.size() > 1) before = before.slice(axis, 0, before.size(axis) / 2);
  }
  return nearly_equal(before, leading_part(after, before));
}

/// The first site that a further row has changed, or null. Empty if the model refuses that row.
std::optional<const Site*> site_moved_by_row(const Experiment& longer, const Survey& survey,
                                             const Names& drawn) {
  const std::optional<Survey> other = try_survey(longer);
  if (!other || other->sightings.size() != survey.sightings.size()) return std::nullopt;
  for (size_t i = 0; i < survey.sightings.size(); ++i) {
    const Site& site = survey.trace.sites[i];
    if (site.has_parameter() && !drawn.contains(site.name)) continue;
    const bool serves_rows =
        site.has_parameter() || other->trace.sites[i].variable.shape != site.variable.shape;
    const auto keeps = [&](const at::Tensor& before, const at::Tensor& after) {
      return keeps_entries(before, after, serves_rows);
    };
    if (!std::ranges::equal(survey.sightings[i].inputs, other->sightings[i].inputs, keeps)) {
      return &site;
    }
  }
  return nullptr;
}

}  // namespace

Data with_levels_of(const Data& fitted, const Data& data, const Names& open) {
  Labels categories = fitted.names();
  std::erase_if(categories, [&](const std::string& name) { return fitted.labels(name).empty(); });
  for (const std::string& column : open) {
    if (std::ranges::count(categories, column) > 0) continue;
    io::fail("option new_levels: the fit has no category column ", io::in_quotes(column),
             ". It has ", categories.empty() ? "none" : io::listed(categories),
             ". To make one of numbers, name it in `categorical` when fitting.");
  }
  Data result = data;
  for (const std::string& column : data.names()) {
    if (!fitted.contains(column)) continue;
    if (!fitted.labels(column).empty()) {
      recode(result, column, Levels(column, fitted.labels(column), open.contains(column)));
    } else if (!data.labels(column).empty()) {
      io::fail("Column ", io::in_quotes(column), " holds categories such as ",
               io::in_quotes(data.labels(column).front()),
               ", but held numbers in the fit. Give numbers.");
    }
  }
  return result;
}

bool lacks(const Data& data, const std::string& column) {
  return !data.contains(column) ||
         (data[column].numel() > 0 && data[column].isnan().all().item<bool>());
}

at::Tensor stand_in(const Data& fitted, const Data& data, const std::string& column) {
  at::Tensor values = fitted[column];
  if (values.is_floating_point()) values = at::where(values.isnan(), values.nanmedian(), values);
  if (values.dim() == 0 || values.size(0) == 0) return values;
  const bool has_length = data.contains(column) && data[column].dim() > 0;
  const int64_t rows =
      has_length ? data[column].size(0) : new_row_count(fitted, data, values.size(0));
  return values.index_select(0, at::arange(rows, at::kLong).remainder(values.size(0)));
}

at::Tensor stand_in(const Data& data) {
  std::optional<int64_t> rows;
  for (const std::string& name : data.names()) {
    if (data[name].dim() > 0) rows = std::max(rows.value_or(0), data[name].size(0));
  }
  return rows ? at::zeros({*rows}, at::kDouble) : at::zeros({}, at::kDouble);
}

Names sites_needing_outcome(const Experiment& experiment, const Survey& survey, const Names& drawn,
                            std::vector<std::string>& notices) {
  Names needing;
  for (const std::string& column : experiment.stand_ins) {
    Experiment altered = experiment;
    const Labels& labels = experiment.data.labels(column);
    const auto is_read = [&](const Sighting& sighting) {
      return sighting.reads.contains(column) || sighting.outcome.contains(column);
    };
    // What only censors has no bearing on the draws.
    if (labels.size() == 1 || std::ranges::none_of(survey.sightings, is_read)) continue;
    const at::Tensor other = disturbed(experiment.data[column]);
    altered.data.set(column, labels.empty() ? other : other.clamp_max(std::ssize(labels) - 1),
                     labels);
    const std::vector<const Site*> changed = sites_changed(survey, altered);
    if (const Site* site = first_drawn(changed, drawn)) {
      io::fail("The data have no values of ", io::in_quotes(column), ", which ", site->call(),
               " needs for its distribution. Give that column. A centre or scale of the outcome "
               "belongs in constant(), so that a fit keeps it.");
    }
    for (const Site* site : changed) {
      if (!needing.insert(site->name).second || site->kind != Site::Kind::kDeterministic) continue;
      notices.push_back(site->call() + " is left out, because the data have no values of " +
                        io::in_quotes(column) + ".");
    }
  }
  return needing;
}

Names sites_by_row(const Experiment& experiment, const Survey& survey, int64_t rows) {
  const std::vector<Site>& sites = survey.trace.sites;
  Names found;
  bool ran = false;
  for (const Growth growth : {Growth::kCopy, Growth::kCounts}) {
    Experiment longer = experiment;
    longer.data = with_one_more_row(experiment.data, rows, growth);
    const std::optional<Survey> other = try_survey(longer);
    if (!other || other->trace.sites.size() != sites.size()) continue;
    ran = true;
    bool grew = false;
    for (size_t i = 0; i < sites.size(); ++i) {
      if (other->trace.sites[i].shape == sites[i].shape) continue;
      grew = true;
      if (sites[i].kind == Site::Kind::kSample) found.insert(sites[i].name);
    }
    if (grew) break;
  }
  if (ran) return found;

  // The model is written for just these rows, so an axis for them, or their gaps, must be theirs.
  for (const Site& site : sites) {
    if (site.kind != Site::Kind::kSample) continue;
    for (size_t axis = 0; axis < site.shape.size(); ++axis) {
      const std::string& name = site.variable.dims[axis];
      const bool is_category =
          experiment.data.contains(name) && !site.variable.labels[axis].empty();
      if (!is_category && (site.shape[axis] == rows || site.shape[axis] == rows - 1)) {
        found.insert(site.name);
      }
    }
  }
  return found;
}

const Site* site_using_row_count(const Experiment& experiment, const Survey& survey, int64_t rows,
                                 const Names& drawn) {
  Experiment longer = experiment;
  longer.imposed = survey.statistics;
  for (const Growth growth : {Growth::kCopy, Growth::kSquares, Growth::kDistinct}) {
    longer.data = with_one_more_row(experiment.data, rows, growth);
    longer.padding = Padding::kZero;
    const std::optional<const Site*> moved = site_moved_by_row(longer, survey, drawn);
    if (!moved) continue;
    // A zero leaves a vector's sums as they were, but not its mean.
    longer.padding = Padding::kMean;
    return *moved == nullptr ? nullptr : site_moved_by_row(longer, survey, drawn).value_or(*moved);
  }
  return nullptr;
}

const Site* site_moved_by_new_levels(const Experiment& experiment, const Survey& survey,
                                     const Data& data, const Names& open, const Names& redrawn) {
  Experiment wider = experiment;
  for (const std::string& column : open) {
    if (data.contains(column)) wider.data.set(column, experiment.data[column], data.labels(column));
  }
  const std::optional<Survey> other = open.empty() ? std::nullopt : try_survey(wider);
  if (!other || other->sightings.size() != survey.sightings.size()) return nullptr;
  const auto stays = [](const at::Tensor& before, const at::Tensor& after) {
    return before.sizes() != after.sizes() || nearly_equal(before, after);
  };
  bool keeps_levels = false;
  for (size_t i = 0; i < survey.sightings.size(); ++i) {
    const Site& site = survey.trace.sites[i];
    keeps_levels |= site.has_parameter() && !redrawn.contains(site.name) &&
                    other->trace.sites[i].variable.shape != site.variable.shape;
    if (keeps_levels && site.kind == Site::Kind::kObserve &&
        !std::ranges::equal(survey.sightings[i].inputs, other->sightings[i].inputs, stays)) {
      return &site;
    }
  }
  return nullptr;
}

}  // namespace bayesgpu::workflow
