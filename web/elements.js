// Building elements and writing numbers. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const CANVAS_FONT = `11px ${getComputedStyle(document.body).fontFamily}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const placeholder = (message) => element("div", { className: "empty" }, message);

function shown(value) {
  if (value === null || value === undefined) return "";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e9) return String(value);
  if (size < 1e-3 || size >= 1e6) return value.toExponential(2).replace(/\.?0+e/, "e");
  return String(Number(value.toPrecision(4)));
}

function duration(seconds) {
  if (seconds === null) return "";
  if (seconds > 0 && seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Number((seconds / 60).toFixed(1))} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

const counted = (count) => count.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const clipped = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

// From the best trial, at 0, to the worst.
function rankColour(rank, opacity = 1) {
  if (rank === null) return `rgb(150 156 170 / ${opacity})`;
  const stops = [[99, 82, 255], [36, 150, 230], [32, 190, 170], [160, 200, 110], [245, 190, 80]];
  const along = Math.min(rank, 0.999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(along));
  return `rgb(${from.map((part, at) => Math.round(part + (to[at] - part) * (along % 1))).join(" ")} / ${opacity})`;
}

// Fills the holder's width, sharply on any screen.
function freshCanvas(holder, height) {
  const width = holder.clientWidth;
  const canvas = element("canvas", { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  holder.replaceChildren(canvas);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = CANVAS_FONT;
  return { canvas, pen, width };
}

// `trialAt(x, y)` names the trial under the pointer, which gets a tip and opens on a click.
function pointAtTrials(target, trialAt) {
  const tip = byId("tip");
  let pressedAt = 0;
  target.addEventListener("pointermove", (event) => {
    const trial = event.buttons ? null : trialAt(event.offsetX, event.offsetY);
    tip.hidden = !trial;
    target.style.cursor = trial ? "pointer" : "";
    if (!trial) return;
    const columns = [...run.metricColumns.slice(0, 2), ...parametersOf(trial).slice(0, 8)];
    tip.textContent = [trial.id, ...columns.map((column) => `${column.name}: ${shown(column.of(trial))}`)].join("\n");
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  });
  target.addEventListener("pointerleave", () => (tip.hidden = true));
  target.addEventListener("pointerdown", (event) => (pressedAt = event.clientX + event.clientY));
  target.addEventListener("pointerup", (event) => {
    const isClick = Math.abs(event.clientX + event.clientY - pressedAt) < 3;
    const trial = isClick && trialAt(event.offsetX, event.offsetY);
    if (trial) openDetails(trial);
  });
}
