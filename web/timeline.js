// A row for each GPU or slot, with its trials, its idle gaps and its resizes.

function busyShare() {
  const { lanes, busy } = run.timeline;
  return lanes.length ? Math.min(busy / (lanes.length * run.summary.seconds), 1) : null;
}

// The least round number of seconds, minutes or hours that is at least that long.
function tickStep(seconds) {
  const unit = [3600, 60].find((it) => seconds > it / 2) ?? 1;
  const power = 10 ** Math.floor(Math.log10(seconds / unit));
  return unit * power * [1, 2, 5, 10].find((times) => unit * power * times >= seconds);
}

function drawTimeline() {
  const holder = byId("timeline");
  const { lanes, spans, others } = run.timeline;
  const { latest, count } = run.resizes;
  byId("resizes").replaceChildren(...latest.map((line) => element("div", {}, `◆ ${line}`)), count > latest.length ? `and ${count - latest.length} earlier` : "");
  if (!lanes.length) return holder.replaceChildren(placeholder("No trial has started."));
  byId("busy").textContent = `${percent(busyShare())} busy. ${others.length ? "Pale grey is idle, dark grey trials that are left out," : "Grey is idle,"} and red a trial that failed`;

  const pitch = Math.min(Math.max(480 / lanes.length, 1), 22);
  const height = lanes.length * pitch;
  const { canvas, pen, width } = freshCanvas(holder, height + 24);
  const labels = lanes.map((name) => clipped(name, 26));
  const left = Math.max(...labels.slice(-64).map((label) => pen.measureText(label).width)) + 12;
  const scale = (width - left) / run.summary.seconds;
  const thickness = pitch > 4 ? pitch * 0.82 : pitch;

  Object.assign(pen, { textBaseline: "middle", fillStyle: themed("wash") });
  lanes.forEach((_, lane) => pen.fillRect(left, lane * pitch, width - left, thickness));
  pen.fillStyle = themed("soft");
  labels.forEach((label, lane) => lane % Math.ceil(13 / pitch) || pen.fillText(label, 0, lane * pitch + Math.max(thickness / 2, 6)));
  const step = tickStep(run.summary.seconds / 8);
  for (let time = 0; time * scale < width - left - 30; time += step) {
    pen.textAlign = time ? "center" : "left";
    pen.fillText(duration(time), left + time * scale, height + 12);
  }
  const [failed, dimmed, text] = ["bad", "line", "text"].map(themed);
  const chosen = new Set(run.chosen);
  pen.fillStyle = rankColour(null, 0.6);
  for (const [lane, start, end] of others) pen.fillRect(left + start * scale, lane * pitch, (end - start) * scale, thickness);
  for (const [lane, start, end, number] of spans) {
    const trial = run.byNumber.get(number);
    const length = (end - start) * scale;
    pen.fillStyle = !chosen.has(trial) ? dimmed : trial.status === "ERROR" ? failed : rankColour(trial.rank);
    pen.fillRect(left + start * scale, lane * pitch, length > 3 ? length - 1 : length, thickness);
  }
  Object.assign(pen, { textAlign: "center", fillStyle: text });
  for (const [lane, start, , , resized] of spans) {
    if (resized) pen.fillText("◆", left + start * scale, lane * pitch + thickness / 2);
  }
  pointAtTrials(canvas, (x, y) => {
    const [row, time] = [Math.floor(y / pitch), (x - left) / scale];
    return run.byNumber.get(spans.find(([lane, start, end]) => lane === row && start <= time && time <= end)?.[3]);
  });
}
