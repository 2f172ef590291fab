// Tells Python which tab of the browser this is. The key lasts through reloads.

function render({ model }) {
  sessionStorage.embryosim ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  model.send({ key: sessionStorage.embryosim });
}

export default { render };
