// Put before the scripts of the parts. Text reaches the page only as text nodes.

/** The `render(el, part)` of each script, by its name. */
const SCRIPTS = {};

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Wait until Python has taken in all entries, so that what follows acts on them. */
async function settled() {
  while (document.querySelector('.es-form[aria-busy="true"]')) {
    await new Promise((resume) => setTimeout(resume, 20));
  }
}

/** Call `draw(state)` once a screen refresh at most, when the state or the size has changed. */
function redrawn(part, element, draw) {
  let [request, state] = [0, {}];
  const schedule = () => {
    request ||= requestAnimationFrame(() => {
      request = 0;
      if (element.clientWidth) draw(state);
    });
  };
  part.watch((latest) => {
    state = latest;
    schedule();
  });
  new ResizeObserver(schedule).observe(element);
  return schedule;
}

function numbers(view, Type = Float32Array) {
  return new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

/** The largest of 1, 2, 5, 10, 20 and so on that is at most `value`. */
function roundBelow(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((digit) => digit * power <= value) ?? 1);
}

function short(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

/** A dark panel with a canvas, a title and a scale bar. */
function addPanel(parent) {
  const box = add(parent, "div", { className: "es-panel" });
  const canvas = add(box, "canvas");
  const title = add(box, "div", { className: "es-title" });
  const bar = add(box, "div", { className: "es-bar" });
  return {
    box,
    canvas,
    title,
    /** Size the canvas to the panel, at `density` pixels for each of the page's. */
    fit(density) {
      const [width, height] = [box.clientWidth, box.clientHeight].map((side) =>
        Math.max(Math.round(side * density), 1),
      );
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    },
    scaleBar(pixelsPerUnit, unit) {
      const length = roundBelow(110 / pixelsPerUnit);
      bar.style.setProperty("--length", `${length * pixelsPerUnit}px`);
      bar.textContent = `${short(length)} ${unit}`;
    },
    /** Draw each axis along its direction on the screen, given as [right, down] by its name. */
    axes(directions, density) {
      const context = canvas.getContext("2d");
      context.save();
      context.scale(density, density);
      context.translate(42, box.clientHeight - 42);
      Object.assign(context, { font: "bold 12px sans-serif", textAlign: "center", textBaseline: "middle" });
      Object.assign(context, { lineWidth: 2, shadowColor: "black", shadowBlur: 3 });
      for (const [name, [right, down]] of Object.entries(directions)) {
        context.strokeStyle = context.fillStyle = { x: "#ff7b72", y: "#56d364", z: "#79c0ff" }[name];
        context.stroke(new Path2D(`M0 0L${24 * right} ${24 * down}`));
        const isEndOn = Math.hypot(right, down) < 0.2;
        context.fillText(name, ...(isEndOn ? [-7, -7] : [32 * right, 32 * down]));
      }
      context.restore();
      canvas.ariaLabel = `Axes: ${Object.keys(directions).join(", ")}`;
    },
  };
}

/**
 * Two panels under one camera, with a caption and a legend. `draw(state, panels, camera)` paints them.
 *
 * The wheel zooms about the pointer, a drag calls `drag`, and a double click or a new `subject`
 * takes the camera `home`. `click(event, panel, its number)` says whether it hit anything.
 */
function addView(el, part, { home, hint, draw, drag, click = () => false }) {
  const row = add(el, "div", { className: "es-panels", title: hint });
  const panels = [addPanel(row), addPanel(row)];
  const message = add(row, "p", { className: "es-message" });
  const line = add(el, "div", { className: "es-caption" });
  const camera = home();
  let [subject, pointer, travelled, hit] = [undefined, null, 0, false];

  const schedule = redrawn(part, row, async (state) => {
    const isEmpty = !(state.clouds ?? state.pictures);
    Object.assign(message, { hidden: !isEmpty, role: state.error ? "alert" : "status" });
    message.textContent = isEmpty ? (state.error ?? state.text ?? "Working…") : "";
    if (isEmpty) panels.forEach(({ box }) => (box.hidden = true));
    else {
      if (subject !== state.subject) Object.assign(camera, home());
      subject = state.subject;
      if ((await draw(state, panels, camera)) === "overtaken") return;
    }
    line.replaceChildren();
    add(line, "b", { className: "es-status", textContent: state.caption ?? "", hidden: !state.caption });
    for (const { low, stops, high, text } of state.legend ?? []) {
      const item = add(line, "span", { className: "es-key", textContent: low ?? "" });
      if (stops) {
        const bar = add(item, "span", { className: stops[1] ? "es-ramp" : "es-swatch" });
        bar.style.background = stops[1] ? `linear-gradient(to right, ${stops})` : stops[0];
      }
      item.append([high, text].filter(Boolean).join(" "));
    }
    if (!isEmpty) add(line, "span", { className: "es-hint", textContent: hint });
  });

  row.onpointerdown = (event) => {
    [pointer, travelled] = [event, 0];
    event.target.setPointerCapture(event.pointerId);
  };
  row.onpointerup = row.onpointercancel = () => (pointer = null);
  row.onpointermove = (event) => {
    if (!pointer) return;
    const moved = [event.clientX - pointer.clientX, event.clientY - pointer.clientY];
    moved.forEach((distance, axis) => drag(camera, event, axis, distance));
    [pointer, travelled] = [event, travelled + Math.hypot(...moved)];
    schedule();
  };
  row.onclick = (event) => {
    const number = panels.findIndex(({ box }) => box.contains(event.target));
    if (event.detail < 2) hit = number >= 0 && travelled < 4 && click(event, panels[number], number);
  };
  row.ondblclick = () => {
    if (!hit) Object.assign(camera, home());
    schedule();
  };
  row.onwheel = (event) => {
    event.preventDefault();
    const { x, y, width, height } = (event.target.closest(".es-panel") ?? row).getBoundingClientRect();
    const at = [event.clientX - x - width / 2, event.clientY - y - height / 2];
    const zoom = Math.min(Math.max(camera.zoom * Math.exp(-event.deltaY / 600), 0.2), 30);
    camera.shift = camera.shift.map((shift, i) => at[i] + ((shift - at[i]) * zoom) / camera.zoom);
    camera.zoom = zoom;
    schedule();
  };
}
