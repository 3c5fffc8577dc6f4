// Best so far, learning curves, importance and the Pareto front.

// What the user has set in a chart's corner, which outlives new data.
const choices = new Map();

const toolsOf = (holder) => holder.parentElement.querySelector(".tools");
const opacityFor = (count, most) => Math.max(Math.min(most, 6 / Math.sqrt(count)), 0.12);

function picker(name, options, usual, redraw) {
  const chosen = options.includes(choices.get(name)) ? choices.get(name) : usual;
  const select = element("select", { ariaLabel: name }, options.map((option) => element("option", { value: option, selected: option === chosen }, option)));
  select.onchange = () => {
    choices.set(name, select.value);
    redraw();
  };
  return select;
}

const scalePicker = (name, redraw) => picker(name, ["auto scale", "linear", "log"], "auto scale", redraw);
const isLog = (select) => ({ linear: false, log: true })[select.value];

// Each record holds until the next, and the last until `end`.
const stepsOf = (records, end) => records.flatMap(([from, value], at) => [from, value, records[at + 1]?.[0] ?? end, value]);

function dotsFor(trials, pointOf) {
  const opacity = opacityFor(trials.length, 0.75);
  return forDrawing(trials, 4000)
    .map((trial) => ({ trial, points: pointOf(trial), colour: rankColour(trial.rank, opacity) }))
    .filter(({ points }) => !points.includes(null));
}

function drawBest() {
  const holder = byId("best");
  if (!run.objective) return holder.replaceChildren(placeholder("This run has no metric and mode."));
  const scale = scalePicker("Scale of the best value", drawBest);
  toolsOf(holder).replaceChildren(scale);
  plot(holder, [
    ...dotsFor(run.chosen, (trial) => [trial.reportedAt, run.objective.of(trial)]),
    { points: stepsOf(run.records, run.summary.seconds), colour: themed("text"), width: 2 },
  ], { x: { write: duration, log: false }, y: { label: run.objective.name, log: isLog(scale) } });
}

function drawCurves() {
  const holder = byId("curves");
  const names = run.metrics.slice(0, run.curves.length);
  const metric = picker("Metric of the curves", names, names[0], drawCurves);
  const scale = scalePicker("Scale of the curves", drawCurves);
  toolsOf(holder).replaceChildren(...(names.length ? [metric, scale] : []));
  const curves = run.curves[metric.selectedIndex] ?? [];
  const trials = forDrawing(run.chosen, 600);
  const opacity = opacityFor(trials.length, 0.55);
  const lines = trials.map((trial, at) => {
    const leads = at >= trials.length - 3;
    return { trial, points: curves[trial.at] ?? [], colour: rankColour(trial.rank, leads ? 1 : opacity), width: leads ? 2 : 1, radius: 2 };
  });
  // More than a few would hide the curves, so the filter chooses whose are seen.
  const promising = run.chosen.filter((trial) => trial.forecast && metric.selectedIndex === 0)
    .sort(compareBy((trial) => trial.forecast.expected, run.objective?.direction)).slice(0, 3);
  holder.dataset.forecasts = promising.map((trial) => trial.number);
  const forecasts = promising.flatMap((trial) => forecastMarks(trial, curves[trial.at] ?? [], rankColour(trial.rank, 0.8)));
  plot(holder, [...lines, ...forecasts], { x: { label: "report", log: false, whole: true }, y: { label: metric.value, log: isLog(scale) } });
}

function drawImportance() {
  const { importance, parameters } = run;
  byId("explained").textContent = importance ? `The parameters explain ${percent(importance.explained)} of the ranking` : "";
  if (!importance || importance.explained < 0.05) {
    const why = importance ? "Too little is explained to tell which parameters matter." : "It takes a metric and 10 trials that have ended.";
    return byId("importance").replaceChildren(placeholder(why));
  }
  const rows = parameters.map((name, at) => [name, importance.shares[at]]).sort((left, right) => right[1] - left[1]);
  byId("importance").replaceChildren(...rows.flatMap(([name, share]) => [
    element("span", { className: "label" }, name),
    element("div", { className: "bar" }, element("div", { style: `width: ${100 * share}%` })),
    element("span", { className: "note" }, percent(share)),
  ]));
}

function drawPareto() {
  const holder = byId("pareto");
  if (!run.metrics.length) return holder.replaceChildren(placeholder("Nothing has been reported yet."));
  const aims = [...run.metricColumns, run.timeColumn].flatMap((column) => (
    (column.direction ? [column.direction] : [1, -1]).map((direction) => ({ ...column, direction, aim: `${direction > 0 ? "min" : "max"} ${column.name}` }))
  ));
  const names = aims.map(({ aim }) => aim);
  const pickers = [picker("Vertical aim", names, names[0], drawPareto), picker("Horizontal aim", names, run.modes.length > 1 ? names[1] : "min time", drawPareto)];
  toolsOf(holder).replaceChildren(pickers[0], "against", pickers[1]);
  const [y, x] = pickers.map((select) => aims[select.selectedIndex]);
  const pointOf = (trial) => [x.of(trial), y.of(trial)];
  const candidates = run.chosen.filter((trial) => trial.status !== "ERROR" && !pointOf(trial).includes(null));
  candidates.sort(compareBy(y.of, y.direction)).sort(compareBy(x.of, x.direction));
  // Between the run's own objectives, a pruned trial must not seem to beat one on the run's front.
  const showsOwnFront = x.key !== y.key && [x, y].every((aim) => aim.at < run.modes.length);
  const front = [];
  for (const trial of candidates) {
    if (trial.missesConstraint || (showsOwnFront && !trial.onFront)) continue;
    if (!front.length || compareBy(y.of, y.direction)(trial, front.at(-1)) < 0) front.push(trial);
  }
  holder.dataset.front = front.map((trial) => trial.number);
  plot(holder, [
    ...dotsFor(candidates, pointOf),
    { points: front.flatMap(pointOf), colour: themed("text"), width: 1.5 },
    ...(showsOwnFront ? candidates.filter((trial) => trial.onFront) : front).map((trial) => ({ trial, points: pointOf(trial), colour: themed("text"), radius: 3.5 })),
  ], { x: { label: x.name, write: x.write }, y: { label: y.name, write: y.write } });
}
