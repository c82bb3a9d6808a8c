#include <algorithm>
#include <array>

#include "collectives/backends/mpi/mpi_tuners.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr std::array<Named<Primitive>, 9> kCollectiveNames{{
    {Primitive::all_gather, "ALLGATHER"},
    {Primitive::all_reduce, "ALLREDUCE"},
    {Primitive::all_to_all, "ALLTOALL"},
    {Primitive::barrier, "BARRIER"},
    {Primitive::broadcast, "BCAST"},
    {Primitive::gather, "GATHER"},
    {Primitive::reduce, "REDUCE"},
    {Primitive::reduce_scatter, "REDUCE_SCATTER_BLOCK"},
    {Primitive::scatter, "SCATTER"},
}};

constexpr std::string_view kKnownNames =
    "binomial brucks ccl dissemination k_brucks k_dissemination k_reduce_scatter_allgather nb "
    "noncommutative pairwise pairwise_sendrecv_replace pipelined_tree recexch recexch_doubling "
    "recexch_halving recursive_doubling recursive_halving recursive_multiplying "
    "reduce_scatter_allgather reduce_scatter_gather ring scatter_recursive_doubling_allgather "
    "scatter_ring_allgather scattered smp tree";

std::string mpich_variable(Primitive primitive, std::string_view ending) {
  return fmt::format("MPIR_CVAR_{}_{}", name_in(kCollectiveNames, primitive), ending);
}

/// MPICH lists a variable's values only in its description, as "name - what it does" in the order
/// of their numbers. Nothing separates a name from the text before it, so it must be a known one.
std::vector<std::string> listed_names(std::string_view description) {
  constexpr std::string_view kDash = " - ";
  std::vector<std::string> names;
  for (std::size_t dash = description.find(kDash); dash != description.npos;
       dash = description.find(kDash, dash + 1)) {
    const std::string_view before = trim(description.substr(0, dash));
    std::string& name = names.emplace_back();
    for (const std::string_view known : split(kKnownNames, ' ')) {
      const bool fits = before.ends_with(known) && !before.ends_with("_" + std::string(known));
      if (fits && known.size() > name.size()) name = known;
    }
  }
  return names;
}

class MpichTuner final : public Tuner {
 public:
  explicit MpichTuner(ControlVariables& variables) : variables_(variables) {}

  std::vector<Algorithm> algorithms(Primitive primitive) override {
    const std::string variable = mpich_variable(primitive, "INTRA_ALGORITHM");
    const std::vector<std::string> names = listed_names(variables_.description(variable));
    std::vector<Algorithm> all;
    for (std::size_t number = 1; number < names.size(); ++number) {  // 0 is "auto"
      all.push_back({.name = names[number],
                     .settings = {{variable, names[number]},
                                  {mpich_variable(primitive, "DEVICE_COLLECTIVE"), "0"}},
                     .number = static_cast<int>(number)});
      if (!names[number].empty()) continue;
      all.back() = {.name = fmt::format("number_{}", number),
                    .reason_to_skip = "collbench does not know its name"};
    }
    return all;
  }

  // MPICH reads these at each call, so the usual communicators serve.
  std::string force(Primitive primitive, const Algorithm& algorithm) override {
    constexpr int kFailInsteadOfFallingBack = 0;
    variables_.set(mpich_variable(primitive, "INTRA_ALGORITHM"), algorithm.number);
    variables_.set(mpich_variable(primitive, "DEVICE_COLLECTIVE"), 0);
    // "smp" calls the same collective within and between hosts, where it has to fall back.
    if (algorithm.name != "smp") {
      variables_.set("MPIR_CVAR_COLLECTIVE_FALLBACK", kFailInsteadOfFallingBack);
    }
    return {};
  }

  void restore() override { variables_.restore(); }

 private:
  ControlVariables& variables_;
};

}  // namespace

std::unique_ptr<Tuner> make_mpich_tuner(ControlVariables& variables) {
  if (!variables.has(mpich_variable(Primitive::all_reduce, "INTRA_ALGORITHM"))) return nullptr;
  return std::make_unique<MpichTuner>(variables);
}

}  // namespace collbench
