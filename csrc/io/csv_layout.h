#pragma once
#include <bayesgpu/read_options.h>

#include <cstdint>

#include "csrc/io/text_file.h"

namespace bayesgpu::io {

struct CsvLayout {
  char delimiter = ',';
  int64_t header_line = 1;
  /// As R writes it: each row starts with its name, for which the header has no cell.
  bool header_is_short = false;
};

/// Works out from the first rows whatever the options leave open. Throws if that is ambiguous.
CsvLayout find_layout(TextFile& file, const ReadOptions& options);

}  // namespace bayesgpu::io
