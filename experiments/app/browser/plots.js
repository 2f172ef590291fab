// A row of small line charts.

const COLOURS = ["#1e88e5", "#f08c00", "#2f9e44"];
const INK = "#80868e"; // legible in both themes

function ticks(low, high, least = 0) {
  const step = Math.max(roundBelow((high - low) / 2.5), least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function paint(canvas, lines, [first, last], unit) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const values = lines.flatMap(({ points }) => points.map((point) => point[1]));
  const low = 1.05 * Math.min(0, ...values);
  const high = 1.05 * Math.max(0, ...values) || (low ? 0 : 1);
  last = Math.max(last, first + 1);
  const x = (value) => 48 + ((value - first) / (last - first)) * (width - 62);
  const y = (value) => height - 20 - ((value - low) / (high - low)) * (height - 28);

  Object.assign(context, { font: "11px Roboto, sans-serif", textAlign: "right", textBaseline: "middle" });
  for (const tick of ticks(low, high)) {
    context.fillStyle = `${INK}33`;
    context.fillRect(x(first), Math.round(y(tick)), x(last) - x(first), 1);
    context.fillStyle = INK;
    context.fillText(short(tick), x(first) - 6, y(tick));
  }
  context.fillText(unit, x(first) - 12, height - 7);
  context.textAlign = "center";
  for (const tick of ticks(first, last, 1)) context.fillText(tick, x(tick), height - 7);

  Object.assign(context, { lineJoin: "round", lineCap: "round" });
  for (const [i, { points, wide }] of [...lines.entries()].reverse()) {
    Object.assign(context, { strokeStyle: COLOURS[i] + (wide ? "88" : ""), lineWidth: wide ? 5 : 1.8 });
    context.beginPath();
    if (points.length === 1) context.arc(x(points[0][0]), y(points[0][1]), 1.5, 0, 2 * Math.PI);
    else for (const [along, value] of points) context.lineTo(x(along), y(value));
    context.stroke();
  }
}

function render(row, part) {
  redrawn(part, row, ({ charts = [], span, unit }) => {
    if (!charts.length) row.replaceChildren();
    while (row.children.length < charts.length) {
      const box = add(row, "div");
      add(box, "div");
      add(box, "canvas");
    }
    charts.forEach(({ title, lines }, number) => {
      const [heading, canvas] = row.children[number].children;
      heading.replaceChildren();
      add(heading, "b", { textContent: title });
      lines.forEach(({ name }, i) => (add(heading, "span", { textContent: name }).style.color = COLOURS[i]));
      paint(canvas, lines, span, unit);
    });
  });
}
