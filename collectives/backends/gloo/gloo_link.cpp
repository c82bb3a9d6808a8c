#include "collectives/backends/gloo/gloo_link.hpp"

#include <gloo/transport/unbound_buffer.h>

namespace collbench {
namespace {

class GlooLink final : public Link {
 public:
  explicit GlooLink(std::shared_ptr<gloo::Context> context) : context_(std::move(context)) {}

  void send(const std::byte* in, std::size_t bytes, Deadline deadline) override {
    calling_gloo([&] {
      const auto buffer = context_->createUnboundBuffer(const_cast<std::byte*>(in), bytes);
      buffer->send(peer(), 0);
      buffer->waitSend(time_until(deadline));
    });
  }

  void receive(std::byte* out, std::size_t bytes, Deadline deadline) override {
    calling_gloo([&] {
      const auto buffer = context_->createUnboundBuffer(out, bytes);
      buffer->recv(peer(), 0);
      buffer->waitRecv(time_until(deadline));
    });
  }

 private:
  int peer() const { return 1 - context_->rank; }

  std::shared_ptr<gloo::Context> context_;
};

}  // namespace

std::unique_ptr<Link> make_gloo_link(std::shared_ptr<gloo::Context> context) {
  return std::make_unique<GlooLink>(std::move(context));
}

}  // namespace collbench
