// The top of the page, and keeping all of it up to date.

let findingsDrawn = "";
// Only when they have changed, since that closes their details.
function drawFindings(findings) {
  const standing = findings.map(({ code, resolution }) => `${code} ${resolution}`).join();
  if (standing === findingsDrawn) return;
  findingsDrawn = standing;
  const openFirst = (left, right) => Boolean(left.resolution) - Boolean(right.resolution);
  const drawn = findings.toSorted(openFirst).map(({ code, evidence, fix, details, resolution }) => (
    element("div", { className: resolution ? "finding resolved" : "finding" },
      element("code", {}, code), resolution && [element("b", {}, "Resolved:"), ` ${resolution}. It said: `], evidence,
      !resolution && element("div", { className: "fix" }, `Fix: ${fix}`),
      details && element("details", {}, element("summary", {}, "Details"), block(details)))));
  byId("findings").replaceChildren(...drawn);
}

function drawLeftOut() {
  const [all, kept] = [run.summary.trials, run.trials.length];
  const detailed = embedded ? Object.keys(run.details).length : kept;
  const sentences = [
    kept < all && `This report has ${counted(kept)} of the run's ${counted(all)} trials: the best, a failure of each cause, and an even sample of the rest. The tiles, the line of the best so far and the importance are from the whole run.`,
    detailed < kept && `The logs and details of ${counted(kept - detailed)} of these trials are left out, and the best have theirs.`,
  ].filter(Boolean);
  byId("left-out").hidden = !sentences.length;
  byId("left-out").replaceChildren(`${sentences.join(" ")} `, element("code", {}, "stretto dashboard"), " shows all, and ", element("code", {}, "stretto export"), " writes every trial.");
}

// With several objectives the front is the run's answer, so it takes the first chart's place.
function placeFront() {
  const [best, front] = ["best", "pareto"].map((id) => byId(id).parentElement);
  const [first, second] = run.modes.length > 1 ? [front, best] : [best, front];
  if (first.nextElementSibling === byId("curves").parentElement) return;
  byId("curves").parentElement.before(first);
  byId("importance").parentElement.after(second);
}

function drawHeadline() {
  const { name, state, path, findings, queue, seconds, done, planned_trials: planned } = run.summary;
  document.title = `${name} · Stretto`;
  byId("name").textContent = name;
  byId("path").textContent = path;
  Object.assign(byId("state"), { textContent: state, className: state });
  drawFindings(findings);
  const verdict = run.summary.unmet || run.summary.winner;
  Object.assign(byId("verdict"), { textContent: verdict, hidden: !verdict });

  const tile = (label, value, note) => element("div", { className: "tile", title: note },
    element("span", { className: "note" }, label), element("b", {}, value), element("span", { className: "note" }, note));
  const { best } = run.summary;
  const bestTrial = best && run.byNumber.get(best.number);
  const worse = best && best.value !== best.last_value ? ` (its last is worse: ${shown(best.last_value)})` : "";
  const { lanes } = run.timeline;
  const { set_up_seconds: setUp, training_seconds: training } = run.summary;
  const objectives = run.modes.map((mode, at) => `${mode} ${run.metrics[at]}`);
  byId("tiles").replaceChildren(
    run.front.count ? tile("Pareto front", `${counted(run.front.count)} ${run.front.count === 1 ? "trial" : "trials"}`, objectives.join(", ")) : "",
    best ? tile(`Best ${run.objective.name}${worse}`, shown(best.value), parametersOf(bestTrial).map((it) => `${it.name}=${shown(it.of(bestTrial))}`).join(", ") || bestTrial.id) : "",
    best?.checkpoint_iteration ? tile("Best checkpoint", `iteration ${best.checkpoint_iteration}`, `${best.checkpoint} of ${bestTrial.id}`) : "",
    planned && planned < 10000 ? tile("Trials", `${done} of ${planned}`, run.summary.activity)
      : tile(planned ? `Trials, of ${counted(planned)}` : "Trials", counted(done), run.summary.activity),
    tile("Time", duration(seconds), queue || `${counted(run.summary.reports)} reports`),
    setUp + training > 0 ? tile("Set-up", percent(setUp / (setUp + training)), `${duration(setUp)}, beside ${duration(training)} of training`) : "",
    lanes.length ? tile("Hardware busy", percent(busyShare()), `over ${lanes.length} ${lanes[0].includes("GPU") ? "GPU" : "slot"}${lanes.length > 1 ? "s" : ""}`) : "",
  );
}

function refilter() {
  applyFilter();
  for (const draw of [drawTable, drawBest, drawCurves, drawParallel, drawPareto, drawTimeline]) draw();
}

let refiltering = false;
function refilterSoon() {
  if (comparison) return drawComparison();
  if (refiltering || !run) return;
  refiltering = true;
  requestAnimationFrame(() => {
    refiltering = false;
    refilter();
  });
}

function show(data) {
  if (data.runs) {
    comparison = data;
    return drawComparison();
  }
  if (access.has("run")) byId("legend").replaceChildren(element("a", { className: "note", href: addressOfRun(null) }, "Compare the runs"));
  run = readRun(data);
  run.axes = parallelAxes();
  placeFront();
  drawHeadline();
  drawLeftOut();
  drawControls();
  updateOpenTrial();
  drawImportance();
  refilter();
}

async function follow() {
  const started = performance.now();
  // A redraw would take away a menu that is open, or what the pointer is about to click.
  const inUse = document.activeElement.tagName === "SELECT" || !byId("tip").hidden;
  const seen = (run ?? comparison)?.version ?? "";
  try {
    const data = seen && (document.hidden || inUse) ? null : await fetched("run", { seen });
    if (data) show(data);
    else if (run) drawHeadline();
    else byId("state").textContent = "";
  } catch (error) {
    Object.assign(byId("state"), { textContent: `no answer from the server: ${error.message}`, className: "killed" });
  }
  // A large run is asked for less often, so that the page stays free most of the time.
  setTimeout(follow, Math.max(1000, 8 * (performance.now() - started)));
}

byId("filter").oninput = refilterSoon;
addEventListener("resize", refilterSoon);
matchMedia("(prefers-color-scheme: dark)").onchange = refilterSoon;
if (embedded) show(embedded);
else follow();
