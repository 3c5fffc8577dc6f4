// The run as the views use it, from what src/report/page_data.cpp writes, and the filter on it.

let run = null;
// By column: the part of its axis that is chosen in the parallel coordinates.
const brushes = new Map();

function extent(values) {
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) {
    if (value === null) continue;
    if (value < least) least = value;
    if (value > most) most = value;
  }
  return [least, most];
}

const suitsLog = ([least, most]) => least > 0 && most / least > 15;

// Missing values come last, whichever way the rest go.
function compareBy(of, direction) {
  return (left, right) => {
    const [a, b] = [of(left), of(right)];
    if (a === null || b === null) return (a === null) - (b === null);
    if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
    return a === b ? 0 : a < b ? -direction : direction;
  };
}

// A report may leave trials out, so a trial's place `at` in these lists need not be its `number`.
function readRun(data) {
  const front = new Set(data.front.trials);
  const trials = data.trials.map(([number, id, status, condition, steps, seconds, reportedAt, parameters, metrics, tier, forecast, missesConstraint], at) => (
    { at, number, id, status, condition, steps, seconds, reportedAt, parameters, metrics, tier, forecast, missesConstraint, rank: null, onFront: front.has(number) }
  ));
  const columnsOf = (kind) => data[kind].map((name, at) => ({ key: `${kind} ${name}`, name, at, of: (trial) => trial[kind][at] }));
  const metricColumns = columnsOf("metrics");
  data.modes.forEach((mode, at) => (metricColumns[at].direction = mode === "min" ? 1 : -1));
  const objective = data.modes.length ? metricColumns[0] : null;
  const ranked = objective ? trials.filter((trial) => objective.of(trial) !== null) : [];
  // Pruned trials come after the others, then failed ones, and last those that miss a constraint.
  ranked.sort(compareBy(objective?.of, objective?.direction)).sort((a, b) => a.missesConstraint - b.missesConstraint || a.tier - b.tier);
  ranked.forEach((trial, place) => (trial.rank = place / Math.max(ranked.length - 1, 1)));
  const timeColumn = { key: "time", name: "time", of: (trial) => trial.seconds, write: duration, direction: 1 };
  const parameterColumns = columnsOf("parameters");
  const columns = [
    { key: "trial", name: "trial", of: (trial) => trial.id },
    { key: "status", name: "status", of: (trial) => trial.condition },
    { key: "iter", name: "iter", of: (trial) => trial.steps },
    timeColumn,
    ...metricColumns,
    ...parameterColumns,
  ];
  const byNumber = new Map(trials.map((trial) => [trial.number, trial]));
  return { ...data, trials, byNumber, ranked, objective, columns, timeColumn, metricColumns, parameterColumns, chosen: trials };
}

// Without those of the branches that it did not take.
const parametersOf = (trial) => run.parameterColumns.filter((column) => column.of(trial) !== null);

// Each word must hold: "lr<0.01" compares a column, and any other is looked for in the row's text.
function testFor(word) {
  const [, name, sign, wanted] = word.match(/^(.+?)(<=|>=|!=|<|>|=)(.+)$/) ?? [];
  const column = run.columns.findLast((it) => it.name === name);
  if (!column) {
    const textOf = (trial) => (trial.text ??= [trial.id, trial.status, trial.condition, trial.onFront ? "front" : "", ...trial.parameters.map(shown)].join(" ").toLowerCase());
    return (trial) => textOf(trial).includes(word.toLowerCase());
  }
  const number = Number(wanted);
  const equal = (value) => value === number || shown(value) === wanted;
  const holds = {
    "<": (value) => value < number,
    ">": (value) => value > number,
    "<=": (value) => value <= number,
    ">=": (value) => value >= number,
    "=": equal,
    "!=": (value) => !equal(value),
  }[sign];
  return (trial) => column.of(trial) !== null && holds(column.of(trial));
}

function applyFilter() {
  const words = byId("filter").value.replace(/\s*(<=|>=|!=|<|>|=)\s*/g, "$1").split(/[\s,]+/).filter(Boolean);
  const tests = words.map(testFor);
  for (const axis of run.axes) {
    const [from, to] = brushes.get(axis.key) ?? [];
    if (from !== undefined) tests.push((trial) => axis.places[trial.at] >= from && axis.places[trial.at] <= to);
  }
  run.chosen = run.trials.filter((trial) => tests.every((test) => test(trial)));
}

// Worst first, so that the best are drawn on top. Of very many, the best and an even sample.
function forDrawing(trials, most) {
  const sorted = trials.toSorted(compareBy((trial) => trial.rank, 1));
  const stride = Math.ceil(sorted.length / most);
  return sorted.filter((trial, place) => place < 100 || place % stride === 0).reverse();
}
