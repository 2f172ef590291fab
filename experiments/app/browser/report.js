// A line of text, perhaps with a progress bar and a list of facts.

function render({ model, el }) {
  const root = add(el, "div", { className: "es-report" });
  const bar = add(root, "progress", { max: 100 });
  const line = add(root, "p");
  const list = add(root, "dl");
  function update() {
    const { text = "", percent, facts = {}, working } = model.get("state");
    Object.assign(bar, { hidden: percent === undefined, value: percent ?? 0 });
    line.textContent = working ? `${text}: ${percent}%` : text;
    list.replaceChildren();
    for (const [name, value] of Object.entries(facts)) {
      add(list, "dt", { textContent: name });
      add(list, "dd", { textContent: value });
    }
  }
  model.on("change:state", update);
  update();
}

export default { render };
