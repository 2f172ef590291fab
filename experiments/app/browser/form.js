// Labelled controls. They always end up showing what Python accepted.

function addControl(root, control, submit) {
  const { label, kind, slider, live, help = "" } = control;
  const row = add(root, "label", { className: "es-control", title: help });
  add(row, "span", { textContent: label });
  const range = slider && Object.assign(document.createElement("input"), { type: "range", tabIndex: -1 });
  const type = { switch: "checkbox", number: "number", text: "text" }[kind];
  const input = type ? add(row, "input", { type, step: "any", placeholder: "auto" }) : add(row, "select");
  input.ariaLabel = label;
  let editing = false;

  input.oninput = () => (editing = true);
  input.onblur = () => (editing = false);
  input.onchange = () => {
    editing = false;
    if (kind === "switch") submit(input.checked);
    else if (!input.value.trim()) submit(null);
    else submit(kind === "number" ? input.valueAsNumber : input.value.trim());
  };
  if (range) {
    [range.min, range.max, range.step] = slider;
    row.append(range);
    range.onpointerdown = () => (editing = true);
    range.onpointerup = range.onpointercancel = () => (editing = false);
    range.oninput = () => {
      input.value = range.value;
      if (live) submit(range.valueAsNumber);
    };
    range.onchange = input.onchange;
  }

  let listed;
  return (value, choices = control.choices) => {
    if (kind === "choice" && listed !== JSON.stringify(choices)) {
      listed = JSON.stringify(choices);
      const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
      const prompt = Object.assign(new Option("apply…", ""), { hidden: true });
      input.replaceChildren(prompt, ...pairs.map(([key, text]) => new Option(text, key)));
    }
    if (editing) return;
    if (kind === "switch") input.checked = value;
    else input.value = value ?? "";
    if (range) {
      range.value = value ?? range.min;
      range.classList.toggle("es-auto", value === null);
    }
  };
}

function render({ model, el }) {
  const root = add(el, "div", { className: "es-form" });
  const waiting = new Map();
  let sending = false;

  async function submit(name, value) {
    waiting.set(name, value);
    if (sending) return;
    root.ariaBusy = sending = true;
    for (const [name, value] of waiting) {
      waiting.delete(name);
      await ask(model, { name, value });
    }
    root.ariaBusy = sending = false;
    update();
  }

  const setters = model.get("state").controls.map((control) => [
    control.name,
    addControl(root, control, (value) => submit(control.name, value)),
  ]);
  function update() {
    const { values, choices } = model.get("state");
    if (!sending) for (const [name, set] of setters) set(values[name] ?? null, choices?.[name]);
  }
  model.on("change:state", update);
  update();
}

export default { render };
