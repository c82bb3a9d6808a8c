// Each rank serialises a nested object, and every rank decodes all of them. The format is BSON,
// whose lengths have a fixed width, so that an object can be made to any size exactly.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/primitives/metadata_exchange.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

using Object = nlohmann::json;
using Bytes = std::vector<std::uint8_t>;

constexpr std::uint64_t kSmallestBytes = 160;

Extent extent(const Case& the_case, int ranks) {
  const std::uint64_t bytes = std::max(the_case.bytes, kSmallestBytes * std::uint64_t(ranks));
  return {bytes, bytes};
}

std::vector<std::size_t> lengths_of(const Case& the_case, int ranks) {
  std::vector<std::size_t> lengths = shares_of_total(
      the_case.skew, extent(the_case, ranks).bytes - kSmallestBytes * std::uint64_t(ranks), ranks);
  for (std::size_t& length : lengths) length += kSmallestBytes;
  return lengths;
}

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  // The device has the bytes that are sent, and two outputs. The host has the received bytes, the
  // decoded objects and the expected ones.
  constexpr std::uint64_t kCopies = 3;
  const std::uint64_t bytes = extent(the_case, member.size).bytes;
  return {.primitive = Primitive::all_gather_varlen,
          .call_count = bytes,
          .scratch = kCopies * bytes,
          .host_scratch = kCopies * bytes};
}

Object make_object(std::uint64_t key, std::size_t rank, std::size_t length) {
  constexpr std::array<std::string_view, 4> kWords{"Größe ", "勾配 ", "ошибка ", "🚀 "};
  key = mix(key, rank);
  const auto fraction = [&] { return static_cast<double>((key = mix(key)) >> 11) * 0x1p-53; };
  const std::size_t room = length - kSmallestBytes;

  Object records = Object::array();
  for (std::size_t i = 0; i < std::min<std::size_t>(room / 256, 256); ++i) {
    records.push_back({{"id", i}, {"box", {fraction(), fraction()}}, {"kept", fraction() < 0.5}});
  }
  std::string text(kWords[key % kWords.size()]);
  while (text.size() < room / 4) text += kWords[(key = mix(key)) % kWords.size()];

  Object object{{"rank", rank},
                {"metrics", {{"loss", fraction()}, {"steps", {1, nullptr}}}},
                {"records", std::move(records)},
                {"text", std::move(text)},
                {"blob", Object::binary({}, 0)}};
  Bytes& blob = object["blob"].get_binary();
  blob.resize(length - Object::to_bson(object).size());
  make_pattern({.key = key})->generate(0, 0, std::as_writable_bytes(std::span(blob)));
  return object;
}

class AllGatherObject final : public Operation {
 public:
  explicit AllGatherObject(const OperationContext& context)
      : context_(context),
        lengths_(lengths_of(context.the_case, context.member.size)),
        length_exchange_(context, "exchanged lengths", {lengths_.begin(), lengths_.end()}),
        received_(extent(context.the_case, context.member.size).bytes),
        own_(context.arena, context.queue, lengths_[context.member.index()], 0,
             std::ranges::max(lengths_)),
        all_(context.arena, context.queue, received_.size()),
        timed_all_(context.arena, context.queue, received_.size()),
        timed_(object_of(context.member.index(), UINT64_MAX)) {}

  void prepare(std::uint64_t call) override {
    call_ = call;
    checked_ = object_of(context_.member.index(), call);
    length_exchange_.poison();
    all_.set(kPoison);
  }

  void call(BufferSet set) override {
    const Bytes serialised = Object::to_bson(set == BufferSet::checked ? checked_ : timed_);
    context_.phases.lap("serialise");
    length_exchange_.exchange();
    context_.phases.lap("lengths");
    std::byte* const all = (set == BufferSet::checked ? all_ : timed_all_).data();
    context_.queue.upload(own_.data(), std::as_bytes(std::span(serialised)));
    context_.communicator.all_gather_varlen(context_.queue, own_.data(), all, lengths_,
                                            DataType::uint8);
    context_.queue.download(std::as_writable_bytes(std::span(received_)), all);
    context_.phases.lap("bytes");
    decoded_.clear();
    const std::uint8_t* next = received_.data();
    for (const std::size_t length : lengths_) {
      decoded_.push_back(Object::from_bson(next, next + length, true, /*allow_exceptions=*/false));
      next += length;
    }
    context_.phases.lap("decode");
  }

