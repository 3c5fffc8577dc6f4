#include "diagnose/findings.h"

#include "core/error.h"
#include "core/limits.h"
#include "core/text.h"
#include "journal/layout.h"

namespace stretto {
namespace {

constexpr std::string_view kUseCheckpoints =
    "Start from tune.get_checkpoint() when it is not None, and pass checkpoint= to each "
    "tune.report().";

}  // namespace

Finding config_ignored(std::string evidence) {
  return {
      .code = "config-ignored",
      .evidence = std::move(evidence),
      .fix =
          R"(Take the hyperparameters from the argument, as in config["lr"], and not from globals or defaults.)"};
}

Finding cold_start(const std::string& cause) {
  return {.code = "cold-start",
          .evidence =
              format("Each trial imports its libraries itself, which is slower, because {}", cause),
          .fix =
              "Find the module that does this on import, and leave it out with "
              "init(no_preload=[...])."};
}

Finding finding_for(const RunState& /*run*/, const StartedCold& cold) {
  Finding finding = cold_start(cold.cause);
  finding.fix =
      "The results are the same. To start sooner, remove that cause; to hear no more of it, pass "
      "--cold-start.";
  return finding;
}

Finding finding_for(const RunState& /*run*/, const CacheFull& full) {
  return {
      .code = "cache-full",
      .subject = full.function,
      .evidence = format("A result of {} takes {}, and the cache has room for {}. So each trial "
                         "computes that result itself.",
                         full.function, bytes_text(full.bytes), bytes_text(full.room)),
      .fix = format("Raise {} if the node has the memory, or return less.",
                    setting_name("cache_memory", "..."))};
}

Finding no_room_to_suspend(const RunState& run, const Trial& trial) {
  return {.code = "cannot-suspend",
          .evidence = format("{} was to be paused, but its processes do not fit into the memory "
                             "that suspended trials may keep. While that lasts, a trial without a "
                             "checkpoint is stopped or continued instead.",
                             run.id_of(trial.id)),
          .fix = format("Free some memory, raise {}, or let the trial pause by checkpoint.",
                        setting_name("suspended_memory", "...")),
          .trials = {trial.id}};
}

Finding output_cut(const RunState& run, TrialId trial) {
  return {
      .code = "output-cut",
      .evidence = format(
          "{} has printed {}, which is the limit. It goes on, and what more it prints is dropped.",
          run.id_of(trial), bytes_text(kMaxOutputBytes)),
      .fix = "Print less, or write such data to a file in the trial's folder.",
      .trials = {trial}};
}

Finding searcher_waits(double seconds) {
  return {
      .code = "searcher-waits",
      .evidence = format("No trial has run for {}, and the searcher keeps answering None. It is "
                         "still being asked.",
                         duration_text(seconds)),
      .fix = "Return Searcher.FINISHED from suggest() when there are no more configs."};
}

Finding checkpoint_not_loaded(const RunState& run, const Trial& trial) {
  return {
      .code = "checkpoint-not-loaded",
      .evidence = format("{} had a checkpoint to resume from, but did not go on from it. "
                         "It is taken to have started over, and its reports count from 1 again.",
                         run.id_of(trial.id)),
      .fix = "Call tune.get_checkpoint() at the start, and go on from it when it is not None.",
      .trials = {trial.id}};
}

Finding checkpoint_missing(const RunState& run, const Trial& trial, const std::string& name) {
  const KeptCheckpoint* earlier = trial.resume_point();
  return {
      .code = "checkpoint-missing",
      .evidence = format(
          "{} was to resume from {}, which is gone. It {}.", run.id_of(trial.id), name,
          earlier == nullptr ? "starts over" : "goes on from " + checkpoint_name(earlier->index)),
      .fix = "To save space, limit checkpoints with CheckpointConfig and delete none by hand.",
      .trials = {trial.id}};
}

Finding score_attribute_missing(const RunState& run) {
  return {
      .code = "checkpoints-unranked",
      .evidence = format("Checkpoints are to be ranked by '{}', but none has been reported with "
                         "it. Until one is, all are kept.",
                         run.checkpoint_objective().metric),
      .fix = "Name a metric that is in the same report() as the checkpoint."};
}

Finding nothing_trained(const RunState& run, const Trial& trial) {
  return {.code = "nothing-trained",
          .evidence = format("The loop went on from the checkpoint of an earlier run named {}, and "
                             "reported nothing more. The result is that run's, with its config and "
                             "not the new one.",
                             run.settings().name),
          .fix = "To train the new config from the start, choose another name.",
          .trials = {trial.id}};
}

Finding large_files(const RunState& run, double bytes) {
  return {.code = "large-files",
          .evidence = format(
              "{} of files left in {} are kept with the results.", bytes_text(bytes),
              run.settings().training ? "the working folder" : "the trials' working folders"),
          .fix =
              "Write what is not needed to a temporary folder, or discard all such files with "
              "RunConfig(sync_config=SyncConfig(sync_artifacts=False))."};
}

Finding process_frozen(const std::string& who) {
  return {
      .code = "process-frozen",
      .subject = who,
      .evidence = format("{} has stopped answering. It is woken if it was only suspended, and "
                         "otherwise replaced, after which its trials go on from their checkpoints.",
                         who),
      .fix = "Look for what sends it SIGSTOP, or for a hung disk or a lack of memory."};
}

Finding cannot_pause(const RunState& run, const Trial& trial, bool report_has_checkpoint) {
  return {.code = "cannot-pause",
          .evidence = format(
              "The scheduler pauses trials, but {} cannot be suspended, and {}. A trial that "
              "cannot be paused is stopped or continued instead, and never promoted later.",
              run.id_of(trial.id),
              report_has_checkpoint ? "never asked for its checkpoint, so it would start over"
                                    : "reached a rung without a checkpoint"),
          .fix = std::string(kUseCheckpoints),
          .trials = {trial.id}};
}

Finding cannot_clone(const RunState& run, const Trial& trial) {
  return {
      .code = "cannot-clone",
      .evidence = format("PopulationBasedTraining hands checkpoints from trial to trial, but {} "
                         "reported without asking for one, so every clone would start over.",
                         run.id_of(trial.id)),
      .fix = std::string(kUseCheckpoints),
      .trials = {trial.id}};
}

Finding cannot_resize(const RunState& run, const Trial& trial, bool asks_for_checkpoint) {
  return {.code = "cannot-resize",
          .evidence = format(
              "{} should have been resized, but {}, so it would start over. It keeps its size.",
              run.id_of(trial.id),
              asks_for_checkpoint ? "saved no checkpoint" : "never asked for its checkpoint"),
          .fix = std::string(kUseCheckpoints),
          .trials = {trial.id}};
}

Finding batch_changes(const RunState& run, const Trial& trial) {
  return {.code = "batch-changes",
          .evidence =
              format("{} has another number of ranks now. Its batch size is each rank's, so its "
                     "effective batch changes with it.",
                     run.id_of(trial.id)),
          .fix = "Pass global_batch_size= to iter_torch_batches or prepare_data_loader.",
          .trials = {trial.id}};
}

Finding allocation_refused(const RunState& run, const Trial& trial, const std::string& why) {
  return {.code = "allocation-refused",
          .evidence = format(
              "The allocation function wants more for {} than there is, so it keeps its size. {}",
              run.id_of(trial.id), why),
          .fix = "Keep its answers within stretto.cluster_resources().",
          .trials = {trial.id}};
}

Finding too_many_threads(const RunState& run, const Trial& trial, std::uint32_t threads) {
  return {
      .code = "too-many-threads",
      .evidence = format(
          "{} asked for {} and keeps {} threads busy, so trials slow each other down.",
          run.id_of(trial.id), count_of(trial.granted().each.quantity(kCpu), "CPU"), threads),
      .fix = format(
          R"(Ask for what it uses, with tune.with_resources(f, {{"cpu": {}}}), or lower n_jobs, num_workers or the thread count.)",
          threads),
      .trials = {trial.id}};
}

std::optional<Finding> gpu_unused(const RunState& run, const Trial& trial, double seconds) {
  constexpr double kLongEnoughSeconds = 2;
  if (trial.granted().each.units(kGpu) == 0 || seconds < kLongEnoughSeconds) return std::nullopt;
  return Finding{
      .code = "gpu-unused",
      .evidence =
          format("{} held {} for {} and never opened one.", run.id_of(trial.id),
                 count_of(trial.granted().each.quantity(kGpu) * trial.granted().processes(), "GPU"),
                 duration_text(seconds)),
      .fix =
          R"(Move the model to "cuda" and check that the framework was built with CUDA, or ask for no GPU.)",
      .trials = {trial.id}};
}

Finding waits_for_lent_gpus(const RunState& run, const Trial& trial) {
  const std::string lent = join_some(run.settings().lent_gpus, 8);
  return {.code = "gpus-lent",
          .subject = lent,
          .evidence = format("{} needs {}, and waits while the run leaves these GPUs alone: {}.",
                             run.id_of(trial.id), describe(trial.request), lent),
          .fix = "Take them back with: stretto set FOLDER --use-gpus all",
          .trials = {trial.id}};
}

}  // namespace stretto
