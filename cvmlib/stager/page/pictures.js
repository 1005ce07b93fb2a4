// The film and its close-up. Every place is in the film's pixels, facing as in its file.

// Each vertebra's points: the lower border from back to front, then the upper back and front.
function vertebrae(points) {
  return [points.slice(0, 3), points.slice(3, 8), points.slice(8)];
}

function bitmap({ place: [x, y, width, height], jpeg }) {
  const href = `data:image/jpeg;base64,${jpeg}`;
  return svg("image", { class: "bitmap", href, x, y, width, height, preserveAspectRatio: "none" });
}

function tracing({ points }, unit) {
  const outlines = vertebrae(points).map(([back, deepest, front, upperBack, upperFront]) => {
    // This control point takes the curve through the deepest point.
    const control = deepest.map((value, axis) => 2 * value - (back[axis] + front[axis]) / 2);
    const body = upperBack ? `L${upperFront} L${upperBack} Z` : "";
    return svg("path", { d: `M${back} Q${control} ${front} ${body}` });
  });
  const dots = points.map(([cx, cy]) => svg("circle", { cx, cy, r: 0.6 * unit }));
  return svg("g", { class: "tracing" }, ...outlines, ...dots);
}

// Grad-CAM, laid on the box that the network read.
function attention({ attention: map, box: [topLeft, bottomLeft, , topRight] }) {
  const canvas = html("canvas", { width: map[0].length, height: map.length });
  const pixels = new Uint8ClampedArray(map.flat().flatMap((value) => [230, 159, 0, value]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  const towards = (corner) => corner.map((value, axis) => value - topLeft[axis]);
  return svg("image", {
    class: "attention",
    href: canvas.toDataURL(),
    width: 1,
    height: 1,
    preserveAspectRatio: "none",
    transform: `matrix(${towards(topRight)} ${towards(bottomLeft)} ${topLeft})`,
  });
}

// `part` is "film" or "neck". The sharper close-up lies on the film too.
function picture(item, part) {
  const layers = part === "film" ? [bitmap(item.film)] : [];
  if (item.neck) {
    const [x, y, width, height] = item.neck.place;
    const unit = height / 100;
    const answer = answerOf(item);
    layers.push(bitmap(item.neck));
    if (part === "film") layers.push(svg("rect", { x, y, width, height }));
    if (answer) layers.push(attention(answer), tracing(answer, unit));
    const names = item.names.map(([left, top], index) =>
      svg("text", { x: left, y: top, "font-size": 4.5 * unit }, `C${index + 2}`),
    );
    layers.push(svg("g", { class: "names", "stroke-width": 0.6 * unit }, ...names));
  }
  const description = part === "film" ? "The whole film" : "C2, C3 and C4, close up";
  const frame = { viewBox: item[part].place.join(" "), role: "img", "aria-label": description };
  return svg("svg", { class: "picture", ...frame }, ...layers);
}

const viewer = find("#viewer");

function enlarge(item, part) {
  find("#enlarged").replaceChildren(picture(item, part));
  find("form", viewer).reset();
  viewer.showModal();
  adjustViewer();
}

function adjustViewer() {
  for (const { name, value } of viewer.querySelectorAll("input")) {
    viewer.style.setProperty(`--${name}`, value);
  }
}

viewer.oninput = ({ target }) => {
  adjustViewer();
  if (target.name === "zoom") {
    const centre = find(".names", viewer) ?? find("svg", viewer);
    centre.scrollIntoView({ block: "center", inline: "center" });
  }
};
viewer.onclose = () => find("#enlarged").replaceChildren();
