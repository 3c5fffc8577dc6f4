// One trial: its config, results, error, checkpoints and logs.

function flattened(values, prefix = "") {
  return Object.entries(values).flatMap(([name, value]) => (
    value?.constructor === Object ? flattened(value, `${prefix}${name}/`) : [[prefix + name, value]]
  ));
}

const inFull = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const section = (title, content) => (content ? [element("h3", {}, title), content] : []);
const pairs = (rows) => rows.length > 0 && element("table", {}, rows.map((row) => element("tr", {}, row.map((cell) => element("td", {}, inFull(cell))))));
// Without colour codes, and with only the last state of a line that was drawn over.
const block = (text) => text && element("pre", {}, text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").replace(/^[^\n]*\r(?=[^\n])/gm, ""));

// A large report has only the table's row of some trials.
function detailsFromRow(trial) {
  const valuesOf = (columns) => Object.fromEntries(columns.map((column) => [column.name, column.of(trial)]));
  return {
    path: `The report had no room for this trial's logs and details. For its output, run: stretto logs ${run.summary.path} ${trial.number}`,
    config: valuesOf(parametersOf(trial)),
    metrics: valuesOf(run.metricColumns),
    checkpoints: [],
  };
}

// The rest of the details stay as they were when opened, so that they keep still for reading.
function updateOpenTrial() {
  const label = byId("details").querySelector("h2 .note");
  const trial = label && run.byNumber.get(Number(label.dataset.number));
  if (!trial || trial.condition === label.dataset.condition) return;
  Object.assign(label, { textContent: trial.condition, className: `note ${trial.status}` });
  label.dataset.condition = trial.condition;
}

async function openDetails(trial) {
  const details = embedded ? run.details[trial.number] ?? detailsFromRow(trial) : await fetched("trial", { number: trial.number });
  const dialog = byId("details");
  const points = run.curves[0]?.[trial.at] ?? [];
  const { forecast } = trial;
  const curve = (points.length > 2 || forecast) && element("div", { className: "plot" });
  dialog.replaceChildren(element("div", {},
    element("h2", {}, trial.id, element("span", { className: `note ${trial.status}` }, details.waiting || trial.condition),
      element("span", { className: "tools" }, element("button", { onclick: () => dialog.close() }, "Close"))),
    element("div", { className: "note" }, details.path),
    run.controls && controlsOfTrial(trial, details.checkpoints.length > 0),
    section("Error", block(details.error)),
    section("Config", pairs(flattened(details.config))),
    section(run.metrics[0], curve),
    section("Forecast", forecast && element("div", {},
      `${shown(forecast.expected)} by report ${forecast.iteration} (90% interval: ${shown(forecast.low)} to ${shown(forecast.high)})`)),
    section("Last report", pairs(flattened(details.metrics))),
    section("Checkpoints", pairs(details.checkpoints.map(([name, step]) => [name, `after report ${step}`]))),
    section("Output", block(details.stdout)),
    section("Error output", block(details.stderr))));
  Object.assign(dialog.querySelector("h2 .note").dataset, { number: trial.number, condition: trial.condition });
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  byId("tip").hidden = true;
  dialog.showModal();
  if (!curve) return;
  plot(curve, [{ points, colour: themed("accent"), width: 2 }, ...forecastMarks(trial, points, themed("accent"))], { x: { log: false, whole: true } });
  dialog.onclose = () => {
    plots.get(curve)?.destroy();
    plots.delete(curve);
  };
}
