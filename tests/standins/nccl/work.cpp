// What runs on the stream. Rank 0 computes every collective, having compared all ranks' calls.

#include <algorithm>
#include <cstring>
#include <utility>

#include "calls.hpp"
#include "cuda/state.hpp"

namespace standin {
namespace {

struct Faults {
  bool hang;
  bool async_error;
  bool corruption;
  std::int64_t after_groups;
};

struct Progress {
  std::atomic<std::int64_t> groups_run = 0;
};

/// With STANDIN_FAULT_PEER, the fault affects only communicators that also include that device.
Faults faults_of(ncclComm_t comm) {
  const auto peer = setting("STANDIN_FAULT_PEER", -1);
  if (peer >= 0 && std::ranges::count(comm->devices, peer) == 0) return {};
  return {injects("hang"), injects("async_error"), injects("corruption"),
          setting("STANDIN_FAULT_AFTER", 0)};
}

/// The call's input, then its signature.
Bytes pack(const Call& call) {
  Bytes bytes(call.in.bytes + sizeof call.signature);
  if (call.in.bytes > 0) {
    std::memcpy(bytes.data(), host_view(call.in.start, call.in.bytes), call.in.bytes);
  }
  std::memcpy(&bytes[call.in.bytes], &call.signature, sizeof call.signature);
  return bytes;
}

/// Takes the signature off a peer's message, and requires it to be ours.
void unpack(Bytes& message, const Signature& own) {
  Signature theirs{};
  require(message.size() >= sizeof theirs, "ranks made mismatched calls");
  std::memcpy(&theirs, &message[message.size() - sizeof theirs], sizeof theirs);
  require(theirs == own, "ranks made mismatched calls");
  message.resize(message.size() - sizeof theirs);
}

void deliver(const Bytes& bytes, Range out) {
  require(bytes.size() == out.bytes, "ranks made mismatched calls");
  if (out.bytes > 0) std::memcpy(host_view(out.start, out.bytes), bytes.data(), out.bytes);
}

Bytes combine(const Signature& signature, const std::vector<Bytes>& inputs) {
  if (signature.kind != Kind::broadcast && signature.kind != Kind::all_gather) {
    return reduce(inputs, signature.type, signature.op);
  }
  Bytes joined;  // a broadcast's other inputs are empty
  for (const Bytes& input : inputs) joined.insert(joined.end(), input.begin(), input.end());
  return joined;
}

Bytes share_of(int rank, const Signature& signature, const Bytes& whole) {
  if (signature.kind == Kind::reduce && rank != signature.root) return {};
  if (signature.kind != Kind::reduce_scatter) return whole;
  const auto block = static_cast<std::ptrdiff_t>(signature.count * size_of(signature.type));
  return {whole.begin() + rank * block, whole.begin() + (rank + 1) * block};
}

void run_collective(ncclComm_t comm, const Call& call) {
  const double ranks = comm->size;
  const double passes = call.signature.kind == Kind::all_reduce ? 2 : 1;
  charge_transfer(passes * (ranks - 1) / ranks * double(std::max(call.in.bytes, call.out.bytes)));
  if (comm->rank != 0) return deliver(comm->mesh.exchange({{0, pack(call)}}, {0})[0], call.out);

  const std::vector<int> everyone = all_ranks_of(comm);
  std::vector<Bytes> inputs = comm->mesh.exchange({{0, pack(call)}}, everyone);
  for (Bytes& input : inputs) unpack(input, call.signature);
  const Bytes whole = combine(call.signature, inputs);
  std::vector<Message> shares;
  shares.reserve(everyone.size());
  for (const int rank : everyone) shares.push_back({rank, share_of(rank, call.signature, whole)});
  deliver(comm->mesh.exchange(std::move(shares), {0})[0], call.out);
}

/// The sends and receives of a group progress together.
void run_messages(ncclComm_t comm, const std::vector<Call>& calls) {
  std::vector<Message> outgoing;
  std::vector<int> senders;
  std::vector<const Call*> receives;
  for (const Call& call : calls) {
    if (call.signature.kind != Kind::message) continue;
    if (call.in.start != nullptr) {
      outgoing.push_back({call.peer, pack(call)});
    } else {
      senders.push_back(call.peer);
      receives.push_back(&call);
    }
  }
  std::vector<Bytes> incoming = comm->mesh.exchange(std::move(outgoing), senders);
  for (std::size_t i = 0; i < receives.size(); ++i) {
    unpack(incoming[i], receives[i]->signature);
    deliver(incoming[i], receives[i]->out);
  }
}

/// Flips a bit in the middle of each output, except the small ones that carry lengths.
void corrupt(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    if (call.out.bytes < static_cast<std::size_t>(setting("STANDIN_FAULT_BYTES", 1024))) continue;
    const std::size_t element = size_of(call.signature.type);
    const std::size_t middle = call.out.bytes / element / 2 * element;
    host_view(call.out.start, call.out.bytes)[middle] ^= std::byte{1};
  }
}

void run(ncclComm_t comm, const std::vector<Call>& calls, const Faults& faults) {
  const bool due = global<Progress>().groups_run++ >= faults.after_groups;
  if (due && faults.hang) return comm->mesh.wait_until_stopped();
  if (due && faults.async_error) throw MeshError("an injected network error");
  for (const Call& call : calls) {
    if (call.signature.kind != Kind::message) run_collective(comm, call);
  }
  run_messages(comm, calls);
  if (due && faults.corruption) corrupt(calls);
}

}  // namespace

std::function<void()> work_for(ncclComm_t comm, std::vector<Call> calls) {
  return [comm, calls = std::move(calls), faults = faults_of(comm)] {
    const std::lock_guard lock(comm->working);
    if (comm->mesh.is_stopped()) return;
    try {
      run(comm, calls, faults);
    } catch (const MeshError& error) {
      // As on a GPU, the kernel stays on the stream until the communicator is aborted.
      if (!comm->mesh.is_stopped()) comm->state = fail(ncclRemoteError, error.what());
      comm->mesh.wait_until_stopped();
    }
  };
}

}  // namespace standin
