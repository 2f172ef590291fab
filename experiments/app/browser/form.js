// Labelled controls. They send the text as it was typed, since browsers misread boxes of the type
// "number", and always end up showing what Python accepted or refused.

function addControl({ name, kind, live, slider, takes }, submit) {
  const root = document.createElement("div");
  const row = add(root, "label", { className: "es-control" });
  const title = add(row, "span");
  const type = kind === "switch" ? "checkbox" : "text";
  const input = kind === "choice" ? add(row, "select") : add(row, "input", { type, autocomplete: "off", spellcheck: false });
  const range = slider.length ? add(row, "input", { type: "range", tabIndex: -1, ariaHidden: true }) : null;
  const reason = add(row, "i");
  const refusal = add(root, "div", { className: "es-refusal", role: "alert" });
  const cause = add(refusal, "span");
  const dismiss = add(refusal, "button", { textContent: "×", title: "Back to the value in force" });
  if (takes.length) {
    const list = add(root, "datalist", { id: `es-list-${crypto.getRandomValues(new Uint32Array(1))}` });
    list.append(...takes.map((setting) => new Option(`${setting}=`)));
    input.setAttribute("list", list.id);
  }
  let [editing, listed] = [false, ""];

  function revert() {
    editing = false;
    submit({ name });
  }
  dismiss.onclick = revert;
  input.addEventListener("keydown", (event) => event.key === "Escape" && revert());
  input.oninput = () => (editing = true);
  input.onblur = () => (editing = false);
  input.onchange = () => {
    if (takes.length && input.value.endsWith("=")) return; // a name from the list awaits its value
    editing = false;
    submit({ name, text: kind === "switch" ? String(input.checked) : input.value });
  };
  if (range) {
    range.onpointerdown = () => (editing = true);
    range.onpointerup = range.onpointercancel = () => (editing = false);
    range.oninput = () => {
      input.value = slider[range.value];
      if (live) submit({ name, text: input.value });
    };
    range.onchange = input.onchange;
  }

  function show(control) {
    const { label, text, inert, choices } = control;
    [title.textContent, input.ariaLabel, row.title] = [label, label, control.help];
    [reason.textContent, input.disabled] = [inert, Boolean(inert)];
    row.classList.toggle("es-inert", Boolean(inert));
    [cause.textContent, refusal.hidden] = [control.refusal ?? "", !control.refusal];
    [input.ariaInvalid, dismiss.ariaLabel] = [Boolean(control.refusal), `Dismiss the entry in ${label}`];
    if (kind !== "choice") input.placeholder = control.placeholder;
    else if (listed !== JSON.stringify(choices)) {
      listed = JSON.stringify(choices);
      input.replaceChildren(...choices.map(([value, shown]) => new Option(shown, value)));
    }
    slider = control.slider;
    if (range) range.max = slider.length - 1;
    if (editing) return;
    if (kind === "switch") input.checked = text === "true";
    else input.value = text;
    if (range) {
      const distances = slider.map((stop) => Math.abs(stop - (Number(text) || 0)));
      range.value = distances.reduce((best, distance, i) => (distance < distances[best] ? i : best), 0);
      range.classList.toggle("es-auto", !text);
    }
  }
  return { root, show };
}

function render(el, part) {
  const [waiting, made] = [new Map(), new Map()];
  let [sending, controls] = [false, []];

  /** One entry is sent at a time, so a slider that is dragged skips to its latest value. */
  async function submit(entry) {
    waiting.set(entry.name, entry);
    if (sending) return;
    el.ariaBusy = sending = true;
    for (const [name, entry] of waiting) {
      waiting.delete(name);
      await part.ask(entry);
    }
    el.ariaBusy = sending = false;
    update();
  }

  function update() {
    if (sending) return;
    for (const control of controls) {
      if (!made.has(control.name)) made.set(control.name, addControl(control, submit));
      made.get(control.name).show(control);
    }
    const roots = controls.map(({ name }) => made.get(name).root);
    if (roots.length !== el.children.length || roots.some((root, i) => root !== el.children[i])) {
      el.replaceChildren(...roots);
    }
  }

  part.watch((state) => {
    controls = state.controls ?? [];
    update();
  });
}
