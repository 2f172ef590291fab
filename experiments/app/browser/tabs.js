// The bar of tabs. Boxes of the other tabs are hidden, so that they come back as they were left.

function render(el, part) {
  el.role = "tablist";
  const style = add(document.head, "style");
  part.watch(({ names, open }) => {
    for (const name of el.children.length ? [] : names) {
      add(el, "button", { role: "tab", textContent: name, onclick: () => settled().then(() => part.ask({ open: name })) });
    }
    for (const tab of el.children) tab.ariaSelected = tab.textContent === open;
    style.textContent = `.es-switched:not(.es-on-${open}) { display: none !important; }`;
  });
}
