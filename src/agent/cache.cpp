#include "agent/cache.h"

#include <algorithm>

#include "core/overloaded.h"
#include "os/process.h"
#include "os/shared_memory.h"
#include "worker/cache_call.h"

namespace stretto {
namespace {

constexpr double kDefaultCacheShare = 0.25;
// What keeping a result costs besides its contents.
constexpr double kBytesPerResult = 512;
constexpr std::size_t kMostRemembered = 10'000;

}  // namespace

Cache::Cache(EventLoop& loop, ControllerLink& controller, const Setup& setup,
             const MemoryGauge& memory)
    : loop_(loop),
      controller_(controller),
      memory_(memory),
      limit_(setup.cache_memory.value_or(kDefaultCacheShare * memory.total())),
      listener_(loop, setup.scratch, kCacheSocketName,
                [this](std::vector<Fd> ends) { add_client(std::move(ends.at(0))); }) {}

void Cache::add_client(Fd socket) {
  const ClientId id = next_client_++;
  const auto leave = [this, id] { loop_.post([this, id] { on_left(id); }); };
  const auto on_message = [this, id, leave](Message&& message) {
    std::visit(Overloaded{[&](CacheAsk& ask) { on_ask(id, std::move(ask)); },
                          [&](CacheOffer& offer) { on_offer(id, std::move(offer)); },
                          [&](auto&) { leave(); }},
               message);
  };
  clients_[id].channel = std::make_unique<Channel>(loop_, std::move(socket), on_message, leave);
}

void Cache::on_ask(ClientId id, CacheAsk ask) {
  Client& client = clients_.at(id);
  client.ask = std::move(ask);
  if (serve(client)) return controller_.queue(MemoryUsed{{.cache_hits = 1}});
  if (!too_large_.contains(client.ask.key)) {
    std::deque<ClientId>& queue = queues_[client.ask.key];
    queue.push_back(id);
    client.waits = queue.size() > 1;
    if (client.waits) return;
  }
  client.channel->send(CacheAnswer{});
}

bool Cache::serve(Client& client) {
  const auto found = by_key_.find(client.ask.key);
  if (found == by_key_.end()) return false;
  Result& result = *found->second;
  results_.splice(results_.end(), results_, found->second);
  client.waits = false;
  if (!std::exchange(client.reads, true)) ++result.readers;
  client.channel->send(CacheAnswer{
      result.contents, result.file ? descriptor_path(own_pid(), result.file.get()) : ""});
  return true;
}

void Cache::on_offer(ClientId id, CacheOffer offer) {
  Client& client = clients_.at(id);
  const std::string& key = client.ask.key;
  if (!offer.written) controller_.queue(MemoryUsed{{.cache_misses = 1}});
  // Another process has computed it meanwhile.
  if (serve(client)) return;
  if (!offer.written) {
    const double bytes = static_cast<double>(offer.bytes) + kBytesPerResult;
    if (!make_room(bytes)) return refuse(client, bytes);
    bytes_ += bytes;
    client.draft = {key, std::move(offer.contents), {}, bytes};
    if (client.draft.contents.empty()) {
      client.draft.file = create_shared_memory();
      ++files_;
      return client.channel->send(
          CacheAnswer{.file_to_fill = descriptor_path(own_pid(), client.draft.file.get())});
    }
  }
  by_key_[key] = results_.insert(results_.end(), std::exchange(client.draft, {}));
  too_large_.erase(key);
  serve(client);
  MemoryUse use{.cached_bytes = static_cast<std::uint64_t>(bytes_)};
  for (const ClientId waiter : std::exchange(queues_[key], {})) {
    // The first in the queue is computing, and gets the result when it offers its own.
    if (clients_.at(waiter).waits && serve(clients_.at(waiter))) ++use.cache_hits;
  }
  queues_.erase(key);
  controller_.queue(MemoryUsed{use});
}

void Cache::refuse(Client& client, double bytes) {
  const std::string& key = client.ask.key;
  controller_.queue(CacheFull{client.ask.function, bytes, std::max(room(), 0.0)});
  client.channel->send(CacheAnswer{});
  if (too_large_.size() < kMostRemembered) too_large_.insert(key);
  for (const ClientId waiter : std::exchange(queues_[key], {})) {
    if (std::exchange(clients_.at(waiter).waits, false))
      clients_.at(waiter).channel->send(CacheAnswer{});
  }
  queues_.erase(key);
}

double Cache::room() const {
  return std::min(limit_ - bytes_, memory_.available() - memory_.margin());
}

bool Cache::make_room(double bytes) {
  const auto has_files = [&] { return files_ < descriptor_limit() / 4; };
  double lacking = bytes - room();
  for (auto next = results_.begin();
       next != results_.end() && bytes <= limit_ && (lacking > 0 || !has_files());) {
    if (next->readers > 0 || (next->file && is_locked(next->file.get()))) {
      ++next;
      continue;
    }
    lacking -= next->bytes;
    bytes_ -= next->bytes;
    if (next->file) --files_;
    by_key_.erase(next->key);
    next = results_.erase(next);
  }
  return lacking <= 0 && has_files();
}

void Cache::leave_queue(ClientId id) {
  const auto found = queues_.find(clients_.at(id).ask.key);
  if (found == queues_.end()) return;
  std::deque<ClientId>& queue = found->second;
  std::erase(queue, id);
  if (queue.empty()) {
    queues_.erase(found);
  } else if (Client& first = clients_.at(queue.front()); std::exchange(first.waits, false)) {
    first.channel->send(CacheAnswer{});
  }
}

void Cache::on_left(ClientId id) {
  const auto found = clients_.find(id);
  if (found == clients_.end()) return;
  leave_queue(id);
  const Client& client = found->second;
  if (client.reads) --by_key_.at(client.ask.key)->readers;
  bytes_ -= client.draft.bytes;
  if (client.draft.file) --files_;
  clients_.erase(found);
}

void Cache::on_frozen(const std::vector<Pid>& processes) {
  for (auto& [id, client] : clients_) {
    if (std::ranges::find(processes, client.ask.pid) == processes.end()) continue;
    // It computes its own result when it goes on, unless it has been given one.
    if (std::exchange(client.waits, false)) client.channel->send(CacheAnswer{});
    leave_queue(id);
  }
}

}  // namespace stretto
