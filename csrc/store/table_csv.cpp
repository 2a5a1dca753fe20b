#include <ATen/ops/arange.h>
#include <bayesgpu/export.h>

#include <iomanip>
#include <sstream>
#include <utility>

#include "csrc/store/draft.h"
#include "csrc/store/rows.h"

namespace bayesgpu {
namespace {

namespace fs = std::filesystem;
using namespace store;

bool is_table(const fs::path& file) { return starts_with(file, R"(".chain",".iteration")"); }

/// 1, 2, 3... along one axis of `[chain, draw]`.
Quantity counter(const char* name, const DrawGroup& group, int axis) {
  const at::Tensor numbers = at::arange(axis == 0 ? group.chains : group.draws, at::kLong).add(1);
  return {{name},
          source_of(numbers.unsqueeze(1 - axis).expand({group.chains, group.draws}).unsqueeze(2))};
}

}  // namespace

Renamed export_csv(const Fit& fit, const fs::path& file, const SaveOptions& options) {
  DrawGroup group = fit.shown_group();
  Renamed renamed =
      respell(group.quantities, table_spelling, {".chain", ".iteration", ".draw", ".log_weight"});
  group.quantities.insert(group.quantities.begin(),
                          {counter(".chain", group, 0), counter(".iteration", group, 1)});
  std::ostringstream header;
  const char* separator = "";
  for (const std::string& name : column_names(group.quantities, "[", ",", "]")) {
    header << std::exchange(separator, ",") << std::quoted(name, '"', '"');
  }
  header << '\n';

  Draft(file, {"a table of draws", /*is_folder=*/false, is_table}, options.force)
      .publish([&](const fs::path& path) {
        OutputFile output(path);
        output.write(header.view());
        write_rows(group, "Inf", [&](int64_t, std::string_view rows) { output.write(rows); });
        output.close();
      });
  return renamed;
}

}  // namespace bayesgpu
