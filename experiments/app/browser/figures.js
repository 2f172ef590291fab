// A row of large figures, each with its meaning.

function render(el, part) {
  part.watch(({ text, figures = [] }) => {
    el.replaceChildren();
    if (text) add(el, "p", { textContent: text });
    for (const figure of figures) {
      const tile = add(el, "div", { className: "es-figure" });
      add(tile, "span", { textContent: `${figure.name} ` });
      add(tile, "b", { textContent: figure.value });
      add(tile, "small", { textContent: figure.text });
    }
  });
}
