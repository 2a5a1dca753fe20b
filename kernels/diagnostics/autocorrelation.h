#pragma once
#include "kernels/diagnostics/chunk.h"

// The effective sample size of a centred series, by Geyer's (1992) initial monotone sequence. Lags
// come a few at a time, as the sum usually ends early, or all at once from a Fourier transform.

namespace bayesgpu::diagnostics {

/// Products of draws that lie `first_lag + k` apart.
struct LagProducts {
  Chunk c;
  int64_t first_lag;

  BG_HOST_DEVICE int64_t limit(int64_t v, int k) const {
    return c.scalars[v].needs_lags ? c.layout.split - (first_lag + k) * c.layout.sequences : 0;
  }
  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    const double* series = c.series + v * c.layout.total;
    return series[i] * series[i + (first_lag + k) * c.layout.sequences];
  }
};

/// Adds further lags to Geyer's sum, and sets the ESS if it ends. `Products` is a term that gives
/// the summed products at lag `first_lag + i`. Grid: variable.
template <class Products>
struct ExtendGeyerSum {
  Chunk c;
  Series series;
  Products products;
  int64_t first_lag;
  int64_t lag_count;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    Scalars& s = c.scalars[v];
    const auto size = static_cast<double>(c.layout.split);
    const auto correlation = [&](int64_t i) {
      return first_lag + i == 0 ? 1 : 1 - (s.within - products(v, i, 0) / size) / s.variance;
    };
    for (int64_t i = 0; i < lag_count && s.needs_lags; i += 2) {
      const int64_t lag = first_lag + i;
      const double even = correlation(i);
      const double pair = even + correlation(i + 1);
      if (lag < c.layout.length - 5 && pair > 0) {
        s.smallest_pair = std::fmin(s.smallest_pair, pair);
        s.pair_sum += s.smallest_pair;
      } else {
        // The last even term steadies the estimate for antithetic chains, as does the floor.
        const double time = lag == 0 ? 2 : 2 * s.pair_sum - 1 + (pair >= 0 || even > 0 ? even : 0);
        s.results[series].ess = size / std::fmax(time, 1 / std::log10(size));
        s.needs_lags = false;
      }
    }
  }
};

/// Counts over the variables of a chunk, as the indices of a single sum.
struct NeedsLags {
  const Scalars* scalars;

  BG_HOST_DEVICE double operator()(int64_t /*segment*/, int64_t v, int /*k*/) const {
    return scalars[v].needs_lags ? 1 : 0;
  }
};

/// Complex signals `[variable, size, 2, width]`, real parts before imaginary ones, to be
/// transformed along the axis of `size`, which is 2^bits.
struct Signals {
  double* data = nullptr;
  int bits = 0;
  int64_t width = 0;

  BG_HOST_DEVICE int64_t size() const { return int64_t{1} << bits; }
  BG_HOST_DEVICE double* row(int64_t v, int64_t index) const {
    return data + ((v << bits) + index) * 2 * width;
  }
  /// The row in which the transform leaves a frequency: its bits reversed.
  BG_HOST_DEVICE int64_t row_of(int64_t frequency) const {
    int64_t reversed = 0;
    for (int bit = 0; bit < bits; ++bit) reversed = 2 * reversed + ((frequency >> bit) & 1);
    return reversed;
  }
};

/// exp(-2 pi i j / size), as pairs. Grid: 1, size / 2.
struct TabulateTwiddles {
  double* twiddles;
  int64_t size;

  BG_HOST_DEVICE void operator()(int64_t /*variable*/, int64_t j, int64_t /*column*/) const {
    const double angle = -4 * std::acos(0.0) * static_cast<double>(j) / static_cast<double>(size);
    twiddles[2 * j] = std::cos(angle);
    twiddles[2 * j + 1] = std::sin(angle);
  }
};

/// Pads the series with zeros. A chain's halves become the real and imaginary parts of one signal,
/// whose autocorrelation has the sum of theirs as its real part. Grid: variable, size, sequence.
struct PadSeries {
  Chunk c;
  Signals signals;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t row, int64_t sequence) const {
    signals.row(v, row)[sequence] =
        row < c.layout.length ? c.series[v * c.layout.total + row * c.layout.sequences + sequence]
                              : 0;
  }
};

/// One stage of a radix-2 transform by decimation in frequency. Grid: variable, size / 2, width.
struct Butterfly {
  Signals signals;
  const double* twiddles;
  int stage;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t pair, int64_t column) const {
    const int64_t span = signals.size() >> (stage + 1);
    const int64_t j = pair & (span - 1);
    const int64_t width = signals.width;
    const double* twiddle = twiddles + 2 * (j << stage);
    double* a = signals.row(v, 2 * pair - j) + column;
    double* b = signals.row(v, 2 * pair - j + span) + column;
    const double real = a[0] - b[0];
    const double imaginary = a[width] - b[width];
    a[0] += b[0];
    a[width] += b[width];
    b[0] = real * twiddle[0] - imaginary * twiddle[1];
    b[width] = real * twiddle[1] + imaginary * twiddle[0];
  }
};

/// Makes `spectrum` the summed `power` of the transformed series, in order of frequency. Its own
/// transform is then the products at each lag (Wiener and Khinchin). Grid: variable, size.
struct OrderSpectrum {
  const double* power;
  Signals spectrum;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t frequency, int64_t /*column*/) const {
    double* entry = spectrum.row(v, frequency);
    entry[0] = power[v * spectrum.size() + spectrum.row_of(frequency)];
    entry[1] = 0;
  }
};

/// The summed products at lag `first_lag + i`, from the transformed spectrum.
struct TransformedProducts {
  Signals spectrum;
  int64_t first_lag;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int /*k*/) const {
    return *spectrum.row(v, spectrum.row_of(first_lag + i)) / static_cast<double>(spectrum.size());
  }
};

}  // namespace bayesgpu::diagnostics
