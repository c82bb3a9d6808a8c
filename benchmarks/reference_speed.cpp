// How fast the reference fills and checks 256 MiB on one core, beside memcpy; and whether its cost
// grows with the rank count.

#include <fmt/format.h>

#include <cstring>

#include "collectives/core/statistics.hpp"
#include "collectives/devices/cpu/cpu_device.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {
namespace {

constexpr std::size_t kBytes = 256 * kMiB;
constexpr int kRepeats = 5;

template <class Work>
double seconds_for(const Work& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Seconds(Clock::now() - start).count();
}

struct Speed {
  double fill = 0;  // as fractions of memcpy's
  double check = 0;
};

class Rig {
 public:
  Rig() {
    std::memset(data_.get(), 1, kBytes);
    std::memset(copy_.get(), 1, kBytes);
  }

  Speed measure(DataType type, std::optional<ReduceOp> op, int ranks) {
    const auto pattern = make_pattern({type, op, ranks, 1});
    const int result = op ? kReduced : 0;
    std::vector<double> fills;
    std::vector<double> checks;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      const double copying = seconds_for([&] { std::memcpy(copy_.get(), data_.get(), kBytes); });
      fills.push_back(copying / seconds_for([&] { pattern->generate(0, 0, bytes()); }));
      pattern->generate(result, 0, bytes());
      checks.push_back(copying /
                       seconds_for([&] { wrong_ += pattern->compare(result, 0, bytes()).count; }));
    }
    return {median_of(fills), median_of(checks)};
  }

  bool checked_right() const { return wrong_ == 0; }

 private:
  std::span<std::byte> bytes() { return {data_.get(), kBytes}; }

  CpuDevice device_;
  Buffer data_ = device_.allocate(kBytes);
  Buffer copy_ = device_.allocate(kBytes);
  std::uint64_t wrong_ = 0;
};

void print(std::string_view what, Speed speed, double target) {
  fmt::print("{:<42} fill {:.2f}, check {:.2f} of memcpy (target: {} or more)\n", what, speed.fill,
             speed.check, target);
}

int run() {
  Rig rig;
  print("float32 sum", rig.measure(DataType::float32, ReduceOp::sum, 2), 0.7);
  print("float32 copies", rig.measure(DataType::float32, std::nullopt, 2), 0.7);

  Speed slowest{1e9, 1e9};
  std::string name;
  for (const DataTypeInfo& type : kDataTypes) {
    for (const auto& op : kReduceOps) {
      // Three ranks, at which a floating mean has a tolerance.
      const Speed speed = rig.measure(type.value, op.value, 3);
      if (std::min(speed.fill, speed.check) >= std::min(slowest.fill, slowest.check)) continue;
      slowest = speed;
      name = fmt::format("the slowest, {} {}", type.name, op.name);
    }
  }
  print(name, slowest, 0.25);

  const auto cost = [&](int ranks) {
    const Speed speed = rig.measure(DataType::float32, ReduceOp::sum, ranks);
    return 1 / speed.fill + 1 / speed.check;
  };
  std::vector<double> ratios(3);
  for (double& ratio : ratios) ratio = cost(65536) / cost(8);
  fmt::print("{:<42} {:.2f} (target: 1.2 or less)\n", "cost at 65,536 ranks over 8",
             median_of(ratios));
  return rig.checked_right() ? 0 : 1;
}

}  // namespace
}  // namespace collbench

int main() { return collbench::run(); }
