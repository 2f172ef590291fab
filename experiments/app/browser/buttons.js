// Buttons. One whose answer has a content saves it as a file.

function save({ name, content }) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function render(el, part) {
  async function press(event, label) {
    if (event.detail > 1) return; // a double click presses once
    await settled();
    const answer = await part.ask({ label });
    if (answer.content) save(answer);
  }

  let laidOut;
  part.watch(({ actions = [] }) => {
    // Buttons are kept where they can be, since replacing one would lose a click on it.
    const layout = JSON.stringify(actions.map(({ label, beside }) => [label, beside]));
    if (layout !== laidOut) {
      laidOut = layout;
      el.replaceChildren();
      for (const { label, beside, help } of actions) {
        const row = beside.length ? add(el, "div", { className: "es-chosen" }) : el;
        for (const text of beside) add(row, "span", { textContent: text });
        const textContent = beside.length ? "×" : label;
        add(row, "button", { textContent, ariaLabel: label, title: help, onclick: (event) => press(event, label) });
      }
    }
    el.querySelectorAll("button").forEach((button, i) => (button.disabled = !actions[i].enabled));
  });
}
