// Several runs side by side, from what src/cli/comparison.cpp writes.

let comparison = null;

function runColour(at, opacity = 1) {
  const colours = ["99 82 255", "235 130 20", "20 170 140", "225 70 130", "36 150 230", "150 160 40", "160 90 200", "130 136 150"];
  return `rgb(${colours[at % colours.length]} / ${opacity})`;
}

// Only runs with the same metric can share an axis.
function drawComparedCurves() {
  const metrics = [...new Set(comparison.runs.map((it) => it.metric).filter(Boolean))];
  const metric = picker("Compared metric", metrics, metrics[0], drawComparedCurves);
  const against = picker("Compared against", ["by trials", "by time"], "by trials", drawComparedCurves);
  const scale = scalePicker("Compared scale", drawComparedCurves);
  const [best, curves] = [byId("compared-best"), byId("compared-curves")];
  toolsOf(best).replaceChildren(...(metrics.length > 1 ? [metric] : []), against, scale);
  const drawn = comparison.runs.map((it, at) => ({ ...it, at })).filter((it) => it.metric === metric.value);
  best.dataset.runs = drawn.map((it) => it.at);

  const byTime = against.value === "by time";
  const y = { label: metric.value, log: isLog(scale) };
  plot(best, drawn.map((it) => (
    { points: byTime ? stepsOf(it.by_time, it.seconds) : stepsOf(it.by_trial, it.trials), colour: runColour(it.at), width: 2 }
  )), { x: byTime ? { write: duration, log: false } : { label: "trials", log: false, whole: true }, y });
  const lines = drawn.flatMap((it) => it.curves.map((points, place) => (
    place === it.leader ? { points, colour: runColour(it.at), width: 2.5, radius: 4 } : { points, colour: runColour(it.at, 0.35), width: 1 }
  )));
  plot(curves, lines.sort((left, right) => left.width - right.width), { x: { label: "report", log: false, whole: true }, y });
}

function drawComparedTable() {
  const { runs, sections } = comparison;
  const label = ({ name, path }, at) => [
    element("span", { className: "dot", style: `background: ${runColour(at)}` }),
    embedded ? element("span", { title: path }, name) : element("a", { href: addressOfRun(at), title: path }, name),
  ];
  byId("legend").replaceChildren(...runs.map((it, at) => element("span", {}, label(it, at))));
  const rows = sections.flatMap(([title, facts]) => {
    const wanted = facts.filter(([, , differs]) => differs || !byId("only-differences").checked);
    if (!wanted.length) return [];
    return [
      element("tr", { className: "section" }, element("th", { colSpan: runs.length + 1 }, title)),
      ...wanted.map(([name, cells, differs]) => element("tr", { className: differs ? "differs" : "" },
        element("th", {}, name), cells.map((cell) => element("td", {}, cell)))),
    ];
  });
  byId("compared").replaceChildren(element("table", {},
    element("thead", {}, element("tr", {}, element("th", {}), runs.map((it, at) => element("th", {}, label(it, at))))),
    element("tbody", {}, rows)));
}

function drawComparison() {
  const title = `${comparison.runs.length} runs`;
  document.title = `${title} · Stretto`;
  byId("name").textContent = title;
  Object.assign(byId("state"), { textContent: "", className: "" });
  byId("one-run").hidden = true;
  byId("several-runs").hidden = false;
  drawComparedCurves();
  drawComparedTable();
}

byId("only-differences").onchange = drawComparedTable;
