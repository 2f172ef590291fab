// A button that also takes dropped files, and sends them in pieces.

const PIECE = 4 << 20;

function render({ model, el }) {
  const { label } = model.get("state");
  const box = add(el, "label", { className: "es-picker" });
  const text = add(box, "span");
  const input = add(box, "input", { type: "file", multiple: true, ariaLabel: label });

  async function send(files) {
    const size = files.reduce((sum, file) => sum + file.size, 0);
    if (!(await ask(model, { names: files.map((file) => file.name), size })).accepted) return;
    let sent = 0;
    for (const [number, file] of files.entries()) {
      for (let start = 0; start < file.size; start += PIECE) {
        text.textContent = `Copying: ${Math.floor((100 * sent) / size)}%`;
        const piece = await file.slice(start, start + PIECE).arrayBuffer();
        if (!(await ask(model, { file: number }, [piece])).accepted) return;
        sent += piece.byteLength;
      }
    }
    await ask(model, { done: true });
  }

  function rest() {
    Object.assign(input, { value: "", disabled: false });
    text.textContent = `${label}, or drop here`;
  }

  input.onchange = async () => {
    const files = [...input.files];
    input.disabled = true;
    try {
      if (files.length) await send(files);
    } catch (error) {
      await ask(model, { failure: `The browser cannot read the file: ${error.message}` });
    }
    rest();
  };
  rest();
}

export default { render };
