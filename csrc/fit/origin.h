#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/options.h>

#include <functional>
#include <memory>

namespace bayesgpu {

class Context;
class Posterior;
struct ModelFile;

/// What a fit was made from.
struct Origin {
  /// Empty in a loaded fit.
  std::function<void(Context&, const Data&)> model;
  std::shared_ptr<const ModelFile> model_file;
  Data data;
  /// The values of the `observe` sites, save those that depend on parameters.
  Data observed;
  /// The values of the `constant` sites.
  Data constants;
  Options options;
};

/// With no observed values or constants as yet.
Origin origin_of(const std::function<void(Context&, const Data&)>& model, const Data& data,
                 const Options& options);
Origin origin_of(const Posterior& posterior, const Options& options);

}  // namespace bayesgpu
