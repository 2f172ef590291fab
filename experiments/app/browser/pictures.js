// Pictures side by side at one scale, with the rims of candidates on them.

const home = () => ({ zoom: 1, shift: [0, 0] });

function stroke(context, view, points, [left, top, width, height]) {
  const rims = floats(view);
  context.beginPath();
  for (let start = 0; start < rims.length; start += 2 * points) {
    for (let i = 0; i <= points; i++) {
      const at = start + 2 * (i % points);
      context[i ? "lineTo" : "moveTo"](left + rims[at + 1] * width, top + rims[at] * height);
    }
  }
  context.stroke();
}

function paint(panel, { title, size, rings }, bitmap, scale, shift) {
  panel.fit(devicePixelRatio);
  const { canvas } = panel;
  const context = canvas.getContext("2d");
  const [height, width] = size.map((side) => side * scale * devicePixelRatio);
  const [right, down] = shift.map((moved) => moved * devicePixelRatio);
  const box = [(canvas.width - width) / 2 + right, (canvas.height - height) / 2 + down, width, height];
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingEnabled = width < 2 * bitmap.width;
  context.drawImage(bitmap, ...box);
  bitmap.close();
  if (rings) {
    Object.assign(context, { strokeStyle: "#ff9f4399", lineWidth: devicePixelRatio });
    stroke(context, rings.rejected, rings.points, box);
    Object.assign(context, { strokeStyle: "#3dff8b", lineWidth: 1.6 * devicePixelRatio });
    stroke(context, rings.chosen, rings.points, box);
  }
  panel.title.textContent = title;
  panel.scaleBar(scale);
}

function render({ model, el }) {
  const root = add(el, "div", { className: "es-view" });
  const row = add(root, "div", { className: "es-panels" });
  const panels = [addPanel(row), addPanel(row)];
  const line = add(root, "div", { className: "es-caption" });
  const text = add(line, "span", { className: "es-status", textContent: "Filming…" });
  add(line, "span", { className: "es-hint", textContent: "Scroll to zoom, drag to move" });
  const camera = home();
  let [begun, shown] = [0, 0];

  const schedule = redrawn(model, row, async ({ pictures, caption }) => {
    if (!pictures) return;
    const turn = ++begun;
    const bitmaps = await Promise.all(pictures.map(({ png }) => createImageBitmap(new Blob([png]))));
    if (turn < shown) return;
    shown = turn;
    panels.forEach((panel, i) => (panel.box.hidden = i >= pictures.length));
    const { clientHeight, clientWidth } = panels[0].box;
    const scale = Math.min(...pictures.flatMap(({ size }) => [clientHeight / size[0], clientWidth / size[1]]));
    pictures.forEach((picture, i) => paint(panels[i], picture, bitmaps[i], scale * camera.zoom, camera.shift));
    text.textContent = caption;
  });
  navigate(row, camera, home, schedule, (_, axis, moved) => (camera.shift[axis] += moved));
}

export default { render };
