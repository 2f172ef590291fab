// A button that asks Python for a text and saves it as a file.

function render({ model, el }) {
  const { label, name } = model.get("state");
  const button = add(el, "button", { className: "es-download", textContent: label });

  button.onclick = async () => {
    button.disabled = true;
    // Changes that the forms have yet to send belong in the file.
    while (document.querySelector('.es-form[aria-busy="true"]')) {
      await new Promise((resume) => setTimeout(resume, 20));
    }
    const { text } = await ask(model, {});
    const href = `data:application/octet-stream,${encodeURIComponent(text)}`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
    button.disabled = false;
  };
}

export default { render };
