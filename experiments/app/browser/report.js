// A line of text, perhaps with a progress bar, a link, a list of facts and remarks.

function render(el, part) {
  part.watch(({ text, error, percent, link, facts = [], items = [] }) => {
    el.replaceChildren();
    if (percent !== undefined) add(el, "progress", { max: 100, value: percent });
    if (error) add(el, "p", { textContent: error, role: "alert" });
    if (text) add(el, "p", { textContent: `${text} ` });
    if (link) add(el.lastChild, "a", { href: link, target: "_blank", textContent: "Open the report" });
    const list = add(el, "dl");
    for (const [name, value] of Array.isArray(facts) ? facts : Object.entries(facts)) {
      add(list, "dt", { textContent: name });
      add(list, "dd", { textContent: value });
    }
    for (const item of items) add(el, "p", { textContent: item, className: "es-remark" });
  });
}
