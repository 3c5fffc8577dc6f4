// A row for each GPU or slot, with its trials, its idle gaps and its resizes, under the user's instructions.

function busyShare() {
  const { lanes, busy } = run.timeline;
  return Math.min(busy / (lanes.length * run.summary.seconds), 1);
}

// The least round number of seconds, minutes or hours that is at least that long.
function tickStep(seconds) {
  const unit = [3600, 60].find((it) => seconds > it / 2) ?? 1;
  const power = 10 ** Math.floor(Math.log10(seconds / unit));
  return unit * power * [1, 2, 5, 10].find((times) => unit * power * times >= seconds);
}

// Oldest first, each with the number that marks it on the timeline.
function numberedInstructions() {
  const { latest, count } = run.instructions;
  return latest.map(([time, text, refusal], at) => ({ time, text, refusal, number: count - latest.length + at + 1 }));
}

function listInstructions(instructions) {
  const holder = byId("instructions");
  const { scrollTop } = holder;
  holder.replaceChildren(...instructions.toReversed().map(({ time, text, refusal, number }) => element("div", { className: refusal && "refused" },
    element("b", {}, number), `At ${duration(time)}: ${text}${refusal && `. Refused: ${refusal}`}`)));
  holder.scrollTop = scrollTop;
}

// Each is a line across the lanes, with its number above if there is room.
function markInstructions(pen, instructions, across, height) {
  let free = 0;
  for (const { time, refusal, number } of instructions) {
    const label = String(number);
    const { width } = pen.measureText(label);
    Object.assign(pen, { textAlign: "right", fillStyle: themed(refusal ? "bad" : "text") });
    pen.fillRect(across(time) - 1.5, -14, 1.5, height + 14);
    if (across(time) - width - 4 > free) pen.fillText(label, across(time) - 4, -9);
    free = across(time);
  }
}

function drawTimeline() {
  const holder = byId("timeline");
  const { lanes, spans, others } = run.timeline;
  const { latest, count } = run.resizes;
  byId("resizes").replaceChildren(...latest.map((line) => element("div", {}, `◆ ${line}`)), count > latest.length ? `and ${count - latest.length} earlier` : "");
  const instructions = numberedInstructions();
  listInstructions(instructions);
  if (!lanes.length) return holder.replaceChildren(placeholder("No trial has started."));
  byId("busy").textContent = `${percent(busyShare())} busy. ${others.length ? "Pale grey is idle, dark grey trials that are left out," : "Grey is idle,"} and red a trial that failed`;

  const pitch = Math.min(Math.max(480 / lanes.length, 1), 22);
  const height = lanes.length * pitch;
  const top = instructions.length ? 16 : 0;
  const { canvas, pen, width } = freshCanvas(holder, top + height + 24);
  pen.translate(0, top);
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
  markInstructions(pen, instructions, (time) => left + time * scale, height);
  pointAtTrials(canvas, (x, y) => {
    const [row, time] = [Math.floor((y - top) / pitch), (x - left) / scale];
    return run.byNumber.get(spans.find(([lane, start, end]) => lane === row && start <= time && time <= end)?.[3]);
  });
}
