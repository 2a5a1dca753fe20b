#include <bayesgpu/system.h>
#include <c10/util/Exception.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <new>
#include <thread>

#include "csrc/cli/command.h"
#include "csrc/cli/messages.h"

namespace bayesgpu::cli {
namespace {

sem_t stop_requested;
std::atomic<int> stop_signal = 0;

/// A handler may do next to nothing, so a thread of its own cleans up.
std::thread stop_on_signals() {
  sem_init(&stop_requested, 0, 0);
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int received) {
      stop_signal = received;
      sem_post(&stop_requested);
    });
  }
  return std::thread([] {
    while (sem_wait(&stop_requested) != 0) {
    }
    discard_unfinished_files();
    // On a terminal, in place of the progress bar.
    std::fputs(isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", stderr);
    std::fputs("bayesgpu: interrupted\n", stderr);
    _exit(128 + stop_signal);
  });
}

Status fail(Status status, const std::string& message) {
  // What an interrupt broke is no news.
  if (stop_signal == 0) print_error(message);
  return status;
}

Status run(int count, const char* const* arguments) try {
  const Status status = dispatch(count, arguments);
  return std::cout.flush() ? status : fail(kFailure, "Cannot write to standard output.");
} catch (const std::invalid_argument& error) {
  return fail(kBadInput, error.what());
} catch (const std::bad_alloc&) {
  return fail(kFailure, "There is not enough memory.");
} catch (const c10::Error& error) {
  return fail(kFailure, std::string("LibTorch failed: ") + error.what_without_backtrace());
} catch (const std::exception& error) {
  return fail(kFailure, error.what());
}

}  // namespace
}  // namespace bayesgpu::cli

int main(int count, char** arguments) {
  using namespace bayesgpu::cli;
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  std::thread stopper = stop_on_signals();
  const Status status = run(count, arguments);
  if (stop_signal != 0) stopper.join();
  // Unregistering LibTorch's operators would take as long as a small fit.
  std::cout.flush();
  _exit(status);
}
