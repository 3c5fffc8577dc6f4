#pragma once

#include "engine/outbox.h"
#include "engine/policies.h"
#include "engine/slot_clock.h"

namespace stretto {

// A trial that waits for room is passed by this many smaller ones, or by as many as are running.
// After that, what it needs is kept for it.
constexpr std::size_t kLeastOvertakes = 4;

// Decides which trial gets a free slot: a pending one, a paused one, a clone or a new one. It
// records the placement, and the engine then starts the attempt.
class Admission {
 public:
  // `requests_change` is whether the front end may give a trial another request as it runs.
  Admission(const Policies& policies, Outbox& out, bool requests_change)
      : policies_(policies), run_(policies.state()), out_(out), requests_change_(requests_change) {}

  // From now on, at most this many more trials end. Those that are running count among them.
  void limit_trials(std::uint64_t more);
  bool is_drained() const;
  bool has_work() const;
  bool new_trials_wait() const;
  // A command of its own has not been answered yet.
  bool awaits_answer() const { return preparing_ || exploring_ || choosing_; }
  bool awaits_nodes_for(const Request& request) const {
    return awaits_any_node_ || awaited_.capacity_for(request) > 0 || run_.needs_lent_gpus(request);
  }
  // How many trials would start if there were room.
  std::int64_t queue_length() const;
  SlotClock::IdleReason idle_reason() const;
  double next_wakeup() const { return draw_again_at_.value_or(kNever); }

  // Ends the paused trials that the scheduler has given up.
  void stop_beaten_trials();
  // Places these trials ahead of any that waits.
  void place_first(const std::vector<TrialId>& trials);
  void fill_slots();

  // The searcher may have been waiting for that.
  void wake_searcher() { draw_again_at_.reset(); }
  // A config that is being drawn may be of the old space, or one too many.
  void on_settings_changed() {
    draw_is_stale_ = preparing_ && !adding_;
    wake_searcher();
  }
  void on(Prepared prepared);
  void on(NotPrepared answer);
  void on(const Chosen& chosen);
  void on(Explored explored);
  void on(const NodesAwaited& awaited);

 private:
  // The trial that has waited longest for room, and how many have started since.
  struct Head {
    TrialId trial{};
    std::size_t overtaken = 0;
  };

  const Settings& settings() const { return run_.settings(); }
  SlotDemand demand() const;
  bool below_concurrency_limit() const;
  void place_pending();
  bool try_to_place(const Trial& trial);
  bool try_to_wake(const Trial& trial);
  void wake_promoted();
  bool would_starve_head(const Trial& trial);
  bool may_pass(const Trial& trial, const Placement& placement);
  void end_waiting_trial(TrialId id);
  bool worth_drawing() const;
  bool has_room_for_new_trial() const;
  void draw();
  void draw_addition();
  void draw_rerun();
  bool may_rerun() const;
  void place_favoured();
  // Returns false while a clone waits for its own suspended processes to end.
  bool propose_clone();
  void offer_choice();
  bool declined() const { return declined_at_ == run_.entry_count(); }

  const Policies& policies_;
  const RunState& run_;
  Outbox& out_;
  bool requests_change_;

  // No trial starts once this many have ended or are running.
  std::uint64_t most_trials_ = UINT64_MAX;
  std::optional<Head> head_;
  // The same for the promoted trials, which can use only the nodes that they are suspended on.
  std::optional<Head> promoted_head_;
  Cluster awaited_;
  bool awaits_any_node_ = false;
  // These three are set while a Prepare, an Explore or an AskChoice awaits its answer.
  bool preparing_ = false;
  bool exploring_ = false;
  bool choosing_ = false;
  // It is set if that Prepare is for a trial that is none of the searcher's own.
  struct Adding {
    std::optional<TrialId> rerun_of;
  };
  std::optional<Adding> adding_;
  bool draw_is_stale_ = false;
  // No config was ready for a rerun when this many trials had ended, and were running.
  std::optional<std::pair<std::size_t, std::size_t>> no_rerun_at_;
  // The length of the journal when the front end's scheduler last chose no trial.
  std::uint64_t declined_at_ = 0;
  // Set while the searcher has asked for time.
  std::optional<double> draw_again_at_;
};

}  // namespace stretto
