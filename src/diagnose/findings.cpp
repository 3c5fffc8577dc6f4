#include "diagnose/findings.h"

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
              text("Each trial imports its libraries itself, which is slower, because {}", cause),
          .fix =
              "Find the module that does this on import, and leave it out with "
              "init(no_preload=[...])."};
}

Finding output_cut(const Experiment& experiment, TrialId trial) {
  return {
      .code = "output-cut",
      .evidence = text(
          "{} has printed {}, which is the limit. It goes on, and what more it prints is dropped.",
          experiment.id_of(trial), bytes_text(kMaxOutputBytes)),
      .fix = "Print less, or write such data to a file in the trial's folder.",
      .trials = {trial}};
}

Finding searcher_waits(double seconds) {
  return {.code = "searcher-waits",
          .evidence = text("No trial has run for {}, and the searcher keeps answering None. It is "
                           "still being asked.",
                           duration_text(seconds)),
          .fix = "Return Searcher.FINISHED from suggest() when there are no more configs."};
}

Finding checkpoint_not_loaded(const Experiment& experiment, const Trial& trial) {
  return {.code = "checkpoint-not-loaded",
          .evidence = text("{} had a checkpoint to resume from, but did not go on from it. "
                           "It is taken to have started over, and its results count from 1 again.",
                           experiment.id_of(trial.id)),
          .fix = "Call tune.get_checkpoint() at the start, and go on from it when it is not None.",
          .trials = {trial.id}};
}

Finding checkpoint_missing(const Experiment& experiment, const Trial& trial,
                           const std::string& name) {
  const KeptCheckpoint* earlier = trial.resume_point();
  return {
      .code = "checkpoint-missing",
      .evidence = text(
          "{} was to resume from {}, which is gone. It {}.", experiment.id_of(trial.id), name,
          earlier == nullptr ? "starts over" : "goes on from " + checkpoint_name(earlier->index)),
      .fix = "To save space, limit checkpoints with CheckpointConfig and delete none by hand.",
      .trials = {trial.id}};
}

Finding score_attribute_missing(const Experiment& experiment) {
  return {.code = "checkpoints-unranked",
          .evidence = text("Checkpoints are to be ranked by '{}', but none has been reported with "
                           "it. Until one is, all are kept.",
                           experiment.checkpoint_objective().metric),
          .fix = "Name a metric that is in the same report() as the checkpoint."};
}

Finding nothing_trained(const Experiment& experiment, const Trial& trial) {
  return {.code = "nothing-trained",
          .evidence = text("The loop went on from the checkpoint of an earlier run named {}, and "
                           "reported nothing more. The result is that run's, with its config and "
                           "not the new one.",
                           experiment.settings().name),
          .fix = "To train the new config from the start, choose another name.",
          .trials = {trial.id}};
}

Finding large_files(const Experiment& experiment, double bytes) {
  return {.code = "large-files",
          .evidence = text("{} of files left in {} are kept with the results.", bytes_text(bytes),
                           experiment.settings().training ? "the working folder"
                                                          : "the trials' working folders"),
          .fix =
              "Write what is not needed to a temporary folder, or discard all such files with "
              "RunConfig(sync_config=SyncConfig(sync_artifacts=False))."};
}

Finding process_frozen(const std::string& who) {
  return {
      .code = "process-frozen",
      .subject = who,
      .evidence = text("{} has stopped answering. It is woken if it was only suspended, and "
                       "otherwise replaced, after which its trials go on from their checkpoints.",
                       who),
      .fix = "Look for what sends it SIGSTOP, or for a hung disk or a lack of memory."};
}

Finding cannot_pause(const Experiment& experiment, const Trial& trial, bool row_has_checkpoint) {
  return {
      .code = "cannot-pause",
      .evidence = text("The scheduler pauses trials, but {} {}. A trial that cannot be paused "
                       "is stopped or continued instead, and never promoted later.",
                       experiment.id_of(trial.id),
                       row_has_checkpoint ? "never asked for its checkpoint, so it would start over"
                                          : "reached a rung without a checkpoint"),
      .fix = std::string(kUseCheckpoints),
      .trials = {trial.id}};
}

Finding cannot_clone(const Experiment& experiment, const Trial& trial) {
  return {.code = "cannot-clone",
          .evidence = text("PopulationBasedTraining hands checkpoints from trial to trial, but {} "
                           "reported without asking for one, so every clone would start over.",
                           experiment.id_of(trial.id)),
          .fix = std::string(kUseCheckpoints),
          .trials = {trial.id}};
}

Finding cannot_resize(const Experiment& experiment, const Trial& trial, bool asks_for_checkpoint) {
  return {.code = "cannot-resize",
          .evidence = text(
              "{} should have been resized, but {}, so it would start over. It keeps its size.",
              experiment.id_of(trial.id),
              asks_for_checkpoint ? "saved no checkpoint" : "never asked for its checkpoint"),
          .fix = std::string(kUseCheckpoints),
          .trials = {trial.id}};
}

Finding batch_changes(const Experiment& experiment, const Trial& trial) {
  return {
      .code = "batch-changes",
      .evidence = text("{} has another number of ranks now. Its batch size is each rank's, so its "
                       "effective batch changes with it.",
                       experiment.id_of(trial.id)),
      .fix = "Pass global_batch_size= to iter_torch_batches or prepare_data_loader.",
      .trials = {trial.id}};
}

Finding allocation_refused(const Experiment& experiment, const Trial& trial,
                           const std::string& why) {
  return {.code = "allocation-refused",
          .evidence = text(
              "The allocation function wants more for {} than there is, so it keeps its size. {}",
              experiment.id_of(trial.id), why),
          .fix = "Keep its answers within stretto.cluster_resources().",
          .trials = {trial.id}};
}

Finding too_many_threads(const Experiment& experiment, const Trial& trial, std::uint32_t threads) {
  return {
      .code = "too-many-threads",
      .evidence = text("{} asked for {} and keeps {} threads busy, so trials slow each other down.",
                       experiment.id_of(trial.id),
                       count_of(trial.granted().each.quantity(kCpu), "CPU"), threads),
      .fix = text(
          R"(Ask for what it uses, with tune.with_resources(f, {{"cpu": {}}}), or lower n_jobs, num_workers or the thread count.)",
          threads),
      .trials = {trial.id}};
}

std::optional<Finding> gpu_unused(const Experiment& experiment, const Trial& trial,
                                  double seconds) {
  constexpr double kLongEnoughSeconds = 2;
  if (trial.granted().each.units(kGpu) == 0 || seconds < kLongEnoughSeconds) return std::nullopt;
  return Finding{
      .code = "gpu-unused",
      .evidence =
          text("{} held {} for {} and never opened one.", experiment.id_of(trial.id),
               count_of(trial.granted().each.quantity(kGpu) * trial.granted().processes(), "GPU"),
               duration_text(seconds)),
      .fix =
          R"(Move the model to "cuda" and check that the framework was built with CUDA, or ask for no GPU.)",
      .trials = {trial.id}};
}

}  // namespace stretto
