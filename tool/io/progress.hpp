#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "collectives/core/units.hpp"

namespace collbench {

/// "; 2 cases failed; about 40 s left", or what is known of that.
std::string describe_outlook(std::size_t failed_cases, std::optional<Seconds> time_left);

/// What is going on, as one line of a terminal's standard error that is rewritten.
class ActivityLine {
 public:
  /// The activity is shortened so that the outlook fits.
  void show(std::string_view activity, std::string_view outlook);
  void clear();

 private:
  std::atomic<bool> shown_ = false;
};

/// When a log gets a line of progress: after 10 s, then less and less often, down to once a minute.
class LogSchedule {
 public:
  bool is_due(Seconds elapsed);
  void stop() { next_ = Seconds::max(); }

 private:
  Seconds next_{10};
};

}  // namespace collbench
