// A button that also takes dropped files, and sends them in pieces.

const PIECE = 4 << 20;

function render(el, part) {
  const box = add(el, "label", { className: "es-picker" });
  const text = add(box, "span");
  const input = add(box, "input", { type: "file", multiple: true });
  const chosen = add(el, "div", { className: "es-chosen" });
  const name = add(chosen, "span");
  const close = add(chosen, "button", { textContent: "×", onclick: () => part.ask({}) });

  async function send(files) {
    const size = files.reduce((sum, file) => sum + file.size, 0);
    if (!(await part.ask({ names: files.map((file) => file.name), size })).accepted) return;
    let sent = 0;
    for (const [number, file] of files.entries()) {
      for (let start = 0; start < file.size; start += PIECE) {
        text.textContent = `Copying: ${Math.floor((100 * sent) / size)}%`;
        const piece = await file.slice(start, start + PIECE).arrayBuffer();
        if (!(await part.ask({ file: number }, [piece])).accepted) return;
        sent += piece.byteLength;
      }
    }
    await part.ask({ done: true });
  }

  function rest() {
    Object.assign(input, { value: "", disabled: false });
    text.textContent = `${input.ariaLabel}, or drop here`;
  }

  input.onchange = async () => {
    const files = [...input.files];
    input.disabled = true;
    try {
      if (files.length) await send(files);
    } catch (error) {
      await part.ask({ failure: `The browser cannot read the file: ${error.message}` });
    }
    rest();
  };
  part.watch((state) => {
    [input.ariaLabel, close.ariaLabel] = [state.label, `Close ${state.chosen}`];
    [name.textContent, chosen.hidden] = [state.chosen, !state.chosen];
    if (!input.disabled) rest();
  });
}
