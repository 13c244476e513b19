// A layer over a figure's image: it names the dot that is pointed at, and rings marked ones.
function pointable(plot, { x, y }, grid, describe, onChoose) {
  const image = plot.querySelector("img");
  const [width, height] = ["width", "height"].map((side) => Number(image.getAttribute(side)));
  const layer = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, plot);
  const [members, chosen, pointed] = ["members", "chosen", "pointed"].map((name) => svg("path", { class: name }, layer));
  const tip = plot.appendChild(Object.assign(document.createElement("div"), { className: "tip", hidden: true }));
  const isDrawn = (dot) => x[dot] >= 0;
  let current = -1;

  function ring(path, dots, r) {
    const circle = (dot) =>
      `M${(x[dot] * width) / grid - r},${(y[dot] * height) / grid}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
    path.setAttribute("d", dots.filter(isDrawn).map(circle).join(""));
  }

  function point(dot) {
    current = dot;
    ring(pointed, [dot], 4);
    tip.hidden = !isDrawn(dot);
    if (tip.hidden) return;
    tip.textContent = describe(dot);
    const [across, down] = [(100 * x[dot]) / grid, (100 * y[dot]) / grid];
    tip.style.cssText = `left: ${across}%; top: ${down}%; translate: -${across}% 12px`;
  }

  // Of dots that are equally near, the better gene wins.
  function nearest(event) {
    const box = image.getBoundingClientRect();
    const [u, v] = [event.clientX - box.left, event.clientY - box.top];
    let [best, least] = [-1, 20 ** 2];
    for (let dot = 0; dot < x.length; dot++) {
      const distance = ((x[dot] * box.width) / grid - u) ** 2 + ((y[dot] * box.height) / grid - v) ** 2;
      if (distance < least) [best, least] = [dot, distance];
    }
    return best;
  }

  function step(by) {
    let dot = current + by;
    while (dot >= 0 && dot < x.length && !isDrawn(dot)) dot += by;
    if (isDrawn(dot)) point(dot);
  }

  const choose = () => isDrawn(current) && onChoose?.(current);
  tip.setAttribute("role", "status");
  plot.tabIndex = 0;
  plot.setAttribute("role", "application");
  plot.setAttribute("aria-label", `${image.alt}. The arrow keys step through its dots.`);
  plot.addEventListener("pointermove", (event) => point(nearest(event)));
  plot.addEventListener("click", (event) => (point(nearest(event)), choose()));
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(-1));
  plot.addEventListener("blur", () => point(-1));
  plot.addEventListener("keydown", (event) => {
    const by = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (by) step(by);
    else if (event.key === "Enter" || event.key === " ") choose();
    else if (event.key === "Escape") point(-1);
    else return;
    event.preventDefault();
  });

  return { choose: (dot) => ring(chosen, [dot], 5.5), mark: (dots) => ring(members, dots, 2.6) };
}
