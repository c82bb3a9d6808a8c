#include "collectives/measure/case_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/backends/tuner.hpp"
#include "collectives/measure/sampler.hpp"
#include "collectives/measure/workload_results.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

namespace {

std::optional<std::size_t> group_of(int rank, const Layout& layout) {
  for (std::size_t index = 0; index < layout.groups.size(); ++index) {
    if (std::ranges::count(layout.groups[index], rank) > 0) return index;
  }
  return std::nullopt;
}

bool moves(const Workload& workload) { return workload.cases.front().what.slots > 1; }

Workload in_one_place(Workload workload) {
  for (PlannedCase& planned : workload.cases) planned.what.slots = 1;
  return workload;
}

bool is_unsupported(const Support& support) { return support.level == Support::Level::unsupported; }

WorkloadReadings execute(Sampler& sampler, const Instruction& instruction, const Method& method) {
  try {
    return sampler.execute(instruction);
  } catch (const AlgorithmRefused& refusal) {
    if (!method.skips_refusals) throw;
    return {.refusal = refusal.what()};
  }
}

}  // namespace

CaseRunner::CaseRunner(Session& session, Device& device, Backend& backend,
                       const Capabilities& capabilities, std::function<void(Measurement)> on_wrong)
    : session_(session),
      backend_(backend),
      resources_{device, capabilities, arena_, session, session.progress()},
      on_wrong_(std::move(on_wrong)) {}

Layout CaseRunner::connect(Layout layout) {
  const std::uint32_t first_id = next_id_;
  next_id_ += static_cast<std::uint32_t>(layout.groups.size());
  const std::optional<std::size_t> own = group_of(session_.rank(), layout);
  session_.progress().begin_call(fmt::format("the setup of {}", layout.name),
                                 own ? fmt::format("{}[{}]", layout.name, *own) : "");
  const Clock::time_point start = Clock::now();
  if (own) {
    session_.progress().enter(Phase::connecting);
    const std::vector<int>& ranks = layout.groups[*own];
    communicators_[{variant_, layout.name, ranks}] =
        &backend_.communicator(ranks, first_id + static_cast<std::uint32_t>(*own));
  }
  layout.setup_us =
      session_.agree(Microseconds(Clock::now() - start).count(),
                     [](const auto& times_us) { return *std::ranges::max_element(times_us); });
  return layout;
}

std::optional<GroupMember> CaseRunner::member_in(const Layout& layout) const {
  const std::optional<std::size_t> own = group_of(session_.rank(), layout);
  if (!own) return std::nullopt;
  const std::vector<int>& ranks = layout.groups[*own];
  return GroupMember{static_cast<int>(std::ranges::find(ranks, session_.rank()) - ranks.begin()),
                     static_cast<int>(ranks.size()), resources_.capabilities};
}

std::vector<OwnGroup> CaseRunner::own_groups(const Workload& workload) const {
  std::vector<OwnGroup> groups;
  for (const Layout& layout : workload.layouts) {
    const std::optional<std::size_t> own = group_of(session_.rank(), layout);
    groups.push_back(
        own ? OwnGroup{*own, communicators_.at({variant_, layout.name, layout.groups[*own]})}
            : OwnGroup());
  }
  return groups;
}

std::vector<Support> CaseRunner::support_for(const Workload& workload) const {
  std::vector<Support> supports;
  for (const PlannedCase& planned : workload.cases) {
    Support& support = supports.emplace_back();
    const std::optional<GroupMember> member = member_in(workload.layout_of(planned));
    if (!member) continue;
    const Case& what = planned.what;
    const BufferPlan plan = what.collective->buffer_plan(what, *member);
    if (what.model != nullptr && plan.call_count == 0) {
      support = {Support::Level::unsupported,
                 fmt::format("the model {} has no tensors of that kind", what.model->name)};
    } else if (plan.primitive != Primitive::local) {
      support = backend_.support(
          {plan.primitive, what.type, what.op, plan.call_count, what.in_place, member->size});
    }
  }
  return supports;
}

std::uint64_t CaseRunner::bytes_needed(const Workload& workload, CheckMode check) const {
  if (std::ranges::any_of(support_for(workload), is_unsupported)) return 0;
  std::uint64_t bytes = 0;
  for (const PlannedCase& planned : workload.cases) {
    if (const auto member = member_in(workload.layout_of(planned))) {
      bytes += arena_bytes(planned.what, *member, check);
    }
  }
  return bytes;
}

