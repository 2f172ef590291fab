// Put before each widget's own script. Text reaches the page only as text nodes.

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Call `draw(state)` once a screen refresh at most, when the state or the size has changed. */
function redrawn(model, element, draw) {
  let request = 0;
  const schedule = () => {
    request ||= requestAnimationFrame(() => {
      request = 0;
      if (element.clientWidth) draw(model.get("state"));
    });
  };
  model.on("change:state", schedule);
  new ResizeObserver(schedule).observe(element);
  return schedule;
}

/** Send a message to Python, and wait for its answer. */
function ask(model, message, buffers) {
  return new Promise((resolve) => {
    const answered = (answer) => {
      model.off("msg:custom", answered);
      resolve(answer);
    };
    model.on("msg:custom", answered);
    model.send(message, undefined, buffers);
  });
}

function floats(view) {
  return new Float32Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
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
    scaleBar(pixelsPerMicron) {
      const length = roundBelow(110 / pixelsPerMicron);
      bar.style.width = `${length * pixelsPerMicron}px`;
      bar.textContent = `${short(length)} µm`;
    },
  };
}

/** Let the wheel zoom `camera` about the pointer, a drag call `drag` and a double click go `home`. */
function navigate(row, camera, home, schedule, drag) {
  let pointer = null;
  row.onpointerdown = (event) => {
    row.setPointerCapture(event.pointerId);
    pointer = event;
  };
  row.onpointerup = row.onpointercancel = () => (pointer = null);
  row.onpointermove = (event) => {
    if (!pointer) return;
    drag(event, 0, event.clientX - pointer.clientX);
    drag(event, 1, event.clientY - pointer.clientY);
    pointer = event;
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
  row.ondblclick = () => {
    Object.assign(camera, home());
    schedule();
  };
}
