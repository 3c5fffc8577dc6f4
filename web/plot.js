// Lines and dots on uPlot's axes. Drag to zoom, and double-click to go back.

const plots = new Map();

function padded([least, most], log) {
  if (log) return [least / 1.15, most * 1.15];
  const margin = (most - least) * 0.04 || Math.abs(most) * 0.05 || 1;
  return [least >= 0 && least < margin ? 0 : least - margin, most + margin];
}

// At 1, 2 and 5 times each power of ten; over many powers, at some of those alone.
function logTicks(least, most) {
  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil((last - first) / 8) || 1) {
    ticks.push(...(last - first > 3 ? [1] : [1, 2, 5]).map((times) => times * 10 ** power));
  }
  return ticks.filter((tick) => tick >= least && tick <= most);
}

// A dashed line from the end of a trial's curve to its forecast, and a bar for the interval there.
function forecastMarks(trial, points, colour) {
  if (!trial.forecast || !points.length) return [];
  const { iteration, expected, low, high } = trial.forecast;
  return [
    { trial, points: [...points.slice(-2), iteration, expected], colour, width: 1, dashes: [4, 4] },
    { points: [iteration, low, iteration, high], colour, width: 3 },
    { trial, points: [iteration, expected], colour, radius: 3.5 },
  ];
}

// A mark has `points`, as x, y, x, y, and a `colour`; with a `width` it is a line, and else dots.
function plot(holder, marks, { x = {}, y = {} }) {
  plots.get(holder)?.destroy();
  plots.delete(holder);
  function* coordinates(axis) {
    for (const { points } of marks) for (let at = axis; at < points.length; at += 2) yield points[at];
  }
  const ranges = [extent(coordinates(0)), extent(coordinates(1))];
  if (ranges[0][0] === Infinity) return holder.replaceChildren(placeholder("Nothing has been reported yet."));
  holder.replaceChildren();
  const logs = [x, y].map((axis, at) => (axis.log ?? suitsLog(ranges[at])) && ranges[at][0] > 0);
  const limits = ranges.map((range, at) => padded(range, logs[at]));
  const axisFor = ({ write = shown, label, whole }, size, log) => ({
    size,
    label,
    labelSize: label ? 16 : 0,
    font: CANVAS_FONT,
    labelFont: CANVAS_FONT,
    stroke: themed("soft"),
    ...(log && { splits: (chart, axis, least, most) => logTicks(least, most), filter: (_, ticks) => ticks }),
    grid: { stroke: themed("line"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => (tick === null || (whole && tick % 1) ? "" : write(tick))),
  });
  const scaleFor = (log) => ({ time: false, distr: log ? 3 : 1, range: (_, least, most) => [least, most] });
  const placeOf = (chart, points, at, onCanvas) => [chart.valToPos(points[at], "x", onCanvas), chart.valToPos(points[at + 1], "y", onCanvas)];

  function draw(chart) {
    const { ctx: pen, bbox: box } = chart;
    pen.save();
    pen.beginPath();
    pen.rect(box.left, box.top, box.width, box.height);
    pen.clip();
    pen.lineJoin = "round";
    for (const { points, colour, width, dashes = [], radius = 2.5 } of marks) {
      const isLine = width && points.length > 2;
      pen.beginPath();
      for (let at = 0; at < points.length; at += 2) {
        const [left, top] = placeOf(chart, points, at, true);
        if (isLine) pen.lineTo(left, top);
        else pen.arc(left, top, radius * devicePixelRatio, 0, 2 * Math.PI);
      }
      pen.strokeStyle = pen.fillStyle = colour;
      pen.lineWidth = (width ?? 1) * devicePixelRatio;
      pen.setLineDash(dashes.map((length) => length * devicePixelRatio));
      if (isLine) pen.stroke();
      else pen.fill();
    }
    pen.restore();
  }

  const chart = new uPlot({
    width: holder.clientWidth,
    height: holder.clientHeight,
    legend: { show: false },
    cursor: { x: false, y: false, points: { show: false }, drag: { x: true, y: true } },
    scales: { x: scaleFor(logs[0]), y: scaleFor(logs[1]) },
    axes: [axisFor(x, 24, logs[0]), axisFor(y, 56, logs[1])],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [draw] },
  }, limits, holder);
  plots.set(holder, chart);

  pointAtTrials(chart.over, (left, top) => {
    let [nearest, least] = [null, 12];
    for (const { points, trial } of marks) {
      for (let at = 0; trial && at < points.length; at += 2) {
        const [across, down] = placeOf(chart, points, at, false);
        const distance = Math.hypot(across - left, down - top);
        if (distance <= least) [nearest, least] = [trial, distance];
      }
    }
    return nearest;
  });
}
