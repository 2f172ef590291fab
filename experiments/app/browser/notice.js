// A message that floats over the page, so that nothing moves.

function render(el, part) {
  const busy = add(el, "div", { className: "es-float es-busy", role: "status" });
  const alert = add(el, "div", { className: "es-float es-error", role: "alert" });
  const text = add(alert, "span");
  add(alert, "button", { textContent: "×", ariaLabel: "Close", onclick: () => (alert.hidden = true) });
  part.watch(({ doing, error }) => {
    [busy.hidden, alert.hidden] = [!doing, !error];
    busy.textContent = doing ? `${doing}…` : "";
    text.textContent = error ?? "";
  });
}
