#include "os/lease.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "os/files.h"
#include "os/process.h"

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

}  // namespace

Lease::Lease(const std::string& lock_file, const std::string& experiment)
    : fd_(open_file(lock_file, O_RDWR | O_CREAT)) {
  struct flock range = whole_file();
  if (fcntl(fd_.get(), F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES)) {
    const std::string holder = read_file(lock_file).value_or("");
    fail(ErrorKind::in_use,
         "{} is in use by {}. Wait for that run or stop it, or give this one another name. Its "
         "results can be read meanwhile with ExperimentAnalysis(path).",
         experiment, holder.empty() ? "another driver" : holder);
  }
  if (ftruncate(fd_.get(), 0) != 0) fail_storage("write", lock_file, errno);
  write_all(fd_.get(), text("process {} on {}", getpid(), host_name()), lock_file);
  HeldLocks::instance().add(&fd_);
}

Lease::~Lease() { HeldLocks::instance().remove(&fd_); }

bool Lease::is_held(const std::string& lock_file) {
  const Fd fd(open(lock_file.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock range = whole_file();
  return fd && fcntl(fd.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace stretto
