#include "sim/driver.h"

#include "core/error.h"
#include "core/overloaded.h"
#include "journal/format.h"
#include "search/feed.h"
#include "sim/trace.h"
#include "sim/user.h"

namespace stretto::sim {

Driver::Driver(World& world, const Settings& settings, ResumeOptions resume)
    : world_(world),
      engine_(settings, {std::string(kFolder), world.plan.should_stop != nullptr, resume}),
      searcher_(world.plan.make_searcher ? world.plan.make_searcher() : make_searcher(settings)),
      keeps_journal_(world.plan.checked || world.plan.faults.most > 0 ||
                     !world.plan.sequels.empty()) {
  replay();
}

void Driver::replay() {
  for (const std::string& segment : world_.disk.segments) {
    previous_length_ = read_segment(segment, "a segment", [&](Entry&& entry, std::string_view) {
                         engine_.replay(entry);
                         tell_searcher(entry);
                         if (const auto* removed = std::get_if<CheckpointRemoved>(&entry.fact)) {
                           to_delete_.push_back(checkpoint_path(removed->trial, removed->index));
                         }
                         return true;
                       }).intact_length;
  }
  if (world_.referee) world_.referee->compare(engine_.state());
}

void Driver::tell_searcher(const Entry& entry) {
  if (world_.plan.faults.steering > 0) told_.push_back(entry);
  if (searcher_->learns() || concerns_any_searcher(entry)) tell(*searcher_, entry);
}

void Driver::start() {
  if (engine_.state().entry_count() > 0) maybe_steer(world_, engine_.state());
  engine_.start(world_.timeline.now(), world_.instructions);
  if (engine_.has_work()) {
    engine_.handle(world_.timeline.now(), NodesAwaited{world_.plan.nodes});
    for (const NodeSpec& spec : world_.plan.nodes) join(spec);
  }
  perform_commands();
}

void Driver::join(const NodeSpec& spec) {
  world_.timeline.after(world_.delay(),
                        [this, spec] { world_.inbox.emplace_back(NodeJoined{spec}); });
}

void Driver::process_events() {
  if (world_.strikes(world_.plan.faults.interrupt, &Tally::interrupts, "Ctrl-C")) {
    // An instruction comes again until its file has been deleted.
    const Event instructed = Instructed{std::to_string(world_.tally.interrupts)};
    world_.inbox.insert(world_.inbox.end(), 2, world_.happens(0.5) ? instructed : StopRun{});
  }
  if (maybe_steer(world_, engine_.state()))
    world_.inbox.insert(world_.inbox.end(), world_.instructions.begin(), world_.instructions.end());
  for (Event& event : world_.inbox) feed(std::move(event));
  world_.inbox.clear();
  take_suggestion();
  const RunState& run = engine_.state();
  for (std::uint64_t entries = UINT64_MAX; entries != run.entry_count() || has_forecast_;) {
    has_forecast_ = false;
    entries = run.entry_count();
    engine_.advance(world_.timeline.now());
    perform_commands();
    take_suggestion();
  }
  commit_batch();
  if (!engine_.finished() && run.running().empty() && let_go_of_a_trial(world_, run))
    world_.inbox.emplace_back(world_.instructions.back());
  // No paused trial resumes while a clone's config is being fitted, and a trial whose processes are
  // being released cannot start yet.
  if (world_.referee && !exploring_ &&
      std::ranges::none_of(run.suspended(), [&](TrialId id) { return engine_.is_releasing(id); }))
    world_.referee->on_idle(preparing_ || world_.plan.make_searcher);
}

void Driver::feed(Event event) {
  const auto* received = std::get_if<Received>(&event);
  if (received != nullptr && world_.plan.trace) {
    world_.trace("node {} says {}", index_of(received->node), describe(received->message));
  }
  ++world_.tally.events;
  if (std::holds_alternative<Explored>(event)) exploring_ = false;
  has_forecast_ = has_forecast_ || std::holds_alternative<Forecasted>(event);
  engine_.handle(world_.timeline.now(), std::move(event));
  perform_commands();
}

void Driver::perform_commands() {
  const auto on_entry = [&](Entry& entry) {
    tell_searcher(entry);
    if (outdates_searcher(entry)) {
      searcher_ = make_searcher(engine_.state().settings());
      for (const Entry& earlier : told_) tell(*searcher_, earlier);
    }
    const Cluster& cluster = engine_.state().cluster();
    if (const auto* joined = std::get_if<NodeJoined>(&entry.fact)) {
      specs_.resize(cluster.node_count());
      specs_.back() = joined->spec;
      machines_.resize(cluster.node_count());
      machines_.back() =
          std::make_unique<Machine>(world_, static_cast<NodeId>(machines_.size() - 1));
    } else if (const auto* lost = std::get_if<NodeLost>(&entry.fact)) {
      world_.timeline.after(world_.plan.faults.repair_seconds,
                            [this, spec = specs_.at(index_of(lost->node))] { join(spec); });
    } else if (const auto* removed = std::get_if<CheckpointRemoved>(&entry.fact)) {
      to_delete_.push_back(checkpoint_path(removed->trial, removed->index));
    } else if (const auto* change = std::get_if<StatusChanged>(&entry.fact)) {
      if (change->suspended && change->status == TrialStatus::pending) ++world_.tally.delayed_wakes;
    } else if (const auto* resized = std::get_if<Allocated>(&entry.fact)) {
      world_.tally.resizes += resized->former ? 1 : 0;
    } else if (const auto* created = std::get_if<TrialCreated>(&entry.fact)) {
      if (created->is_added)
        ++(created->rerun_of ? world_.tally.reruns : world_.tally.added_trials);
    } else if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
      world_.tally.requeues += reported->report.requeues ? 1 : 0;
    }
    unwritten_.push_back(std::move(entry));
  };
  const auto on_prepare = [&](const Prepare& request) {
    preparing_ = true;
    Suggestion suggestion = answer_to(request, *searcher_, engine_.state().settings().search_seed);
    if (const double delay = world_.delay(); delay > 0) {
      world_.timeline.after(delay, [this, suggestion] { suggestion_ = suggestion; });
    } else {
      suggestion_ = std::move(suggestion);
    }
  };
  while (auto command = engine_.take_command()) {
    std::visit(
        Overloaded{
            [&](Entry& entry) { on_entry(entry); },
            [&](Send& send) { outbox_.push_back(std::move(send)); },
            [&](CommitCheckpoint& commit) {
              rename(commit);
              answer(CheckpointCommitted{commit.attempt});
            },
            [&](FetchCheckpoint& fetch) { answer(CheckpointFetched{fetch.attempt}); },
            [&](Prepare& request) { on_prepare(request); },
            [&](Explore& request) {
              ++world_.tally.clones;
              request.clone.config = request.fit_config(request.random);
              Request needs = request_for(request.clone.config);
              exploring_ = true;
              answer(Explored{std::move(request.clone), std::move(needs)});
            },
            [&](Refit& refit) {
              answer(Forecasted{std::make_shared<Forecast>(make_forecast(std::move(*refit.task)))});
            },
            [&](AskChoice&) { feed(world_.plan.choose(engine_.state())); },
            [&](AskVerdict& ask) {
              const Verdict verdict = world_.plan.judge(ask.sent.attempt.trial, ask.sent.report);
              feed(VerdictAnswer{std::move(ask.sent), verdict});
            },
            [&](AskStop& ask) {
              const bool stop = world_.plan.should_stop(ask.sent.attempt.trial, ask.sent.report);
              feed(StopAnswer{std::move(ask.sent), stop,
                              world_.plan.allocate ? world_.plan.allocate() : std::nullopt});
            },
        },
        *command);
  }
}

