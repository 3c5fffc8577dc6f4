// Steering the run from the live page. src/cli/controls.cpp takes the instructions.

const LIMIT_LABELS = { "max-concurrent": "Trials at once", samples: "Samples", "time-budget": "Time budget", "use-gpus": "GPUs" };
// The fields that the forms were built for. New data must not take away what is being typed.
let fieldsBuilt = null;

// Shows the answer in `output`, and returns whether the instruction was taken.
async function instruct(instruction, output, buttons) {
  Object.assign(output, { textContent: "Sending…", className: "" });
  for (const button of buttons) button.disabled = true;
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...instruction, run: run.controls.run }) };
  const { refused, message } = await fetched("steer", {}, request).catch((error) => ({ message: error.message }));
  for (const button of buttons) button.disabled = false;
  const prefix = refused === undefined ? "It could not be sent: " : refused ? "Refused: " : "";
  Object.assign(output, { textContent: prefix + message, className: refused === false ? "taken" : "refused" });
  return refused === false;
}

const field = (label, name) => element("label", {}, element("span", { className: "label", title: label }, label), element("input", { name, autocomplete: "off", spellcheck: false }));
const inputsOf = (form) => [...form.querySelectorAll("input")];
const filledIn = (form) => inputsOf(form).filter((input) => input.value.trim()).map((input) => [input.name, input.value.trim()]);

// `optionFor` turns a filled field into an option of the command.
function buildForm(id, fields, command, optionFor) {
  const form = byId(id);
  form.hidden = !fields.length;
  form.querySelector(".fields").replaceChildren(...fields);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const taken = await instruct({ command, options: filledIn(form).map(optionFor) }, form.querySelector("output"), [form.querySelector("button")]);
    if (taken) for (const input of inputsOf(form)) input.value = "";
  };
}

function buildForms({ parameters, limits }) {
  const asParameter = ([name, value]) => ["param", `${name}=${value}`];
  // No parameter's field has an empty name.
  buildForm("add", [...parameters.map(({ name }) => field(name, name)), field("Go on from trial", "")], "add",
    (filled) => (filled[0] ? asParameter(filled) : ["from", filled[1]]));
  buildForm("domains", parameters.filter((it) => !it.is_branch).map(({ name }) => field(name, name)), "set", asParameter);
  buildForm("limits", Object.keys(limits).map((name) => field(LIMIT_LABELS[name], name)), "set", (filled) => filled);
}

function drawControls() {
  const { controls } = run;
  byId("controls").hidden = !controls;
  if (!controls) return;
  byId("controls-note").textContent = run.summary.state === "running"
    ? "Click a trial to stop, pause or continue it"
    : "No driver is running, so changes apply at the next resume";
  const fields = JSON.stringify([controls.parameters.map(({ name }) => name), Object.keys(controls.limits)]);
  if (fields !== fieldsBuilt) buildForms(controls);
  fieldsBuilt = fields;
  const domains = new Map(controls.parameters.map(({ name, domain }) => [name, domain]));
  for (const input of inputsOf(byId("add"))) input.placeholder = domains.get(input.name) ?? "a number, an id or best";
  for (const input of inputsOf(byId("domains"))) input.placeholder = domains.get(input.name);
  for (const input of inputsOf(byId("limits"))) input.placeholder = controls.limits[input.name];
}

// The run knows what a trial can be told, and says why if it cannot.
function controlsOfTrial(trial, canGoOn) {
  const output = element("output", {});
  const buttons = [["Stop", "stop"], ["Pause", "pause"], ["Continue", "continue"]].map(([label, command]) => (
    element("button", { onclick: () => instruct({ command, trial: trial.number }, output, buttons) }, label)
  ));
  const goOn = () => {
    byId("details").close();
    byId("controls").open = true;
    const inputs = inputsOf(byId("add"));
    inputs.at(-1).value = trial.id;
    inputs[0].focus();
  };
  return element("div", { className: "trial-controls" }, buttons, canGoOn && element("button", { onclick: goOn }, "New trial from this one…"), output);
}
