#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "agent/controller_link.h"
#include "os/cgroup.h"
#include "os/link_listener.h"

namespace stretto {

// A node's results of cached functions. One process computes each while the others wait. A large
// result is a file in memory, which those that use it map and lock. To stay within the limit, the
// results that have gone unused for longest are dropped, but none that is locked.
class Cache {
 public:
  Cache(EventLoop& loop, ControllerLink& controller, const Setup& setup, const MemoryGauge& memory);

  // Nobody is to wait for what these processes are computing.
  void on_frozen(const std::vector<Pid>& processes);

 private:
  using ClientId = std::uint64_t;
  struct Result {
    std::string key;
    std::string contents;
    Fd file;
    double bytes = 0;
    // Clients that have been given the file's path, and may not have locked it yet.
    std::size_t readers = 0;
  };
  struct Client {
    std::unique_ptr<Channel> channel;
    CacheAsk ask;
    // The result that it is writing. It counts against the limit already.
    Result draft;
    // Its question has had no answer yet.
    bool waits = false;
    bool reads = false;
  };

  void add_client(Fd socket);
  void on_ask(ClientId id, CacheAsk ask);
  void on_offer(ClientId id, CacheOffer offer);
  void refuse(Client& client, double bytes);
  void on_left(ClientId id);
  void leave_queue(ClientId id);
  bool serve(Client& client);
  bool make_room(double bytes);
  double room() const;

  EventLoop& loop_;
  ControllerLink& controller_;
  const MemoryGauge& memory_;
  double limit_;
  double bytes_ = 0;
  std::size_t files_ = 0;
  // The one that has gone unused for longest comes first.
  std::list<Result> results_;
  std::map<std::string, std::list<Result>::iterator> by_key_;
  // For each missing result, the client that computes it, and then those that wait.
  std::map<std::string, std::deque<ClientId>> queues_;
  // Nobody waits for these, since they did not fit the last time.
  std::set<std::string> too_large_;
  ClientId next_client_ = 0;
  std::map<ClientId, Client> clients_;
  LinkListener listener_;
};

}  // namespace stretto