void Driver::answer(Event event) {
  const double delay = world_.delay();
  if (delay == 0) return feed(std::move(event));
  ++world_.tally.late_answers;
  world_.timeline.after(delay, [this, event] { world_.inbox.push_back(event); });
}

void Driver::rename(const CommitCheckpoint& commit) {
  crash_point("before a rename");
  const auto staged = world_.disk.staged.extract(commit.attempt);
  if (!staged) fail(ErrorKind::internal, "A checkpoint was committed that nobody had staged.");
  const std::string path = checkpoint_path(commit.attempt.trial, commit.index);
  if (world_.referee) world_.referee->on_delete(path);
  world_.disk.checkpoints[path] = staged.mapped();
  crash_point("after a rename");
}

void Driver::take_suggestion() {
  auto suggestion = std::exchange(suggestion_, std::nullopt);
  if (!suggestion) return;
  preparing_ = false;
  auto* config = std::get_if<Value>(&*suggestion);
  if (config == nullptr) {
    feed(NotPrepared{std::get<NoSuggestion>(*suggestion)});
    return;
  }
  const auto id = static_cast<TrialId>(engine_.state().trials().size());
  Request request = request_for(*config);
  feed(Prepared{{id, std::move(*config), std::move(request), "", trial_directory(id)}});
}

Request Driver::request_for(const Value& config) const {
  const Request& usual = engine_.state().settings().request;
  return usual.empty() ? world_.plan.workload.request_for(config) : usual;
}

void Driver::commit_batch() {
  if (!unwritten_.empty()) write_entries();
  for (Send& send : outbox_) {
    crash_point("before a message");
    machines_.at(index_of(send.node))->post(std::move(send.message));
  }
  outbox_.clear();
  for (const std::string& path : to_delete_) {
    crash_point("before a deletion");
    if (world_.referee) world_.referee->on_delete(path);
    world_.disk.checkpoints.erase(path);
  }
  to_delete_.clear();
}

void Driver::write_entries() {
  crash_point("before a write");
  std::size_t written = unwritten_.size();
  // A segment's first write appears all at once.
  const bool torn = segment_exists_ && world_.strikes(world_.plan.faults.crash, &Tally::torn_writes,
                                                      "the driver dies in a write");
  if (keeps_journal_) {
    if (!std::exchange(segment_exists_, true)) {
      append_segment_header(world_.disk.segments.emplace_back(), previous_length_);
    }
    if (torn) written = world_.dice.below(written);
    std::string& segment = world_.disk.segments.back();
    for (std::size_t index = 0; index < written; ++index) append_entry(segment, unwritten_[index]);
    if (torn) {
      std::string frame;
      append_entry(frame, unwritten_[written]);
      segment.append(frame, 0, world_.dice.below(frame.size()));
    }
  }
  for (std::size_t index = 0; index < written; ++index) {
    const Entry& entry = unwritten_[index];
    if (world_.plan.trace) world_.trace("journal: {}", describe(entry.fact));
    if (world_.referee) world_.referee->on_written(entry);
    if (world_.plan.observe) world_.plan.observe(entry);
    // The file of an instruction may outlast its record, and then comes again.
    const auto* instructed = std::get_if<Instructed>(&entry.fact);
    if (instructed != nullptr && world_.happens(0.5))
      std::erase_if(world_.instructions, [&](const auto& it) { return it.id == instructed->id; });
  }
  unwritten_.clear();
  if (torn) throw Crash{};
  crash_point("after a write");
}

void Driver::crash_point(std::string_view where) {
  if (!world_.strikes(world_.plan.faults.crash, &Tally::crashes, "the driver dies")) return;
  world_.trace("... {}", where);
  throw Crash{};
}

}  // namespace stretto::sim
