// Two clouds of shaded balls under one camera. They are drawn pixel by pixel with a depth buffer,
// which is quick enough and needs no graphics card.

const home = () => ({ rows: [[0, 0, 1], [0, 1, 0], [1, 0, 0]], zoom: 1, shift: [0, 0] });

/** Turn the camera, whose rows are right, down and away in z, y, x, as if the ball were dragged. */
function turn(rows, axis, angle) {
  const [side, away] = [rows[axis], rows[2]];
  const [cosine, sine] = [Math.cos(angle), Math.sin(angle)];
  rows[axis] = side.map((value, i) => cosine * value - sine * away[i]);
  rows[2] = side.map((value, i) => sine * value + cosine * away[i]);
}

function paint(panel, cloud, camera, { reach, unit }) {
  const density = Math.min(Math.max(devicePixelRatio, 1.5), 2);
  panel.fit(density);
  const { width, height } = panel.canvas;
  if (panel.image?.width !== width || panel.image.height !== height) {
    panel.image = new ImageData(width, height);
    panel.depths = new Float32Array(width * height);
    panel.owners = new Int32Array(width * height);
  }
  const pixels = new Uint32Array(panel.image.data.buffer).fill(0xff1a120e);
  const depths = panel.depths.fill(Infinity);
  const owners = panel.owners.fill(-1);
  const balls = numbers(cloud.balls);
  const colours = new Uint8Array(cloud.colours.buffer, cloud.colours.byteOffset);
  const scale = (camera.zoom * Math.min(width, height)) / (2 * reach);
  const [right, down, away] = camera.rows.map((row) => row.map((value) => value * scale));
  const [left, top] = [width, height].map((side, i) => side / 2 + camera.shift[i] * density);
  for (let i = 0; i < balls.length / 4; i++) {
    const z = balls[4 * i], y = balls[4 * i + 1], x = balls[4 * i + 2];
    const column = left + right[0] * z + right[1] * y + right[2] * x;
    const row = top + down[0] * z + down[1] * y + down[2] * x;
    const depth = away[0] * z + away[1] * y + away[2] * x;
    const radius = Math.max(balls[4 * i + 3] * scale, 1), inverse = 1 / radius;
    const fog = Math.min(Math.max(0.8 - (0.4 * depth) / (reach * scale), 0.3), 1);
    const red = colours[3 * i] * fog, green = colours[3 * i + 1] * fog, blue = colours[3 * i + 2] * fog;
    const lastRow = Math.min(Math.floor(row + radius), height - 1);
    const firstColumn = Math.max(Math.ceil(column - radius), 0);
    const lastColumn = Math.min(Math.floor(column + radius), width - 1);
    for (let v = Math.max(Math.ceil(row - radius), 0); v <= lastRow; v++) {
      const dy = (v - row) * inverse;
      for (let u = firstColumn, at = v * width + u; u <= lastColumn; u++, at++) {
        const dx = (u - column) * inverse, squared = 1 - dx * dx - dy * dy;
        if (squared <= 0 || depth - radius >= depths[at]) continue;
        const dz = Math.sqrt(squared);
        if (depth - dz * radius >= depths[at]) continue;
        depths[at] = depth - dz * radius;
        owners[at] = i;
        const light = 0.42 + 0.58 * Math.max(0.83 * dz - 0.35 * dx - 0.43 * dy, 0);
        pixels[at] = 0xff000000 | ((blue * light) << 16) | ((green * light) << 8) | (red * light);
      }
    }
  }
  panel.canvas.getContext("2d").putImageData(panel.image, 0, 0);
  Object.assign(panel, { cloud, density });
  panel.title.textContent = cloud.title;
  panel.scaleBar(scale / density, unit);
  const [across, along] = camera.rows;
  panel.axes(Object.fromEntries([..."zyx"].map((name, i) => [name, [across[i], along[i]]])), density);
}

/** Return the ball that is drawn nearest to the pointer, within a few pixels, or -1. */
function ballAt(event, { box, canvas, owners, density }) {
  const { x, y } = box.getBoundingClientRect();
  const [column, row] = [event.clientX - x, event.clientY - y].map((at) => Math.round(at * density));
  const slack = Math.round(3 * density);
  let [ball, least] = [-1, Infinity];
  for (let v = row - slack; v <= row + slack; v++) {
    for (let u = column - slack; u <= column + slack; u++) {
      const [owner, distance] = [owners[v * canvas.width + u], Math.hypot(u - column, v - row)];
      if (owner >= 0 && distance < least) [ball, least] = [owner, distance];
    }
  }
  return ball;
}

function render(el, part) {
  addView(el, part, {
    home,
    hint: "Drag to turn, shift-drag to move, scroll to zoom",
    draw(state, panels, camera) {
      for (const panel of panels) panel.box.hidden = false;
      state.clouds.forEach((cloud, i) => paint(panels[i], cloud, camera, state));
    },
    drag(camera, event, axis, moved) {
      if (event.shiftKey) camera.shift[axis] += moved;
      else turn(camera.rows, axis, moved / 130);
    },
    click(event, panel, cloud) {
      const ball = ballAt(event, panel);
      if (ball < 0) return false;
      const id = numbers(panel.cloud.ids, Float64Array)[ball];
      const position = [...numbers(panel.cloud.balls).subarray(4 * ball, 4 * ball + 3)];
      settled().then(() => part.ask({ cloud, id, position }));
      return true;
    },
  });
}
