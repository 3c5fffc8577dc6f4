#include "schedule/rung_ledger.h"

#include <algorithm>

namespace stretto {
namespace {

// Audits get at most this share of all training, and each is spared for this share of its way.
constexpr double kAuditShare = 0.15;
constexpr double kSparedShare = 0.15;
// A toll grows with this power of what its step has had.
constexpr double kTollPower = 3.5;
// The last step's toll is less than the first's by this logarithm, and by up to the second more
// where first readings say next to nothing.
constexpr double kLateDiscount = 4;
constexpr double kDoubtDiscount = 14;
// Each step begins as if it had had this many trainings, times the root of the slots.
constexpr double kOpeningBalance = 0.4;

}  // namespace

void RungLedger::add(bool is_audit) {
  if (is_audit) open_audits_.insert(static_cast<TrialId>(accounts_.size()));
  accounts_.push_back({is_audit});
}

void RungLedger::charge(TrialId trial) {
  std::size_t& charged = accounts_[index_of(trial)].charged;
  const double time = curves_.at(trial).time;
  const std::size_t rung = curves_.rungs_up_to(time);
  if (charged > rung) return;
  charged = rung + 1;
  const double step = std::max(std::min(curves_.time_of(rung), curves_.span().last) - time, 0.0);
  all_spent_ += step;
  (is_spared(trial) ? audited_ : spent_[rung]) += step;
}

bool RungLedger::is_spared(TrialId trial) const {
  return accounts_[index_of(trial)].is_audit &&
         curves_.at(trial).time < kSparedShare * curves_.span().last;
}

bool RungLedger::is_audit_due(double doubt) const {
  // What they are likely to spend counts now, so that trials which start together are not all
  // audits.
  double promised = audited_;
  for (const TrialId trial : open_audits_)
    promised += std::max((curves_.span().last / 3) - curves_.at(trial).time, 0.0);
  return promised < kAuditShare * std::pow(doubt, 4) * all_spent_;
}

std::vector<double> RungLedger::tolls(std::size_t slots, double doubt) const {
  const double discount = kLateDiscount + (kDoubtDiscount * std::pow(doubt, 16));
  const std::size_t first = curves_.first_rung();
  const std::size_t end = curves_.end_rung();
  std::vector<double> tolls(end - first + 1, kOpeningBalance * curves_.span().last *
                                                 std::sqrt(static_cast<double>(slots)));
  for (std::size_t rung = 0; rung < spent_.size(); ++rung)
    tolls[std::clamp(rung, first, end) - first] += spent_[rung];
  for (std::size_t at = 0; at < tolls.size(); ++at) {
    const double lateness =
        at == 0 ? 0 : static_cast<double>(at) / static_cast<double>(end - first);
    tolls[at] = (kTollPower * std::log(tolls[at])) - (discount * lateness);
  }
  return tolls;
}

}  // namespace stretto
