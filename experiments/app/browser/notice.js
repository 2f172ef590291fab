// A message that floats over the page, so that nothing moves.

function render({ model, el }) {
  const busy = add(el, "div", { className: "es-notice es-busy", role: "status" });
  const alert = add(el, "div", { className: "es-notice es-error", role: "alert" });
  const text = add(alert, "span");
  add(alert, "button", { textContent: "×", ariaLabel: "Close", onclick: () => (alert.hidden = true) });
  function update() {
    const { doing, error } = model.get("state");
    [busy.hidden, alert.hidden] = [!doing, !error];
    busy.textContent = `${doing}…`;
    text.textContent = error ?? "";
  }
  model.on("change:state", update);
  update();
}

export default { render };
