#include "os/lease.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <tuple>
#include <vector>

#include "core/error.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/secret.h"

namespace stretto {
namespace {

// A forked child shares its parent's locks, and would hold them after the parent's death.
class HeldLocks {
 public:
  static HeldLocks& instance() {
    static HeldLocks locks;
    return locks;
  }

  void add(Fd* fd) {
    const std::scoped_lock lock(mutex_);
    fds_.push_back(fd);
  }

  void remove(Fd* fd) {
    const std::scoped_lock lock(mutex_);
    std::erase(fds_, fd);
  }

 private:
  HeldLocks() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     for (Fd* fd : instance().fds_) fd->close();
                     instance().mutex_.unlock();
                   });
  }

  std::mutex mutex_;
  std::vector<Fd*> fds_;
};

struct flock whole_file() {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  return range;
}

// A record is good for this many renewals, so that a slow write does not end it.
constexpr double kRenewalsToExpire = 6;

// Processes with the same one can look each other up by their ids.
std::string process_space() {
  std::error_code unknown;
  return format("{} {}", trimmed(try_read_file("/proc/sys/kernel/random/boot_id")),
                std::filesystem::read_symlink("/proc/self/ns/pid", unknown).string());
}

// The lines of a record, in this order.
struct Claim {
  Lease::Holder holder;
  std::string token;
  std::string space;
  std::string pid;
  double expires_at = 0;

  static Claim from(const std::string& record) {
    std::vector<std::string> lines = split(record, '\n');
    lines.resize(6);
    return {{lines[0], static_cast<std::uint32_t>(std::strtoul(lines[1].c_str(), nullptr, 10))},
            lines[2],
            lines[3],
            lines[4],
            std::strtod(lines[5].c_str(), nullptr)};
  }

  bool may_be_alive() const {
    if (unix_now() >= expires_at) return false;
    if (space != process_space()) return true;
    const auto process = read_process("/proc/" + pid);
    return process && process->state != 'Z';
  }
};

[[noreturn]] void fail_in_use(const std::string& run_name, const std::string& holder) {
  fail(ErrorKind::in_use,
       "{} is in use by {}. Wait for that run or stop it, or give this one another name. Its "
       "results can be read meanwhile, with `stretto status` or ResultGrid.from_path(path).",
       run_name, holder.empty() ? "another driver" : holder);
}

// Written over the old one, so that a reader never finds it empty.
void overwrite(const std::string& path, const std::string& record) {
  Fd file = open_file(path, record.empty() ? O_WRONLY | O_TRUNC : O_WRONLY);
  write_all(file.get(), record, path);
  close_written(std::move(file), path);
}

}  // namespace

Lease::Lease(Record record, std::string run_name)
    : record_(std::move(record)), run_name_(std::move(run_name)) {
  take();
}

Lease::Lease(const std::string& lock_file, std::string run_name)
    : record_{[lock_file] { return read_file(lock_file).value_or(""); },
              [lock_file](const std::string& record) { overwrite(lock_file, record); }},
      run_name_(std::move(run_name)),
      lock_(open_file(lock_file, O_RDWR | O_CREAT)) {
  struct flock range = whole_file();
  if (fcntl(lock_.get(), F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES))
    fail_in_use(run_name_, Claim::from(record_.read()).holder.name);
  take();
  HeldLocks::instance().add(&lock_);
}

void Lease::take() {
  const std::string found = record_.read();
  const Claim earlier = Claim::from(found);
  // The other machine's clock may be far ahead.
  const double deadline = steady_now() + (kRenewalsToExpire * record_.renewal_seconds);
  if (earlier.may_be_alive()) {
    std::fputs(format("Waiting up to {} to see whether {} still writes {}.\n",
                      duration_text(deadline - steady_now()), earlier.holder.name, run_name_)
                   .c_str(),
               stderr);
  }
  while (earlier.may_be_alive() && steady_now() < deadline) {
    std::this_thread::sleep_for(std::chrono::duration<double>(record_.renewal_seconds / 10));
    if (record_.read() != found) fail_in_use(run_name_, earlier.holder.name);
  }
  token_ = make_secret();
  write();
  renewer_ = std::thread([this] { keep_renewing(); });
}

void Lease::write() {
  const double now = unix_now();
  record_.write(format("process {} on {}\n{:010}\n{}\n{}\n{}\n{:.3f}\n", getpid(), host_name(),
                       run_, token_, process_space(), getpid(),
                       now + (kRenewalsToExpire * record_.renewal_seconds)));
  renewed_at_ = now;
}

void Lease::renew() {
  const std::string token = Claim::from(record_.read()).token;
  // One that has been cleared was taken and given back meanwhile, unless it has only been deleted.
  const bool has_expired = unix_now() > renewed_at_ + (kRenewalsToExpire * record_.renewal_seconds);
  if (token != token_ && (!token.empty() || has_expired)) lost_ = true;
  if (!lost_) write();
}

void Lease::keep_renewing() {
  std::unique_lock lock(mutex_);
  const std::chrono::duration<double> period(record_.renewal_seconds);
  while (!released_.wait_for(lock, period, [this] { return releasing_; })) {
    try {
      renew();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // If it lasts, confirm() meets the same error and reports it.
    }
  }
}

void Lease::name_run(std::uint32_t run) {
  const std::scoped_lock lock(mutex_);
  run_ = run;
  renew();
}

void Lease::confirm() {
  if (unix_now() > renewed_at_ + (kRenewalsToExpire / 2 * record_.renewal_seconds)) renew_now();
  require_held();
}

void Lease::renew_now() {
  const std::scoped_lock lock(mutex_);
  renew();
  require_held();
}

void Lease::require_held() const {
  if (!lost_) return;
  fail(ErrorKind::in_use,
       "Another driver has taken {} over, or its lock is gone, so this one has stopped.",
       run_name_);
}

Lease::~Lease() {
  {
    const std::scoped_lock lock(mutex_);
    releasing_ = true;
  }
  released_.notify_all();
  renewer_.join();
  try {
    const std::string record = record_.read();
    if (Claim::from(record).token == token_) record_.write("");
    // The file may have moved with its folder.
    if (record.empty() && lock_) std::ignore = ftruncate(lock_.get(), 0);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The record expires by itself.
  }
  HeldLocks::instance().remove(&lock_);
}

std::optional<Lease::Holder> Lease::holder(const std::string& lock_file) {
  const Fd fd(open(lock_file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  struct flock range = whole_file();
  const bool is_locked = fcntl(fd.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  const Claim claim = Claim::from(read_file(lock_file).value_or(""));
  return is_locked || claim.may_be_alive() ? std::optional(claim.holder) : std::nullopt;
}

}  // namespace stretto
