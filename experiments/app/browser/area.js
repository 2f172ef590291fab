// Lays out the boxes of one area of the page, and hands each part to its script.

function render({ model, el }) {
  const waiting = new Map();
  let serials = 0;
  model.on("msg:custom", ({ serial, answer }, [content] = []) => {
    waiting.get(serial)?.({ ...answer, content });
    waiting.delete(serial);
  });

  const part = (key) => ({
    /** Call `show(state)` now, and whenever the state changes. */
    watch(show) {
      model.on(`change:${key}`, () => show(model.get(key)));
      show(model.get(key));
    },
    /** Send a message to Python, and wait for its answer. */
    ask: (message, buffers) =>
      new Promise((resolve) => {
        waiting.set(++serials, resolve);
        model.send({ key, serial: serials, message }, undefined, buffers);
      }),
  });

  function build(parent, { classes, children, key, script }) {
    const box = add(parent, "div", { className: classes ?? `es-${script}` });
    if (script) SCRIPTS[script](box, part(key));
    else children.forEach((child) => build(box, child));
  }
  build(el, model.get("boxes"));
}

export default { render };