  Inspection inspect() override {
    Inspection inspection{.call = call_};
    std::vector<std::size_t> senders;
    std::size_t start = 0;
    for (std::size_t rank = 0; rank < lengths_.size(); start += lengths_[rank++]) {
      context_.progress.tick();
      const Object expected = object_of(rank, call_);
      const Bytes serialised = Object::to_bson(expected);
      const auto arrived = std::span(received_).subspan(start, lengths_[rank]);
      if (decoded_[rank] == expected && std::ranges::equal(serialised, arrived)) continue;
      senders.push_back(rank);
      count_differences(inspection, rank, serialised, arrived);
    }
    if (senders.size() > 1) {
      std::erase_if(inspection.explanations, [](const Explanation& one) { return one.rank >= 0; });
    }
    length_exchange_.report_to(inspection);
    Bytes sent(own_.bytes());
    context_.queue.download(std::as_writable_bytes(std::span(sent)), own_.data());
    if (sent != Object::to_bson(checked_)) inspection.explanations = {{Cause::damaged_input}};
    check_guards({&own_, &all_, &timed_all_}, inspection);
    return inspection;
  }

 private:
  static constexpr std::byte kPoison = poison_byte(DataType::uint8);

  Object object_of(std::size_t rank, std::uint64_t call) const {
    return make_object(mix(context_.seed, call), rank, lengths_[rank]);
  }

  void count_differences(Inspection& inspection, std::size_t rank, const Bytes& expected,
                         std::span<const std::uint8_t> arrived) const {
    std::vector<std::size_t> wrong;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (expected[i] != arrived[i]) wrong.push_back(i);
    }
    const bool first_sender = inspection.wrong_elements == 0;
    inspection.wrong_elements += wrong.size();
    if (!first_sender) return;
    const int sender = static_cast<int>(rank);
    inspection.explanations = {{Cause::corrupt_source, sender}};
    if (wrong.empty()) return;
    inspection.first_index = wrong.front();
    inspection.place = fmt::format("the serialised object of the group's rank {}", rank);
    inspection.expected = describe_element(DataType::uint8, expected[wrong.front()]);
    inspection.actual = describe_element(DataType::uint8, arrived[wrong.front()]);

    const auto note = [&](bool fits, Explanation explanation) {
      if (fits) inspection.explanations.push_back(explanation);
    };
    const auto matches = [&](std::uint64_t call) {
      return std::ranges::equal(Object::to_bson(object_of(rank, call)), arrived);
    };
    const auto poisoned = [&](std::size_t i) { return std::byte{arrived[i]} == kPoison; };
    const auto blank = [](std::uint8_t byte) { return byte == 0 || std::byte{byte} == kPoison; };
    note(std::ranges::all_of(arrived, blank), {Cause::block_missing, sender});
    note(std::ranges::all_of(wrong, poisoned), {Cause::never_written});
    note(matches(UINT64_MAX) || matches(call_ - 1), {Cause::stale});
    note(wrong.size() == 1 && std::has_single_bit(unsigned(expected[wrong[0]] ^ arrived[wrong[0]])),
         {Cause::bit_flip});
    std::ranges::sort(inspection.explanations);
  }

  const OperationContext& context_;
  std::vector<std::size_t> lengths_;
  MetadataExchange length_exchange_;
  Bytes received_;
  GuardedBuffer own_;
  GuardedBuffer all_;
  GuardedBuffer timed_all_;
  Object timed_;
  Object checked_;
  std::vector<Object> decoded_;
  std::uint64_t call_ = 0;
};

}  // namespace

Collective all_gather_object_collective() {
  return {.name = "all_gather_object",
          .aliases = "object_gather gather_object object objects",
          .family = Family::core,
          .traits = kSize | kSkew | kWaitsOnHost | kHasPhases,
          .extent = extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_operation<AllGatherObject>,
          .largest_bytes = 16 * kMiB};
}

}  // namespace collbench
