// Parallel coordinates.

const MOST_AXES = 16;
// Below the axis, for a trial that has no such parameter or value.
const ABSENT = -0.07;

// `places` has each trial's height on the axis, from 0 to 1.
function axisOf(column) {
  const values = run.trials.map(column.of);
  const levels = [...new Set(values)].filter((value) => value !== null).sort(compareBy((value) => value, 1));
  let placeOf;
  let ticks;
  if (levels.length > 6 && levels.every((value) => typeof value === "number")) {
    const range = [levels[0], levels.at(-1)];
    const [warp, unwarp] = suitsLog(range) ? [Math.log, Math.exp] : [Number, Number];
    const [least, most] = range.map((value) => warp(value));
    const rounded = levels.every(Number.isInteger) ? Math.round : (value) => Number(value.toPrecision(2));
    placeOf = (value) => (warp(value) - least) / (most - least);
    ticks = [0, 0.25, 0.5, 0.75, 1].map((place) => [place, rounded(unwarp(least + place * (most - least)))]);
  } else {
    const places = new Map(levels.map((value, at) => [value, (at + 0.5) / levels.length]));
    placeOf = (value) => places.get(value);
    ticks = levels.filter((_, at) => at % Math.ceil(levels.length / 12) === 0).map((value) => [placeOf(value), value]);
  }
  if (values.includes(null)) ticks.push([ABSENT, "none"]);
  return { key: column.key, name: column.name, ticks, places: values.map((value) => (value === null ? ABSENT : placeOf(value))) };
}

function parallelAxes() {
  const shareOf = (column) => run.importance?.shares[column.at] ?? 0;
  // The parameters of a choice's branches, such as model/depth, stay beside that choice.
  const choiceOf = (column) => run.parameterColumns.find((it) => it === column || column.name.startsWith(`${it.name}/`));
  const mostImportant = run.parameterColumns.toSorted((left, right) => shareOf(left) - shareOf(right)).slice(-MOST_AXES);
  const groups = new Map();
  for (const column of run.parameterColumns.filter((it) => mostImportant.includes(it))) {
    groups.set(choiceOf(column), [...(groups.get(choiceOf(column)) ?? []), column]);
  }
  // The more that a parameter matters, the nearer it stands to the metric.
  const shareOfAll = (columns) => columns.reduce((sum, column) => sum + shareOf(column), 0);
  const parameters = [...groups.values()].sort((left, right) => shareOfAll(left) - shareOfAll(right)).flat();
  return [...parameters, ...run.metricColumns.slice(0, Math.max(run.modes.length, 1))].map(axisOf);
}

// The end of a long path says more than its start.
function shortPath(path, letters) {
  const slash = path.indexOf("/");
  return path.length > letters && slash >= 0 ? shortPath(path.slice(slash + 1), letters) : clipped(path, letters);
}

function drawParallel() {
  const holder = byId("parallel");
  const { axes } = run;
  if (axes.length < 2 || !run.trials.length) return holder.replaceChildren(placeholder("No parameter is searched."));
  const [top, length] = [30, 220];
  const { canvas, pen, width } = freshCanvas(holder, top + length + 26);
  const gap = (width - 140) / (axes.length - 1);
  const across = (at) => 80 + at * gap;
  const down = (place) => top + (1 - place) * length;

  const drawLine = (trial, colour, thickness) => {
    pen.beginPath();
    axes.forEach((axis, at) => {
      const [left, height] = [across(at), down(axis.places[trial.at])];
      if (at === 0) pen.moveTo(left, height);
      else pen.bezierCurveTo(left - gap * 0.6, down(axes[at - 1].places[trial.at]), left - gap * 0.4, height, left, height);
    });
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.stroke();
  };
  if (run.chosen.length < run.trials.length) forDrawing(run.trials, 200).forEach((trial) => drawLine(trial, themed("line"), 1));
  const trials = forDrawing(run.chosen, 500);
  trials.forEach((trial, at) => {
    const leads = at >= trials.length - 3;
    drawLine(trial, rankColour(trial.rank, leads ? 1 : opacityFor(trials.length, 0.5)), leads ? 2 : 1);
  });

  Object.assign(pen, { textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: themed("card") });
  axes.forEach((axis, at) => {
    pen.fillStyle = themed("soft");
    pen.fillRect(across(at) - 0.5, top, 1, length);
    Object.assign(pen, { fillStyle: themed("text"), textAlign: "center", font: `600 ${CANVAS_FONT}` });
    pen.fillText(shortPath(axis.name, Math.min(Math.max(gap / 7, 4), 20)), across(at), 10);
    Object.assign(pen, { textAlign: "right", font: CANVAS_FONT });
    for (const [place, value] of axis.ticks) {
      for (const write of ["strokeText", "fillText"]) pen[write](clipped(shown(value), 12), across(at) - 5, down(place));
    }
    const brush = brushes.get(axis.key);
    pen.fillStyle = rankColour(0, 0.35);
    if (brush) pen.fillRect(across(at) - 6, down(brush[1]), 12, (brush[1] - brush[0]) * length);
  });

  canvas.style.cursor = "crosshair";
  canvas.onpointerdown = (press) => {
    const axis = axes[Math.min(Math.max(Math.round((press.offsetX - 80) / gap), 0), axes.length - 1)];
    const origin = press.clientY - press.offsetY;
    const follow = (event) => {
      const ends = [press, event].map(({ clientY }) => 1 - (clientY - origin - top) / length).sort((a, b) => a - b);
      if (ends[1] - ends[0] > 0.01) brushes.set(axis.key, ends);
      else brushes.delete(axis.key);
      refilterSoon();
    };
    // On the window, since each redraw replaces the canvas.
    addEventListener("pointermove", follow);
    addEventListener("pointerup", (event) => {
      removeEventListener("pointermove", follow);
      follow(event);
    }, { once: true });
  };
}
