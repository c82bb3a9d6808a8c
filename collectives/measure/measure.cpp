#include "collectives/measure/measure.hpp"

#include <algorithm>
#include <utility>

#include "collectives/measure/result_builder.hpp"
#include "collectives/measure/sampler.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

Support support_for(const Backend& backend, const Case& the_case, const GroupMember& member) {
  const BufferPlan buffer_plan = the_case.collective->buffer_plan(the_case, member);
  if (the_case.model != nullptr && buffer_plan.call_count == 0) {
    return {Support::Level::unsupported,
            fmt::format("the model {} has no tensors of that kind", the_case.model->name)};
  }
  return backend.support({buffer_plan.primitive, the_case.type, the_case.op, buffer_plan.call_count,
                          the_case.in_place, member.size});
}

/// One rank's part in one case.
class Member {
 public:
  Member(Session& session, Backend& backend, const Case& the_case, const Groups& groups,
         const Method& method, std::uint64_t seed)
      : phases_(backend.device()),
        context_{the_case,
                 {groups.communicator->rank(), groups.communicator->size(), backend.traits()},
                 *groups.communicator,
                 backend.device(),
                 session,
                 session.progress(),
                 phases_,
                 method.check,
                 mix(seed, static_cast<std::uint64_t>(groups.index)),
                 groups.index},
        method_(method) {}

  const GroupMember& member() const { return context_.member; }

  Support allocate(int world_rank) {
    context_.progress.enter(Phase::filling);
    try {
      sampler_ = std::make_unique<Sampler>(context_, method_);
      return {};
    } catch (const OutOfMemory& error) {
      return {Support::Level::unsupported, fmt::format("on rank {}, {}", world_rank, error.what())};
    }
  }

  Readings execute(const Instruction& instruction) { return sampler_->execute(instruction); }

 private:
  PhaseClock phases_;
  OperationContext context_;
  const Method& method_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

Result unmeasured_result(const Case& the_case, const Layout& layout) {
  Result result{.key = key_of(the_case, layout.name), .group_size = largest_group(layout)};
  result.case_id = case_id(result.key);
  if (the_case.collective->extent != nullptr) {
    result.count = the_case.collective->extent(the_case, largest_group(layout)).count;
  }
  return result;
}

std::uint32_t CaseRunner::take_ids(std::size_t count) {
  return std::exchange(next_id_, next_id_ + static_cast<std::uint32_t>(count));
}

Groups CaseRunner::connect(Layout layout) {
  Groups groups{std::move(layout)};
  const std::vector<std::vector<int>>& all = groups.layout.groups;
  const std::uint32_t first_id = take_ids(all.size());
  const auto own = std::ranges::find_if(all, [&](const std::vector<int>& group) {
    return std::ranges::find(group, session_.rank()) != group.end();
  });
  if (own != all.end()) groups.index = static_cast<int>(own - all.begin());
  session_.progress().begin_step(fmt::format("the set-up of {}", groups.layout.name), groups.index);

  const Clock::time_point start = Clock::now();
  if (own != all.end()) {
    session_.progress().enter(Phase::connecting);
    groups.communicator =
        &backend_.communicator(*own, first_id + static_cast<std::uint32_t>(groups.index));
  }
  groups.layout.setup_us =
      session_.agree(Microseconds(Clock::now() - start).count(),
                     [](const auto& times_us) { return *std::ranges::max_element(times_us); });
  return groups;
}

std::optional<Measurement> CaseRunner::measure(const Case& the_case, const Groups& groups,
                                               const Method& method) {
  CaseKey key = key_of(the_case, groups.layout.name);
  session_.progress().begin_step(case_id(key), groups.index);
  key.model.reset();  // its name comes from a path, which may differ from host to host
  const auto builder =
      session_.is_leader()
          ? std::make_unique<ResultBuilder>(the_case, groups.layout, method, backend_.traits())
          : nullptr;
  std::unique_ptr<Member> member;
  Support support;
  if (groups.communicator != nullptr) {
    member = std::make_unique<Member>(session_, backend_, the_case, groups, method,
                                      mix(method.seed, case_id(key)));
    support = support_for(backend_, the_case, member->member());
    if (support.level != Support::Level::unsupported) {
      if (Support room = member->allocate(session_.rank()); !room.reason.empty()) support = room;
    }
  }

  Instruction instruction =
      session_.agree(support, [&](const auto& all) { return builder->begin(all); });
  while (instruction.kind != Instruction::Kind::stop) {
    instruction =
        session_.agree(member ? member->execute(instruction) : Readings(), [&](const auto& all) {
          const bool was_wrong = builder->wrong();
          const Instruction next = builder->add(instruction, all);
          if (builder->wrong() && !was_wrong) on_wrong_(builder->measurement());
          return next;
        });
  }
  return builder ? std::optional(builder->measurement()) : std::nullopt;
}

}  // namespace collbench
