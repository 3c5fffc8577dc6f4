#include "wire/direct_link.h"

#include <algorithm>

#include "os/shared_memory.h"
#include "wire/framing.h"

namespace stretto {
namespace {

constexpr const char* kDirectSocketName = "reports";

bool post(Mailbox& mailbox, const Message& message, std::string& bytes) {
  bytes.clear();
  append_message(bytes, message);
  return mailbox.send(bytes);
}

}  // namespace

std::unique_ptr<DirectLink> DirectLink::open(const std::string& folder) {
  const Fd mailbox = create_shared_memory();
  Fd socket = open_link(folder, kDirectSocketName, mailbox.get());
  return socket ? std::make_unique<DirectLink>(std::move(socket), mailbox.get()) : nullptr;
}

DirectLink::DirectLink(Fd socket, int mailbox)
    : link_(std::move(socket)), mailbox_(mailbox, Mailbox::Side::first) {}

std::optional<Message> DirectLink::exchange(const Message& report, bool is_quick) {
  mailbox_.open();
  if (!post(mailbox_, report, bytes_) && !link_.send(report)) return std::nullopt;
  if (is_quick) spin_wait_.keep([this] { return mailbox_.is_full(); });
  auto answer = mailbox_.close();
  return answer ? take_message(*answer) : link_.receive();
}

DirectLinks::DirectLinks(EventLoop& loop, const std::string& folder, Channel::OnMessage on_report)
    : loop_(loop),
      on_report_(std::move(on_report)),
      listener_(loop, folder, kDirectSocketName,
                [this](std::vector<Fd> ends) { add(std::move(ends)); }) {}

void DirectLinks::add(std::vector<Fd> ends) {
  if (ends.size() != 2) return;
  // A channel cannot be destroyed by its own handler, so that happens here.
  std::erase_if(expected_, [](const Link* link) { return link->is_closed; });
  links_.remove_if([](const Link& link) { return link.is_closed; });
  Link& link = links_.emplace_back();
  link.mailbox = std::make_unique<Mailbox>(ends[1].get(), Mailbox::Side::second);
  link.channel = std::make_unique<Channel>(
      loop_, std::move(ends[0]),
      [this, &link](Message&& message) { on_message(link, std::move(message)); },
      [&link] { link.is_closed = true; });
}

void DirectLinks::on_message(Link& link, Message message) {
  const auto* sent = std::get_if<ReportMessage>(&message);
  if (sent == nullptr) return;
  link.attempt = sent->attempt;
  link.serial = sent->serial;
  on_report_(std::move(message));
}

bool DirectLinks::answer(const Reply& reply) {
  const auto link = std::ranges::find_if(links_, [&](const Link& it) {
    return it.attempt == reply.attempt && it.serial == reply.serial;
  });
  if (link == links_.end()) return false;
  link->mailbox->open();
  if (std::ranges::find(expected_, &*link) == expected_.end()) expected_.push_back(&*link);
  if (!post(*link->mailbox, reply, bytes_)) link->channel->send(reply);
  return true;
}

bool DirectLinks::wait_briefly() {
  if (expected_.empty()) return false;
  const auto is_full = [](const Link* link) { return link->mailbox->is_full(); };
  const bool goes_on = spin_wait_.keep([&] { return std::ranges::any_of(expected_, is_full); });
  bool has_come = false;
  std::erase_if(expected_, [&](Link* link) {
    if (goes_on && !is_full(link)) return false;
    auto bytes = link->mailbox->close();
    if (auto message = bytes ? take_message(*bytes) : std::nullopt) {
      on_message(*link, *std::move(message));
      has_come = true;
    }
    return true;
  });
  return has_come;
}

}  // namespace stretto
