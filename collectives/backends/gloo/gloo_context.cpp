#include "collectives/backends/gloo/gloo_context.hpp"

#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/store.h>

#include <algorithm>
#include <map>

namespace collbench {
namespace {

/// One context's keys in the job's store.
class GlooStore final : public gloo::rendezvous::Store {
 public:
  GlooStore(collbench::Store& store, std::uint32_t id, Deadline deadline)
      : store_(store), prefix_(fmt::format("gloo/{}/", id)), deadline_(deadline) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    store_.set(prefix_ + key, {data.begin(), data.end()});
  }

  std::vector<char> get(const std::string& key) override {
    if (auto awaited = awaited_.extract(key)) return std::move(awaited.mapped());
    const auto value = store_.get(prefix_ + key, deadline_);
    if (!value) throw CommunicationError("a peer did not publish its Gloo address in time");
    return {value->begin(), value->end()};
  }

  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) awaited_.emplace(key, get(key));
  }

  void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds&) override {
    wait(keys);
  }

 private:
  collbench::Store& store_;
  std::string prefix_;
  Deadline deadline_;
  std::map<std::string, std::vector<char>> awaited_;  // Gloo gets each key right after waiting
};

/// Older releases take the store by reference, newer ones by pointer, under one version number.
template <class Context>
void connect_full_mesh(Context& context, const std::shared_ptr<GlooStore>& store,
                       std::shared_ptr<gloo::transport::Device>& network) {
  if constexpr (requires { context.connectFullMesh(store, network); }) {
    context.connectFullMesh(store, network);
  } else {
    context.connectFullMesh(*store, network);
  }
}

}  // namespace

std::chrono::milliseconds time_until(Deadline deadline) {
  using std::chrono::milliseconds;
  return std::max(std::chrono::ceil<milliseconds>(deadline - Clock::now()), milliseconds(1));
}

std::shared_ptr<gloo::Context> connect_gloo(std::shared_ptr<gloo::transport::Device> network,
                                            Store& store, std::uint32_t id, int rank, int size,
                                            Deadline deadline) {
  return calling_gloo([&] {
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
    // Gloo waits five times its time-out for a connection.
    context->setTimeout(time_until(deadline) / 5 + std::chrono::milliseconds(1));
    connect_full_mesh(*context, std::make_shared<GlooStore>(store, id, deadline), network);
    context->setTimeout(time_until(deadline));
    return context;
  });
}

}  // namespace collbench
