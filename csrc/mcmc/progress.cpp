#include "csrc/mcmc/progress.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace bayesgpu::sampling {
namespace {

constexpr int kBarWidth = 24;
constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

Progress::Progress(std::FILE* stream, std::chrono::milliseconds delay)
    : terminal_(stream != nullptr && isatty(fileno(stream)) != 0 ? stream : nullptr),
      start_(Clock::now()),
      next_redraw_(start_ + delay) {}

Progress::~Progress() {
  if (!visible_) return;
  std::fputs(kEraseLine, terminal_);
  std::fflush(terminal_);
}

void Progress::begin(std::string phase, int64_t total, int64_t done) {
  phase_ = std::move(phase);
  total_ = total;
  before_window_ = done;
  window_ = 0;
}

void Progress::expect(int64_t iterations) {
  before_window_ += std::exchange(window_, iterations);
  total_ = std::max(total_, before_window_ + window_);
}

void Progress::show(double fraction) {
  const auto now = Clock::now();
  if (terminal_ == nullptr || now < next_redraw_) return;
  next_redraw_ = now + kRedrawInterval;
  visible_ = true;
  const int64_t done = before_window_ + static_cast<int64_t>(fraction * window_);
  std::string bar(kBarWidth * done / std::max<int64_t>(total_, 1), '#');
  bar.resize(kBarWidth, '.');
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  const std::string line = kEraseLine + phase_ + " [" + bar + "] " + std::to_string(done) + "/" +
                           std::to_string(total_) + ", " + std::to_string(seconds) + " s";
  std::fputs(line.c_str(), terminal_);
  std::fflush(terminal_);
}

}  // namespace bayesgpu::sampling