void CaseRunner::reserve(const Workload& workload, CheckMode check) {
  if (const std::uint64_t bytes = bytes_needed(workload, check)) wanted_bytes_.insert(bytes);
  if (moves(workload)) reserve(in_one_place(workload), check);
}

/// Every page is touched now, so that no case pays for that.
void CaseRunner::allocate_arena(std::uint64_t bytes) {
  constexpr std::uint64_t kPieceBytes = 64 * kMiB;
  std::byte* const memory = backend_.allocate_arena(bytes);
  arena_ = Arena({memory, bytes});
  for (std::uint64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    resources_.device.main_queue().set(memory + offset, std::byte{0},
                                       std::min(kPieceBytes, bytes - offset));
    session_.progress().tick();
  }
  resources_.device.main_queue().wait();
}

/// All ranks register a window together, so none can try a smaller size on its own.
void CaseRunner::allocate_window(std::uint64_t needed_bytes) {
  wanted_bytes_.insert(needed_bytes);
  const std::uint64_t bytes = session_.agree(
      *wanted_bytes_.begin(), [](const auto& all) { return std::ranges::max(all).value_or(0); });
  session_.progress().enter(Phase::connecting);
  if (bytes > 0) allocate_arena(bytes);
  session_.progress().enter(Phase::filling);
}

void CaseRunner::allocate_largest_that_fits() {
  for (const std::uint64_t bytes : std::exchange(wanted_bytes_, {})) {
    try {
      return allocate_arena(bytes);
    } catch (const OutOfMemory& error) {
      allocation_errors_[bytes] = fmt::format("on rank {}, {}", session_.rank(), error.what());
    }
  }
}

std::optional<WorkloadMeasurement> CaseRunner::measure(const Workload& workload, Method method) {
  if (workload.steps.size() > 1) method.timing = Timing::isolated;
  session_.progress().begin_step(workload.name);
  session_.progress().enter(Phase::filling);

  std::vector<Support> supports = support_for(workload);
  std::optional<Sampler> sampler;
  const std::uint64_t bytes = bytes_needed(workload, method.check);
  const bool is_symmetric = workload.cases.front().what.registration == Registration::symmetric;
  if (is_symmetric && arena_.bytes() == 0) allocate_window(bytes);
  if (bytes > 0 && arena_.bytes() == 0) {
    wanted_bytes_.insert(bytes);
    allocate_largest_that_fits();
  }
  const auto on_any_rank = [](const auto& all) { return std::ranges::count(all, true) > 0; };
  if (moves(workload) && session_.agree(bytes > arena_.bytes(), on_any_rank)) {
    return measure(in_one_place(workload), method);
  }
  if (bytes > 0) {
    arena_.clear();
    if (const auto error = allocation_errors_.upper_bound(bytes);
        error != allocation_errors_.begin()) {
      supports.assign(supports.size(), {Support::Level::unsupported, std::prev(error)->second});
    } else {
      sampler.emplace(workload, own_groups(workload), resources_, method);
    }
  }

  std::optional<WorkloadResults> results;
  if (session_.is_leader()) results.emplace(workload, method, resources_.capabilities, on_wrong_);
  session_.gather_each(supports, [&](int, const auto& own) { results->add_supports(own); });
  Instruction next = session_.broadcast(results ? results->begin() : Instruction());
  while (next.kind != Instruction::Kind::stop) {
    session_.gather_each(sampler ? execute(*sampler, next, method) : WorkloadReadings(),
                         [&](int rank, const auto& own) { results->add(next, rank, own); });
    next = session_.broadcast(results ? results->end_round(next) : Instruction());
  }
  if (!results) return std::nullopt;
  WorkloadMeasurement measured = results->measurement();
  if (sampler) measured.spans = sampler->spans();
  return measured;
}

std::optional<Measurement> CaseRunner::measure(const Case& the_case, const Layout& layout,
                                               const Method& method) {
  std::optional<WorkloadMeasurement> measured = measure(single_case(the_case, layout), method);
  return measured ? std::optional(std::move(measured->cases.front())) : std::nullopt;
}

}  // namespace collbench
