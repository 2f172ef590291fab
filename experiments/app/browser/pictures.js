// Pictures side by side at one scale, with rings on them.

const home = () => ({ zoom: 1, shift: [0, 0] });

function stroke(context, ring, [left, top, width, height]) {
  const [rims, points] = [numbers(ring.rims), ring.points];
  Object.assign(context, { strokeStyle: ring.colour, lineWidth: ring.width * devicePixelRatio });
  context.beginPath();
  for (let start = 0; start < rims.length; start += 2 * points) {
    for (let i = 0; i <= points; i++) {
      const at = start + 2 * (i % points);
      context[i ? "lineTo" : "moveTo"](left + rims[at + 1] * width, top + rims[at] * height);
    }
  }
  context.stroke();
}

function paint(panel, { title, size, unit, axes, rings = [] }, bitmap, scale, shift) {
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
  for (const ring of rings) stroke(context, ring, box);
  panel.title.textContent = title;
  panel.scaleBar(scale, unit);
  panel.axes({ [axes[0]]: [0, 1], [axes[1]]: [1, 0] }, devicePixelRatio);
}

function render(el, part) {
  let [begun, shown] = [0, 0];
  part.watch(({ pictures }) => pictures || (shown = ++begun));
  addView(el, part, {
    home,
    hint: "Scroll to zoom, drag to move",
    async draw({ pictures }, panels, { zoom, shift }) {
      const turn = ++begun;
      const bitmaps = await Promise.all(pictures.map(({ png }) => createImageBitmap(new Blob([png]))));
      if (turn < shown) return "overtaken";
      shown = turn;
      panels.forEach((panel, i) => (panel.box.hidden = i >= pictures.length));
      const { clientHeight, clientWidth } = panels[0].box;
      const scale = Math.min(...pictures.flatMap(({ size }) => [clientHeight / size[0], clientWidth / size[1]]));
      pictures.forEach((picture, i) => paint(panels[i], picture, bitmaps[i], scale * zoom, shift));
    },
    drag: (camera, _, axis, moved) => (camera.shift[axis] += moved),
  });
}
