#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <vector>

#include "collectives/results/diagnosis.hpp"
#include "tests/simulator/fabric.hpp"
#include "tests/simulator/faults.hpp"
#include "tests/simulator/routes.hpp"

namespace collbench::simulation {

struct HostPair {
  std::size_t first = 0;
  std::size_t second = 0;
  std::set<int> rails;  // empty: all
};

/// What a healthy cluster does to measurements.
struct Noise {
  double adapter_spread = 0.007;  // the standard deviation of speed; at most three of them
  double jitter = 0.005;          // the scale of Student's t (3 degrees) in a sample's time
  double hiccups = 0.01;          // the share of samples with a Pareto delay of 2 ms or more
  double stalls = 0.005;          // the chance that a host stops for a while in a round
  double visible_stalls = 0.6;    // the share of those that show as a wait for a processor
  double retransmissions = 0.15;  // the mean for a probe that shares no link
};

inline constexpr Noise kNoNoise{0, 0, 0, 0, 0, 0};

struct Settings {
  Routing routing = Routing::per_connection;
  Noise noise;
  double adapter_gbytes_s = 48;
  std::uint64_t seed = 1;
};

/// Simulates rounds of probes on a fabric, which must outlive it.
class Simulator {
 public:
  explicit Simulator(const Fabric& fabric, const Settings& settings = {});

  void add(const Fault& fault);

  /// One round: rank k of each first host sends to rank k of the second, all at once, and then all
  /// send back. The rows are in the order of the pairs and their rails, each followed by its way
  /// back. The round takes half a second, or longer if it waits for a slow or dead probe.
  std::vector<PairMeasurement> run(std::span<const HostPair> pairs);

  double now_s() const { return now_s_; }

 private:
  /// One direction of an adapter, or all that a flow meets on its way.
  struct Condition {
    double speed = 1;
    double intact = 1;  // the chance that a probe's data arrives unchanged
    double loss = 0;

    void add(const Condition& other);
  };

  struct Flow {
    std::size_t sender = 0;  // ranks
    std::size_t receiver = 0;
    Condition condition;
    std::size_t cables = 0;
    double rate = 0;  // as a share of an adapter's nominal speed; 0 is dead
  };

  struct Stall {
    double from_s = 0;
    double for_s = 0;
    bool is_visible = false;
  };

  std::vector<double> link_capacities() const;
  std::vector<std::size_t> connect(Flow& flow) const;
  void share_links(std::vector<Flow>& flows) const;
  void draw_stalls();
  double transfer_s(const Flow& flow, double start_s) const;
  double noisy_s(double seconds);
  int retransmissions_of(const Flow& flow);
  PairMeasurement measure(const Flow& flow);
  bool happens(double chance);

  const Fabric& fabric_;
  Settings settings_;
  std::mt19937_64 random_;
  std::student_t_distribution<double> heavy_tailed_{3};
  double now_s_ = 0;
  std::uint64_t rounds_ = 0;

  std::vector<Condition> sending_;  // by rank
  std::vector<Condition> receiving_;
  std::vector<double> cable_speeds_;
  std::vector<double> intact_at_switch_;
  std::vector<Fault> bad_pairs_;
  std::vector<Fault> flapping_;
  std::vector<std::optional<Stall>> stalls_;  // by host, in this half of a round
};

}  // namespace collbench::simulation
