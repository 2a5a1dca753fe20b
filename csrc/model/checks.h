#pragma once
#include <stdexcept>

#include "csrc/model/probe.h"
#include "csrc/model/site.h"

// The checks of a site that read tensors. They throw std::invalid_argument, ignore the events that
// a site leaves out, and note in the site what later runs need not test again.

namespace bayesgpu {

template <class... Parts>
[[noreturn]] void fail(const Site& site, const Parts&... parts) {
  throw std::invalid_argument(c10::str(site.call(), ": ", parts...));
}

/// That the site holds whole events of the distribution. Comes before the others.
void check_shape(Site& site, const Distribution& distribution);

/// That the arguments are in their domains, and the bounds leave room for a value.
void check_arguments(Site& site, const Distribution& distribution, Probe& probe);

/// That the distribution can leave out the `missing` entries, where they are part of an event.
void check_missing(Site& site, const Distribution& distribution, const at::Tensor& missing);

/// That the data are possible. NaN entries pass.
void check_observations(const Site& site, const Distribution& distribution,
                        const at::Tensor& value);

}  // namespace bayesgpu
