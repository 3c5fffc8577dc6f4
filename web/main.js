// The top of the page, and keeping all of it up to date.

function drawHeadline() {
  const { name, state, path, findings, queue, seconds, counts, planned_trials: planned } = run.summary;
  document.title = `${name} · Stretto`;
  byId("name").textContent = name;
  byId("path").textContent = path;
  Object.assign(byId("state"), { textContent: state, className: state });
  if (byId("findings").childElementCount !== findings.length) {
    byId("findings").replaceChildren(...findings.map(({ code, evidence, fix, details }) => element("div", { className: "finding" },
      element("code", {}, code), evidence,
      element("div", { className: "fix" }, `Fix: ${fix}`),
      details && element("details", {}, element("summary", {}, "Details"), block(details)))));
  }

  const tile = (label, value, note) => element("div", { className: "tile", title: note },
    element("span", { className: "note" }, label), element("b", {}, value), element("span", { className: "note" }, note));
  const { best } = run.summary;
  const bestTrial = best && run.trials[best.number];
  const worse = best && best.value !== best.last_value ? ` (its last is worse: ${shown(best.last_value)})` : "";
  const { lanes } = run.timeline;
  const { set_up_seconds: setUp, training_seconds: training } = run.summary;
  const ended = counts.TERMINATED + counts.ERROR;
  const reports = run.trials.reduce((sum, trial) => sum + trial.steps, 0);
  byId("tiles").replaceChildren(
    best ? tile(`Best ${run.objective.name}${worse}`, shown(best.value), run.parameterColumns.map((it) => `${it.name}=${shown(it.of(bestTrial))}`).join(", ") || bestTrial.id) : "",
    best?.checkpoint_iteration ? tile("Best checkpoint", `iteration ${best.checkpoint_iteration}`, `${best.checkpoint.split("/").pop()} of ${bestTrial.id}`) : "",
    tile("Trials", planned ? `${ended} of ${planned}` : String(ended), run.activity),
    tile("Time", duration(seconds), queue || `${reports.toLocaleString("en")} reports`),
    setUp + training > 0 ? tile("Set-up", percent(setUp / (setUp + training)), `${duration(setUp)}, beside ${duration(training)} of training`) : "",
    lanes.length ? tile("Hardware busy", percent(busyShare()), `over ${lanes.length} ${lanes[0].includes("GPU") ? "GPUs" : "slots"}`) : "",
  );
}

function refilter() {
  applyFilter();
  for (const draw of [drawTable, drawBest, drawCurves, drawParallel, drawPareto, drawTimeline]) draw();
}

let refiltering = false;
function refilterSoon() {
  if (refiltering || !run) return;
  refiltering = true;
  requestAnimationFrame(() => {
    refiltering = false;
    refilter();
  });
}

function show(data) {
  run = readRun(data);
  run.axes = parallelAxes();
  drawHeadline();
  drawImportance();
  refilter();
}

// Null if nothing has changed.
async function fetched(request) {
  const answer = await fetch(`${request}&token=${new URLSearchParams(location.search).get("token")}`);
  if (!answer.ok) throw new Error(await answer.text());
  return answer.status === 204 ? null : answer.json();
}

async function follow() {
  const started = performance.now();
  // A redraw would take away a menu that is open, or what the pointer is about to click.
  const inUse = document.activeElement.tagName === "SELECT" || !byId("tip").hidden;
  try {
    const data = run && (document.hidden || inUse) ? null : await fetched(`run?seen=${run?.version}`);
    if (data) show(data);
    else if (run) drawHeadline();
  } catch (error) {
    Object.assign(byId("state"), { textContent: `no answer from the server: ${error.message}`, className: "killed" });
  }
  // A large run is asked for less often, so that the page stays free most of the time.
  setTimeout(follow, Math.max(1000, 8 * (performance.now() - started)));
}

byId("filter").oninput = refilterSoon;
addEventListener("resize", refilterSoon);
matchMedia("(prefers-color-scheme: dark)").onchange = refilterSoon;
const embedded = JSON.parse(byId("data").textContent);
if (embedded) show(embedded);
else follow();
