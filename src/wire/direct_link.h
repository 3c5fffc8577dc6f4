// A lone worker that reports very often sends its reports straight to a driver on its own machine,
// and gets their answers from there. That halves the hops. While both are awake, they pass them
// through a mailbox, and otherwise through a socket. All else still goes through the agent.
#pragma once

#include <list>
#include <memory>

#include "os/link_listener.h"
#include "os/mailbox.h"
#include "os/spin_wait.h"
#include "wire/blocking_link.h"
#include "wire/channel.h"

namespace stretto {

// The worker's end.
class DirectLink {
 public:
  // Returns null if no driver listens in the folder.
  static std::unique_ptr<DirectLink> open(const std::string& folder);
  DirectLink(Fd socket, int mailbox);

  // Returns nothing once the driver is gone.
  std::optional<Message> exchange(const Message& report, bool is_quick);

 private:
  BlockingLink link_;
  Mailbox mailbox_;
  SpinWait spin_wait_;
  std::string bytes_;
};

// The driver's end.
class DirectLinks {
 public:
  DirectLinks(EventLoop& loop, const std::string& folder, Channel::OnMessage on_report);

  // Returns false unless the report that this answers has come directly.
  bool answer(const Reply& reply);
  // Call it before the thread sleeps. It waits a moment for those that have just been answered, and
  // returns whether a report has come.
  bool wait_briefly();

 private:
  struct Link {
    std::unique_ptr<Mailbox> mailbox;
    std::unique_ptr<Channel> channel;
    // These are of its latest report.
    AttemptId attempt;
    std::uint64_t serial = 0;
    bool is_closed = false;
  };

  void add(std::vector<Fd> ends);
  void on_message(Link& link, Message message);

  EventLoop& loop_;
  Channel::OnMessage on_report_;
  std::list<Link> links_;
  // Those whose mailboxes are open.
  std::vector<Link*> expected_;
  SpinWait spin_wait_;
  std::string bytes_;
  LinkListener listener_;
};

}  // namespace stretto
