#include "collectives/workloads/workspace.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "collectives/reference/hash.hpp"

namespace collbench {
namespace {

/// How much further on the timed set reads: whole cache lines, and whole vectors on a GPU.
constexpr std::size_t kTimedShiftBytes = 256;

std::uint64_t shared_count(const BufferPlan& buffer_plan) {
  return std::max(buffer_plan.input_offset + buffer_plan.input,
                  buffer_plan.output_offset + buffer_plan.output_count());
}

/// The elements of each buffer.
struct Sizes {
  std::uint64_t input = 0;  // out of place only, and less the shift
  std::uint64_t output = 0;
  std::uint64_t timed = 0;  // only when the ends are checked; else timed calls use `output`
};

Sizes sizes_of(const Case& the_case, const BufferPlan& plan, CheckMode check) {
  const std::uint64_t later_slots = (the_case.slots - 1) * the_case.elements();
  const std::uint64_t input = the_case.in_place ? 0 : plan.input + later_slots;
  const std::uint64_t output = the_case.in_place ? shared_count(plan) : plan.output_count();
  if (check == CheckMode::ends) return {input, output, output + later_slots};
  return {input, output + later_slots};
}

/// NCCL wants a registered buffer at the same offset on every rank, and a graph registers its
/// buffers too. So all ranks then leave room for the largest buffers.
Sizes room_of(const Case& the_case, const GroupMember& member, CheckMode check) {
  const auto sizes_on = [&](int rank) {
    const GroupMember other{rank, member.size, member.capabilities};
    return sizes_of(the_case, the_case.collective->buffer_plan(the_case, other), check);
  };
  if (the_case.registration == Registration::none && !the_case.graph) return sizes_on(member.rank);
  const Sizes root = sizes_on(the_case.root);
  const Sizes last = sizes_on(member.size - 1);
  return {std::max(root.input, last.input), std::max(root.output, last.output),
          std::max(root.timed, last.timed)};
}

bool gives_all_the_same(Primitive primitive) {
  return primitive == Primitive::all_reduce || primitive == Primitive::broadcast ||
         primitive == Primitive::all_gather || primitive == Primitive::all_gather_varlen;
}

/// Adds up over pieces in any order.
std::uint64_t digest_of(std::size_t offset, std::span<const std::byte> piece) {
  std::uint64_t digest = 0;
  for (std::size_t at = 0; at < piece.size(); at += sizeof digest) {
    std::uint64_t word = 0;
    std::memcpy(&word, &piece[at], std::min(sizeof word, piece.size() - at));
    digest += mix(word, offset + at);
  }
  return digest;
}

}  // namespace

std::uint64_t Workspace::elements(const Case& the_case, const GroupMember& member,
                                  CheckMode check) {
  const Sizes room = room_of(the_case, member, check);
  return room.input + room.output + room.timed;
}

Workspace::Workspace(const OperationContext& context, Arena& arena, Queue& queue)
    : context_(context),
      buffer_plan_(context.the_case.collective->buffer_plan(context.the_case, context.member)),
      queue_(queue),
      type_(context.the_case.type) {
  const bool in_place = context.the_case.in_place;
  const Sizes sizes = sizes_of(context.the_case, buffer_plan_, context.check);
  const Sizes room = room_of(context.the_case, context.member, context.check);
  const auto allocate = [&](std::uint64_t Sizes::*buffer, std::size_t shift_bytes) {
    return GuardedBuffer(arena, queue, bytes(sizes.*buffer) + shift_bytes,
                         bytes(context.the_case.misalign), bytes(room.*buffer) + shift_bytes);
  };
  if (!in_place) input_ = allocate(&Sizes::input, kTimedShiftBytes);
  output_ = allocate(&Sizes::output, 0);
  if (context.check == CheckMode::ends) timed_ = allocate(&Sizes::timed, 0);
  if (slots_ > 1) input_.set(std::byte{0});

  const auto pointers_into = [&](const GuardedBuffer& buffer, std::size_t shift_bytes) -> Pointers {
    if (!in_place) return {input_.data() + shift_bytes, buffer.data()};
    return {buffer.data() + bytes(buffer_plan_.input_offset),
            buffer.data() + bytes(buffer_plan_.output_offset)};
  };
  const GuardedBuffer& timed = context.check == CheckMode::ends ? timed_ : output_;
  first_slot_ = pointers_into(timed, kTimedShiftBytes);
  sets_ = {first_slot_, pointers_into(output_, 0)};
  timed.set(std::byte{0});
}

void Workspace::move_to_next_slot() {
  const std::size_t offset = next_slot_ * bytes(context_.the_case.elements());
  sets_[static_cast<std::size_t>(BufferSet::timed)] = {first_slot_.in + offset,
                                                       first_slot_.out + offset};
  if (++next_slot_ == slots_) next_slot_ = 0;
}

std::uint64_t Workspace::filled_input() const {
  return buffer_plan_.input + (context_.the_case.in_place ? 0 : kTimedShiftBytes / size_of(type_));
}

void Workspace::prepare(std::uint64_t call) {
  const Case& the_case = context_.the_case;
  if (context_.check == CheckMode::off && the_case.in_place) return;
  call_ = call;
  const bool reduces = the_case.op.has_value();
  earlier_pattern_ = std::exchange(
      pattern_,
      make_pattern({.type = type_,
                    .op = the_case.op,
                    .ranks = context_.member.size,
                    .key = mix(context_.seed, call),
                    .data = call == 0 && reduces ? buffer_plan_.first_data : the_case.data,
                    .mean = context_.member.capabilities.mean,
                    .count = buffer_plan_.output_count()}));
  if (!the_case.in_place || bytes(buffer_plan_.input) < output_.bytes()) {
    output_.set(poison_byte(type_));
  }
  queue_.write(const_cast<std::byte*>(checked().in), bytes(filled_input()),
               [&](std::size_t offset, std::span<std::byte> piece) {
                 pattern_->generate(context_.member.rank, offset / size_of(type_), piece);
                 context_.progress.tick();
               });
}

Differences Workspace::compare(const std::byte* data, const Segment& segment,
                               std::uint64_t* digest) {
  Differences all;
  std::mutex mutex;
  queue_.read(
      data, bytes(segment.count), [&](std::size_t offset, std::span<const std::byte> piece) {
        const Differences part =
            pattern_->compare(segment.source, segment.first + offset / size_of(type_), piece);
        const std::uint64_t piece_digest = digest != nullptr ? digest_of(offset, piece) : 0;
        context_.progress.tick();
        const std::lock_guard lock(mutex);
        all.merge(part);
        if (digest != nullptr) *digest += piece_digest;
      });
  return all;
}

Inspection Workspace::inspect() {
  Inspection inspection{.call = call_,
                        .has_output = !buffer_plan_.output.empty(),
                        .output_is_shared = gives_all_the_same(buffer_plan_.primitive)};
  const bool digests = pattern_->spec().data == DataKind::random;
  std::vector<Differences> differences;
  const std::byte* data = checked().out;
  for (const Segment& segment : buffer_plan_.output) {
    differences.push_back(compare(data, segment, digests ? &inspection.digest : nullptr));
    inspection.wrong_elements += differences.back().count;
    merge(inspection.numerics, differences.back().numerics);
    data += bytes(segment.count);
  }
  if (inspection.wrong_elements > 0) explain_output(inspection, differences);

  if (!context_.the_case.in_place) {
    const Segment own{context_.member.rank, 0, filled_input()};
    if (const Differences damage = compare(checked().in, own, nullptr); damage.count > 0) {
      inspection.explanations = {{Cause::damaged_input}};
      inspection.wrong_elements = damage.count;
      inspection.first_index = damage.first;
      inspection.place = "the input";
      describe(inspection, checked().in, own, damage);
    }
  }
  check_guards({&input_, &output_, &timed_}, inspection);
  return inspection;
}

std::vector<std::byte> Workspace::download(const std::byte* data, std::uint64_t count) {
  std::vector<std::byte> elements(bytes(count));
  queue_.download(elements, data);
  return elements;
}

void Workspace::describe(Inspection& inspection, const std::byte* data, const Segment& segment,
                         const Differences& differences) {
  std::vector<std::byte> expected(bytes(1));
  pattern_->generate(segment.source, differences.first, expected);
  const std::vector<std::byte> actual =
      download(data + bytes(differences.first - segment.first), 1);
  inspection.expected = describe_element(type_, load(type_, expected, 0));
  inspection.actual = describe_element(type_, load(type_, actual, 0));
}

void Workspace::explain_output(Inspection& inspection,
                               const std::vector<Differences>& differences) {
  std::size_t damaged = 0;
  std::uint64_t start = 0;
  for (; differences[damaged].count == 0; ++damaged) start += buffer_plan_.output[damaged].count;
  const Segment& segment = buffer_plan_.output[damaged];
  const Differences& wrong = differences[damaged];
  const std::uint64_t index = start + wrong.first - segment.first;
  inspection.first_index = index;
  describe(inspection, checked().out + bytes(start), segment, wrong);

  const std::uint64_t count =
      std::min<std::uint64_t>(wrong.last - wrong.first + 1, window_elements(context_.member.size));
  WrongOutput wrong_output{*pattern_, buffer_plan_.output, differences,
                           Segment{segment.source, wrong.first, count},
                           download(checked().out + bytes(index), count)};
  wrong_output.before.assign(bytes(count), poison_byte(type_));
  const std::uint64_t input_index = buffer_plan_.output_offset + index - buffer_plan_.input_offset;
  if (context_.the_case.in_place && input_index < buffer_plan_.input) {
    pattern_->generate(context_.member.rank, input_index, wrong_output.before);
  }
  if (timed_used_ && context_.check == CheckMode::ends) {
    const Pointers latest = sets_[static_cast<std::size_t>(BufferSet::timed)];
    wrong_output.earlier.push_back(download(latest.out + bytes(index), count));
  }
  if (earlier_pattern_) {
    earlier_pattern_->generate(segment.source, wrong.first,
                               wrong_output.earlier.emplace_back(bytes(count)));
  }
  inspection.explanations = explain(wrong_output);
}

}  // namespace collbench
