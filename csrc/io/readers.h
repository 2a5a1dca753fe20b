#pragma once
#include <bayesgpu/read_options.h>

#include <vector>

#include "csrc/io/column.h"
#include "csrc/io/text_file.h"

// Their messages go on from "Cannot read FILE: ".

namespace bayesgpu::io {

std::vector<Column> read_csv(TextFile& file, const ReadOptions& options);
std::vector<Column> read_json(TextFile& file, const ReadOptions& options);

}  // namespace bayesgpu::io
