#pragma once
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace bayesgpu::sampling {

/// A one-line progress bar. It appears only once a run has proved long, and erases itself.
class Progress {
 public:
  /// Draws on `stream` if that is a terminal; may be null.
  explicit Progress(std::FILE* stream,
                    std::chrono::milliseconds delay = std::chrono::milliseconds(1000));
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Starts a phase that should take `total` iterations, of which `done` are behind it.
  void begin(std::string phase, int64_t total, int64_t done = 0);
  /// Starts the phase's next window.
  void expect(int64_t iterations);
  /// Shows the window as this far along.
  void show(double fraction);

 private:
  using Clock = std::chrono::steady_clock;

  std::FILE* terminal_;
  Clock::time_point start_;
  Clock::time_point next_redraw_;
  bool visible_ = false;
  std::string phase_;
  int64_t total_ = 0;
  int64_t before_window_ = 0;
  int64_t window_ = 0;
};

}  // namespace bayesgpu::sampling
